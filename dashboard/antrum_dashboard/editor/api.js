// Calls to the server. wire.py describes the frames.

const LENGTH_BYTES = 4;
const PATIENCE_MS = 90_000; // longer than the ledger waits for its lock

async function call(path, body) {
  let response, content;
  try {
    const method = body ? "POST" : "GET";
    response = await fetch(`/api/${path}`, { method, body, signal: AbortSignal.timeout(PATIENCE_MS) });
    content = await response.arrayBuffer();
  } catch (cause) {
    throw new Error("the server does not answer. Is `antrum review` still running?", { cause });
  }
  if (!response.ok) throw new Error(new TextDecoder().decode(content));
  return content;
}

const parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

export const getQueue = async () => parse(await call("queue"));

export const postSkip = (project, item) => call("skip", JSON.stringify({ project, item: item.id }));

/** An item's slice: the server's description of it, with `values`, `labels` and any `rival` row after row. */
export async function getSlice(project, item) {
  const frame = await call(`slice?${new URLSearchParams({ project, case: item.case, box: JSON.stringify(item.box) })}`);
  const start = LENGTH_BYTES + new DataView(frame).getUint32(0, true);
  const header = parse(frame.slice(LENGTH_BYTES, start));
  const rows = header.rowEdges.length - 1;
  const columns = header.columnEdges.length - 1;
  const middle = start + rows * columns * Float32Array.BYTES_PER_ELEMENT;
  const values = new Float32Array(frame.slice(start, middle));
  const end = middle + rows * columns;
  const rival = end < frame.byteLength ? new Uint8Array(frame.slice(end)) : null;
  return { ...header, rows, columns, values, labels: new Uint8Array(frame.slice(middle, end)), rival };
}

/** Resolves once the ledger has committed. */
export async function postSave(header, labels) {
  const text = new TextEncoder().encode(JSON.stringify(header));
  const frame = new Uint8Array(LENGTH_BYTES + text.length + labels.length);
  new DataView(frame.buffer).setUint32(0, text.length, true);
  frame.set(text, LENGTH_BYTES);
  frame.set(labels, LENGTH_BYTES + text.length);
  return parse(await call("save", frame));
}
