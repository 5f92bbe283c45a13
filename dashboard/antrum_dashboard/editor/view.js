// One pane: a canvas that shows a slice, with its side marks and the crosshair.

import { Camera } from "./camera.js";
import { element, write } from "./dom.js";
import { axesOf } from "./grid.js";
import { render } from "./render.js";

/** The patient's sides at each plane's left, right, top and bottom. */
const MARKS = ["RLAP", "RLSI", "APSI"];
const SIDES = ["left", "right", "top", "bottom"];

export class View {
  /** What `render` takes, with the `scan`, or null. */
  scene = null;
  camera = null;

  #cameras = new Map();
  #drawn = [];

  /** Its parts' test ids begin with `prefix`. */
  constructor(root, tools, prefix) {
    const over = (tag, name, kind = name) => element(tag, { className: `over ${kind}`, testid: prefix + name });
    this.canvas = element("canvas", { testid: `${prefix}canvas` });
    this.picture = over("div", "picture");
    this.lines = [over("div", "line-across", "line across"), over("div", "line-down", "line down")];
    this.marks = SIDES.map((side) => over("b", `mark-${side}`, `mark ${side}`));
    root.prepend(this.canvas, this.picture, ...this.lines, ...this.marks);
    Object.assign(this, { root, tools });
  }

  /** Show this from the next `draw` on. Each plane keeps its zoom while the case is the same. */
  set(scene) {
    if (scene.scan.name !== this.scene?.scan.name) this.#cameras.clear();
    const { plane } = scene.slice;
    if (!this.#cameras.has(plane)) this.#cameras.set(plane, new Camera(scene.scan, plane, this.canvas));
    Object.assign(this, { scene, camera: this.#cameras.get(plane) });
    for (const side of ["width", "height"]) {
      const pixels = Math.max(
        1,
        Math.round(this.canvas[side === "width" ? "clientWidth" : "clientHeight"] * devicePixelRatio),
      );
      if (this.canvas[side] !== pixels) this.canvas[side] = pixels;
    }
  }

  /** Draws only if something that shows has changed. `at` is the crosshair. */
  draw(at) {
    const { scene, camera, tools, canvas } = this;
    const { slice, state, labels, doubt, other } = scene;
    const { levels, hidden, overlay, previewing, range } = tools;
    const look = [camera.zoom, camera.centre.x, camera.centre.y, canvas.width, canvas.height];
    const showing = [slice, state, labels, doubt, other, levels, hidden, overlay, previewing && range, ...look];
    if (showing.some((part, n) => part !== this.#drawn[n])) {
      this.#drawn = showing;
      render(camera, scene, tools);
      const { rows, columns } = slice;
      this.lay(this.picture, { row: 0, column: 0, rows, columns });
      Object.assign(this.picture.dataset, { rows, columns, slice: scene.scan.title(slice) });
      this.marks.forEach((mark, n) => write(mark, MARKS[slice.plane][n]));
    }
    const [down, across] = axesOf(slice.plane);
    const { x, y } = camera.toPoint({ row: at[down] + 0.5, column: at[across] + 0.5 });
    Object.assign(this.lines[0].style, { top: `${y / devicePixelRatio}px`, color: `var(--plane-${down})` });
    Object.assign(this.lines[1].style, { left: `${x / devicePixelRatio}px`, color: `var(--plane-${across})` });
    this.root.style.setProperty("--own", `var(--plane-${slice.plane})`);
  }

  /** Redraw just these cells, at once. */
  redraw(block) {
    render(this.camera, this.scene, this.tools, block);
  }

  /** Lay an element over a block of cells. */
  lay({ style }, block) {
    const { x, y, width, height } = this.camera.toRectangle(block);
    const pixels = (length) => `${length / devicePixelRatio}px`;
    Object.assign(style, { left: pixels(x), top: pixels(y), width: pixels(width), height: pixels(height) });
  }

  /** The canvas's point under a pointer event. */
  point({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return { x: ((clientX - left) * this.canvas.width) / width, y: ((clientY - top) * this.canvas.height) / height };
  }
}
