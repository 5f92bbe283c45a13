// Everything that a key or a button does. A command's name is the test id of its button, if it has one.

const ZOOM_STEP = Math.SQRT2;
const PAN_PIXELS = 80;
const STRUCTURE_KEYS = [..."123456789"];

/** By name: `keys`, `run`, and optionally whether it is `enabled`, is `pressed`, and `repeats` while held. */
export function commands({ session, tools, viewer, confirm }) {
  const open = () => Boolean(session.drawing);
  const edited = () => open() && session.drawing.edited;
  const held = (keys, run) => ({ keys, run, repeats: true });
  const travel = (step) => () => {
    session.drawing[step]();
    session.keep();
  };
  const overlay = (name) => ({ run: () => tools.show(name), pressed: () => !tools.hidden && tools.overlay === name });
  const disputed = () => Boolean(session.drawing?.rival);
  const uses = (name) => disputed() && session.drawing.uses(session.drawing[name]);
  const version = (name) => ({ run: () => use(name), enabled: disputed, pressed: () => uses(name) });

  function use(name) {
    session.drawing.use(session.drawing[name]);
    tools.hidden = false;
    session.keep();
  }

  /** What to ask before accepting, if anything: a question, and the answer that goes ahead. */
  function doubt({ shown, labels, rival, scope }) {
    if (rival) return ["Settle every disputed voxel as the first version has it?", "Keep the first"];
    if (shown.origins.pseudo || labels.some(Boolean) || scope.length < shown.structures.length) return null;
    return ["Nothing is drawn. Save this slice as holding none of the structures?", "Save as empty"];
  }

  async function accept() {
    const question = doubt(session.drawing);
    if (!question || (await confirm(...question))) await session.save();
  }

  async function skip() {
    if (!edited() || (await confirm("Skipping throws away your unsaved edits to this slice.", "Discard and skip"))) {
      await session.skip();
    }
  }

  async function discard() {
    if (await confirm("Throw away your unsaved edits to this slice?", "Discard")) await session.discard();
  }

  const structureKeys = STRUCTURE_KEYS.map((key, index) => ({
    keys: [key],
    enabled: () => open() && index < session.drawing.shown.structures.length,
    run: () => tools.paintWith(session.drawing.shown.structures[index].value),
  }));

  return {
    accept: { keys: ["a"], run: accept, enabled: () => open() && !edited() },
    save: { keys: ["s", "ctrl+s"], run: () => session.save(), enabled: edited },
    skip: { keys: ["n"], run: skip, enabled: () => Boolean(session.item) },
    discard: { run: discard, enabled: open },
    refresh: { run: () => session.load(), enabled: () => !open() },
    first: version("base"),
    second: version("rival"),
    otherVersion: { keys: ["d"], run: () => use(uses("rival") ? "base" : "rival"), enabled: disputed },
    paint: { keys: ["b"], run: () => (tools.erasing = false), pressed: () => !tools.erasing },
    erase: { keys: ["e"], run: () => (tools.erasing = true), pressed: () => tools.erasing },
    smaller: held(["["], () => tools.resize(-1)),
    larger: held(["]"], () => tools.resize(1)),
    undo: { ...held(["z", "ctrl+z"], travel("undo")), enabled: () => session.drawing?.canUndo },
    redo: { ...held(["y", "ctrl+y", "ctrl+shift+z"], travel("redo")), enabled: () => session.drawing?.canRedo },
    fill: overlay("fill"),
    outline: overlay("outline"),
    toggleOverlay: { keys: ["o"], run: () => tools.show(tools.overlay === "fill" ? "outline" : "fill") },
    hide: { keys: ["h"], run: () => (tools.hidden = !tools.hidden), pressed: () => tools.hidden },
    nextWindow: { keys: ["w"], run: () => tools.nextWindow(), enabled: open },
    "zoom-in": held(["+", "="], () => viewer.zoom(ZOOM_STEP)),
    "zoom-out": held(["-"], () => viewer.zoom(1 / ZOOM_STEP)),
    fit: { keys: ["f"], run: () => viewer.fit() },
    left: held(["arrowleft"], () => viewer.pan(PAN_PIXELS, 0)),
    right: held(["arrowright"], () => viewer.pan(-PAN_PIXELS, 0)),
    up: held(["arrowup"], () => viewer.pan(0, PAN_PIXELS)),
    down: held(["arrowdown"], () => viewer.pan(0, -PAN_PIXELS)),
    ...Object.fromEntries(structureKeys.map((command, index) => [`structure${index + 1}`, command])),
  };
}

/** A key press as `commands` names it. Some keyboards type brackets with Ctrl and Alt together. */
export function keyName({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  const name = key.toLowerCase();
  if ((ctrlKey || metaKey) && !altKey) return `ctrl+${shiftKey ? "shift+" : ""}${name}`;
  return altKey && /^[a-z]+$/.test(name) ? `alt+${name}` : name;
}
