// Calls to the server. wire.py describes the frames.

const LENGTH_BYTES = 4;
const PATIENCE_MS = 90_000; // longer than the ledger waits for its lock

function pack(header, arrays) {
  const text = new TextEncoder().encode(JSON.stringify(header));
  const frame = new Uint8Array(arrays.reduce((size, array) => size + array.length, LENGTH_BYTES + text.length));
  new DataView(frame.buffer).setUint32(0, text.length, true);
  [text, ...arrays].reduce((at, bytes) => (frame.set(bytes, at), at + bytes.length), LENGTH_BYTES);
  return frame;
}

/** A function that calls a route for this project and reviewer. It gives the answer's header, with its `bytes`. */
export function connect(project, reviewer) {
  return async (route, header, ...arrays) => {
    let response, frame;
    try {
      const body = pack({ project, reviewer, ...header }, arrays);
      response = await fetch(`/api/${route}`, { method: "POST", body, signal: AbortSignal.timeout(PATIENCE_MS) });
      frame = await response.arrayBuffer();
    } catch (cause) {
      throw new Error("the server does not answer. Is `antrum review` still running?", { cause });
    }
    if (!response.ok) throw new Error(new TextDecoder().decode(frame));
    const end = LENGTH_BYTES + new DataView(frame).getUint32(0, true);
    return { ...JSON.parse(new TextDecoder().decode(frame.slice(LENGTH_BYTES, end))), bytes: frame.slice(end) };
  };
}
