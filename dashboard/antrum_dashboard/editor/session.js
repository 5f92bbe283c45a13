// The way through the queue: what is open, and saving, skipping or discarding it. It knows nothing of the page.

import { getQueue, getSlice, postSave, postSkip } from "./api.js";
import { Drafts } from "./drafts.js";
import { Drawing } from "./drawing.js";

export class Session {
  queue = null;
  item = null;
  slice = null;
  drawing = null;
  restored = false;
  /** False while the browser refuses to store the drawing. */
  kept = true;
  busy = false;
  message = { text: "", failed: false };

  #drafts;
  #ahead = null;
  #changed;

  constructor(changed) {
    this.#changed = changed;
  }

  load() {
    return this.#attempt("Could not load", () => this.#advance());
  }

  /** Load if an empty queue has been filled. A server that is away is no news while nothing is open. */
  async poll() {
    const queue = await getQueue().catch(() => null);
    if (queue?.remaining && !this.item) await this.load();
  }

  /** Store the drawing as it stands. */
  keep() {
    if (!this.drawing) return;
    this.drawing.settle();
    this.kept = this.#drafts.keep(this.drawing);
    this.#changed();
  }

  save() {
    return this.#finish("Not saved, and your drawing is still here", async () => {
      const { drawing, item } = this;
      const header = drawing.beginSave();
      this.keep();
      const { revision, source, changed } = await postSave({ project: this.#project, ...header }, drawing.answer);
      if (this.#ahead?.item.case === item.case) this.#ahead = null;
      const voxels = changed === 1 ? "1 voxel" : `${changed} voxels`;
      return `Saved ${item.case} as ${source} revision ${revision}: ${voxels} changed.`;
    });
  }

  skip() {
    return this.#finish("Not skipped", async () => {
      await postSkip(this.#project, this.item);
      return `Skipped a slice of ${this.item.case}.`;
    });
  }

  discard() {
    return this.#finish("Not discarded", () => "Discarded the drawing.");
  }

  get #project() {
    return this.queue.project.id;
  }

  /** The draft is dropped only once `action` has succeeded. */
  async #finish(failure, action) {
    const done = await this.#attempt(failure, async () => {
      this.message = { text: await action(), failed: false };
      if (this.drawing) this.#drafts.drop(this.drawing);
      this.item = this.slice = this.drawing = null;
    });
    if (done) await this.#attempt(`${this.message.text} Could not load the next slice`, () => this.#advance());
  }

  async #attempt(failure, action) {
    if (this.busy) return false;
    this.busy = true;
    if (this.message.failed) this.message = { text: "", failed: false };
    this.#changed();
    try {
      await action();
      return true;
    } catch (error) {
      this.message = { text: `${failure}: ${error.message}`, failed: true };
      return false;
    } finally {
      this.busy = false;
      this.#changed();
    }
  }

  /** Open an unsaved drawing if there is one, and else the queue's first item. */
  async #advance() {
    this.queue = await getQueue();
    this.#drafts = new Drafts(this.#project, this.queue.reviewer);
    this.kept = true;
    this.restored = await this.#restore();
    if (this.restored) return;
    const [item = null, next] = this.queue.items;
    this.item = item;
    if (!item) return;
    const fetched = this.#ahead?.item.id === item.id && (await this.#ahead.slice);
    this.slice = fetched || (await getSlice(this.#project, item));
    this.drawing = Drawing.fresh(item, this.slice);
    this.#ahead = next && { item: next, slice: getSlice(this.#project, next).catch(() => null) };
  }

  /** A draft that cannot be opened stays stored, and does not hold up the queue. */
  async #restore() {
    for (const name of this.#drafts.names()) {
      try {
        const drawing = this.#drafts.take(name);
        this.slice = await getSlice(this.#project, drawing.item);
        this.item = drawing.item;
        this.drawing = drawing;
        return true;
      } catch (error) {
        this.message = { text: `An unsaved drawing is kept, but did not open: ${error.message}`, failed: true };
      }
    }
    return false;
  }
}
