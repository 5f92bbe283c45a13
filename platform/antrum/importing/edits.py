"""An exported mask that comes back: which export it was, and which of its slices a person now answers for."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging import sparse
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.imaging.sparse import Slices
from antrum.imaging.values import present
from antrum.importing.coverage import axis_of, described
from antrum.importing.drawing import Drawing, limited
from antrum.importing.options import ImportOptions, Question
from antrum.importing.task import Errand, Past
from antrum.ledger.masks import compose, open_slices
from antrum.ledger.records import Revision
from antrum.store import Store

SAME_DRAWING = 0.5
"""With no slice left as it was, a file is still an edit of an exported mask if their Dice is above this."""
SAME_SLICES = 0.25
"""Nobody draws this share of a mask on slices that equal a model's voxel for voxel."""
CLEARED = "Give --sparse if the slices that it leaves empty are not labelled, or --dense if they are empty on purpose."


@dataclass(frozen=True)
class Basis:
    """The revisions that a file's author started from."""

    seen: list[Revision]
    pseudo: bool = False


class Edit(NamedTuple):
    basis: Basis
    sent: np.ndarray
    differs: np.ndarray
    scope: frozenset[int]
    """The structures that the export or the editor drew. The file's silence on any other says nothing."""
    lacking: frozenset[int]
    """The structures that the export drew and the file does not speak of."""
    touched: np.ndarray
    """Where the file differs from the state that it is nearest to, which may predate its author's own imports."""


def differences(labels: np.ndarray, before: np.ndarray, scope: Collection[int]) -> np.ndarray:
    return limited(labels, scope) != limited(before, scope)


def edited_export(errand: Errand, store: Store, drawing: Drawing, geometry: Geometry) -> Edit | None:
    """The export that the file is nearest to; None if it is an edit of none."""

    def compared(basis: Basis) -> Edit:
        mask = compose(store, basis.seen, Box.whole(geometry.shape), pseudo=basis.pseudo)
        scope = frozenset(drawing.scope & drawing.drawn.union(*mask.scopes))
        differs = differences(drawing.labels, mask.labels, scope)
        differs = differs if drawing.known is None else differs & drawing.known
        lacking = frozenset(present(mask.labels)) - drawing.scope
        return Edit(basis, limited(mask.labels, scope), differs, scope, lacking, differs)

    def nearest(bases: Iterable[Basis]) -> Edit | None:
        edits = (edit for edit in map(compared, bases) if edit.scope)
        return min(edits, key=lambda edit: np.count_nonzero(edit.differs), default=None)

    def after_own_imports(edit: Edit) -> Edit:
        """An author's newer file replaces their older one on the slices that it changes. Another's is merged."""
        seen, past = edit.basis.seen, errand.past
        own = [r for r in past.history if r.id > seen[-1].id and r.id in past.imported and r.author == author]
        return compared(Basis(seen + own, edit.basis.pseudo))._replace(touched=edit.differs) if own else edit

    author = errand.options.author
    if (edit := nearest(exported(errand.past))) and _descends(drawing, edit, errand.options):
        return after_own_imports(edit)
    # What `antrum segment` writes is on no record, but is the pseudo mask of the same model.
    if edit := nearest(Basis([revision], True) for revision in errand.past.history if revision.source == "pseudo"):
        drawn, changed = sparse.profiles(drawing.labels)[0], sparse.profiles(edit.differs)[0]
        if drawn[changed == 0].sum() > SAME_SLICES * drawn.sum():
            return after_own_imports(edit)
    return None


def _descends(drawing: Drawing, edit: Edit, options: ImportOptions) -> bool:
    drawn, changed = sparse.profiles(drawing.labels), sparse.profiles(edit.differs)
    # A model's mask must not pass for a person's, so a slice of it on any axis is evidence enough.
    axes = range(3 if edit.basis.pseudo else 1)
    if options.confirm or not changed[0].any() or any(drawn[axis][changed[axis] == 0].any() for axis in axes):
        return True
    shared = np.count_nonzero(edit.sent[edit.sent == drawing.labels])
    alike = 2 * shared > SAME_DRAWING * (drawn[0].sum() + np.count_nonzero(edit.sent))
    return bool(alike and (edit.basis.pseudo or not options.coverage))


def exported(past: Past) -> Iterator[Basis]:
    """Each export with the edits that came back from it, and as it went out, perhaps before an exclusion."""
    for export in past.exports:
        sent = [revision for revision in past.history if revision.id <= export.revision]
        returned: list[Revision] = []
        for revision in past.history[len(sent) :]:
            if revision.id in past.imported and revision.parent in (export.revision, *(r.id for r in returned)):
                returned.append(revision)
        states = [sent]
        if excluded := [revision.id for revision in sent if revision.excluded]:
            for back in dict.fromkeys([*((id,) for id in excluded), tuple(excluded)]):
                states.append([replace(r, excluded=False) if r.id in back else r for r in sent])
        for state in states:
            if returned:
                yield Basis(state + returned, export.pseudo)
            yield Basis(state, export.pseudo)


