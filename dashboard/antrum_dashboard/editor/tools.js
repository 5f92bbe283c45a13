// The reviewer's choices of brush and display, which last from slice to slice.

import { BRUSH_SIZES } from "./brush.js";
import { WINDOWS } from "./windows.js";

export class Tools {
  erasing = false;
  size = 3;
  structure = null;
  overlay = "fill";
  hidden = false;
  windows = [];
  window = null;

  /** What the brush writes. */
  get value() {
    return this.erasing ? 0 : this.structure;
  }

  /** Keep each choice that the open slice allows. A new slice always shows its mask. */
  suit(modality, structures) {
    this.hidden = false;
    this.windows = WINDOWS[modality];
    if (!this.windows.includes(this.window)) this.window = this.windows[0];
    if (!structures.some(({ value }) => value === this.structure)) this.structure = structures[0].value;
  }

  paintWith(structure) {
    Object.assign(this, { structure, erasing: false });
  }

  resize(steps) {
    this.size = BRUSH_SIZES[BRUSH_SIZES.indexOf(this.size) + steps] ?? this.size;
  }

  nextWindow() {
    this.window = this.windows[(this.windows.indexOf(this.window) + 1) % this.windows.length];
  }

  show(overlay) {
    Object.assign(this, { overlay, hidden: false });
  }
}
