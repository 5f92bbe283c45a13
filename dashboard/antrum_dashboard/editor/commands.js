// Everything that a key or a button does. A command's name is the test id of its button, if it has one.

import { copyNeighbour, fillBetween } from "./edits.js";
import { axesOf } from "./grid.js";
import { placeOf } from "./place.js";
import { verdicts } from "./verdicts.js";

const PAN_PIXELS = 80;
const LONG_STEP = 10;

/**
 * By group and name: `keys`, `help`, `run`, and optionally whether it is `enabled`, `pressed` or `dim`, whether it
 * `repeats` while held, and whether it only `looks`, which leaves a contour open.
 */
export function commands(parts) {
  const { session, tools, stage, pointer, dialogs, comparison } = parts;
  const open = () => Boolean(session.place?.drawing);
  const inCase = () => Boolean(session.place);
  const key = (keys, help, run, more) => ({ keys, help, run, enabled: open, ...more });
  const held = (keys, help, run, more) => key(keys, help, run, { repeats: true, ...more });
  const tool = (name, digit, help) =>
    key([digit], help, () => tools.choose(name), { pressed: () => tools.tool === name });
  const toggle = (name, keys, help, more) =>
    key(keys, help, () => (tools[name] = !tools[name]), { pressed: () => tools[name], looks: true, ...more });
  const edit = (failure, make) => () =>
    session.attempt(failure, async () => {
      session.say(await make(session.place));
      tools.hidden = false;
    });
  const copy = (steps) => edit("Not copied", (place) => copyNeighbour(place, tools, steps));
  const step = (keys, help, count) => held(keys, help, () => session.place.step(count), { enabled: inCase });
  const camera = (keys, help, move) => held(keys, help, () => move(stage.main.camera), { looks: true });
  const zoom = (direction) => (view) => {
    const [row, column] = axesOf(session.place.plane).map((axis) => session.place.at[axis] + 0.5);
    view.zoomStep(direction, pointer.at ?? view.toPoint({ row, column }));
  };
  const travel = (name, stack) => ({
    run: () => session.place.go(session.place.work[name]()),
    enabled: () => session.place?.work[stack].length,
  });
  const show = (overlay) => Object.assign(tools, { overlay, hidden: false });
  const enlarge = (n) => ({ run: () => session.place.go(session.place.sides[n]), enabled: inCase });

  function nextStructure(steps) {
    const values = session.place.scan.structures.map(({ value }) => value);
    tools.structure = values.at((values.indexOf(tools.structure) + steps) % values.length);
  }

  function nextVersion() {
    const [{ drawing, work }, versions] = [session.place, stage.versionLabels.filter(Boolean)];
    drawing.use(versions[(versions.findIndex((labels) => drawing.uses(labels)) + 1) % versions.length]);
    work.settle(drawing);
  }

  function nextPreset() {
    const { presets, preset } = tools;
    tools.usePreset(presets[(presets.indexOf(preset) + 1) % presets.length], session.place.slice);
  }

  const groups = {
    Verdicts: verdicts(parts),
    Tools: {
      limit: toggle("limited", ["1", "i"], "Keep tools to a range of values"),
      paint: tool("paint", "2", "Paint"),
      contour: tool("contour", "3", "Contour: click or drag around, and it fills"),
      erase: tool("erase", "4", "Erase"),
      flood: tool("flood", "5", "Flood fill, within the range if that is on"),
      island: tool("island", "6", "Remove an island"),
      between: key(
        ["7"],
        "Fill between two drawn slices",
        edit("Not filled", (place) => fillBetween(place, tools)),
      ),
      cut: tool("cut", "8", "Cut: a contour that erases"),
      lastTool: key([" "], "The tool before", () => tools.choose(tools.lastTool)),
      "copy-before": key([","], "Copy from the slice before", copy(-1)),
      "copy-after": key(["."], "Copy from the slice after", copy(1)),
      structureBefore: key(["q"], "Previous structure", () => nextStructure(-1)),
      structureAfter: key(["w"], "Next structure", () => nextStructure(1)),
      lock: toggle("locked", ["l"], "Lock the other structures"),
      smaller: held(["-"], "Smaller brush", () => tools.resize(-1)),
      larger: held(["+", "="], "Larger brush", () => tools.resize(1)),
      undo: held(["z", "ctrl+z"], "Undo", null, travel("undo", "past")),
      redo: held(["y", "ctrl+y", "ctrl+shift+z"], "Redo", null, travel("redo", "future")),
      otherVersion: key(["t"], "In a dispute, try the other version", nextVersion, {
        enabled: () => open() && stage.versionLabels.some(Boolean),
      }),
    },
    "While laying a contour": Object.fromEntries(
      Object.entries({
        closeContour: [["enter", "a"], "Close and fill it", () => pointer.closeContour()],
        dropPoint: [
          ["x", "backspace", "z"],
          "Take back its last point",
          () => (pointer.contour.points.pop() && pointer.contour.points.length) || (pointer.contour = null),
        ],
        dropContour: [["escape"], "Drop it", () => (pointer.contour = null)],
      }).map(([name, command]) => [
        name,
        held(...command, { looks: true, first: true, enabled: () => pointer.contour }),
      ]),
    ),
    View: {
      before: step(["arrowleft", "arrowdown", "b"], "Previous slice", -1),
      after: step(["arrowright", "arrowup", "f"], "Next slice", 1),
      farBefore: step(["pagedown"], "Ten slices back", -LONG_STEP),
      farAfter: step(["pageup"], "Ten slices on", LONG_STEP),
      home: key(["h", "home"], "Back to the queue's item", () => session.place.go(placeOf(session.place.item)), {
        enabled: () => session.place?.item,
      }),
      nextPlane: key(["v"], "Draw in the next plane", () => (session.place.plane = (session.place.plane + 1) % 3), {
        enabled: inCase,
      }),
      "side-0-enlarge": enlarge(0),
      "side-1-enlarge": enlarge(1),
      "zoom-in": camera(["]"], "Zoom in", zoom(1)),
      "zoom-out": camera(["["], "Zoom out", zoom(-1)),
      fit: camera(["r"], "Fit the slice", (view) => view.fit()),
      left: camera(["shift+arrowleft"], "Pan, with any arrow", (view) => view.pan(PAN_PIXELS, 0)),
      right: camera(["shift+arrowright"], "", (view) => view.pan(-PAN_PIXELS, 0)),
      up: camera(["shift+arrowup"], "", (view) => view.pan(0, PAN_PIXELS)),
      down: camera(["shift+arrowdown"], "", (view) => view.pan(0, -PAN_PIXELS)),
      outline: key(["o"], "Outline or filled mask", () => show(tools.overlay === "fill" ? "outline" : "fill"), {
        pressed: () => tools.overlay === "outline",
        looks: true,
      }),
      hide: toggle("hidden", ["g"], "Hide the mask"),
      doubt: toggle("doubt", ["u"], "The model's uncertainty", { enabled: () => session.place?.scan.doubted }),
      compare: key(
        ["d"],
        "The difference from an earlier revision",
        () => (tools.compared = tools.compared ? null : comparison()),
        { enabled: () => open() && comparison(), pressed: () => tools.compared !== null },
      ),
      preset: key(["p"], "Next window preset", nextPreset, { looks: true }),
      help: { keys: ["?"], help: "This list", run: () => dialogs.listKeys(groups), looks: true },
    },
  };
  return Object.assign({}, ...Object.values(groups));
}

/** A key press as `commands` names it. Some keyboards type brackets with Ctrl and Alt, or digits with Shift. */
export function keyName({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  const name = key.toLowerCase();
  const word = /^[a-z]+$/.test(name);
  const shift = shiftKey && word ? "shift+" : "";
  if ((ctrlKey || metaKey) && !altKey) return `ctrl+${shift}${name}`;
  return altKey && word ? `alt+${name}` : shift + name;
}
