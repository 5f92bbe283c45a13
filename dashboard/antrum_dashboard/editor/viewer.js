// The canvas: it shows the open slice, and turns the pointer into strokes, zoom and pan.

import { footprint, sweep } from "./brush.js";
import { Camera } from "./camera.js";
import { render } from "./render.js";
import { toGreys } from "./windows.js";

const WHEEL_PIXELS_TO_DOUBLE = 300;
const PIXELS_PER_WHEEL_LINE = 33;

export class Viewer {
  /** The canvas point under the pointer, or null. */
  pointer = null;
  /** While true, the main button pans. */
  grabbing = false;

  #drag = null;
  #shown = {};
  #frame = 0;

  constructor(find, session, tools, signal) {
    Object.assign(this, { find, session, tools, canvas: find("canvas") });
    const on = (type, handler) => this.canvas.addEventListener(type, handler, { signal, passive: false });
    on("pointerdown", (event) => this.#press(event));
    on("pointermove", (event) => this.#move(event));
    on("lostpointercapture", () => this.release());
    on("pointerup", () => this.release());
    on("pointerleave", () => this.#hover(null));
    on("contextmenu", (event) => event.preventDefault());
    on("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? PIXELS_PER_WHEEL_LINE : 1);
      this.pointer ??= this.#point(event);
      this.zoom(2 ** (-pixels / WHEEL_PIXELS_TO_DOUBLE));
    });
    const observer = new ResizeObserver(() => this.#draw());
    observer.observe(this.canvas);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** Catch up with the session and the tools. */
  update() {
    const { slice, drawing } = this.session;
    if (drawing && this.#shown.slice !== slice) this.camera = new Camera(slice, this.canvas);
    if (drawing && (this.#shown.slice !== slice || this.#shown.window !== this.tools.window)) {
      const { window } = this.tools;
      const range = window.range(slice.values);
      const colours = Object.fromEntries(drawing.shown.structures.map(({ value, colour }) => [value, colour]));
      this.#shown = { slice, window, colours, greys: toGreys(slice.values, range) };
      this.find("levels").textContent = `Window ${range.map(readable).join(" to ")}${this.#unit}`;
    }
    this.#draw();
  }

  zoom(factor) {
    const middle = { x: this.canvas.width / 2, y: this.canvas.height / 2 };
    this.#look((camera) => camera.zoomBy(factor, this.pointer ?? middle));
  }

  pan(x, y) {
    this.#look((camera) => camera.pan(x, y));
  }

  fit() {
    this.#look((camera) => camera.fit());
  }

  /** End the stroke or the pan that is under way. */
  release() {
    const drag = this.#drag;
    this.#drag = null;
    if (drag?.block) this.session.keep();
  }

  get #unit() {
    return this.session.queue.project.modality === "ct" ? " HU" : "";
  }

  #look(change) {
    if (!this.session.drawing) return;
    change(this.camera);
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #point({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return { x: ((clientX - left) * this.canvas.width) / width, y: ((clientY - top) * this.canvas.height) / height };
  }

  #footprint(point) {
    return footprint(this.camera, this.tools.size, this.camera.toCell(point));
  }

  #press(event) {
    if (!this.session.drawing || this.session.busy || this.#drag) return;
    this.canvas.setPointerCapture(event.pointerId);
    const point = this.#point(event);
    const paints = event.button === 0 && !this.grabbing;
    if (paints && this.tools.hidden) {
      this.tools.hidden = false;
      this.#draw();
    }
    this.#drag = { id: event.pointerId, point, block: paints ? this.#footprint(point) : null };
    this.#dragTo(point);
  }

  #move(event) {
    if (this.#drag?.id === event.pointerId) {
      const samples = event.getCoalescedEvents?.() ?? [];
      for (const sample of samples.length ? samples : [event]) this.#dragTo(this.#point(sample));
    }
    this.#hover(this.#point(event));
  }

  #dragTo(point) {
    const { slice, drawing } = this.session;
    const drag = this.#drag;
    if (drag.block) {
      const block = this.#footprint(point);
      this.#render(sweep(drawing.labels, slice, drag.block, block, this.tools.value));
      drag.block = block;
    } else {
      this.pan(point.x - drag.point.x, point.y - drag.point.y);
    }
    drag.point = point;
  }

  #render(block) {
    const overlay = this.tools.hidden ? "hidden" : this.tools.overlay;
    render(this.camera, { ...this.#shown, drawing: this.session.drawing, overlay }, block);
  }

  #draw() {
    const { canvas, session } = this;
    canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
    canvas.height = Math.max(1, Math.round(canvas.clientHeight * devicePixelRatio));
    if (session.drawing && this.#shown.slice === session.slice) {
      const { rows, columns } = session.slice;
      this.#render();
      this.#place(this.find("picture"), { row: 0, column: 0, rows, columns });
      Object.assign(this.find("picture").dataset, { rows, columns });
    }
    this.#hover(this.pointer);
  }

  /** Lay an element over a block of cells. */
  #place({ style }, block) {
    const { x, y, width, height } = this.camera.toRectangle(block);
    const pixels = (length) => `${length / devicePixelRatio}px`;
    Object.assign(style, { left: pixels(x), top: pixels(y), width: pixels(width), height: pixels(height) });
  }

  #hover(point) {
    this.pointer = point;
    const { slice, drawing } = this.session;
    const cursor = this.find("cursor");
    cursor.hidden = !point || !drawing;
    this.find("value").textContent = "";
    if (cursor.hidden) return;
    this.#place(cursor, this.#footprint(point));
    cursor.classList.toggle("round", this.tools.size > 3);
    const { row, column } = this.camera.toCell(point);
    if (row < 0 || row >= slice.rows || column < 0 || column >= slice.columns) return;
    const voxel = Math.floor(row) * slice.columns + Math.floor(column);
    this.find("value").textContent = versions(drawing, voxel) + readable(slice.values[voxel]) + this.#unit;
  }
}

/** Both labels of a disputed voxel, in words. */
function versions({ shown, base, rival }, voxel) {
  if (!rival || rival[voxel] === base[voxel]) return "";
  const name = (labels) => shown.structures.find(({ value }) => value === labels[voxel])?.name ?? "background";
  return `First: ${name(base)} · Second: ${name(rival)} · `;
}

const readable = (value) => String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
