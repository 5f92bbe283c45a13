"""Showing a person part of a scan, and saving what they make of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.ledger import cases, queue, revisions, structures
from antrum.ledger.masks import compose, disputed_slices
from antrum.ledger.records import Case, Revision
from antrum.services import Services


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


def _blind(case: Case) -> bool:
    return case.role == "test"


def view(services: Services, name: str, box: Box | None = None) -> View:
    """People's masks in `box`, by default the whole scan, and the latest pseudo mask where they have drawn nothing."""
    with services.ledger.read() as db:
        case, known = cases.get(db, name), structures.listed(db)
        history = revisions.of_case(db, case)
    box = box or Box.whole(case.shape)
    if not Box.whole(case.shape).holds(box):
        raise AntrumError(f"case {name}: the box from {box.start} to {box.stop} is not inside {case.shape}.")
    mask = compose(services.store, history, box, pseudo=not _blind(case))
    image, geometry = services.store.get_voxels(case.scan, box.slices), services.store.get_geometry(case.scan)
    parent = history[-1].id if history else None
    return View(case.name, box, geometry, image, mask.labels, mask.origin, known, parent, _blind(case), mask.rival)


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
) -> Revision:
    """Record a person's labels for `box`, and close the queue's items that they cover. Returns once committed.

    If someone else meanwhile gave the same voxels other labels, both saves are kept and the slice is queued again.

    Args:
        parent: the `View.parent` of what they were shown.
        scope: the structures that they were shown, and so answer for.
        key: a save that is sent again under the same key counts once.
    """
    with services.ledger.read() as db:
        case = cases.get(db, name)
        history = revisions.of_case(db, case)
    mask = revisions.draft(
        services.store, case, history, [(box, labels)], structures=scope, parent=parent, saw_pseudo=not _blind(case)
    )
    with services.ledger.write() as db:
        revision = revisions.commit(db, case, mask, author=author, key=key, seconds=seconds)
        queue.settle(db, case, revision)
    queue_disputes(services, case, revision)
    return revision


def queue_disputes(services: Services, case: Case, revision: Revision) -> list[Box]:
    """Queue and return the slices on which a committed revision is disputed. Arrays are read with no lock held."""
    with services.ledger.read() as db:
        history = revisions.of_case(db, case)
    if boxes := disputed_slices(services.store, history, revision):
        with services.ledger.write() as db:
            queue.add_disputes(db, case, revision, boxes)
    return boxes