def confirmed(errand: Errand, drawing: Drawing, edit: Edit, geometry: Geometry, notes: list[str]) -> dict[str, Slices]:
    """The slices that were edited, and apart those accepted as they are, which must not score their own model."""
    options, axis = errand.options, _axis(errand, drawing, edit, geometry)
    edited, drawn = sparse.profiles(edit.differs)[axis] > 0, sparse.profiles(drawing.labels)[axis] > 0
    touched = edited & (sparse.profiles(edit.touched)[axis] > 0)
    changed = np.flatnonzero(touched & drawn if options.coverage == "sparse" else touched)
    listing = f"against the export, it changes {described({axis: changed}, geometry)}" if len(changed) else ""
    if not (options.confirm or options.coverage):
        cleared = np.flatnonzero(touched & ~drawn)
        if len(cleared) > np.count_nonzero(drawn):  # more likely set aside than found empty
            raise Question(
                f"against the export, it clears {described({axis: cleared}, geometry)}.", "coverage", CLEARED
            )
        if listing and errand.can_ask:
            raise Question(f"{listing}.", "confirm", "Which slices do you confirm?")
    # --dense says what an empty slice means. It does not say that anybody checked a model's slices.
    answer = (options.confirm or "").strip().lower() or (
        "all" if options.coverage == "dense" and not edit.basis.pseudo else "changed"
    )
    chosen = changed if answer == "changed" else _parsed(answer, geometry.shape[axis])
    if answer == "all" and options.coverage == "sparse":
        chosen = np.flatnonzero(drawn)
    if drawing.known is not None:
        chosen = np.setdiff1d(chosen, sparse.holding({axis: chosen}, ~drawing.known).get(axis, ()))
    if edit.lacking:
        names = ", ".join(errand.structures[value] for value in sorted(edit.lacking))
        notes.append(f"it has no segment for {names}, which is left as it was; to erase one, keep its segment, empty")
    if listing or not len(chosen):
        same = "the rest is as exported" if edit.lacking else "it is the export, unchanged"
        notes.append(listing or f"{same}; to confirm slices as they are, give --confirm")
    if len(kept := np.setdiff1d(np.flatnonzero(edited & ~touched), chosen)):
        notes.append(f"your earlier edits stay on {described({axis: kept}, geometry)}; to undo them, --confirm those")
    if left := len(np.setdiff1d(changed, chosen)):
        notes.append(f"{left} changed slices were not confirmed, and are left out")
    accepted = chosen[(~edited & open_slices(edit.basis.seen, geometry.shape, edit.scope, axis))[chosen]]
    if len(accepted):
        notes.append(f"confirmed as exported: {described({axis: accepted}, geometry)}")
    parts = {"edited": chosen[edited[chosen]], "accepted": accepted}
    return {key: {axis: indices} for key, indices in parts.items() if len(indices)}


def _axis(errand: Errand, drawing: Drawing, edit: Edit, geometry: Geometry) -> int:
    """The plane of the edits. A touch to a coronal drawing must not confirm the blank axial slice that crosses it."""
    if errand.options.plane:
        return axis_of(errand.options.plane, geometry)
    counts = sparse.profiles(edit.touched)
    likely = sparse.drawn_axis(counts)
    for axis in (likely, 0, 1, 2):
        if not open_slices(edit.basis.seen, geometry.shape, edit.scope, axis)[counts[axis] > 0].any():
            return axis
    guess = sparse.guess(drawing.labels, geometry.spacing)
    return next(iter(guess.slices)) if guess.sparse and len(guess.slices) == 1 and not edit.basis.pseudo else likely


def _parsed(text: str, count: int) -> np.ndarray:
    chosen = np.full(count, text == "all")
    for part in () if text in ("all", "none") else re.split(r"[,\s]+", re.sub(r"\s*-\s*", "-", text).strip(", ")):
        if not (run := re.fullmatch(r"(\d+)(?:-(\d+))?", part)) or not int(run[1]) <= int(run[2] or run[1]) < count:
            raise AntrumError(
                f"confirm 'changed', 'all', 'none' or slices from 0 to {count - 1}, as in 3,5-9; not {part!r}."
            )
        chosen[int(run[1]) : int(run[2] or run[1]) + 1] = True
    return np.flatnonzero(chosen)
