// What the page says of the queue and of the open slice.

import { count, duration, element, refilled, write } from "./dom.js";
import { PLANES, keyOf, liesOn } from "./grid.js";
import { placeOf } from "./place.js";
import { STATES, badge, originsOf } from "./stage.js";

const LISTED_DRAFTS = 6;

export class Panel {
  #fill = {};

  /** `perform` runs a command, as `commands` gives them. */
  constructor(find, session, setting, perform) {
    Object.assign(this, { find, session, setting, perform });
    for (const name of ["gaps", "flags", "drafts"]) this.#fill[name] = refilled(find(name));
    const { sitting } = session;
    const choose = (name, changes) => {
      find(name).onchange = ({ target }) => {
        sitting.keep(changes(target.value));
        target.blur();
        perform({ run: () => session.place?.work.drafts.size || session.load() });
      };
    };
    choose("minutes", (value) => ({ minutes: Number(value), spent: 0 }));
    choose("reading", (value) => ({ second: value === "second" }));
    find("share").onclick = async () => {
      await navigator.clipboard.writeText(this.link);
      perform({
        run: () => session.say("Copied a link to this slice. It opens for anyone who has a link of their own."),
        looks: true,
      });
    };
  }

  get link() {
    const { place } = this.session;
    const query = { case: place.scan.name, plane: PLANES[place.plane], slice: place.scan.number(place.through()) };
    return new URL(`/?${new URLSearchParams(query)}`, location.href).href;
  }

  update() {
    const { find, session } = this;
    const { place, message, busy, sitting } = session;
    const failure = place?.scan.error && `A slice did not load: ${place.scan.error.message}`;
    const state = {
      busy,
      item: place?.item?.id ?? "",
      open: Boolean(place),
      ready: !busy && (!place || Boolean(place.drawing || failure)),
    };
    Object.assign(find("editor").dataset, state);
    this.#write({ message: (!message.failed && failure) || message.text, remaining: this.#remaining() });
    find("message").classList.toggle("failed", message.failed || Boolean(failure));
    find("minutes").value = sitting.minutes;
    find("reading").value = sitting.second ? "second" : "first";
    find("idle").hidden = busy || Boolean(place);
    if (place) this.#describe(place);
    else this.#explainIdle();
  }

  #write(texts) {
    for (const [id, text] of Object.entries(texts)) write(this.find(id), text);
  }

  #remaining() {
    const { hand, sitting, browsing } = this.session;
    if (!hand || browsing) return "";
    if (!sitting.minutes) return `${hand.waiting.toLocaleString("en")} left`;
    return `${hand.fitting} of ${hand.waiting} fit your ${duration(sitting.secondsLeft)}`;
  }

  #explainIdle() {
    const { hand, sitting } = this.session;
    let shown = null;
    if (hand?.waiting) shown = hand.item ? null : "no-time";
    else if (hand) shown = !this.setting.hasCases ? "no-cases" : sitting.second ? "no-second" : "empty";
    for (const name of ["no-time", "no-cases", "no-second", "empty"]) this.find(name).hidden = name !== shown;
    const others = hand?.with_others;
    this.#write({
      elsewhere: others ? `${count(others, "item")} ${others > 1 ? "wait" : "waits"} for other reviewers.` : "",
    });
  }

  #describe(place) {
    const { find, session } = this;
    const { scan, item, drawing, work, plane } = place;
    const outside = scan.excluded ? "This case is excluded, and trains nothing." : "You opened this outside the queue.";
    this.#write({
      case: scan.name,
      position: `${scan.title(place.through())} / ${scan.shape[plane] - 1}`,
      reason: item?.reason ?? (session.browsing ? outside : "Unsaved edits come before the queue."),
      "away-title": item ? scan.title(placeOf(item)) : "",
      "skip-label": item ? "Skip" : "Queue",
      "accept-label": item?.kind === "second" && place.isItem() ? "Approve" : "Accept",
      taken: session.other ? `${session.other} has taken this item. If you save too, both saves are kept.` : "",
    });
    find("home").hidden = !item || place.isItem();
    find("unkept").hidden = !work.unkept.size;
    this.#listDrafts(place);
    if (!drawing) return;
    const [most, ...others] = originsOf(drawing);
    const { origins } = drawing.shown;
    const also = (most === "disputed" ? ["disputed"] : others).map(
      (origin) => ` ${count(origins[origin], "voxel")} ${origins[origin] > 1 ? "are" : "is"} ${origin}.`,
    );
    const boxed = drawing.block.rows * drawing.block.columns < drawing.labels.length;
    badge(find("state"), drawing);
    this.#write({ meaning: STATES[most][1] + also.join("") + (boxed ? " A save covers the bright box alone." : "") });
    find("edited").hidden = !drawing.edited;
    find("restored").hidden = !(work.restored.has(drawing) && work.drafts.has(keyOf(drawing)));
    const flags = scan.flags.filter(({ box }) => liesOn(box, drawing));
    this.#fill.flags(flags, () =>
      flags.map(({ author, comment }) => element("p", { className: "notice" }, `${author} flagged this: ${comment}`)),
    );
    this.#listGaps(place);
  }

  #listDrafts(place) {
    const others = [...place.work.drafts.values()].filter((draft) => keyOf(draft) !== keyOf(place.through()));
    others.sort((a, b) => a.plane - b.plane || place.scan.number(a) - place.scan.number(b));
    this.find("unsaved").hidden = !others.length;
    const chip = (draft) =>
      element(
        "button",
        { onclick: () => this.perform({ run: () => this.session.place.go(draft) }) },
        place.scan.title(draft),
      );
    const more = others.length > LISTED_DRAFTS ? [`and ${others.length - LISTED_DRAFTS} more`] : [];
    this.#fill.drafts([place.scan.name, others.map(keyOf)], () => [
      ...others.slice(0, LISTED_DRAFTS).map(chip),
      ...more,
    ]);
  }

  /** A row for each structure that the shown mask does not cover, which says what a save will record of it. */
  #listGaps({ scan, drawing }) {
    const gaps = scan.structures
      .filter(({ value }) => !drawing.shown.covered.includes(value))
      .map(({ value, name }) => {
        const [absent, touched] = [drawing.absent.includes(value), drawing.touched.has(value)];
        const inPart = drawing.base.includes(value); // as where a slice of another plane crosses this one
        const status =
          touched || (inPart && absent) ? "saved as drawn" : absent ? "saved as absent" : "not labelled here";
        return { value, name, absent, status, action: inPart ? "No more" : "Absent", hidden: touched && !absent };
      });
    this.find("uncovered").hidden = !gaps.length;
    const toggle =
      (value) =>
      ({ place } = this.session) => (place.drawing.toggleAbsent(value), place.work.settle(place.drawing));
    const row = ({ value, name, absent, status, action, hidden }) => {
      const onclick = () => this.perform({ run: toggle(value), enabled: () => this.session.place.drawing });
      const button = element("button", { testid: `absent-${value}`, ariaPressed: absent, hidden, onclick }, action);
      const note = element("small", { className: "quiet", testid: `coverage-${value}` }, status);
      return element("div", { className: "gap" }, element("span", { title: name }, name), note, button);
    };
    this.#fill.gaps(gaps, () => gaps.map(row));
  }
}
