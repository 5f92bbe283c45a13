"""Dropping small detached pieces and filling small closed holes, for those structures where validation gains by it."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry

CANDIDATE_SHARES = (0, 0.001, 0.01, 0.05, 0.25)
"""Thresholds to try, as shares of a structure's usual largest piece. Half would endanger one side of a pair."""

LEAST_GAIN = 0.001
"""In mean Dice. A smaller gain is not worth the risk to a thin wall or an air cell."""
MOST_WALLS_LOST = 0.01
"""Of the thin walls that were found. They are too few voxels for Dice to miss them."""


class Cleaning(NamedTuple):
    """The first two are volumes in mm3."""

    island: float = 0.0
    """A detached piece under this is dropped, unless it is the largest."""
    hole: float = 0.0
    """Background under this that the structure encloses is filled."""
    voxels: int = 0
    """A piece of fewer is dropped before all else, even the largest."""
    share: float = 0.0
    """A detached piece under this share of the largest is dropped."""
    paired: bool = False
    """The largest piece on the other side stays as the largest does, however small it is."""


PAPER = Cleaning(hole=1e300, voxels=500)
"""Sun et al.'s, which fills every closed hole."""
ISLANDS = Cleaning(share=0.2)
"""Sahu et al.'s, who give no threshold."""
LEAST_SIDE = 0.1
"""Of the larger side: from this size on, a second piece in a person's mask shows that the structure is a pair."""


def _numbered(mask: np.ndarray, connectivity: int) -> tuple[np.ndarray, np.ndarray]:
    """The pieces, numbered from 1, and their sizes in voxels from piece 0, which is the rest and counts as empty."""
    import cc3d  # a bare GPU host has none, and needs none for a model that is not cleaned

    # Without the margin, cc3d runs out of labels in some boxes that are one voxel thick.
    padded, count = cc3d.connected_components(np.pad(mask, 1), connectivity=connectivity, return_N=True)
    pieces = padded[1:-1, 1:-1, 1:-1]
    return pieces, np.bincount(pieces[mask], minlength=count + 1)


def _islands(labels: np.ndarray, structure: int) -> tuple[np.ndarray, np.ndarray]:
    return _numbered(labels == structure, 26)


def _holes(labels: np.ndarray, structure: int) -> tuple[np.ndarray, np.ndarray]:
    """Space that reaches the edge of `labels`, or that holds another structure, is no hole: its size is infinite."""
    pieces, sizes = _numbered(labels != structure, 6)
    sizes = sizes.astype(float)
    for outside in (pieces[labels > 0], *(pieces.take([0, -1], axis) for axis in range(3))):
        sizes[outside] = np.inf
    return pieces, sizes


def _kept(volumes: np.ndarray, smallest: float) -> np.ndarray:
    return volumes >= min(smallest, volumes.max())


def _other_side(pieces: np.ndarray, sizes: np.ndarray, geometry: Geometry) -> int:
    """The largest piece whose middle lies to the left or the right of all of the largest one, or else 0."""
    at, owners = pieces.nonzero()[geometry.orientation.axes[2]], pieces[pieces > 0]
    middles, largest = np.bincount(owners, at, len(sizes)) / sizes.clip(1), at[owners == sizes.argmax()]
    return int(np.argmax(sizes * ((middles < largest.min()) | (middles > largest.max()))))


def is_pair(labels: np.ndarray, structure: int, geometry: Geometry) -> bool | None:
    """Whether a whole mask shows it as a left and a right piece. None if it is absent."""
    if (box := Box.around(labels == structure)) is None:
        return None
    pieces, sizes = _islands(labels[box.slices], structure)
    return bool(sizes[_other_side(pieces, sizes, geometry)] >= LEAST_SIDE * sizes.max())


def clean(labels: np.ndarray, cleanings: Mapping[int, Cleaning], geometry: Geometry) -> None:
    """In place. `cleanings` are by structure."""
    voxel_volume = geometry.voxel_volume
    for structure, cleaning in cleanings.items():
        if box := Box.around(labels == structure):
            near = labels[box.slices]
            if cleaning.voxels:
                pieces, sizes = _islands(near, structure)
                near[((sizes < cleaning.voxels) & (sizes > 0))[pieces]] = 0
            if cleaning.hole:
                pieces, sizes = _holes(near, structure)
                near[(sizes * voxel_volume < cleaning.hole)[pieces]] = structure
            if cleaning.island or cleaning.share:
                pieces, sizes = _islands(near, structure)
                kept = _kept(sizes, max(cleaning.island / voxel_volume, cleaning.share * sizes.max()))
                kept[[0, _other_side(pieces, sizes, geometry) if cleaning.paired and sizes.any() else 0]] = True
                near[~kept[pieces]] = 0


class _Pieces(NamedTuple):
    volumes: np.ndarray
    counts: np.ndarray
    """(3, pieces): how many of each one's voxels people have labelled: at all, as the structure, as its thin walls."""


class Tally(NamedTuple):
    """One structure's predicted pieces and holes in one validation scan."""

    islands: _Pieces
    holes: _Pieces
    true: int

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        structure: int,
        truth: np.ndarray,
        covered: np.ndarray,
        voxel_volume: float,
        walls: np.ndarray | None = None,
    ) -> "Tally | None":
        """None if there is nothing to keep or to drop."""
        truth = truth & covered
        if not (truth.any() and (box := Box.around(labels == structure))):
            return None

        def counted(pieces: np.ndarray, sizes: np.ndarray) -> _Pieces:
            wheres = covered, truth, np.broadcast_to(False, truth.shape) if walls is None else walls
            counts = [np.bincount(pieces[where[box.slices]], minlength=len(sizes)) for where in wheres]
            return _Pieces(sizes[1:] * voxel_volume, np.array(counts)[:, 1:])

        islands, holes = (counted(*find(labels[box.slices], structure)) for find in (_islands, _holes))
        return cls(islands, holes, int(truth.sum()))

    def dice(self, cleaning: Cleaning) -> float:
        """Zero for a cleaning that loses thin walls."""
        kept = self.islands.counts[:, _kept(self.islands.volumes, cleaning.island)].sum(1)
        scored, right, _ = kept + self.holes.counts[:, self.holes.volumes < cleaning.hole].sum(1)
        return 2 * right / (scored + self.true) * (kept[2] >= (1 - MOST_WALLS_LOST) * self.islands.counts[2].sum())


def best_cleaning(tallies: Sequence[Tally], *, strict: bool = False) -> Cleaning:
    """The least cleaning whose mean Dice is about the best. If `strict`, it drops as much as it can at that Dice."""
    if not tallies:
        return Cleaning()
    usual = float(np.median([tally.islands.volumes.max() for tally in tallies]))
    shares = product(CANDIDATE_SHARES, CANDIDATE_SHARES[:: -1 if strict else 1])
    candidates = [Cleaning(usual * island, usual * hole) for hole, island in shares]
    dice = np.array([np.mean([tally.dice(cleaning) for tally in tallies]) for cleaning in candidates])
    return candidates[np.argmax(dice >= dice.max() - LEAST_GAIN)]
