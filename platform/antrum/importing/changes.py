"""What a mask file adds to a case: a first drawing, a newer one, or an exported mask that someone edited."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging import sparse
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.imaging.sparse import Slices
from antrum.importing.coverage import axis_of, coverage, described
from antrum.importing.drawing import Drawing
from antrum.importing.options import Question
from antrum.importing.task import Errand
from antrum.ledger import revisions
from antrum.ledger.exports import IMPORT_KEY
from antrum.ledger.masks import Mask, among, compose
from antrum.ledger.records import Case, Revision
from antrum.store import Store

SAME_DRAWING = 0.5
"""With no slice left as it was, a file is still an edit of a model's exported mask if their Dice is above this."""


@dataclass(frozen=True)
class Basis:
    """The revisions that a file's author started from."""

    seen: list[Revision]
    pseudo: bool = False


@dataclass(frozen=True)
class Change:
    key: str
    scope: frozenset[int]
    slices: Slices
    basis: Basis

    def draft(self, store: Store, case: Case, history: list[Revision], labels: np.ndarray) -> revisions.Draft:
        boxes, seen = sparse.boxes(self.slices, case.shape), {revision.id for revision in self.basis.seen}
        drawn = ((box, labels[box.slices] * among(labels[box.slices], self.scope)) for box in boxes)
        parent = max(seen, default=None)
        draft = revisions.draft(
            store, case, self.basis.seen, drawn, structures=self.scope, parent=parent, saw_pseudo=self.basis.pseudo
        )
        # Someone's edits that the file never held must count as unseen, or the file would overwrite them.
        unseen = [r.id for r in history if r.id not in seen and r.source != "pseudo" and any(map(r.touches, boxes))]
        return replace(draft, parent=max((id for id in seen if id < min(unseen)), default=None)) if unseen else draft


def changes(errand: Errand, store: Store, drawing: Drawing, geometry: Geometry, notes: list[str]) -> list[Change]:
    """Empty if the project already has all that the files say. What the user should know is added to `notes`."""
    options, past = errand.options, errand.past
    content = hashlib.sha256(np.ascontiguousarray(drawing.labels).data)
    content.update(repr(sorted(drawing.scope - drawing.unsure)).encode())
    prefix = f"{IMPORT_KEY}{errand.task.name}:{content.hexdigest()}:"
    how = f"{options.coverage or ''}:{options.plane or ''}:{options.confirm or ''}:"
    same = [revision for revision in past.history if past.imported.get(revision.id, "").startswith(prefix)]
    if repeats := [r for r in same if how == ":::" or past.imported[r.id].startswith(prefix + how)]:
        if all(revision.excluded for revision in repeats):
            notes.append(f"this mask is revision {repeats[-1].id}, which is excluded")
        return []
    if edit := _edited_export(errand, store, drawing, geometry):
        slices = _confirmed(errand, drawing, edit[1], geometry, notes)
        # Apart, since a slice that was accepted as it is must not score the model that made it.
        edited = _holding(slices, edit[1])
        accepted = {axis: rest for axis in slices if len(rest := np.setdiff1d(slices[axis], edited.get(axis, ())))}
        parts = {"edited": edited, "accepted": accepted}
        return [Change(prefix + how + key, frozenset(drawing.scope), own, edit[0]) for key, own in parts.items() if own]
    whole = Box.whole(geometry.shape)
    dense = [r.id for r in same if not r.excluded and r.parts[0].box == whole]
    if dense and options.coverage == "sparse":
        raise AntrumError(
            f"this mask is already revision {dense[0]}, on every slice. To take it as sparse, first run "
            f"`antrum exclude {errand.task.name} --revision {dense[0]}`."
        )
    basis = Basis([revision for revision in past.history if revision.id in past.imported and not revision.excluded])
    before, found = compose(store, basis.seen, whole) if basis.seen else None, []
    for number, (scope, slices) in enumerate(coverage(drawing, geometry, errand.structures, options)):
        if before:
            news = _differences(drawing.labels, before.labels, scope) | ~np.all(
                [before.covers(v) for v in scope], axis=0
            )
            slices = _holding(slices, news)
        if slices:
            found.append(Change(f"{prefix}{how}{number}", scope, slices, basis))
            every = len(slices.get(0, ())) == geometry.shape[0]
            which = (
                ""
                if scope == errand.structures.keys()
                else f", for {', '.join(errand.structures[v] for v in sorted(scope))}"
            )
            if which or not every:
                notes.append(f"labelled on {'every slice' if every else described(slices, geometry)}{which}")
    return found


