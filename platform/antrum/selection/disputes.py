"""Ranking people's slices by how much a model that never saw them disagrees."""

from collections.abc import Sequence

import numpy as np

SMALL_SHARE = 0.25
"""Of the usual area, added to every slice's, so that a few voxels at a structure's tip do not lead."""
NEIGHBOURS_SHARE = 0.5
"""Where the slices on both sides are disputed too, it is more likely the model that is wrong."""


def tallies(drawn: np.ndarray, found: np.ndarray, entropy: np.ndarray, axis: int) -> np.ndarray:
    """(slices, 3) voxels: that differ, each weighted by the model's confidence; that either marks; that differ."""
    others, differs = tuple(other for other in range(3) if other != axis), drawn != found
    sure = (~entropy * differs).sum(others, dtype=np.int64) / 255
    return np.column_stack([sure, np.count_nonzero(drawn | found, others), np.count_nonzero(differs, others)])


def ranked(scans: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each slice's score, from each scan's `tallies` as areas. NaN stands for a slice that was not audited."""
    areas = np.concatenate([np.zeros(0), *(scan[:, 1] for scan in scans)])
    floor = SMALL_SHARE * np.median(areas[areas > 0]) if (areas > 0).any() else 1
    scores = []
    for scan in scans:
        own = np.pad(scan[:, 0] / (scan[:, 1] + floor), 1, constant_values=np.nan)
        beside = np.nan_to_num(np.fmin(own[:-2], own[2:]))
        scores.append(np.maximum(own[1:-1] - NEIGHBOURS_SHARE * beside, own[1:-1] / 100))
    return scores
