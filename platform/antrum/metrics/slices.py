"""Scores of each slice by itself, as Sun et al. take them. Masks are boolean, with slices on the first axis."""

import numpy as np
from scipy.ndimage import binary_erosion
from scipy.spatial.distance import directed_hausdorff


def slice_dice(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """NaN for a slice that is empty in both, which would otherwise score 1 for nothing."""
    shared, true, found = (np.count_nonzero(mask, axis=(1, 2)) for mask in (truth & predicted, truth, predicted))
    return 2 * shared / np.where(true + found, true + found, np.nan)


def slice_hausdorff(truth: np.ndarray, predicted: np.ndarray) -> float | None:
    """The mean Hausdorff distance between the outlines, in pixels, over the slices that hold both."""
    distances = []
    for masks in zip(truth, predicted, strict=True):
        if all(mask.any() for mask in masks):
            first, second = (np.argwhere(mask & ~binary_erosion(mask)) for mask in masks)
            distances.append(max(directed_hausdorff(first, second)[0], directed_hausdorff(second, first)[0]))
    return float(np.mean(distances)) if distances else None
