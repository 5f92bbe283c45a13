// The controls that follow from the project and the open slice: structures, range, windows, revisions and the strip.

import { element, moment, readable, refilled, write } from "./dom.js";
import { keyOf, liesOn } from "./grid.js";
import { placeOf } from "./place.js";

export class Toolbox {
  #fill = {};
  #choices = new Map();

  /** `perform` runs a command, as `commands` gives them. */
  constructor(find, session, tools, perform) {
    Object.assign(this, { find, session, tools, perform });
    for (const name of ["structures", "presets", "revisions", "strip"]) this.#fill[name] = refilled(find(name));
    const act = (run) => () => perform({ run, looks: true });
    ["range-low", "range-high"].map(find).forEach((input, n) => {
      input.oninput = act(
        () => input.value && Object.assign(tools, { range: tools.range.with(n, input.valueAsNumber), limited: true }),
      );
      input.onfocus = act(() => (tools.previewing = true));
      input.onblur = () => ((tools.previewing = false), session.changed());
      input.onkeydown = ({ key }) => ["Enter", "Escape"].includes(key) && input.blur();
    });
    find("revisions").onchange = ({ target }) => (
      target.blur(),
      act(() => (tools.compared = Number(target.value) || null))()
    );
    find("slider").oninput = ({ target: { valueAsNumber: number } }) => {
      const { place } = session;
      perform({ run: () => place.step(number - place.scan.number(place.through())) });
    };
    find("slider").onpointerup = ({ target }) => target.blur();
  }

  /** The revisions that drew on the open slice, newest first. */
  get revisions() {
    const { place } = this.session;
    return place.scan.revisions.filter(({ boxes }) => boxes.some((box) => liesOn(box, place.through()))).reverse();
  }

  /** The revision to compare with unless another is chosen: what the latest change was made to. */
  get comparison() {
    const [newest, before] = this.revisions.filter(({ excluded }) => !excluded);
    return (this.session.place.drawing.edited ? newest : (before ?? newest))?.id;
  }

  update() {
    const { find, session, tools } = this;
    const { place } = session;
    if (!place) return;
    write(find("size"), `${tools.size} px`);
    write(find("range-unit"), tools.unit);
    write(find("levels"), `Window ${tools.levels.map(readable).join(" to ")}${tools.unit}`);
    ["range-low", "range-high"]
      .map(find)
      .forEach((input, n) => input.matches(":focus") || (input.value = readable(tools.range[n])));
    this.#fill.structures(place.scan.structures, () =>
      place.scan.structures.map((structure) => this.#structure(structure)),
    );
    this.#fill.presets(null, () => tools.presets.map((preset, n) => this.#preset(preset, n)));
    for (const [button, pressed] of this.#choices) {
      if (button.isConnected) button.ariaPressed = pressed();
      else this.#choices.delete(button);
    }
    this.#listRevisions();
    this.#layStrip();
  }

  #structure({ value, name, colour }) {
    const { tools } = this;
    const content = [
      element("i", { style: `background: rgb(${colour.join()})` }),
      element("span", { title: name }, name),
    ];
    return this.#choice(
      `structure-${value}`,
      content,
      () => tools.paintWith(value),
      () => tools.structure === value,
    );
  }

  #preset(preset, n) {
    const { tools, session } = this;
    const use = () => session.place.slice && tools.usePreset(preset, session.place.slice);
    return this.#choice(`window-${n + 1}`, [preset.name], use, () => tools.preset === preset);
  }

  #choice(testid, content, run, pressed) {
    const button = element("button", { testid, onclick: () => this.perform({ run }) }, ...content);
    this.#choices.set(button, pressed);
    return button;
  }

  #listRevisions() {
    const { find, tools, session } = this;
    const listed = [
      ...new Set([...this.revisions, ...session.place.scan.revisions.filter(({ id }) => id === tools.compared)]),
    ];
    const option = ({ id, source, author, model, created, excluded }) =>
      new Option(
        `${id}: ${source}, ${author ?? `model ${model}`}, ${moment(created)}${excluded ? " (excluded)" : ""}`,
        id,
      );
    this.#fill.revisions(
      listed.map(({ id }) => id),
      () => [new Option(listed.length ? "from revision…" : "no revision", ""), ...listed.map(option)],
    );
    find("revisions").value = tools.compared ?? "";
    find("revisions").disabled = !listed.length;
    find("legend").hidden = !tools.compared || tools.hidden;
    write(find("legend-title"), `Since revision ${tools.compared}:`);
  }

  /** Every slice of the main view's plane, in runs of one source, under the slider. */
  #layStrip() {
    const { place } = this.session;
    const { scan, plane, work, item } = place;
    const runs = [];
    scan.sources[plane].forEach((source, number) => {
      const slice = { plane, index: scan.number({ plane, index: number }) };
      const state = work.drafts.has(keyOf(slice))
        ? "unsaved"
        : item && keyOf(placeOf(item)) === keyOf(slice)
          ? "item"
          : source;
      if (runs.at(-1)?.[0] === state) runs.at(-1)[1] += 1;
      else runs.push([state, 1]);
    });
    this.#fill.strip(runs, () =>
      runs.map(([state, length]) => element("i", { className: state, title: state, style: `flex: ${length}` })),
    );
    Object.assign(this.find("slider"), { max: scan.shape[plane] - 1, value: scan.number(place.through()) });
    this.find("slider").style.setProperty("--slices", scan.shape[plane]);
  }
}
