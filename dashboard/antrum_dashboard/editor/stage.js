// All the panes: the main view, the two other planes, and each version of a disputed slice.

import { element, moment, refilled, write } from "./dom.js";
import { View } from "./view.js";

const MOST_VERSIONS = 4;

export const STATES = {
  blind: ["Draw blind", "No model's mask is shown, so that this slice scores models fairly. Draw every structure."],
  pseudo: ["Pseudo", "A model drew this mask. Nobody has checked it."],
  manual: ["Manual", "A person drew this mask from scratch."],
  corrected: ["Corrected", "A person has corrected or accepted this mask."],
  unlabelled: ["Unlabelled", "Draw every structure: what you leave blank is saved as background."],
  disputed: ["Disputed", "Two people's masks differ here."],
};

/** The origins of a slice's voxels, the commonest first. One disputed voxel decides. */
export function originsOf({ shown: { origins, blind } }) {
  const weight = (origin) => (origin === "disputed" ? Infinity : origins[origin]);
  const sorted = Object.keys(origins).sort((a, b) => weight(b) - weight(a));
  return blind && sorted[0] === "unlabelled" ? sorted.with(0, "blind") : sorted;
}

export function badge(target, drawing) {
  [target.dataset.state] = originsOf(drawing);
  write(target, STATES[target.dataset.state][0]);
}

export class Stage {
  /** Each pane of a disputed slice: its `view`, its `button` and its `revision`. */
  versions = [];

  #arrival = 0;
  #fillVersions;
  #stripes = new WeakMap();

  /** `use` is called with a version's labels when its button is pressed. */
  constructor(find, session, tools, use) {
    Object.assign(this, { find, session, tools, use, main: new View(find("main"), tools, "") });
    this.sides = [0, 1].map((n) => new View(find(`side-${n}`), tools, `side-${n}-`));
    this.#fillVersions = refilled(find("versions"));
  }

  /** The labels of each version of the open slice, as far as they have come. */
  get versionLabels() {
    const { place } = this.session;
    return this.versions.map(({ revision }) => place.scan.peek({ ...place.through(), layer: revision }));
  }

  /** A view whose slice has not come keeps its last picture, and takes no strokes. */
  update() {
    const { session, tools, main } = this;
    const { place } = session;
    const { drawing, slice, scan } = place ?? {};
    if (drawing) {
      const arrived = this.#arrival !== session.arrival;
      if (arrived) tools.suit(scan, slice);
      this.#layVersions(drawing.shown.rivals.slice(-MOST_VERSIONS));
      const layer = (name) => (name ? scan.peek({ ...place.through(), layer: name }) : undefined);
      const layers = { doubt: layer(tools.doubt && scan.doubted && "doubt"), other: layer(tools.compared) };
      main.set({ ...this.#scene(slice), ...layers, stripes: this.#stripesOf(drawing) });
      if (arrived) main.camera.fit(place.aimAtWork());
      this.#arrival = session.arrival;
      main.draw(place.at);
      this.#showVersions();
    }
    if (!place) return;
    main.root.classList.toggle("stale", !drawing && (main.scene?.scan.name !== scan.name || Boolean(scan.error)));
    main.root.classList.toggle("late", !drawing);
    place.sides.forEach((side, n) => this.#showSide(this.sides[n], side, n));
    const versions = drawing ? this.versions.map(({ revision }) => revision) : [];
    place.fetch([tools.doubt && scan.doubted && "doubt", tools.compared, ...versions].filter(Boolean));
  }

  #scene(slice) {
    const { scan, work } = this.session.place;
    const { labels, state, block } = work.open(slice);
    const colours = [];
    for (const { value, colour } of scan.structures) colours[value] = colour;
    return { scan, slice, labels, state, block, colours };
  }

  #stripesOf(drawing) {
    const pairs = () => new Map(drawing.disputed.map(([voxel, second]) => [voxel, [drawing.base[voxel], second]]));
    if (!this.#stripes.has(drawing)) this.#stripes.set(drawing, pairs());
    return this.#stripes.get(drawing);
  }

  /** It zooms with the main view, around the crosshair. */
  #showSide(view, side, n) {
    const { place } = this.session;
    const slice = place.scan.peek(side);
    write(this.find(`side-${n}-title`), place.scan.title(side));
    const outdated = view.scene?.scan.name !== place.scan.name || view.scene.slice.plane !== side.plane;
    view.root.classList.toggle("stale", !slice && outdated);
    view.root.classList.toggle("late", !slice);
    if (!slice) return;
    view.set(this.#scene(slice));
    if (!view.held) {
      view.camera.fit();
      const [row, column] = place.at.filter((_, axis) => axis !== side.plane).map((index) => index + 0.5);
      if ((view.camera.zoom = Math.max(1, this.main.camera?.zoom ?? 1)) > 1) view.camera.lookAt({ row, column });
    }
    view.draw(place.at);
    badge(this.find(`side-${n}-state`), place.work.open(slice));
  }

  #layVersions(rivals) {
    this.find("versions").hidden = !rivals.length;
    this.#fillVersions(rivals, () => {
      this.versions = rivals.map(({ id, author, created }, n) => {
        const onclick = () => this.use(this.versionLabels[n]);
        const button = element("button", { testid: `use-${n}`, onclick }, "Use this");
        const title = element("span", { title: `revision ${id}, ${moment(created)}` }, `${author} · revision ${id}`);
        const pane = element(
          "div",
          { className: "view" },
          element("div", { className: "caption", testid: `version-${n}` }, title, button),
        );
        return { revision: id, button, view: new View(pane, this.tools, `version-${n}-`) };
      });
      return this.versions.map(({ view }) => view.root);
    });
  }

  /** Each follows the main view. */
  #showVersions() {
    const { place } = this.session;
    this.versionLabels.forEach((labels, n) => {
      const { view, button } = this.versions[n];
      button.disabled = !labels;
      view.root.classList.toggle("stale", !labels);
      if (!labels) return;
      button.ariaPressed = place.drawing.uses(labels);
      view.set({ ...this.#scene(place.slice), labels, state: null });
      Object.assign(view.camera, { zoom: this.main.camera.zoom, centre: { ...this.main.camera.centre } });
      view.draw(place.at);
    });
  }
}
