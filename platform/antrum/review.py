"""Showing a person part of a scan, and saving what they make of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from sqlalchemy import Connection

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.ledger import cases, exclusions, queue, revisions, structures
from antrum.ledger.masks import Mask, Origin, among, compose, disputed_slices, latest_pseudo
from antrum.ledger.records import Case, Revision
from antrum.services import Services

REPLACED = "replaced by revision {}, a later save of the same drawing"
REVERTED = "back to revision {}"


@dataclass(frozen=True)
class View:
    """One box of a case as it stands. The arrays have the box's shape, in the scan's own axis order."""

    case: str
    box: Box
    geometry: Geometry
    """Of the whole scan."""
    image: np.ndarray
    labels: np.ndarray
    origin: np.ndarray
    """For each voxel, an `antrum.ledger.masks.Origin`."""
    structures: dict[int, str]
    parent: int | None
    """The case's newest revision, which a save of this view names."""
    blind: bool
    """A test patient's: no model's mask is shown."""
    rival: np.ndarray
    """Where `origin` says that a voxel is disputed, the other person's label."""
    covered: frozenset[int]
    """The structures that the shown mask covers, and that accepting it answers for. The others are not labelled here.

    A box that is mostly unlabelled is drawn from scratch, for every structure.
    """
    mask: Mask = field(repr=False)


def is_blind(case: Case) -> bool:
    return case.role == "test"


def _covered(mask: Mask, known: Iterable[int]) -> frozenset[int]:
    """See `View.covered`. A structure that is known only where another plane's slice crosses is not covered."""
    if 2 * np.count_nonzero(mask.coverage) < mask.box.size:
        return frozenset(known)
    in_use = (scope for index, scope in enumerate(mask.scopes) if index and (mask.coverage == index).any())
    return frozenset(known).intersection(*in_use)


def view(services: Services, name: str, box: Box | None = None) -> View:
    """People's masks in `box`, by default the whole scan, and the latest pseudo mask where they have drawn nothing."""
    with services.ledger.read() as db:
        case, known = cases.get(db, name), structures.listed(db)
        history = revisions.of_case(db, case)
    box = box or Box.whole(case.shape)
    if not Box.whole(case.shape).holds(box):
        raise AntrumError(f"case {name}: the box from {box.start} to {box.stop} is not inside {case.shape}.")
    mask = compose(services.store, history, box, pseudo=not is_blind(case))
    image, geometry = services.store.get_voxels(case.scan, box.slices), services.store.get_geometry(case.scan)
    parent = history[-1].id if history else None
    return _view(case.name, geometry, image, mask, known, parent, is_blind(case))


def part_of(whole: View, box: Box) -> View:
    if not whole.box.holds(box):
        raise AntrumError(f"case {whole.case}: the box from {box.start} to {box.stop} is not inside the slice.")
    mask, region = whole.mask, box.inside(whole.box)
    part = Mask(box, mask.labels[region], mask.origin[region], mask.coverage[region], mask.rival[region], mask.scopes)
    return _view(whole.case, whole.geometry, whole.image[region], part, whole.structures, whole.parent, whole.blind)


def _view(
    case: str, geometry: Geometry, image: np.ndarray, mask: Mask, known: dict[int, str], parent: int | None, blind: bool
) -> View:
    covered = _covered(mask, known)
    return View(
        case, mask.box, geometry, image, mask.labels, mask.origin, known, parent, blind, mask.rival, covered, mask
    )


def answer(shown: View, labels: np.ndarray, named: Iterable[str | int] | None = None) -> tuple[np.ndarray, set[int]]:
    """The labels and the scope to `save` for a person who made `labels` of a view. `editor/drawing.js` does the same.

    They answer for the structures `named`, or else for those that the view covers and those that they painted or
    erased. Other structures' untouched voxels become zeros, which leave them as they are.
    """
    if labels.shape != shown.box.shape:
        raise AntrumError(f"case {shown.case}: labels of shape {labels.shape} do not fit a box of {shown.box.shape}.")
    edits = labels != shown.labels
    if named is None:
        touched = np.union1d(labels[edits], shown.labels[edits & (labels == 0)])
        scope = {value for value in shown.structures if value in shown.covered or value in touched}
    else:
        scope = {structures.value_of(shown.structures, name) for name in ([named] if isinstance(named, str) else named)}
    return np.where(edits | among(shown.labels, scope), labels, np.uint8(0)), scope


