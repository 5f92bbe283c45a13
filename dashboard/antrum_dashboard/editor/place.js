// Where the reviewer is in one case: the crosshair, the plane that they draw in, and the queue's item if there is one.

import { around, axesOf, eachVoxel, keyOf } from "./grid.js";
import { Work } from "./work.js";

const AHEAD = [1, -1, 2, 3];

export const placeOf = ({ plane, box }) => ({ plane, index: box[0][plane] });

export class Place {
  #direction = 1;

  constructor(scan, drafts, item, start) {
    Object.assign(this, { scan, item, plane: start.plane });
    this.at = scan.shape.map((size) => size >> 1).with(start.plane, start.index);
    this.work = new Work(scan.name, drafts, (slice) => (this.isItem(slice) ? this.item : null));
  }

  /** The slice through the crosshair, by default in the main view. */
  through(plane = this.plane) {
    return { plane, index: this.at[plane] };
  }

  get sides() {
    return axesOf(this.plane).map((plane) => this.through(plane));
  }

  /** The main view's slice and drawing. Both are missing until the slice has come. */
  get slice() {
    return this.scan.peek(this.through());
  }

  get drawing() {
    return this.slice && this.work.open(this.slice);
  }

  isItem(slice = this.through()) {
    return Boolean(this.item) && keyOf(placeOf(this.item)) === keyOf(slice);
  }

  go({ plane, index }) {
    this.plane = plane;
    this.at[plane] = index;
  }

  /** Move along a plane's slices, in the order of their numbers. */
  step(count, plane = this.plane) {
    const change = this.scan.reversed[plane] ? -count : count;
    if (plane === this.plane) this.#direction = Math.sign(change);
    this.#put(plane, this.at[plane] + change);
  }

  aim(plane, { row, column }) {
    axesOf(plane).forEach((axis, n) => this.#put(axis, Math.floor([row, column][n])));
  }

  /** Aim at the disputed voxels or else the labels, and return the block that the view should fit, if not all. */
  aimAtWork() {
    const { drawing } = this;
    const disputed = drawing.disputed.map(([voxel]) => voxel);
    const marked = [...disputed];
    if (!marked.length) eachVoxel(drawing, drawing.block, (voxel) => drawing.labels[voxel] && marked.push(voxel));
    const { row, column, rows, columns } = drawing.block;
    const voxel = marked[marked.length >> 1] ?? (row + (rows >> 1)) * drawing.columns + column + (columns >> 1);
    this.aim(this.plane, { row: voxel / drawing.columns, column: voxel % drawing.columns });
    return around(drawing, disputed) ?? (rows * columns < drawing.labels.length ? drawing.block : null);
  }

  /** Fetch what the views show, with these `layers` of the main one, and then the slices that come next. */
  fetch(layers) {
    const main = this.through();
    const near = AHEAD.map((steps) => ({ ...main, index: main.index + steps * this.#direction }));
    this.scan.want([main, ...layers.map((layer) => ({ ...main, layer })), ...this.sides, ...near]);
  }

  /** Time spent looking around counts for the item, unless it is spent on another slice that is being drawn. */
  spend(seconds) {
    const here = this.through();
    const slice = this.item && !this.work.drafts.has(keyOf(here)) ? placeOf(this.item) : here;
    this.work.seconds.set(keyOf(slice), this.work.secondsOn(slice) + seconds);
  }

  #put(axis, index) {
    this.at[axis] = Math.min(Math.max(index, 0), this.scan.shape[axis] - 1);
  }
}
