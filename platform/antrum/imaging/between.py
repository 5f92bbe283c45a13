"""Guessing the labels of the slices between two that are drawn."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from antrum.imaging.box import Box

REACH_MM = 6.0
"""Parts further apart than this are different things, of which one ends and the other begins."""


def between(first: np.ndarray, last: np.ndarray, shares: Sequence[float], spacing: Sequence[float]) -> np.ndarray:
    """Labels (shares, rows, columns), each at that share of the way from `first` to `last`.

    Signed distances are blended. That alone would lose a thin wall that moves by more than its width, so the pixels
    of each slice also travel towards the nearest of the other.
    """
    whole = np.zeros((len(shares), *first.shape), np.uint8)
    for value in np.setdiff1d(np.union1d(first, last), 0):
        ends = np.stack([first == value, last == value])
        _, *region = (Box.around(ends) or Box.whole(ends.shape)).grown((0, 1, 1), ends.shape).slices
        ends = ends[:, *region]
        fields = [_field(end, spacing) for end in ends]
        for labels, share in zip(whole[:, *region], shares, strict=True):
            labels[(1 - share) * fields[0][0] + share * fields[1][0] < 0] = value
            for end, (distance, nearest), way in zip(ends, fields[::-1], (share, 1 - share), strict=True):
                start = np.array(np.nonzero(end & (distance < REACH_MM)))
                if nearest is not None:
                    labels[*np.floor(start + way * (nearest[:, *start] - start) + 0.5).astype(int)] = value
    return whole


def _field(mask: np.ndarray, spacing: Sequence[float]) -> tuple[np.ndarray, np.ndarray | None]:
    """The signed distance from the mask's edge in mm, and the indices of its nearest pixel."""
    if not mask.any():
        return np.full(mask.shape, REACH_MM), None
    outside, nearest = distance_transform_edt(~mask, spacing, return_indices=True)
    return outside.clip(max=REACH_MM) - distance_transform_edt(np.pad(mask, 1), spacing)[1:-1, 1:-1], nearest