def save(
    services: Services,
    name: str,
    box: Box,
    labels: np.ndarray,
    *,
    parent: int | None,
    scope: Iterable[int],
    author: str,
    key: str | None = None,
    seconds: float | None = None,
    replaces: Iterable[str] = (),
) -> Revision:
    """Record a person's labels for `box`, and close the queue's items that they answer. Returns once committed.

    If someone else meanwhile gave the same voxels other labels, both saves are kept and the slice is queued again.

    Args:
        parent: the `View.parent` of what they were shown.
        scope: the structures that they answer for.
        key: a save that is sent again under the same key counts once.
        replaces: the keys of this same drawing's earlier saves. Any that were committed are excluded in its favour.
            To name one as the parent would claim sight of all that others saved before it.
    """
    with services.ledger.read() as db:
        case, known = cases.get(db, name), structures.listed(db)
        history = revisions.of_case(db, case)
        waiting = [item for item in queue.open_items(db, case=case) if box.holds(item.box)]
    mask = revisions.draft(
        services.store, case, history, [(box, labels)], structures=scope, parent=parent, saw_pseudo=not is_blind(case)
    )
    seen = [revision for revision in history if revision.id <= (parent or 0)]
    shown = {item.id: compose(services.store, seen, item.box, pseudo=not is_blind(case)) for item in waiting}
    answered = [item for item, before in shown.items() if _asked(before, known) <= set(mask.structures)]
    with services.ledger.write() as db:
        revision = revisions.commit(db, case, mask, author=author, key=key, seconds=seconds)
        _replace(db, case, revision, replaces)
        queue.settle(db, case, revision)
        queue.close(db, answered, revision)
        queue.ask_second_reader(db, case, revision)
    queue_disputes(services, case, revision)
    return revision


def revert(services: Services, name: str, to: int, author: str) -> Revision:
    """Save what a person's revision said once more, as a new revision. What came between stays on record."""
    with services.ledger.read() as db:
        case = cases.get(db, name)
        history, old = revisions.of_case(db, case), revisions.get(db, case, to)
    if old.source == "pseudo":
        raise AntrumError(f"revision {to} is a model's. To get back to it, exclude the revisions that lie over it.")
    drawn = ((part.box, services.store.get_array(part.labels)) for part in old.parts)
    mask = revisions.draft(
        services.store, case, history, drawn, structures=old.structures, parent=history[-1].id, saw_pseudo=False
    )
    with services.ledger.write() as db:
        revision = revisions.commit(db, case, replace(mask, model=old.model), author=author, note=REVERTED.format(to))
        queue.settle(db, case, revision)
        if queue.is_review(db, old):
            queue.ask_second_reader(db, case, revision)
    queue_disputes(services, case, revision)
    return revision


def as_saved(services: Services, name: str, box: Box, revision: int) -> np.ndarray:
    """The labels in `box` as one revision left them, without the saves that its author had not seen."""
    with services.ledger.read() as db:
        case = cases.get(db, name)
        history, own = revisions.of_case(db, case), replace(revisions.get(db, case, revision), excluded=False)
    seen = [] if own.source == "pseudo" else [r for r in history if r.id <= (own.parent or 0)]
    return compose(services.store, [*seen, own], box, pseudo=not is_blind(case)).labels


def doubt(services: Services, name: str, box: Box) -> np.ndarray | None:
    """How unsure the model was of each voxel of the case's latest pseudo mask, from 0 to 255."""
    with services.ledger.read() as db:
        case = cases.get(db, name)
        latest = latest_pseudo(revisions.of_case(db, case))
    digest = latest and not is_blind(case) and latest.parts[0].doubt
    return services.store.get_array(digest, box.slices) if digest else None


def rivals(history: Sequence[Revision], box: Box) -> list[Revision]:
    """People's saves in `box` that met one which their author had not seen, and that nobody has saved over."""
    saves = [r for r in history if r.source != "pseudo" and not r.excluded and r.touches(box)]

    def covered(save: Revision, by: Revision) -> bool:
        whole = any(part.box.holds(box) for part in by.parts) and set(save.structures) <= set(by.structures)
        return whole and save.id <= (by.parent or 0)

    standing = [save for save in saves if not any(covered(save, by) for by in saves)]
    met = [(a, b) for a, b in combinations(standing, 2) if a.id > (b.parent or 0)]
    return [save for save in standing if any(save in pair for pair in met)]


def _asked(shown: Mask, known: Iterable[int]) -> frozenset[int]:
    """The structures that a review of this mask must answer for: those that it covers, and those in dispute."""
    disputed = shown.origin == Origin.DISPUTED
    return _covered(shown, known).union(np.union1d(shown.labels[disputed], shown.rival[disputed]).tolist()) - {0}


def _replace(db: Connection, case: Case, revision: Revision, keys: Iterable[str]) -> None:
    """Exclude the earlier saves of the drawing that `revision` holds. Their disputes leave the queue with them."""

    def drawing(save: Revision) -> object:
        return save.author, save.parent, [part.box for part in save.parts]

    earlier = [save for key in keys if (save := revisions.with_key(db, key)) and save.id < revision.id]
    for save in earlier:
        if drawing(save) != drawing(revision):
            raise AntrumError(f"revision {save.id} is a save of another drawing, so this one cannot replace it.")
        queue.hand_over(db, save, revision)
        reason = REPLACED.format(revision.id)
        exclusions.record(db, case, save.id, excluded=True, author=str(revision.author), reason=reason)


def queue_disputes(services: Services, case: Case, revision: Revision) -> list[Box]:
    """Queue and return the slices on which a committed revision is disputed. Arrays are read with no lock held."""
    with services.ledger.read() as db:
        history = revisions.of_case(db, case)
    if boxes := disputed_slices(services.store, history, revision):
        with services.ledger.write() as db:
            queue.add_disputes(db, case, revision, boxes)
    return boxes