def _differences(labels: np.ndarray, before: np.ndarray, scope: frozenset[int] | set[int]) -> np.ndarray:
    return labels * among(labels, scope) != before * among(before, scope)


def _holding(slices: Slices, voxels: np.ndarray) -> Slices:
    counts = sparse.profiles(voxels)
    return {axis: kept for axis, indices in slices.items() if len(kept := indices[counts[axis][indices] > 0])}


def _exported(errand: Errand) -> Iterator[Basis]:
    """Each export with the edits that came back from it, and as it went out."""
    history = errand.past.history
    for export in errand.past.exports:
        sent = [revision for revision in history if revision.id <= export.revision]
        returned: list[Revision] = []
        for revision in history[len(sent) :]:
            if revision.id in errand.past.imported and revision.parent in (export.revision, *(r.id for r in returned)):
                returned.append(revision)
        if returned:
            yield Basis(sent + returned, export.pseudo)
        yield Basis(sent, export.pseudo)


def _edited_export(
    errand: Errand, store: Store, drawing: Drawing, geometry: Geometry
) -> tuple[Basis, np.ndarray] | None:
    """The export that the file is nearest to, and the voxels in which they differ; None if it is an edit of none."""

    def compared(basis: Basis) -> tuple[Basis, Mask, np.ndarray]:
        mask = compose(store, basis.seen, Box.whole(geometry.shape), pseudo=basis.pseudo)
        differs = _differences(drawing.labels, mask.labels, drawing.scope)
        return basis, mask, differs if drawing.known is None else differs & drawing.known

    if not errand.past.exports:
        return None
    basis, mask, differs = min(map(compared, _exported(errand)), key=lambda found: np.count_nonzero(found[2]))
    drawn, changed, options = sparse.profiles(drawing.labels), sparse.profiles(differs), errand.options
    kept = not differs.any() or any(
        ((own > 0) & (new == 0)).any() for own, new in zip(drawn[:1], changed, strict=False)
    )
    dice = 1 - changed[0].sum() / max(1, drawn[0].sum() + np.count_nonzero(mask.labels))
    if kept or options.confirm or (dice > SAME_DRAWING and (basis.pseudo or not options.coverage)):
        return basis, differs
    return None


def _confirmed(errand: Errand, drawing: Drawing, differs: np.ndarray, geometry: Geometry, notes: list[str]) -> Slices:
    options, counts = errand.options, sparse.profiles(differs)
    axis = axis_of(options.plane, geometry) if options.plane else sparse.drawn_axis(counts)
    changed = {axis: np.flatnonzero(counts[axis])}
    if options.coverage == "sparse":
        changed = _holding(changed, drawing.labels) or {axis: changed[axis][:0]}
    listing = f"against the export, it changes {described(changed, geometry)}" if len(changed[axis]) else ""
    answer = (options.confirm or ("all" if options.coverage == "dense" else "changed")).strip().lower()
    if listing and errand.can_ask and not (options.confirm or options.coverage):
        raise Question(f"{listing}.", "confirm", "Which slices do you confirm?")
    notes.append(listing or "it is the export, unchanged; to confirm slices as they are, give --confirm")
    if answer == "all":
        return {0: np.arange(geometry.shape[0]) if drawing.known is None else np.flatnonzero(drawing.known.all((1, 2)))}
    indices = changed[axis] if answer == "changed" else _parsed(answer, geometry.shape[axis])
    if left := len(np.setdiff1d(changed[axis], indices)):
        notes.append(f"{left} changed slices were not confirmed, and are left out")
    return {axis: indices} if len(indices) else {}


def _parsed(text: str, count: int) -> np.ndarray:
    chosen = np.zeros(count, bool)
    for part in re.split(r"[,\s]+", re.sub(r"\s*-\s*", "-", text).strip(", ")) if text != "none" else ():
        if not (run := re.fullmatch(r"(\d+)(?:-(\d+))?", part)) or not int(run[1]) <= int(run[2] or run[1]) < count:
            raise AntrumError(
                f"confirm 'changed', 'all', 'none' or slices from 0 to {count - 1}, as in 3,5-9; not {part!r}."
            )
        chosen[int(run[1]) : int(run[2] or run[1]) + 1] = True
    return np.flatnonzero(chosen)
