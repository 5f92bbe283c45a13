// Where a slice lies on the canvas. Points are in the canvas's own pixels; cells are rows and columns, with fractions.

const MARGIN = 0.93; // a fitted slice leaves room for the side marks
const ZOOM_RANGE = [0.5, 64];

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
  constructor(slice, canvas) {
    this.canvas = canvas;
    this.down = new Ruler(slice.rowEdges);
    this.across = new Ruler(slice.columnEdges);
    this.fit();
  }

  fit() {
    this.zoom = 1;
    this.centre = { x: this.across.length / 2, y: this.down.length / 2 };
  }

  /** Canvas pixels to the mm. */
  get scale() {
    const { width, height } = this.canvas;
    return this.zoom * MARGIN * Math.min(width / this.across.length, height / this.down.length);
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
    this.zoom = Math.min(Math.max(this.zoom * factor, ZOOM_RANGE[0]), ZOOM_RANGE[1]);
    const moved = this.toPoint(held);
    this.pan(point.x - moved.x, point.y - moved.y);
  }
}
