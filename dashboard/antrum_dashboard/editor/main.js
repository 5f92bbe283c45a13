// Joins the editor's parts to each other and to the page.

import { commands, keyName } from "./commands.js";
import { Panel } from "./panel.js";
import { Session } from "./session.js";
import { Tools } from "./tools.js";
import { Viewer } from "./viewer.js";

const EMPTY_POLL_MS = 5000;
const mounted = new WeakMap();

/** Start the editor in `root`, which holds editor.html. Returns what stops it. Mounting it again changes nothing. */
export function mount(root) {
  const editor = root.querySelector('[data-testid="editor"]');
  if (!mounted.has(editor)) {
    const life = new AbortController();
    start((id) => root.querySelector(`[data-testid="${id}"]`), life.signal);
    life.signal.addEventListener("abort", () => mounted.delete(editor));
    mounted.set(editor, () => life.abort());
  }
  return mounted.get(editor);
}

function start(find, signal) {
  const on = (target, type, handler) => target.addEventListener(type, handler, { signal });
  const dialog = find("confirm");
  const session = new Session(update);
  const tools = new Tools();
  const viewer = new Viewer(find, session, tools, signal);
  const panel = new Panel(find, session, tools, perform);
  const table = commands({ session, tools, viewer, confirm });
  const buttons = Object.entries(table).flatMap(([name, command]) => (find(name) ? [[find(name), command]] : []));
  const allowed = (command) => !session.busy && (command.enabled ? Boolean(command.enabled()) : true);
  let suited = null;

  function update() {
    if (signal.aborted) return;
    if (session.drawing && session.drawing !== suited) {
      suited = session.drawing;
      tools.suit(session.queue.project.modality, suited.shown.structures);
    }
    panel.update();
    viewer.update();
    for (const [button, command] of buttons) {
      button.disabled = !allowed(command);
      if (command.pressed) button.ariaPressed = command.pressed();
    }
  }

  function perform(command) {
    viewer.release();
    if (!allowed(command)) return;
    command.run();
    update();
  }

  function confirm(question, answer) {
    find("question").textContent = question;
    find("confirm-yes").textContent = answer;
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
  }

  for (const [button, command] of buttons) on(button, "click", () => perform(command));
  // A clicked button would keep the focus, and the space bar would press it again.
  on(find("editor"), "mousedown", (event) => event.target.closest("button") && event.preventDefault());
  on(window, "keydown", (event) => {
    const [target] = event.composedPath();
    if (dialog.open || target.matches?.("input, textarea, select")) return;
    if (event.key === " ") viewer.grabbing = true;
    const command = Object.values(table).find(({ keys }) => keys?.includes(keyName(event)));
    if (!command) return;
    event.preventDefault();
    if (command.repeats || !event.repeat) perform(command);
  });
  on(window, "keyup", (event) => event.key === " " && (viewer.grabbing = false));
  on(window, "blur", () => (viewer.grabbing = false));
  for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
    window.addEventListener(type, () => session.drawing?.noteInput(), { signal, capture: true, passive: true });
  }
  on(window, "beforeunload", (event) => {
    viewer.release();
    if (session.drawing && !session.kept) event.preventDefault();
  });

  const poll = setInterval(() => session.item || document.hidden || session.poll(), EMPTY_POLL_MS);
  signal.addEventListener("abort", () => {
    clearInterval(poll);
    viewer.release();
  });
  session.load();
}
