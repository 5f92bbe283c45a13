// One person's work on one slice, and what a save must say of it.

import { blockOf, crossing, eachVoxel } from "./grid.js";

export class Drawing {
  /**
   * `shown` describes what the person started from, and `base` is its labels.
   * `box` is the part of the slice that they may change and that a save covers.
   * On a disputed slice, `disputed` lists pairs of a voxel and the second person's label for it.
   * `absent` lists the structures, not labelled here, that the person says have no voxel beyond those shown.
   */
  constructor({ plane, index, rows, columns, box, shown, disputed, base, labels, absent = [], key, sent = [] }) {
    Object.assign(this, { plane, index, rows, columns, box, shown, disputed, sent, block: blockOf(box, plane) });
    this.id = crypto.randomUUID();
    this.become({ base, labels, absent });
    this.key = key ?? this.key;
  }

  static fresh({ rival, ...slice }) {
    const disputed = [];
    const note = (voxel) => rival[voxel] !== slice.labels[voxel] && disputed.push([voxel, rival[voxel]]);
    if (rival) eachVoxel(slice, blockOf(slice.box, slice.plane), note);
    return new Drawing({ ...slice, disputed, base: slice.labels });
  }

  /** Take on a `state`, whose arrays never change. Tools write to `labels`, a copy. */
  become(state) {
    const { base, labels, absent } = (this.state = state);
    Object.assign(this, { base, absent, labels: labels.slice(), key: crypto.randomUUID(), touched: new Set() });
    if (labels !== base) {
      eachVoxel(this, this.block, (at) => labels[at] !== base[at] && this.touched.add(labels[at] || base[at]));
    }
    this.edited = this.touched.size > 0 || absent.length > 0;
  }

  /** The state with what tools have written since, or null if that is nothing. */
  written() {
    const { labels, state, absent } = this;
    const same = absent === state.absent && labels.every((label, voxel) => label === state.labels[voxel]);
    return same ? null : { base: state.base, labels: labels.slice(), absent };
  }

  /**
   * The state that agrees with a crossing drawing wherever its labels differ from `before`, or null if this one does.
   * Such a voxel is no edit of this slice, unless it was one already.
   */
  crossedBy(other, before) {
    if (other.plane === this.plane) return null;
    const [own, theirs] = [crossing(this, other), crossing(other, this)];
    const changed = [...own.keys()].filter((n) => other.labels[theirs[n]] !== before[theirs[n]]);
    if (!changed.length) return null;
    const [base, labels] = [this.base.slice(), this.labels.slice()];
    for (const n of changed) {
      if (labels[own[n]] === base[own[n]]) base[own[n]] = other.labels[theirs[n]];
      labels[own[n]] = other.labels[theirs[n]];
    }
    return { base, labels, absent: this.absent };
  }

  /** The structures that a save answers for. `antrum.review.answer` has the same rule. */
  get scope() {
    return [...new Set([...this.shown.covered, ...this.touched, ...this.absent])];
  }

  /** The box's labels, to send. Other structures' voxels become zeros, which leave them as they are. */
  get answer() {
    const [scope, labels] = [new Set(this.scope), new Uint8Array(this.block.rows * this.block.columns)];
    let at = 0;
    eachVoxel(this, this.block, (voxel) => (labels[at++] = scope.has(this.labels[voxel]) ? this.labels[voxel] : 0));
    return labels;
  }

  toggleAbsent(structure) {
    const others = this.absent.filter((value) => value !== structure);
    this.absent = others.length < this.absent.length ? others : [...others, structure];
  }

  /** Give every disputed voxel its label in `version`. */
  use(version) {
    for (const [voxel] of this.disputed) this.labels[voxel] = version[voxel];
  }

  uses(version) {
    return this.disputed.every(([voxel]) => this.labels[voxel] === version[voxel]);
  }

  /** The header of a save. The key changes only with the drawing, so that a second try counts once. */
  beginSave() {
    const unanswered = this.sent.filter((key) => key !== this.key);
    this.sent = [...unanswered, this.key];
    return { box: this.box, parent: this.shown.parent, scope: this.scope, key: this.key, unanswered };
  }
}
