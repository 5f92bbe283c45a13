"""Telling from masks alone which structures are each other's mirror images."""

from collections.abc import Sequence

import numpy as np

MOST_MISMATCH = 1.5
"""In standard deviations of their voxels' positions: how far a structure's mirror image may lie from its partner."""
MOST_OFF_CENTRE = 0.1
"""How far the structures' midline may lie from the middle of the body, as a share of its width."""


def mismatches(classes: np.ndarray, count: int, sides: tuple[int, int]) -> np.ndarray:
    """For each two of `count` structures, how unlike the first's mirror image is to the second, in place and spread.

    Args:
        classes: upright; 0 for the background and from 1 for the structures.
        sides: where the body starts and stops on the last axis, which may be outside the array.

    Returns:
        (count, count), NaN where either is absent.
    """
    middles, spreads = np.full((2, count, 3), np.nan)
    for structure in range(count):
        if (mask := classes == structure + 1).any():
            for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
                weights, at = np.count_nonzero(mask, axis=others), np.arange(mask.shape[axis])
                middles[structure, axis] = middle = np.average(at, weights=weights)
                spreads[structure, axis] = np.sqrt(1 + np.average((at - middle) ** 2, weights=weights))
    midline = np.nanmean(middles[:, 2])
    mirrored = middles * (1, 1, -1) + (0, 0, 2 * midline)
    apart = np.linalg.norm((mirrored[:, None] - middles) / np.minimum(spreads[:, None], spreads), axis=2)
    unlike = np.abs(np.log(spreads[:, None] / spreads)).sum(2)
    off_centre = abs(midline - sum(sides) / 2) > MOST_OFF_CENTRE * (sides[1] - sides[0])
    return apart + unlike + off_centre * MOST_MISMATCH


def mirror_classes(scans: Sequence[np.ndarray]) -> tuple[int, ...] | None:
    """From several scans' `mismatches`, the class that each class becomes in a mirror, the background first.

    None unless every structure is its own mirror image or one of a pair.
    """
    usual = np.ma.median(np.ma.masked_invalid(scans), axis=0).filled(np.inf)
    partners, own = usual.argmin(1), np.arange(len(usual))
    if usual.min(1).max() >= MOST_MISMATCH or (partners[partners] != own).any():
        return None
    return (0, *(partners + 1).tolist())
