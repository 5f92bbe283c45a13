"""What a mask file adds to a case: a first drawing, a newer one, or an exported mask that someone edited."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging import sparse
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.imaging.sources import MODEL_MARK
from antrum.imaging.sparse import Slices
from antrum.importing.coverage import coverage, described
from antrum.importing.drawing import Drawing, limited
from antrum.importing.edits import Basis, confirmed, differences, edited_export
from antrum.importing.task import Errand
from antrum.ledger import revisions
from antrum.ledger.exports import IMPORT_KEY
from antrum.ledger.masks import compose
from antrum.ledger.records import Case, Revision
from antrum.reports import ranges
from antrum.store import Store


@dataclass(frozen=True)
class Change:
    key: str
    scope: frozenset[int]
    slices: Slices
    basis: Basis

    def draft(self, store: Store, case: Case, history: list[Revision], labels: np.ndarray) -> revisions.Draft:
        boxes, seen = sparse.boxes(self.slices, case.shape), {revision.id for revision in self.basis.seen}
        drawn = ((box, limited(labels[box.slices], self.scope)) for box in boxes)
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
    if drawing.known is not None:
        content.update(np.packbits(drawing.known).data)
    prefix = f"{IMPORT_KEY}{errand.task.name}:{content.hexdigest()}:"
    how = f"{options.coverage or ''}:{options.plane or ''}:{options.confirm or ''}:"
    same = [revision for revision in past.history if past.imported.get(revision.id, "").startswith(prefix)]
    if repeats := [r for r in same if how == ":::" or past.imported[r.id].startswith(prefix + how)]:
        last = repeats[-1].id
        if all(revision.excluded for revision in repeats):
            notes.append(f"this mask is revision {last}, which is excluded")
        elif later := [r.id for r in past.history if r.id > last and r.id in past.imported and not r.excluded]:
            notes.append(f"this mask is revision {last}; to go back to it, exclude revision {ranges(later)}")
        return []
    dense = [r.id for r in same if not r.excluded and r.parts[0].box == Box.whole(geometry.shape)]
    if dense and options.coverage == "sparse":
        raise AntrumError(
            f"this mask is already revision {dense[0]}, on every slice. To take it as sparse, first run "
            f"`antrum exclude {errand.task.name} --revision {dense[0]}`."
        )
    edit = edited_export(errand, store, drawing, geometry)
    if drawing.marks and (options.confirm or "").strip().lower() != "all":
        # Where a segmented file differs from an older model's mask, that is no person's edit.
        unedited = edit and (MODEL_MARK not in drawing.marks or options.confirm or not edit.differs.any())
        if not (edit and edit.basis.pseudo and unedited):
            raise AntrumError(
                "this mask's header says that a model made it. If a person has checked all of it, give --confirm all."
            )
    if edit:
        parts = confirmed(errand, drawing, edit, geometry, notes)
        return [Change(prefix + how + key, edit.scope, own, edit.basis) for key, own in parts.items() if own]
    if options.confirm and not drawing.marks:
        raise AntrumError("--confirm is for edited exports, and this case was never exported. Leave it out.")
    return _drawn_anew(errand, store, drawing, geometry, prefix + how, notes)


def _drawn_anew(
    errand: Errand, store: Store, drawing: Drawing, geometry: Geometry, key: str, notes: list[str]
) -> list[Change]:
    """The slices that say something other than the files that were imported before."""
    past, names = errand.past, errand.structures
    basis = Basis([revision for revision in past.history if revision.id in past.imported and not revision.excluded])
    before, found = compose(store, basis.seen, Box.whole(geometry.shape)) if basis.seen else None, []
    for number, (scope, slices) in enumerate(coverage(drawing, geometry, names, errand.options)):
        if before:
            covered = np.all([before.covers(value) for value in scope], axis=0)
            slices = sparse.holding(slices, differences(drawing.labels, before.labels, scope) | ~covered)
        if slices:
            found.append(Change(f"{key}{number}", scope, slices, basis))
            every = len(slices.get(0, ())) == geometry.shape[0]
            which = "" if scope == names.keys() else f", for {', '.join(names[value] for value in sorted(scope))}"
            if which or not every:
                notes.append(f"labelled on {'every slice' if every else described(slices, geometry)}{which}")
    if absent := {value for change in found for value in change.scope} - drawing.drawn:
        listed = ", ".join(names[value] for value in sorted(absent))
        notes.append(f"it has no {listed}, which counts as absent there; --only is for structures not yet drawn")
    return found
