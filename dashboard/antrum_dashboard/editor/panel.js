// All the text and controls around the canvas. Names come from users, so they are only ever set as text.

const STATES = {
  blind: ["Draw blind", "No model's mask is shown, so that this slice can score models fairly."],
  pseudo: ["Pseudo", "A model drew this mask. Nobody has checked it."],
  manual: ["Manual", "A person drew this mask from scratch."],
  corrected: ["Corrected", "A person has corrected or accepted this mask."],
  unlabelled: ["Unlabelled", "There is no mask yet. Draw it from scratch."],
  disputed: ["Disputed", "Two people's masks differ here."],
};
const SIDES = ["left", "right", "top", "bottom"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export class Panel {
  #described = null;
  #choices = [];
  #gaps = [];

  /** `perform` runs a command, as `commands` gives them. */
  constructor(find, session, tools, perform) {
    Object.assign(this, { find, session, tools, perform });
  }

  update() {
    const { find, session, tools } = this;
    const { queue, drawing, item, message } = session;
    if (drawing && drawing !== this.#described) this.#describe();
    this.#described = drawing;
    Object.assign(find("editor").dataset, { busy: session.busy, item: item?.id ?? "", open: Boolean(drawing) });
    this.#write({
      project: queue ? `${queue.project.name} · ${queue.reviewer}` : "",
      remaining: queue ? `${queue.remaining} left` : "",
      message: message.text,
      size: `${tools.size} px`,
    });
    find("message").classList.toggle("failed", message.failed);
    find("empty").hidden = session.busy || Boolean(item) || !queue || queue.remaining > 0;
    find("idle").hidden = session.busy || Boolean(drawing);
    find("restored").hidden = !(drawing && session.restored);
    find("unkept").hidden = !drawing || session.kept;
    find("edited").hidden = !drawing?.edited;
    for (const [button, pressed] of this.#choices) button.ariaPressed = pressed();
    if (drawing) for (const refresh of this.#gaps) refresh();
  }

  #write(texts) {
    for (const [id, text] of Object.entries(texts)) {
      if (this.find(id).textContent !== text) this.find(id).textContent = text;
    }
  }

  #describe() {
    const { find, session, tools } = this;
    const { item, slice, drawing } = session;
    const { origins, blind, structures } = drawing.shown;
    const [most, ...others] = Object.keys(origins)
      .filter((origin) => origin !== "disputed")
      .sort((a, b) => origins[b] - origins[a]);
    const state = origins.disputed ? "disputed" : blind ? "blind" : most;
    const also = others.map((origin) => ` ${origins[origin]} voxels are ${origin}.`).join("");
    find("state").dataset.state = state;
    find("dispute").hidden = !drawing.rival;
    this.#write({
      disputed: origins.disputed === 1 ? "1 voxel" : `${origins.disputed ?? 0} voxels`,
      case: item.case,
      position: `${slice.plane} slice ${slice.index + 1} of ${slice.slices}`,
      reason: item.reason,
      state: STATES[state][0],
      meaning: STATES[state][1] + also,
      ...Object.fromEntries(SIDES.map((side, index) => [`mark-${side}`, slice.marks[index]])),
    });

    this.#choices = [];
    this.#gaps = [];
    const gaps = structures.filter(({ unlabelled }) => unlabelled).map((structure) => this.#gap(structure));
    find("gaps").replaceChildren(...gaps);
    find("uncovered").hidden = !gaps.length;
    find("covered").hidden = gaps.length > 0;
    const structureButtons = structures.map(({ value, name, colour }, index) => {
      const swatch = element("i", { style: `background: rgb(${colour.join()})` });
      const key = index < 9 ? element("kbd", {}, index + 1) : "";
      const content = [swatch, element("span", { title: name }, name), key];
      return this.#choice(`structure-${value}`, content, () => tools.paintWith(value), () => tools.structure === value);
    });
    const windowButtons = tools.windows.map((window, index) =>
      this.#choice(`window-${index + 1}`, [window.name], () => (tools.window = window), () => tools.window === window),
    );
    find("structures").replaceChildren(...structureButtons);
    find("windows").replaceChildren(...windowButtons);
  }

  /** A row for a structure that the shown mask does not cover, which says what a save will record of it. */
  #gap({ value, name }) {
    const { drawing } = this.session;
    const absent = () => drawing.absent.includes(value);
    const toggle = () => {
      drawing.toggleAbsent(value);
      this.session.keep();
    };
    const inPart = drawing.base.includes(value); // as where a slice of another plane crosses this one
    const button = this.#choice(`absent-${value}`, [inPart ? "No more" : "Absent"], toggle, absent);
    const status = element("small", { className: "quiet" });
    status.dataset.testid = `coverage-${value}`;
    this.#gaps.push(() => {
      const drawn = drawing.touched.has(value) || (inPart && absent());
      status.textContent = drawn ? "saved as drawn" : absent() ? "saved as absent" : "not labelled here";
      button.hidden = drawing.touched.has(value) && !absent();
    });
    return element("div", { className: "gap" }, element("span", { title: name }, name), status, button);
  }

  #choice(testid, content, run, pressed) {
    const button = element("button", { onclick: () => this.perform({ run }) }, ...content);
    button.dataset.testid = testid;
    this.#choices.push([button, pressed]);
    return button;
  }
}
