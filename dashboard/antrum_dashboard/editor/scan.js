// One case as the server has it. Slices are fetched in the order that they are wanted, and the last ones kept.

import { PLANES, axesOf, keyOf, sliceBox } from "./grid.js";

const KEPT_BYTES = 2 ** 27;
const AT_ONCE = 2;

const nameOf = (wish) => `${keyOf(wish)}:${wish.layer ?? ""}`;

export class Scan {
  /** Why a wanted slice has not come, if it has not. */
  error = null;
  /** Called when a wanted slice has come or failed. */
  arrived = () => {};

  #ask;
  #focus;
  #kept = new Map();
  #coming = new Map();
  #wanted = [];

  /** `focus` is a box, with its `plane`, that a save of its slice is limited to. */
  static async open(ask, name, focus) {
    const scan = new Scan();
    scan.#ask = (route, header, ...arrays) => ask(route, { case: name, ...header }, ...arrays);
    scan.#focus = focus;
    await scan.refresh();
    return scan;
  }

  ask(...request) {
    return this.#ask(...request);
  }

  /** Forget every mask, and describe the case anew. */
  async refresh() {
    this.#kept = new Map();
    this.#coming = new Map();
    Object.assign(this, await this.#ask("case", {}));
  }

  /** A slice's number in the scan as it is stored, which the ledger and `antrum history` use. Also the way back. */
  number({ plane, index }) {
    return this.reversed[plane] ? this.shape[plane] - 1 - index : index;
  }

  title(place) {
    return `${PLANES[place.plane]} ${this.number(place)}`;
  }

  source(place) {
    return this.sources[place.plane][this.number(place)];
  }

  /** A slice, or with `layer` ("doubt" or a revision's id) one array of it, if it is here. */
  peek(wish) {
    return this.#kept.get(nameOf(wish))?.value;
  }

  get(wish) {
    const [name, kept, coming] = [nameOf(wish), this.#kept, this.#coming];
    if (kept.has(name)) return Promise.resolve(this.peek(wish));
    if (!coming.has(name)) {
      const fetched = this.#fetch(wish).then((entry) => {
        kept.set(name, entry);
        let bytes = [...kept.values()].reduce((sum, { size }) => sum + size, 0);
        for (const [oldest, { size }] of kept) if ((bytes -= size) > KEPT_BYTES) kept.delete(oldest);
        return entry.value;
      });
      coming.set(
        name,
        fetched.finally(() => coming.delete(name)),
      );
    }
    return coming.get(name);
  }

  /** Fetch these, first things first, in place of whatever was wanted before. */
  want(wishes) {
    this.#wanted = wishes.filter(({ plane, index }) => index >= 0 && index < this.shape[plane]);
    for (const name of this.#wanted.map(nameOf)) {
      const entry = this.#kept.get(name);
      if (this.#kept.delete(name)) this.#kept.set(name, entry);
    }
    for (const wish of this.error ? [] : this.#wanted) {
      if (this.#coming.size >= AT_ONCE) return;
      if (this.peek(wish) || this.#coming.has(nameOf(wish))) continue;
      this.get(wish)
        .catch((error) => (this.error = error))
        .then(() => (this.want(this.#wanted), this.arrived(wish)));
    }
  }

  async #fetch({ plane, index, layer }) {
    const whole = sliceBox(this.shape, { plane, index });
    if (layer) {
      const { bytes } = await this.#ask("layer", { box: whole, revision: layer === "doubt" ? null : layer });
      return { size: bytes.byteLength, value: new Uint8Array(bytes) };
    }
    const focus = this.#focus;
    const within = focus?.plane === plane && focus.box[0][plane] === index ? focus.box : null;
    const { short, shown, bytes } = await this.#ask("slice", { box: whole, within });
    const [rows, columns] = axesOf(plane).map((axis) => this.shape[axis]);
    const values = new (short ? Int16Array : Float32Array)(bytes, 0, rows * columns);
    const labels = new Uint8Array(bytes, values.byteLength, values.length);
    const rest = values.byteLength + labels.length;
    const rival = rest < bytes.byteLength ? new Uint8Array(bytes, rest) : null;
    const value = { plane, index, rows, columns, box: within ?? whole, shown, values, labels, rival };
    return { size: bytes.byteLength, value };
  }
}
