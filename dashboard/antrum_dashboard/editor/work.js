// All of a person's unsaved work on one case: a drawing for each slice, kept in step where slices cross, with undo.

import { Drawing } from "./drawing.js";
import { keyOf } from "./grid.js";

const UNDO_STEPS = 200;

export class Work {
  /** The unsaved drawings, by their slice's key. */
  drafts = new Map();
  /** Active seconds, by the same keys. */
  seconds = new Map();
  /** The drawings that the browser refuses to store. */
  unkept = new Set();
  /** Each step lists [drawing, state before, state after]. */
  past = [];
  future = [];

  #untouched = new WeakMap();

  /** `itemOn` gives the queue's item that lies on a slice, if one does. */
  constructor(name, store, itemOn) {
    Object.assign(this, { name, store, itemOn });
    for (const [key, { drawing, seconds }] of store.take(name)) {
      this.drafts.set(key, drawing);
      this.seconds.set(key, seconds);
    }
    this.restored = new Set(this.drafts.values());
  }

  /** The drawing of a slice from the server, with whatever crosses it unsaved. */
  open(slice) {
    const known = this.drafts.get(keyOf(slice)) ?? this.#untouched.get(slice);
    if (known) return known;
    const drawing = Drawing.fresh(slice);
    for (const other of this.drafts.values()) {
      const state = drawing.crossedBy(other, other.base);
      if (state) drawing.become(state);
    }
    this.#untouched.set(slice, drawing);
    return drawing;
  }

  /** Make one undo step of what tools have written to these drawings, and store it. */
  settle(...drawings) {
    const step = [];
    const change = (drawing, state) => {
      step.push([drawing, drawing.state, state]);
      drawing.become(state);
    };
    for (const drawing of drawings) {
      const [before, state] = [drawing.state.labels, drawing.written()];
      if (!state) continue;
      change(drawing, state);
      for (const other of this.drafts.values()) {
        const crossed = other.crossedBy(drawing, before);
        if (crossed) change(other, crossed);
      }
    }
    if (!step.length) return;
    this.past = [...this.past.slice(1 - UNDO_STEPS), step];
    this.future = [];
    this.#file(step);
  }

  /** Returns the drawing that the step was made on. */
  undo() {
    const step = this.past.pop();
    for (const [drawing, before] of step.toReversed()) drawing.become(before);
    this.future.push(step);
    return this.#file(step);
  }

  redo() {
    const step = this.future.pop();
    for (const [drawing, , after] of step) drawing.become(after);
    this.past.push(step);
    return this.#file(step);
  }

  /** Throw a drawing away, and its marks on the slices that it crosses. */
  discard(drawing) {
    drawing.labels.set(drawing.base);
    Object.assign(drawing, { absent: [], sent: [] });
    this.settle(drawing);
    this.keep(drawing);
    this.#untouched = new WeakMap();
  }

  /** After a save. The other drawings have seen it, so they take it as their parent unless more came between. */
  saved(drawing, { revision, previous }) {
    this.#forget(drawing);
    this.seconds.delete(keyOf(drawing));
    Object.assign(this, { past: [], future: [] });
    this.#untouched = new WeakMap();
    for (const other of this.drafts.values()) {
      if (other.shown.parent !== previous || other.sent.length) continue;
      other.shown = { ...other.shown, parent: revision };
      this.keep(other);
    }
  }

  keep(drawing) {
    if (!drawing.edited && !drawing.sent.length) return this.#forget(drawing);
    this.drafts.set(keyOf(drawing), drawing);
    const about = { case: this.name, item: this.itemOn(drawing), seconds: this.secondsOn(drawing) };
    this.unkept[this.store.keep(drawing, about) ? "delete" : "add"](drawing);
  }

  secondsOn(place) {
    return this.seconds.get(keyOf(place)) ?? 0;
  }

  #forget(drawing) {
    if (this.drafts.get(keyOf(drawing)) === drawing) this.drafts.delete(keyOf(drawing));
    this.unkept.delete(drawing);
    this.store.drop(drawing);
  }

  #file(step) {
    for (const [drawing] of step.toReversed()) this.keep(drawing);
    this.#untouched = new WeakMap();
    return step[0][0];
  }
}
