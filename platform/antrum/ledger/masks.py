"""What a case's revisions add up to. This needs the store and no database, so workers use it too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import product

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
    rival: np.ndarray
    """Where a voxel is disputed, the later of the two labels; `labels` has the earlier. Elsewhere zero."""
    scopes: list[frozenset[int]] = field(default_factory=lambda: [frozenset()])
    """The sets of structures that voxels were labelled for. The first is empty: not labelled."""

    @classmethod
    def empty(cls, box: Box) -> "Mask":
        labels, origin, coverage, rival = (np.zeros(box.shape, np.uint8) for _ in range(4))
        return cls(box, labels, origin, coverage, rival)

    def covers(self, structure: int) -> np.ndarray:
        """Where it is known whether a voxel is `structure`. A voxel of another structure is known not to be."""
        in_scope = np.array([structure in scope for scope in self.scopes])[self.coverage]
        return (in_scope | (self.labels > 0)) & (self.origin != Origin.DISPUTED)

    def forget(self, where: np.ndarray | tuple[slice, ...]) -> None:
        for plane in (self.labels, self.origin, self.coverage):
            plane[where] = 0
        if self.rival.any():
            self.rival[where] = 0

    def _widen(self, region: tuple[slice, ...], structures: Sequence[int]) -> None:
        used = np.unique(self.coverage[region]) if self.coverage[region].any() else [0]
        widened = np.zeros(len(self.scopes), int)
        for index in used:
            scope = self.scopes[index].union(structures)
            if scope not in self.scopes:
                self.scopes.append(scope)
            widened[index] = self.scopes.index(scope)
        self.coverage = self.coverage.astype(np.min_scalar_type(len(self.scopes) - 1), copy=False)
        widened = widened.astype(self.coverage.dtype)
        self.coverage[region] = widened[self.coverage[region]] if len(used) > 1 else widened[used[0]]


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
        for part in latest.parts:
            if shared := part.box.overlap(box):
                _fill(store, mask, latest, part, shared)
    return mask


def mended(store: Store, revisions: Sequence[Revision], shape: Sequence[int]) -> np.ndarray | None:
    """The voxels that people changed in a model's masks, if there are any."""
    parts = [part for r in revisions if r.source == "corrected" and r.model and r.changed for part in r.parts]
    if not parts:
        return None
    changed = np.zeros(shape, bool)
    for part in parts:
        changed[part.box.slices] |= _edits(store, part, part.box)
    return changed


def latest_pseudo(revisions: Sequence[Revision]) -> Revision | None:
    return next((r for r in reversed(revisions) if r.source == "pseudo" and not r.excluded), None)


def _edits(store: Store, part: Part, box: Box) -> np.ndarray:
    return store.get_array(part.edits, box.inside(part.box)) if part.edits else np.ones(box.shape, bool)


def _apply(store: Store, mask: Mask, revision: Revision, part: Part, box: Box, unseen: list[Revision]) -> None:
    """Lay a person's part over the mask. Edits that they had not seen stand, or are disputed if they differ."""
    region = box.inside(mask.box)
    labels, origin, rival = mask.labels[region], mask.origin[region], mask.rival[region]
    sent, scope = store.get_array(part.labels, box.inside(part.box)), (0, *revision.structures)
    # A zero neither erases a structure that its author did not answer for, nor settles a dispute about one.
    speaks = (sent > 0) | among(labels, scope)
    if any_rival := rival.any():
        speaks &= (sent > 0) | among(rival, scope)
    if unseen:
        clash = _contradicted(store, sent, scope, box, unseen) & ((sent != labels) | (origin == Origin.DISPUTED))
        disputed = clash & speaks & (sent != labels) & _edits(store, part, box)
        origin[disputed], rival[disputed] = Origin.DISPUTED, sent[disputed]
        speaks &= ~clash
    if any_rival:
        rival[speaks] = 0
    np.copyto(labels, sent, where=speaks)
    np.copyto(origin, np.uint8(Origin[revision.source.upper()]), where=speaks)
    mask._widen(region, revision.structures)


def _contradicted(store: Store, sent: np.ndarray, scope: Sequence[int], box: Box, others: list[Revision]) -> np.ndarray:
    """Where an edit in `others` and the labels `sent` for `box` cannot both be true."""
    clash = np.zeros(box.shape, bool)
    for other in others:
        for part in other.parts:
            if shared := part.box.overlap(box):
                at = shared.inside(box)
                mine, theirs = sent[at], store.get_array(part.labels, shared.inside(part.box))
                both_speak = ((mine > 0) | among(theirs, scope)) & ((theirs > 0) | among(mine, other.structures))
                clash[at] |= both_speak & (mine != theirs) & _edits(store, part, shared)
    return clash


def _fill(store: Store, mask: Mask, revision: Revision, part: Part, box: Box) -> None:
    region, guess = box.inside(mask.box), store.get_array(part.labels, box.inside(part.box))
    labels, origin = mask.labels[region], mask.origin[region]
    ruled_out = np.zeros((len(mask.scopes), 256), bool)
    for index, scope in enumerate(mask.scopes):
        ruled_out[index, list(scope)] = True
    fills = (guess > 0) & (labels == 0) & (origin != Origin.DISPUTED)
    fills[fills] = ~ruled_out[mask.coverage[region][fills], guess[fills]]
    np.copyto(labels, guess, where=fills)
    origin[fills | (origin == Origin.UNLABELLED)] = Origin.PSEUDO
    mask._widen(region, revision.structures)


def disputed_slices(store: Store, revisions: Sequence[Revision], revision: Revision) -> list[Box]:
    """The slices of `revision` that are in dispute, where it met a save that its author had not seen."""
    unseen = [r for r in revisions if (revision.parent or 0) < r.id < revision.id and r.source != "pseudo"]
    boxes = []
    for whole in (part.box for part in revision.parts if any(other.touches(part.box) for other in unseen)):
        disputed = compose(store, revisions, whole).origin == Origin.DISPUTED
        boxes += [box for box in whole.cuts() if disputed[box.inside(whole)].any()]
    return boxes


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
    done = [np.zeros((256, size), bool) for size in shape]
    for revision in revisions:
        if revision.source != "pseudo" and not revision.excluded:
            for part, along in product(revision.parts, range(3)):
                if part.box.cut(along, 0) == whole.cut(along, 0):
                    done[along][list(revision.structures), part.box.slices[along]] = True
    everywhere = np.any([slices.all(1) for slices in done], axis=0)
    return ~(done[axis] | everywhere[:, None])[wanted].all(0)
