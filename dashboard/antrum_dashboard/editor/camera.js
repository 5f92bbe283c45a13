// Where a slice lies on the canvas. Points are in the canvas's own pixels; cells are rows and columns, with fractions.

import { axesOf } from "./grid.js";

const MARGIN = 0.93; // a fitted slice leaves room for the side marks
const BLOCK_MARGIN = 12; // cells shown around a block
const PERCENT_RANGE = [100, 6400]; // reachable on any slice, as are half and four times its fit

/** One direction of a slice, whose cells may differ in width. Beyond its ends the end cells repeat. */
class Ruler {
  constructor(edges) {
    this.edges = edges;
    this.count = edges.length - 1;
    this.length = edges[this.count];
    this.step = this.length / this.count;
  }

  cell(mm) {
    let [low, high] = [0, this.count - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.edges[middle] <= mm) low = middle;
      else high = middle - 1;
    }
    return low + (mm - this.edges[low]) / (this.edges[low + 1] - this.edges[low]);
  }

  mm(cell) {
    const low = Math.min(Math.max(Math.floor(cell), 0), this.count - 1);
    return this.edges[low] + (cell - low) * (this.edges[low + 1] - this.edges[low]);
  }
}

export class Camera {
  constructor(scan, plane, canvas) {
    this.canvas = canvas;
    [this.down, this.across] = axesOf(plane).map((axis) => new Ruler(scan.edges[axis]));
    this.fit();
  }

  /** Show the whole slice, or one block of it. */
  fit(block) {
    this.zoom = 1;
    this.centre = { x: this.across.length / 2, y: this.down.length / 2 };
    if (!block) return;
    const { row, column, rows, columns } = block;
    const [more, { width, height }] = [2 * BLOCK_MARGIN, this.canvas];
    const shown = this.toRectangle({ row, column, rows: rows + more, columns: columns + more });
    this.zoom = Math.max(1, Math.min(width / shown.width, height / shown.height));
    if (this.zoom > 1) this.lookAt({ row: row + rows / 2, column: column + columns / 2 });
  }

  lookAt({ row, column }) {
    this.centre = { x: this.across.mm(column), y: this.down.mm(row) };
  }

  /** Canvas pixels to the mm. */
  get scale() {
    const { width, height } = this.canvas;
    return this.zoom * MARGIN * Math.min(width / this.across.length, height / this.down.length);
  }

  /** At 100, the finer side of a voxel takes one pixel of the page. */
  get percent() {
    return (100 * this.scale * Math.min(this.down.step, this.across.step)) / devicePixelRatio;
  }

  toCell({ x, y }) {
    const { scale, centre, canvas } = this;
    return {
      row: this.down.cell(centre.y + (y - canvas.height / 2) / scale),
      column: this.across.cell(centre.x + (x - canvas.width / 2) / scale),
    };
  }

  toPoint({ row, column }) {
    const { scale, centre, canvas } = this;
    return {
      x: canvas.width / 2 + (this.across.mm(column) - centre.x) * scale,
      y: canvas.height / 2 + (this.down.mm(row) - centre.y) * scale,
    };
  }

  /** The canvas's rectangle for a block of cells. */
  toRectangle({ row, column, rows, columns }) {
    const from = this.toPoint({ row, column });
    const to = this.toPoint({ row: row + rows, column: column + columns });
    return { ...from, width: to.x - from.x, height: to.y - from.y };
  }

  pan(x, y) {
    const { scale, centre } = this;
    centre.x = Math.min(Math.max(centre.x - x / scale, 0), this.across.length);
    centre.y = Math.min(Math.max(centre.y - y / scale, 0), this.down.length);
  }

  /** What lies under `point` stays there. */
  zoomBy(factor, point) {
    const held = this.toCell(point);
    const [least, most] = PERCENT_RANGE.map((percent) => (percent * this.zoom) / this.percent);
    this.zoom = Math.min(Math.max(this.zoom * factor, Math.min(least, 0.5)), Math.max(most, 4));
    const moved = this.toPoint(held);
    this.pan(point.x - moved.x, point.y - moved.y);
  }

  /** To the next of 100%, 200%, 400% and so on, inward for 1 and outward for -1. */
  zoomStep(direction, point) {
    const doublings = Math.log2(this.percent / 100);
    this.zoomBy(2 ** (direction * Math.floor(direction * doublings + 1.05) - doublings), point);
  }
}
