// Joins the editor's parts to each other and to the page.

import { commands, keyName } from "./commands.js";
import { Dialogs, keyLabel } from "./dialogs.js";
import { element, follow, write } from "./dom.js";
import { Panel } from "./panel.js";
import { OPEN_CONTOUR, Pointer } from "./pointer.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";
import { Toolbox } from "./toolbox.js";
import { Tools } from "./tools.js";

const POLL_MS = 5000;
const LINK_MS = 300; // browsers limit how often the address may change
const mounted = new WeakMap();

/** Start the editor in `root`, which holds editor.html. Returns what stops it. Mounting it again changes nothing. */
export function mount(root, setting) {
  const editor = root.querySelector('[data-testid="editor"]');
  if (!mounted.has(editor)) {
    const life = new AbortController();
    const found = {};
    start((id) => (found[id] ??= root.querySelector(`[data-testid="${id}"]`)), setting, life.signal);
    life.signal.addEventListener("abort", () => mounted.delete(editor));
    mounted.set(editor, () => life.abort());
  }
  return mounted.get(editor);
}

function start(find, setting, signal) {
  const on = (target, type, handler, options) => target.addEventListener(type, handler, { signal, ...options });
  let [frame, linking] = [0, 0];
  const soon = () => (frame ||= requestAnimationFrame(update));
  const session = new Session(setting, update);
  const tools = new Tools(setting.project.modality);
  const dialogs = new Dialogs(find);
  const use = (version) =>
    perform({ run: ({ place } = session) => (place.drawing.use(version), place.work.settle(place.drawing)) });
  const stage = new Stage(find, session, tools, use);
  const pointer = new Pointer(find, session, tools, stage, soon, signal);
  const toolbox = new Toolbox(find, session, tools, perform);
  const panel = new Panel(find, session, setting, perform);
  const table = commands({ session, tools, stage, pointer, dialogs, comparison: () => toolbox.comparison });
  const buttons = Object.entries(table).flatMap(([name, command]) => (find(name) ? [[find(name), command]] : []));
  const possible = (command) => Boolean(command.enabled?.() ?? !command.enabled);

  function update() {
    cancelAnimationFrame(frame);
    frame = 0;
    if (signal.aborted) return;
    if (!pointer.contour && session.message.text === OPEN_CONTOUR) session.say("");
    panel.update();
    stage.update();
    toolbox.update();
    pointer.hover();
    if (session.place?.drawing) write(find("zoom"), `${Math.round(stage.main.camera.percent)}%`);
    for (const [button, command] of session.place && !session.place.drawing && !session.place.scan.error
      ? []
      : buttons) {
      button.disabled = !possible(command);
      button.classList.toggle("dim", !button.disabled && Boolean(command.dim?.()));
      if (command.pressed) button.ariaPressed = command.pressed();
    }
    clearTimeout(linking);
    linking = setTimeout(showLink, LINK_MS);
  }

  /** Outside the queue, the address names the open slice, so that a reload comes back to it. */
  function showLink() {
    const link = session.browsing ? panel.link : new URL("/", location.href).href;
    if (!signal.aborted && location.pathname === "/" && (session.place || session.hand) && link !== location.href)
      history.replaceState(history.state, "", link);
  }

  function perform(command) {
    if (session.busy) return;
    if (!command.looks && (pointer.release(), pointer.insists())) return;
    if (possible(command)) Promise.resolve(command.run()).then(soon);
    update();
  }

  for (const [button, command] of buttons) {
    on(button, "click", () => perform(command));
    if (!command.keys) continue;
    button.append(element("kbd", {}, keyLabel(command.keys[0])));
    button.title = command.help;
  }
  on(find("idle"), "click", (event) => event.target.href && follow(event, event.target.href));
  // A clicked button would keep the focus, and the space bar would press it again.
  on(
    find("editor"),
    "mousedown",
    ({ target }) => target.closest("input") || find("editor").querySelector("input:focus")?.blur(),
  );
  on(find("editor"), "mousedown", (event) => event.target.closest("button") && event.preventDefault());
  on(window, "keydown", (event) => {
    const [target] = event.composedPath();
    find("main").classList.toggle("aiming", event.shiftKey);
    if (dialogs.open || target.matches?.("input, textarea, select")) return;
    if (target.matches?.("button, a") && [" ", "Enter"].includes(event.key)) return;
    const bound = Object.values(table).filter(({ keys }) => keys?.includes(keyName(event)));
    const command = bound.find((one) => one.first && possible(one)) ?? bound.find((one) => !one.first);
    if (!command) return;
    event.preventDefault();
    if (command.repeats || !event.repeat) perform(command);
  });
  on(window, "keyup", (event) => find("main").classList.toggle("aiming", event.shiftKey));
  for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
    on(window, type, () => session.place?.spend(session.sitting.noteInput()), { capture: true, passive: true });
  }

  function leave() {
    pointer.release();
    pointer.closeContour();
    session.sitting.keep();
    const { work } = session.place ?? {};
    for (const draft of work?.drafts.values() ?? []) work.keep(draft);
    return work?.unkept.size;
  }
  on(window, "beforeunload", (event) => leave() && event.preventDefault());

  const renewEvery = Math.min(60_000, setting.leaseMinutes * 20_000);
  let renewed = performance.now();
  const poll = setInterval(
    () => {
      const { place, sitting } = session;
      if (place?.scan.error) {
        place.scan.error = null;
        soon();
      }
      if (place && (sitting.lastInput < renewed || performance.now() - renewed < renewEvery)) return;
      renewed = performance.now();
      if (!document.hidden) session.poll();
    },
    Math.min(POLL_MS, renewEvery),
  );
  const observer = new ResizeObserver(soon);
  observer.observe(find("main"));
  signal.addEventListener("abort", () => {
    clearInterval(poll);
    observer.disconnect();
    leave();
  });

  const { link } = setting;
  (link.case ? session.browse(link) : session.load()).then(() => {
    if (session.place?.scan.revisions.some(({ id }) => id === Number(link.since))) tools.compared = Number(link.since);
    update();
  });
}
