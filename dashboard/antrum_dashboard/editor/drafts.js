// Unsaved drawings, kept in localStorage, whose writes are done before a page can close.

import { Drawing } from "./drawing.js";

/** [value, length, value, length, ...] */
function toRuns(labels) {
  const runs = [];
  for (const value of labels) {
    if (runs[runs.length - 2] === value) runs[runs.length - 1] += 1;
    else runs.push(value, 1);
  }
  return runs;
}

function fromRuns(runs, size) {
  const labels = new Uint8Array(size);
  for (let run = 0, at = 0; run < runs.length; at += runs[run + 1], run += 2) {
    labels.fill(runs[run], at, at + runs[run + 1]);
  }
  return labels;
}

export class Drafts {
  #prefix;

  constructor(project, reviewer) {
    this.#prefix = `antrum-draft/${project}/${encodeURIComponent(reviewer)}/`;
  }

  /** The names of the stored drafts, of which a browser that forbids storage has none. */
  names() {
    try {
      return Object.keys(localStorage).filter((name) => name.startsWith(this.#prefix));
    } catch {
      return [];
    }
  }

  /** The drawing gets a name of its own, so that two tabs never write over each other. */
  take(name) {
    const { size, base, labels, rival, ...rest } = JSON.parse(localStorage.getItem(name));
    const unpack = (runs) => runs && fromRuns(runs, size);
    const drawing = new Drawing({ ...rest, base: unpack(base), labels: unpack(labels), rival: unpack(rival) });
    if (this.keep(drawing)) localStorage.removeItem(name);
    else drawing.id = name.slice(this.#prefix.length);
    return drawing;
  }

  #nameOf(drawing) {
    return this.#prefix + drawing.id;
  }

  /** Returns whether the drawing would now survive a reload. */
  keep(drawing) {
    const { item, shown, base, labels, rival, absent, seconds, key, sent, edited } = drawing;
    if (!edited && !sent.length) {
      this.drop(drawing);
      return true;
    }
    const runs = { base: toRuns(base), labels: toRuns(labels), rival: rival && toRuns(rival) };
    const draft = { item, shown, absent, seconds, key, sent, size: base.length, ...runs };
    try {
      localStorage.setItem(this.#nameOf(drawing), JSON.stringify(draft));
      return true;
    } catch {
      return false;
    }
  }

  drop(drawing) {
    if (this.names().includes(this.#nameOf(drawing))) localStorage.removeItem(this.#nameOf(drawing));
  }
}
