// The reviewer's choices of tool and display, which last from slice to slice.

import { BRUSH_SIZES } from "./brush.js";
import { WINDOWS } from "./windows.js";

const BONE_HU = [150, 4000];

export class Tools {
  tool = "paint";
  lastTool = "erase";
  size = 3;
  structure = null;
  locked = false;
  /** Whether tools keep to the values between the two of `range`. */
  limited = false;
  range = BONE_HU;
  /** Whether the range is being set, and is therefore shown. */
  previewing = false;
  overlay = "fill";
  hidden = false;
  doubt = false;
  /** The revision whose difference is shown, or null. */
  compared = null;
  /** The lowest and the highest value shown, and the preset that they came from, if any. */
  levels = [0, 1];
  preset;

  constructor(modality) {
    this.modality = modality;
    this.presets = WINDOWS[modality];
    [this.preset] = this.presets;
  }

  get unit() {
    return this.modality === "ct" ? " HU" : "";
  }

  /** Keep each choice that suits a newly opened slice. It always shows its mask, and nothing laid over it. */
  suit({ structures }, { values }) {
    Object.assign(this, { hidden: false, compared: null });
    if (!structures.some(({ value }) => value === this.structure)) this.structure = structures[0].value;
    if (this.modality !== "ct") this.preset ??= this.presets[0]; // each MR scan has a scale of its own
    if (this.preset) this.levels = this.preset.range(values);
    if (this.modality !== "ct" && this.range === BONE_HU) this.range = [...this.levels];
  }

  choose(tool) {
    if (tool !== this.tool) Object.assign(this, { lastTool: this.tool, tool });
  }

  paintWith(structure) {
    this.structure = structure;
    this.choose({ erase: "paint", cut: "contour", island: "paint" }[this.tool] ?? this.tool);
  }

  admits(value) {
    return !this.limited || (value >= Math.min(...this.range) && value <= Math.max(...this.range));
  }

  /** Whether a voxel with this label may be written over. */
  unlocks(label) {
    return !this.locked || label === 0 || label === this.structure;
  }

  resize(steps) {
    this.size = BRUSH_SIZES[BRUSH_SIZES.indexOf(this.size) + steps] ?? this.size;
  }

  usePreset(preset, { values }) {
    Object.assign(this, { preset, levels: preset.range(values) });
  }

  /** Widen the window by a factor, and move it by a share of its width. */
  dragWindow(factor, shift) {
    const [low, high] = this.levels;
    const [middle, half] = [(low + high) / 2 + shift * (high - low), (factor * (high - low || 1)) / 2];
    Object.assign(this, { preset: null, levels: [middle - half, middle + half] });
  }
}
