// One person's work on one slice: its labels, their history, and what a save must say of them.

const UNDO_STEPS = 200;
const IDLE_SECONDS = 30; // a longer gap between two inputs counts as this much

const same = (a, b) => a.every((value, index) => value === b[index]);

export class Drawing {
  #past = [];
  #future = [];
  #settled;
  #lastInput = performance.now();

  /**
   * `shown` is what the person started from. It stays fixed, whatever the ledger gains meanwhile.
   * On a disputed slice, `rival` is `base` with the second person's label on each disputed voxel.
   * `absent` lists the structures, not labelled here, that the person says have no voxel beyond those shown.
   */
  constructor({ item, shown, base, labels = base, rival = null, absent = [], seconds = 0, key = null, sent = [] }) {
    Object.assign(this, { item, shown, base, rival, absent, seconds, sent });
    this.disputed = rival ? [...rival.keys()].filter((voxel) => rival[voxel] !== base[voxel]) : [];
    this.id = crypto.randomUUID();
    this.key = key ?? crypto.randomUUID();
    this.labels = labels.slice();
    this.#settled = labels.slice();
    this.#compare();
    if (!same(labels, base)) this.#past.push(base);
  }

  static fresh(item, { parent, structures, origins, blind, labels, rival }) {
    return new Drawing({ item, shown: { parent, structures, origins, blind }, base: labels, rival });
  }

  /** The structures that a save answers for. `antrum.review.answer` has the same rule. */
  get scope() {
    const answered = ({ value, unlabelled }) => !unlabelled || this.touched.has(value) || this.absent.includes(value);
    return this.shown.structures.filter(answered).map(({ value }) => value);
  }

  /** The labels to send. Other structures' voxels become zeros, which leave them as they are. */
  get answer() {
    const scope = new Set(this.scope);
    return this.labels.map((label) => (scope.has(label) ? label : 0));
  }

  toggleAbsent(structure) {
    const others = this.absent.filter((value) => value !== structure);
    this.absent = others.length < this.absent.length ? others : [...others, structure];
    this.#become(this.#settled);
  }

  /** Give every disputed voxel its label in `version`, which is `base` or `rival`. */
  use(version) {
    for (const voxel of this.disputed) this.labels[voxel] = version[voxel];
  }

  uses(version) {
    return this.disputed.every((voxel) => this.labels[voxel] === version[voxel]);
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

  /** The header of a save. The key changes only with the drawing, so that a second try counts once. */
  beginSave() {
    const unanswered = this.sent.filter((key) => key !== this.key);
    this.sent = [...unanswered, this.key];
    const { item, shown, scope, key, seconds } = this;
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
    this.#compare();
    this.key = crypto.randomUUID();
  }

  /** Find the structures that were painted or erased. */
  #compare() {
    const { labels, base } = this;
    this.touched = new Set();
    labels.forEach((label, voxel) => label !== base[voxel] && this.touched.add(label || base[voxel]));
    this.edited = this.touched.size > 0 || this.absent.length > 0;
  }
}
