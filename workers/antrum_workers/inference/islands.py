"""Dropping small detached pieces, for those structures where validation gains by it."""

from collections.abc import Iterable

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


class IslandTally:
    """Gathers, scan by scan, what dropping one structure's islands would do to its Dice."""

    def __init__(self) -> None:
        self._scans: list[tuple[np.ndarray, np.ndarray, np.ndarray, int]] = []

    def add(self, predicted: np.ndarray, truth: np.ndarray, covered: np.ndarray, voxel_volume: float) -> None:
        truth = truth & covered
        if truth.any() and (box := Box.around(predicted)):
            pieces, sizes = _pieces(predicted[box.slices])
            right, scored = (np.bincount(pieces[where[box.slices]], minlength=len(sizes)) for where in (truth, covered))
            self._scans.append((sizes[1:] * voxel_volume, right[1:], scored[1:], int(truth.sum())))

    def best(self) -> float:
        """The volume in mm3 under which to drop pieces; zero for none."""
        if not self._scans:
            return 0.0
        candidates = CANDIDATE_SHARES * np.median([volumes.max() for volumes, *_ in self._scans])
        dice = np.array([np.mean(list(self._dice(smallest))) for smallest in candidates])
        return float(candidates[np.argmax(dice >= dice.max() - LEAST_GAIN)])

    def _dice(self, smallest: float) -> Iterable[float]:
        for volumes, right, scored, true in self._scans:
            kept = _kept(volumes, smallest)
            yield 2 * right[kept].sum() / (scored[kept].sum() + true)
