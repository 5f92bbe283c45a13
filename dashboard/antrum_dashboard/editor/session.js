// The way through the queue: what is open, and saving, skipping or flagging it. It knows nothing of the page.

import { connect } from "./api.js";
import { count } from "./dom.js";
import { Drafts } from "./drafts.js";
import { PLANES, keyOf } from "./grid.js";
import { Place, placeOf } from "./place.js";
import { Scan } from "./scan.js";
import { Sitting } from "./sitting.js";

export class Session {
  /** The open case, or null. */
  place = null;
  /** What the server last said of the queue. */
  hand = null;
  /** Whether the case was opened by a link, and stays open after a save. */
  browsing = false;
  /** Who else has the open item, if its lease ran out. */
  other = null;
  /** Changes whenever the view should settle on the open slice anew. */
  arrival = 0;
  busy = false;
  message = { text: "", failed: false };

  #ahead = null;

  constructor({ project, reviewer }, changed) {
    this.ask = connect(project.id, reviewer);
    Object.assign(this, {
      changed,
      drafts: new Drafts(project.id, reviewer),
      sitting: new Sitting(project.id, reviewer),
    });
  }

  say(text, failed = false) {
    this.message = { text, failed };
  }

  /** Go on with the queue, after any unsaved drawings. */
  load() {
    return this.attempt("Could not load", () => this.#advance());
  }

  /** Open a slice outside the queue. By default it is the middle one of the scan's own. */
  browse({ case: name, plane: planeName, slice }) {
    return this.attempt("Could not open the link", async () => {
      const scan = await Scan.open(this.ask, name, null);
      const plane = PLANES.includes(planeName) ? PLANES.indexOf(planeName) : scan.acquired;
      const number = Number(slice ?? scan.shape[plane] >> 1);
      if (!(number in scan.sources[plane])) throw new Error(`${name} has no ${PLANES[plane]} slice ${slice}.`);
      await this.#enter(scan, null, { plane, index: scan.number({ plane, index: number }) });
      this.browsing = true;
    });
  }

  /** Keep the open item's lease, or take an item if there is none. A server that is away is no news here. */
  async poll() {
    const item = this.place?.item;
    try {
      if (item) {
        const { other } = await this.ask("hold", { item: item.id });
        if (this.place?.item === item) this.other = other;
      } else if (!this.place && !this.busy && (this.hand = await this.#take()).item) await this.load();
      this.changed();
    } catch {
      // the next poll tries again
    }
  }

  async save(...drawings) {
    const { place } = this;
    const { scan, work } = place;
    let left = false;
    const saved = await this.attempt("Not saved, and your drawing is still here", async () => {
      const answers = [];
      try {
        for (const drawing of drawings) {
          const header = { ...drawing.beginSave(), seconds: work.secondsOn(drawing) };
          work.keep(drawing);
          answers.push(await scan.ask("save", header, drawing.answer));
          work.saved(drawing, answers.at(-1));
          if (place.isItem(drawing) || !place.item) left = true;
          if (place.isItem(drawing)) place.item = null;
        }
      } finally {
        if (answers.length) scan.refresh().then(this.changed, (error) => (scan.error = error));
      }
      const [{ source, revision }] = answers;
      const what =
        answers.length > 1
          ? count(answers.length, "slice")
          : `${scan.title(drawings[0])} as ${source} revision ${revision}`;
      const changed = count(
        answers.reduce((sum, answer) => sum + answer.changed, 0),
        "voxel",
      );
      const conflict = answers.some(({ disputed }) => disputed)
        ? " Someone else labelled it differently: both saves are kept."
        : "";
      this.say(`Saved ${scan.name}, ${what}: ${changed} changed.${conflict}`);
    });
    if (saved && left && !this.browsing) await this.#goOn();
  }

  async skip(done = "Skipped") {
    const { place } = this;
    const { item, work, scan } = place;
    const skipped = await this.attempt("Not skipped", async () => {
      await this.ask("skip", { item: item.id, seconds: work.secondsOn(placeOf(item)) });
      const drawing = work.drafts.get(keyOf(placeOf(item)));
      if (drawing) work.discard(drawing);
      place.item = null;
      this.say(`${done} ${scan.name}, ${scan.title(placeOf(item))}.`);
    });
    if (skipped) await this.#goOn();
  }

  /** An item that has no edits is skipped with it. */
  async flag(drawing, comment, key) {
    const { place } = this;
    const flagged = await this.attempt("Not flagged", async () => {
      await place.scan.ask("flag", { box: drawing.box, comment, key });
      await place.scan.refresh();
      const unsaved = drawing.edited ? " Your edits are not saved yet." : "";
      this.say(`Flagged ${place.scan.name}, ${place.scan.title(drawing)}.${unsaved}`);
    });
    if (flagged && place.isItem(drawing) && !drawing.edited) await this.skip("Flagged");
    return flagged;
  }

  async discard(drawing) {
    this.place.work.discard(drawing);
    this.say("Discarded the drawing.");
    if (!this.browsing && !this.place.item) await this.#goOn();
  }

  async attempt(failure, action) {
    if (this.busy) return false;
    this.busy = true;
    if (this.message.failed) this.say("");
    this.changed();
    try {
      await action();
      return true;
    } catch (error) {
      this.say(`${failure}: ${error.message}`, true);
      return false;
    } finally {
      this.busy = false;
      this.changed();
    }
  }

  #goOn() {
    return this.attempt(`${this.message.text} Could not load the next slice`, () => this.#advance());
  }

  #take() {
    this.sitting.keep();
    return this.ask("next", { second: this.sitting.second, seconds_left: this.sitting.secondsLeft });
  }

  async #advance() {
    this.browsing = false;
    const [unsaved] = this.place?.work.drafts.values() ?? [];
    if (unsaved) {
      this.place.go(unsaved);
      return this.say(`${this.message.text} This slice has unsaved edits: save or discard them to go on.`.trim());
    }
    for (const draft of this.drafts.list()) {
      try {
        const item = this.drafts.list().find((other) => other.case === draft.case && other.item)?.item ?? null;
        await this.#enter(await Scan.open(this.ask, draft.case, item), item, draft);
        return void this.poll();
      } catch (error) {
        this.say(`An unsaved drawing is kept, but did not open: ${error.message}`, true);
      }
    }
    const { item, ahead } = (this.hand = await this.#take());
    if (!item) return void (this.place = null);
    const early = this.#ahead?.id === item.id && (await this.#ahead.scan);
    await this.#enter(early && early.newest === item.newest ? early : await this.#fetch(item), item, placeOf(item));
    this.#ahead = ahead && { id: ahead.id, scan: this.#fetch(ahead).catch(() => null) };
  }

  async #fetch(item) {
    const scan = await Scan.open(this.ask, item.case, item);
    await scan.get(placeOf(item)).catch((error) => (scan.error = error));
    return scan;
  }

  /** An item whose slice cannot be read still opens, so that it can be skipped. */
  async #enter(scan, item, start) {
    await scan.get({ plane: start.plane, index: start.index }).catch((error) => (scan.error = error));
    this.place = new Place(scan, this.drafts, item, start);
    scan.arrived = () => this.place?.scan === scan && this.changed();
    this.other = null;
    this.arrival += 1;
  }
}
