"""Dropping small detached pieces, for those structures where validation gains by it."""

from collections.abc import Sequence
from typing import NamedTuple

import cc3d
import numpy as np

from antrum.imaging.box import Box

CANDIDATE_SHARES = np.array([0, 0.01, 0.05, 0.25])
"""Thresholds to try, as shares of a structure's usual largest piece. Half would endanger one side of a pair."""

LEAST_GAIN = 0.001
"""In mean Dice. A smaller gain is not worth the risk to a thin wall or an air cell."""


def _pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 26-connected pieces, numbered from 1, and their sizes in voxels from piece 0, the background, whose is 0."""
    pieces, count = cc3d.connected_components(np.ascontiguousarray(mask), connectivity=26, return_N=True)
    return pieces, np.bincount(pieces[mask], minlength=count + 1)


def _kept(volumes: np.ndarray, smallest: float) -> np.ndarray:
    """The largest piece always stays."""
    return volumes >= min(smallest, volumes.max())


def drop_islands(labels: np.ndarray, smallest: dict[int, float], voxel_volume: float) -> None:
    """In place. `smallest` gives a volume in mm3 for each structure to clean."""
    for structure, volume in smallest.items():
        if box := Box.around(mask := labels == structure):
            pieces, sizes = _pieces(mask[box.slices])
            labels[box.slices][mask[box.slices] & ~_kept(sizes * voxel_volume, volume)[pieces]] = 0


class IslandTally(NamedTuple):
    """One structure's predicted pieces in one validation scan."""

    volumes: np.ndarray
    scored: np.ndarray
    """How many of each piece's voxels people have labelled."""
    right: np.ndarray
    true: int

    @classmethod
    def of(cls, predicted: np.ndarray, truth: np.ndarray, covered: np.ndarray, voxel: float) -> "IslandTally | None":
        """None if there is nothing to keep or to drop. `voxel` is one voxel's volume in mm3."""
        truth = truth & covered
        if not (truth.any() and (box := Box.around(predicted))):
            return None
        pieces, sizes = _pieces(predicted[box.slices])
        scored, right = (np.bincount(pieces[where[box.slices]], minlength=len(sizes)) for where in (covered, truth))
        return cls(sizes[1:] * voxel, scored[1:], right[1:], int(truth.sum()))

    def dice(self, smallest: float) -> float:
        kept = _kept(self.volumes, smallest)
        return 2 * self.right[kept].sum() / (self.scored[kept].sum() + self.true)


def smallest_island(tallies: Sequence[IslandTally]) -> float:
    """The volume in mm3 under which to drop a structure's pieces; zero for none."""
    if not tallies:
        return 0.0
    candidates = CANDIDATE_SHARES * np.median([tally.volumes.max() for tally in tallies])
    dice = np.array([np.mean([tally.dice(smallest) for tally in tallies]) for smallest in candidates])
    return float(candidates[np.argmax(dice >= dice.max() - LEAST_GAIN)])
