"""Taking the best slices without taking the same thing twice."""

from collections.abc import Sequence

import numpy as np

NEIGHBOUR_SHARE = 0.08
"""Slices closer than this share of a scan's scoring slices teach much the same. Adjacent ones always do."""

REPEAT_PENALTY = 0.7
"""Each slice taken from a scan scales its other scores by this, so that one hard scan cannot fill the queue."""


def spread(scores: Sequence[np.ndarray], count: int) -> list[tuple[int, int]]:
    """Up to `count` pairs (scan, slice), best first, from each scan's slice scores. A score of zero is never taken."""
    left = [np.fmax(np.array(scan, float), 0) for scan in scores]
    reach = [max(1, int(NEIGHBOUR_SHARE * np.count_nonzero(scan))) for scan in left]
    best = np.array([scan.max(initial=0) for scan in left])
    taken: list[tuple[int, int]] = []
    while len(taken) < count and best.any():
        scan = int(best.argmax())
        index = int(left[scan].argmax())
        taken.append((scan, index))
        left[scan][max(0, index - reach[scan]) : index + reach[scan] + 1] = 0
        left[scan] *= REPEAT_PENALTY
        best[scan] = left[scan].max()
    return taken
