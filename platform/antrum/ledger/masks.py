"""What a case's revisions add up to. This needs the store and no database, so workers use it too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from antrum.imaging.box import Box
from antrum.ledger.records import Part, Revision
from antrum.store import Store


class Origin(IntEnum):
    """Where a voxel's label comes from."""

    UNLABELLED = 0
    PSEUDO = 1
    MANUAL = 2
    CORRECTED = 3
    DISPUTED = 4
    """Two people gave it different labels, neither having seen the other's. It trains and scores nothing."""


@dataclass
class Mask:
    """The labels of one box of a scan, and for each voxel what is known of it and from whom."""

    box: Box
    labels: np.ndarray
    """uint8, in the project's structure values. Zero is background only for the structures that the voxel covers."""
    origin: np.ndarray
    coverage: np.ndarray
    """For each voxel, an index into `scopes`."""
    scopes: list[frozenset[int]] = field(default_factory=lambda: [frozenset()])
    """The sets of structures that voxels were labelled for. The first is empty: not labelled."""

    @classmethod
    def empty(cls, box: Box) -> "Mask":
        return cls(box, *(np.zeros(box.shape, np.uint8) for _ in range(3)))

    def covers(self, structure: int) -> np.ndarray:
        """Where it is known whether a voxel is `structure`. A voxel of another structure is known not to be."""
        in_scope = np.array([structure in scope for scope in self.scopes])[self.coverage]
        return (in_scope | (self.labels > 0)) & (self.origin != Origin.DISPUTED)

    def forget(self, where: np.ndarray | tuple[slice, ...]) -> None:
        for plane in (self.labels, self.origin, self.coverage):
            plane[where] = 0

    def _widen(self, region: tuple[slice, ...], structures: Sequence[int]) -> None:
        coverage = self.coverage[region]
        widened = np.zeros(len(self.scopes), np.uint8)
        for index in np.unique(coverage) if coverage.any() else [0]:
            scope = self.scopes[index].union(structures)
            if scope not in self.scopes:
                self.scopes.append(scope)
            widened[index] = self.scopes.index(scope)
        coverage[...] = widened[coverage] if coverage.any() else widened[0]


def among(labels: np.ndarray, values: Iterable[int]) -> np.ndarray:
    """`np.isin` for uint8 labels, by table, which is many times faster."""
    table = np.zeros(256, bool)
    table[list(values)] = True
    return table[labels]


def compose(store: Store, revisions: Sequence[Revision], box: Box, *, pseudo: bool = False) -> Mask:
    """People's masks in `box`. With `pseudo`, the latest pseudo mask fills what they leave open, and nothing else."""
    mask = Mask.empty(box)
    active = [revision for revision in revisions if not revision.excluded and revision.touches(box)]
    people = [revision for revision in active if revision.source != "pseudo"]
    for position, revision in enumerate(people):
        unseen = [earlier for earlier in people[:position] if earlier.id > (revision.parent or 0)]
        for part in revision.parts:
            if shared := part.box.overlap(box):
                _apply(store, mask, revision, part, shared, unseen)
    if pseudo and (latest := latest_pseudo(active)):
        _fill(store, mask, latest)
    return mask


def latest_pseudo(revisions: Sequence[Revision]) -> Revision | None:
    return next((r for r in reversed(revisions) if r.source == "pseudo" and not r.excluded), None)


def _edits(store: Store, part: Part, box: Box) -> np.ndarray:
    return store.get_array(part.edits, box.inside(part.box)) if part.edits else np.ones(box.shape, bool)


def _apply(store: Store, mask: Mask, revision: Revision, part: Part, box: Box, unseen: list[Revision]) -> None:
    """Lay a person's part over the mask. Edits that they had not seen stand, or are disputed if they differ."""
    region = box.inside(mask.box)
    labels, origin = mask.labels[region], mask.origin[region]
    sent = store.get_array(part.labels, box.inside(part.box))
    speaks = (sent > 0) | among(labels, revision.structures) | (labels == 0)
    theirs = np.zeros(box.shape, bool)
    for other in unseen:
        for other_part in other.parts:
            if shared := other_part.box.overlap(box):
                at = shared.inside(box)
                # Their zero says nothing of a structure that they did not cover.
                relevant = (labels[at] > 0) | among(sent[at], (0, *other.structures))
                theirs[at] |= _edits(store, other_part, shared) & relevant
    if theirs.any():
        differs = theirs & speaks & (sent != labels)
        origin[differs & _edits(store, part, box)] = Origin.DISPUTED
        speaks &= ~(differs | (theirs & (origin == Origin.DISPUTED)))
    np.copyto(labels, sent, where=speaks)
    np.copyto(origin, np.uint8(Origin[revision.source.upper()]), where=speaks)
    mask._widen(region, revision.structures)


def _fill(store: Store, mask: Mask, revision: Revision) -> None:
    (part,) = revision.parts
    guess = store.get_array(part.labels, mask.box.inside(part.box))
    ruled_out = np.zeros((len(mask.scopes), 256), bool)
    for index, scope in enumerate(mask.scopes):
        ruled_out[index, list(scope)] = True
    fills = (guess > 0) & (mask.labels == 0) & (mask.origin != Origin.DISPUTED)
    fills[fills] = ~ruled_out[mask.coverage[fills], guess[fills]]
    np.copyto(mask.labels, guess, where=fills)
    mask.origin[fills | (mask.origin == Origin.UNLABELLED)] = Origin.PSEUDO
    mask._widen((slice(None),), revision.structures)


def slice_makers(revisions: Sequence[Revision], shape: Sequence[int]) -> list[np.ndarray]:
    """For each axis and each slice on it, the index in `revisions` of the last person's that drew on it, or -1.

    A slice counts on the axis along which it was drawn, and a whole scan on its own slice axis.
    """
    makers = [np.full(size, -1) for size in shape]
    for index, revision in enumerate(revisions):
        if revision.source != "pseudo" and not revision.excluded:
            for part in revision.parts:
                makers[part.box.axis][part.box.slices[part.box.axis]] = index
    return makers


def open_slices(
    revisions: Sequence[Revision], shape: Sequence[int], structures: Iterable[int], axis: int
) -> np.ndarray:
    """Which slices on `axis` people have not yet labelled whole, for every one of `structures`."""
    whole, wanted = Box.whole(shape), list(structures)
    done = np.zeros((256, shape[axis]), bool)
    for revision in revisions:
        if revision.source != "pseudo" and not revision.excluded:
            for part in revision.parts:
                if part.box.cut(axis, 0) == whole.cut(axis, 0):
                    done[list(revision.structures), part.box.slices[axis]] = True
    return ~done[wanted].all(0)
