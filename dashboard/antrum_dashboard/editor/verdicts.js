// The commands that end work on a slice, and what they ask first.

import { count } from "./dom.js";
import { keyOf } from "./grid.js";
import { placeOf } from "./place.js";

export function verdicts({ session, dialogs }) {
  const drawing = () => session.place?.drawing;
  const drafts = () => [...(session.place?.work.drafts.values() ?? [])];
  let flagKey = crypto.randomUUID();

  /** What to ask before accepting, if anything: a question, and the answer that goes ahead. */
  function doubt({ item, scan }, open) {
    const { shown, disputed, scope } = open;
    if (item && !session.place.isItem()) {
      return [
        `The queue's item is ${scan.title(placeOf(item))}. Accept ${scan.title(open)}, which is showing?`,
        "Accept this slice",
      ];
    }
    if (disputed.length) return ["Settle every disputed voxel as it is now shown?", "Settle"];
    const unlabelled = (shown.origins.unlabelled ?? 0) > 0;
    if (!unlabelled || scope.length < scan.structures.length) return null;
    return ["Nothing is drawn. Save this slice as holding no more of the structures?", "Save as empty"];
  }

  async function accept() {
    const open = drawing();
    if (open.edited) return session.say("This slice has edits. Save them with S, or undo them with Z.");
    if (!open.scope.length) return session.say("Paint a structure, or mark it absent, before you save.");
    const question = doubt(session.place, open);
    if (!question || (await dialogs.confirm(...question))) await session.save(open);
  }

  function save() {
    const [open, [other]] = [drawing(), drafts()];
    if (drafts().includes(open)) return session.save(open);
    if (!other) return session.say("There are no edits to save. To accept the mask as it is, press A.");
    session.place.go(other);
    return session.say("The unsaved edits are on this slice. Press S again to save them.");
  }

  async function saveAll() {
    const all = drafts();
    if (await dialogs.confirm(`Save ${count(all.length, "slice")}, each of them whole?`, "Save all"))
      await session.save(...all);
  }

  async function skip() {
    const { item, work } = session.place ?? {};
    if (!item) return session.load();
    const edited = work.drafts.has(keyOf(placeOf(item)));
    if (
      !edited ||
      (await dialogs.confirm("Skipping throws away your unsaved edits to the item.", "Discard and skip"))
    ) {
      await session.skip();
    }
  }

  async function flag() {
    const [open, { scan }] = [drawing(), session.place];
    const comment = await dialogs.comment(`Flag ${scan.name}, ${scan.title(open)}`);
    if (comment && (await session.flag(open, comment, flagKey))) {
      flagKey = crypto.randomUUID();
      dialogs.sent();
    }
  }

  async function discard() {
    const open = drawing();
    if (await dialogs.confirm("Throw away your unsaved edits to this slice?", "Discard")) await session.discard(open);
  }

  return {
    accept: {
      keys: ["a"],
      help: "Accept or approve the mask as it is",
      run: accept,
      enabled: drawing,
      dim: () => drawing().edited,
    },
    save: {
      keys: ["s", "ctrl+s"],
      help: "Save this slice's edits",
      run: save,
      enabled: drawing,
      dim: () => !drawing().edited,
    },
    "save-all": { keys: ["shift+s"], help: "Save every edited slice", run: saveAll, enabled: () => drafts().length },
    skip: { keys: ["n"], help: "Skip the item, or go to the queue", run: skip },
    flag: { keys: ["c"], help: "Flag with a comment", run: flag, enabled: drawing },
    discard: {
      keys: ["shift+z"],
      help: "Discard this slice's edits",
      run: discard,
      enabled: () => drafts().includes(drawing()),
    },
    refresh: { run: () => session.load() },
  };
}
