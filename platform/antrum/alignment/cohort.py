"""A snapshot's training scans in one space: the template, each scan's alignment, and the region that holds the labels.

All of it is kept in the store, so a later job aligns only the scans that are new.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import version
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from antrum import evaluation
from antrum.alignment.grid import Grid, bounds_of, corners, moved
from antrum.alignment.motion import Aligner, Alignment
from antrum.alignment.template import Template
from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import snapshots
from antrum.ledger.masks import among
from antrum.ledger.records import Snapshot, SnapshotCase
from antrum.store import Store

ALIGNMENTS = "alignments"
CANDIDATES, PROBES = 4, 6
"""The template is the one of this many labelled scans that this many others align to best."""
SURVEYED_SCANS = 32
MOST_UNLABELLED = 300

Each = Callable[[Callable[[str], Any], list[str]], Iterable[Any]]
"""Like `map`. It may spread the calls over processes."""


@dataclass(frozen=True)
class Cohort:
    template: str
    """Its digest in the store."""
    template_case: str
    matrices: dict[int, list[list[float]]]
    """By case id, of the scans that aligned."""
    faults: dict[str, str]
    """By case name, why each of the others did not."""
    region: list[list[float]]
    """The bounds (2, 3) of the training labels, in the template's space."""


COHORT = TypeAdapter(Cohort)


class _Extent(NamedTuple):
    """The corners of two boxes, in the scan's own space."""

    drawn: np.ndarray
    possible: np.ndarray
    """On to the first slices that were labelled as empty. Beyond a sparse mask's last slice, a structure may go on."""


def cohort_of(store: Store, snapshot_digest: str, *, scaled: bool, each: Each = map) -> Cohort:
    key = store.put_json([version("antrum"), snapshot_digest, scaled])
    if kept := store.peek(ALIGNMENTS, key):
        return COHORT.validate_python(kept)
    cohort = _made(store, snapshots.load(store, snapshot_digest), scaled, each)
    store.post(ALIGNMENTS, key, COHORT.dump_python(cohort, mode="json"))
    return cohort


def load_template(store: Store, digest: str) -> Template:
    about = store.get_json(digest)
    return Template(Grid.from_json(about["grid"]), store.get_array(about["voxels"]), about["modality"])


def _made(store: Store, snapshot: Snapshot, scaled: bool, each: Each) -> Cohort:
    training = snapshot.with_role("train")
    labelled = sorted((e for e in training if e.revisions), key=lambda e: -_share_labelled(e))
    entries = labelled + [entry for entry in training if not entry.revisions][:MOST_UNLABELLED]
    extents = {e.case.id: own for e in labelled[:SURVEYED_SCANS] if (own := _extent(store, e, snapshot.drawn))}
    if not extents:
        raise AntrumError("no structure is left in the training masks once disputed and held-out voxels are set aside.")

    def alignments(template: str, some: list[SnapshotCase]) -> list[Alignment]:
        keys = [store.put_json([version("antrum"), template, scaled, entry.case.scan]) for entry in some]
        list(each(partial(_align, store), [key for key in keys if store.peek(ALIGNMENTS, key) is None]))
        return [Alignment(np.array(matrix), *rest) for matrix, *rest in (store.peek(ALIGNMENTS, key) for key in keys)]

    def merit(entry: SnapshotCase) -> float:
        others = [other for other in entries if other is not entry][:PROBES]
        return median(0 if one.fault() else one.correlation for one in alignments(templates[entry.case.id], others))

    candidates = [entry for entry in labelled if entry.case.id in extents][:CANDIDATES]
    # A few corrected slices say little of where a scan's structures lie, and should not unseat the template.
    candidates = [entry for entry in candidates if _share_labelled(entry) >= _share_labelled(candidates[0]) / 2]
    templates = {e.case.id: _saved_template(store, e, snapshot.modality, extents[e.case.id]) for e in candidates}
    chosen = (max(candidates, key=merit) if len(candidates) > 1 else candidates[0]).case
    found = dict(zip((entry.case.id for entry in entries), alignments(templates[chosen.id], entries), strict=True))
    matrices = {case: one.matrix for case, one in found.items() if not one.fault()} | {chosen.id: np.eye(4)}
    faults = {e.case.name: found[e.case.id].fault() or "" for e in entries if e.case.id not in matrices}
    drawn, possible = np.swapaxes(
        [
            [bounds_of(moved(points, np.linalg.inv(matrices[case]))) for points in extent]
            for case, extent in extents.items()
            if case in matrices
        ],
        0,
        1,
    )
    # All that was drawn, and as far on as no scan's labels rule out.
    region = bounds_of(np.vstack([*drawn, possible[:, 0].max(0), possible[:, 1].min(0)]))
    listed = {case: matrix.tolist() for case, matrix in matrices.items()}
    return Cohort(templates[chosen.id], chosen.name, listed, faults, region.tolist())


def _share_labelled(entry: SnapshotCase) -> float:
    """Roughly, and at most 1."""
    return min(1, sum(part.box.size for r in entry.revisions for part in r.parts) / Box.whole(entry.case.shape).size)


def _extent(store: Store, entry: SnapshotCase, structures: Iterable[int]) -> _Extent | None:
    mask, structures = evaluation.taught(store, entry), set(structures)
    if (box := Box.around(among(mask.labels, structures))) is None:
        return None
    whole = np.array([scope >= structures for scope in mask.scopes])[mask.coverage]
    start, stop = [], []
    for axis in range(3):
        through = whole[tuple(slice(None) if other == axis else box.slices[other] for other in range(3))]
        counts = np.count_nonzero(through, tuple(other for other in range(3) if other != axis))
        seen = np.flatnonzero(counts > counts.max() / 2)
        start.append(seen[seen < box.start[axis]].max(initial=-1) + 1)
        stop.append(seen[seen >= box.stop[axis]].min(initial=len(counts)))
    geometry = store.get_geometry(entry.case.scan)
    return _Extent(corners(geometry, *box), corners(geometry, start, stop))


def _saved_template(store: Store, entry: SnapshotCase, modality: str, extent: _Extent) -> str:
    template = Template.of(store.get_scan(entry.case.scan), modality, bounds_of(extent.possible))
    return store.put_json({"grid": template.grid, "voxels": store.put_array(template.voxels), "modality": modality})


@lru_cache(CANDIDATES)
def _aligner(store: Store, template: str, scaled: bool) -> Aligner:
    return Aligner(load_template(store, template), scaled=scaled)


def _align(store: Store, key: str) -> None:
    _, template, scaled, scan = store.get_json(key)
    matrix, *rest = _aligner(store, template, scaled)(store.get_scan(scan))
    store.post(ALIGNMENTS, key, [matrix.tolist(), *rest])
