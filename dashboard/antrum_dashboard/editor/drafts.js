// Unsaved drawings, kept in localStorage, whose writes are done before a page can close.

import { Drawing } from "./drawing.js";
import { keyOf } from "./grid.js";

/** [value, length, value, length, ...] */
function toRuns(labels) {
  const runs = [];
  for (let start = 0, end = 1; end <= labels.length; end++) {
    if (labels[end] === labels[start]) continue;
    runs.push(labels[start], end - start);
    start = end;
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

  /** Every stored draft, newest first. A browser that forbids storage has none. */
  list() {
    try {
      const names = Object.keys(localStorage).filter((name) => name.startsWith(this.#prefix));
      const drafts = names.map((name) => ({ ...JSON.parse(localStorage.getItem(name)), name }));
      return drafts.sort((a, b) => b.time - a.time);
    } catch {
      return [];
    }
  }

  /** A case's drafts, one for each slice. Each gets a new name, so that two tabs never write over each other. */
  take(name) {
    const taken = new Map();
    for (const draft of this.list().filter((draft) => draft.case === name)) {
      if (taken.has(keyOf(draft))) continue;
      const [base, labels] = [draft.base, draft.labels].map((runs) => fromRuns(runs, draft.rows * draft.columns));
      const drawing = new Drawing({ ...draft, base, labels });
      if (this.keep(drawing, draft)) localStorage.removeItem(draft.name);
      else drawing.id = draft.name.slice(this.#prefix.length);
      taken.set(keyOf(draft), { drawing, seconds: draft.seconds });
    }
    return taken;
  }

  /** Returns whether the drawing would now survive a reload. */
  keep(drawing, { case: name, item, seconds, time = Date.now() }) {
    const { plane, index, rows, columns, box, shown, disputed, absent, key, sent, state } = drawing;
    const draft = { case: name, item, seconds, time, plane, index, rows, columns, box, shown, disputed, absent, key };
    const runs = { base: toRuns(state.base), labels: toRuns(state.labels) };
    try {
      localStorage.setItem(this.#prefix + drawing.id, JSON.stringify({ ...draft, sent, ...runs }));
      return true;
    } catch {
      return false;
    }
  }

  drop(drawing) {
    try {
      localStorage.removeItem(this.#prefix + drawing.id);
    } catch {
      // nothing was stored
    }
  }
}
