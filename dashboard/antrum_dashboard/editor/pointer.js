// What the mouse, a pen and the wheel do. The buttons are 3D Slicer's.

import { footprint, sweep } from "./brush.js";
import { readable, write } from "./dom.js";
import { fillContour, flood, removeIsland, writer } from "./edits.js";

const [LEFT, MIDDLE, RIGHT, PEN_ERASER] = [0, 1, 2, 5];
const WHEEL = { line: 33, notch: 40, toDouble: 300 }; // in pixels
const DRAG_TO_DOUBLE = 200;
const CLOSING_PIXELS = 8;
export const OPEN_CONTOUR = "A contour is open. Close it with Enter, or drop it with Esc.";

export class Pointer {
  /** The main canvas's point under the pointer, or null. */
  at = null;
  /** The open contour: its `points`, as cells, with the `drawing` and `slice` that it is `on`, and its `value`. */
  contour = null;

  #drag = null;
  #rolled = 0;

  /** `changed` redraws the page by the next frame. */
  constructor(find, session, tools, stage, changed, signal) {
    Object.assign(this, { find, session, tools, main: stage.main, changed });
    for (const view of [stage.main, ...stage.sides]) {
      const on = (type, handler) => {
        view.canvas.addEventListener(type, (event) => view.scene && handler(event), { signal, passive: false });
      };
      on("pointerdown", (event) => this.#press(view, event));
      on("pointermove", (event) => this.#move(view, event));
      for (const type of ["pointerup", "lostpointercapture"]) {
        on(type, (event) => this.#drag?.id === event.pointerId && this.release());
      }
      on("pointerleave", () => this.hover(null));
      on("contextmenu", (event) => event.preventDefault());
      on("wheel", (event) => this.#roll(view, event));
    }
    stage.main.canvas.addEventListener("dblclick", () => this.closeContour(), { signal });
  }

  /** End the drag that is under way. */
  release() {
    const drag = this.#drag;
    this.#drag = null;
    drag?.end?.();
    if (drag) this.changed();
  }

  closeContour() {
    const { contour } = this;
    this.contour = null;
    if (contour?.points.length >= 3) {
      fillContour(contour.on, this.tools, contour.points, contour.value);
      contour.on.work.settle(contour.on.drawing);
    }
    if (contour) this.changed();
  }

  /** Whether a contour must first be closed or dropped, which the page then says. A mere start is dropped. */
  insists() {
    if (this.contour?.points.length >= 3) this.session.say(OPEN_CONTOUR, true);
    else this.contour = null;
    this.changed();
    return Boolean(this.contour);
  }

  /** Show the brush or the contour, and the value under the pointer. */
  hover(point = this.at) {
    const { find, main, tools, contour } = this;
    const { drawing, slice, scan } = this.session.place ?? {};
    this.at = point;
    const cell = point && drawing && main.camera?.toCell(point);
    find("cursor").hidden = !cell || !["paint", "erase"].includes(tools.tool);
    if (!find("cursor").hidden) main.lay(find("cursor"), footprint(main.camera, tools.size, cell));
    find("cursor").classList.toggle("round", tools.size > 3);
    const laid = contour
      ? [...contour.points.map((corner) => main.camera.toPoint(corner)), ...(point ? [point] : [])]
      : [];
    find("outline-laid").setAttribute(
      "points",
      laid.map(({ x, y }) => `${x / devicePixelRatio},${y / devicePixelRatio}`).join(" "),
    );
    if (!cell || cell.row < 0 || cell.row >= slice.rows || cell.column < 0 || cell.column >= slice.columns) {
      return write(find("value"), "");
    }
    const voxel = Math.floor(cell.row) * slice.columns + Math.floor(cell.column);
    const name = scan.structures.find(({ value }) => value === drawing.labels[voxel])?.name;
    write(find("value"), `${name ? `${name} · ` : ""}${readable(slice.values[voxel])}${tools.unit}`);
  }

  #press(view, event) {
    if (!this.session.place || this.session.busy || this.#drag) return;
    const point = view.point(event);
    const gesture = view === this.main ? this.#gesture(event, point) : this.#aiming(view, point);
    if (gesture) view.canvas.setPointerCapture(event.pointerId);
    this.#drag = gesture && { id: event.pointerId, point, ...gesture };
    this.hover();
  }

  #move(view, event) {
    const drag = this.#drag;
    if (drag?.id === event.pointerId) {
      const samples = event.getCoalescedEvents?.() ?? [];
      for (const point of (samples.length ? samples : [event]).map((sample) => view.point(sample))) {
        drag.move(point, point.x - drag.point.x, point.y - drag.point.y);
        drag.point = point;
      }
      if (!drag.draws) this.changed();
    } else if (event.shiftKey && view === this.main && this.session.place) {
      this.session.place.aim(view.scene.slice.plane, view.camera.toCell(view.point(event)));
      this.changed();
    }
    if (view === this.main) this.hover(view.point(event));
  }

  #roll(view, event) {
    event.preventDefault();
    const pixels = (event.deltaY || event.deltaX) * (event.deltaMode ? WHEEL.line : 1);
    if (event.ctrlKey || event.metaKey) {
      const { camera, canvas } = this.main;
      const point = view === this.main ? view.point(event) : { x: canvas.width / 2, y: canvas.height / 2 };
      camera.zoomBy(2 ** (-pixels / WHEEL.toDouble), point);
    } else if (Math.abs((this.#rolled += pixels)) >= WHEEL.notch && !this.#drag && !this.session.busy) {
      const steps = -Math.sign(this.#rolled);
      this.#rolled = 0;
      if (event.shiftKey) this.tools.resize(steps);
      else if (!this.insists()) this.session.place?.step(steps, view.scene.slice.plane);
    }
    this.changed();
  }

  /** A side view only moves the crosshair, so that nothing is ever drawn on a slice that is not the open one. */
  #aiming(view, point) {
    const move = (to) => this.session.place.aim(view.scene.slice.plane, view.camera.toCell(to));
    if (this.insists()) return null;
    view.held = true;
    move(point);
    this.changed();
    return { move, end: () => (view.held = false) };
  }

  /** A finger pans, so that a hand resting beside a pen draws nothing. */
  #gesture({ button, shiftKey, ctrlKey, metaKey, pointerType }, start) {
    const { tools, main, session } = this;
    const doubling = (pixels) => pixels / DRAG_TO_DOUBLE / devicePixelRatio;
    if (button === RIGHT && this.contour) return void this.closeContour();
    if (button === RIGHT) return { move: (_, x, y) => main.camera.zoomBy(2 ** doubling(y), start) };
    if (button === MIDDLE || shiftKey || pointerType === "touch") return { move: (_, x, y) => main.camera.pan(x, y) };
    if (ctrlKey || metaKey) return { move: (_, x, y) => tools.dragWindow(2 ** doubling(x), doubling(y) / 2) };
    const { drawing, slice, work } = session.place;
    if (!drawing || ![LEFT, PEN_ERASER].includes(button)) return null;
    tools.hidden = false;
    if (!session.message.failed) session.say("");
    session.changed();
    const [on, tool] = [{ drawing, slice, work }, button === PEN_ERASER ? "erase" : tools.tool];
    const value = ["erase", "cut"].includes(tool) ? 0 : tools.structure;
    if (tool === "paint" || tool === "erase") return this.#stroke(on, value, start);
    if (tool === "contour" || tool === "cut") return this.#lay(on, value, start);
    (tool === "flood" ? flood : removeIsland)(on, tools, main.camera.toCell(start));
    work.settle(drawing);
    return void this.changed();
  }

  #stroke(on, value, start) {
    const { tools, main } = this;
    const [put, { place }] = [writer(on, tools, value), this.session];
    const under = (point) => footprint(main.camera, tools.size, main.camera.toCell(point));
    let last = under(start);
    const move = (point) => main.redraw(sweep(last, (last = under(point)), put));
    move(start);
    const end = () => {
      on.work.settle(on.drawing);
      place.aim(on.slice.plane, { row: last.row + last.rows / 2, column: last.column + last.columns / 2 });
    };
    return { move, end, draws: true };
  }

  /** Clicks and drags add to the contour. It closes when it comes back to its start. */
  #lay(on, value, start) {
    const { camera } = this.main;
    const { points } = (this.contour ??= { on, value, points: [] });
    const move = (point) => points.push(camera.toCell(point));
    const away = (cell) => {
      const [from, to] = [camera.toPoint(points[0]), camera.toPoint(cell)];
      return Math.hypot(to.x - from.x, to.y - from.y) > CLOSING_PIXELS * devicePixelRatio;
    };
    move(start);
    return { move, draws: true, end: () => points.some(away) && !away(points.at(-1)) && this.closeContour() };
  }
}
