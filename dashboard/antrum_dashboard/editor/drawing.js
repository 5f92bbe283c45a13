// One person's work on one slice: its labels, their history, and what a save must say of them.

const UNDO_STEPS = 200;
const IDLE_SECONDS = 30; // a longer gap between two inputs counts as this much

const same = (a, b) => a.every((value, index) => value === b[index]);

export class Drawing {
  #past = [];
  #future = [];
  #settled;
  #lastInput = performance.now();

  /** `shown` is what the person started from. It stays fixed, whatever the ledger gains meanwhile. */
  constructor({ item, shown, base, labels = base, seconds = 0, key = null, sent = [] }) {
    Object.assign(this, { item, shown, base, seconds, sent });
    this.id = crypto.randomUUID();
    this.key = key ?? crypto.randomUUID();
    this.labels = labels.slice();
    this.#settled = labels.slice();
    this.edited = !same(labels, base);
    if (this.edited) this.#past.push(base);
  }

  static fresh(item, { parent, structures, origins, blind, labels }) {
    return new Drawing({ item, shown: { parent, structures, origins, blind }, base: labels });
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** Make one undo step of whatever was written to `labels` since the last. */
  settle() {
    if (same(this.labels, this.#settled)) return;
    this.#past = [...this.#past.slice(1 - UNDO_STEPS), this.#settled];
    this.#future = [];
    this.#become(this.labels.slice());
  }

  undo() {
    this.#step(this.#past, this.#future);
  }

  redo() {
    this.#step(this.#future, this.#past);
  }

  noteInput() {
    const now = performance.now();
    this.seconds += Math.min((now - this.#lastInput) / 1000, IDLE_SECONDS);
    this.#lastInput = now;
  }

  /** The header of a save. The key changes only with the labels, so that a second try counts once. */
  beginSave() {
    const unanswered = this.sent.filter((key) => key !== this.key);
    this.sent = [...unanswered, this.key];
    const { item, shown, key, seconds } = this;
    const scope = shown.structures.map(({ value }) => value);
    return { case: item.case, box: item.box, parent: shown.parent, scope, key, unanswered, seconds };
  }

  #step(from, to) {
    if (!from.length) return;
    to.push(this.#settled);
    this.#become(from.pop());
  }

  #become(labels) {
    this.#settled = labels;
    this.labels.set(labels);
    this.edited = !same(labels, this.base);
    this.key = crypto.randomUUID();
  }
}
