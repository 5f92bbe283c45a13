// Questions to the reviewer, and the list of keys.

import { element } from "./dom.js";

const KEY_NAMES = {
  " ": "Space",
  arrowleft: "←",
  arrowright: "→",
  arrowup: "↑",
  arrowdown: "↓",
  escape: "Esc",
  pageup: "PgUp",
  pagedown: "PgDn",
};

const MOUSE = [
  ["Wheel", "Through the slices"],
  ["Ctrl + wheel, right drag", "Zoom"],
  ["Shift + drag, middle drag", "Pan"],
  ["Shift + move", "Move the crosshair"],
  ["Shift + wheel", "Brush size"],
  ["Ctrl + drag", "Window: across for width, down for level"],
  ["Click a small view", "Move the crosshair there"],
  ["Pen", "Its tip draws, its other end erases, and a finger pans"],
];

const capital = (word) => KEY_NAMES[word] ?? word[0].toUpperCase() + word.slice(1);

export const keyLabel = (key) =>
  key
    .split(/\+(?=.)/)
    .map(capital)
    .join("+");

export class Dialogs {
  constructor(find) {
    this.find = find;
    find("confirm").onkeydown = ({ key, target }) => {
      // as after a click beside its buttons
      if (key === "Enter" && target === find("confirm")) find("confirm-yes").click();
    };
    find("comment").onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      find("flag-yes").click();
    };
  }

  get open() {
    return ["confirm", "flagging", "keys"].some((name) => this.find(name).open);
  }

  confirm(question, answer) {
    this.find("question").textContent = question;
    this.find("confirm-yes").textContent = answer;
    return this.#show("confirm");
  }

  /** The comment, or nothing. It stays in the box until `sent` is called. */
  async comment(about) {
    this.find("flag-about").textContent = about;
    return (await this.#show("flagging")) && this.find("comment").value.trim();
  }

  sent() {
    this.find("comment").value = "";
  }

  /** `groups` has, by title, commands with their `keys` and `help`. */
  listKeys(groups) {
    const rows = (commands) =>
      Object.values(commands)
        .filter(({ help }) => help)
        .map(({ keys, help }) => [keys.map(keyLabel).join(", "), help]);
    const lists = [
      ...Object.entries(groups).map(([title, commands]) => [title, rows(commands)]),
      ["Mouse and pen", MOUSE],
    ];
    const entry = ([keys, help]) => [element("dt", {}, keys), element("dd", {}, help)];
    const section = ([title, list]) =>
      element("section", {}, element("h2", {}, title), element("dl", {}, ...list.flatMap(entry)));
    this.find("key-list").replaceChildren(...lists.map(section));
    return this.#show("keys");
  }

  #show(name) {
    const dialog = this.find(name);
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
  }
}
