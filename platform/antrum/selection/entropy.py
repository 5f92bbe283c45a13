"""Scoring slices by how unsure a model is of them."""

import numpy as np

IN_DOUBT = 25
"""Of 255. Below this entropy a background voxel is not in question."""

SMALL_SLICE_SHARE = 0.5
"""A slice with less in play than this share of the scan's usual amount counts as having that much, so that a few
doubtful voxels at a structure's tip do not lead the queue."""


def slice_scores(uncertainty: np.ndarray, labels: np.ndarray, axis: int) -> np.ndarray:
    """For each slice on `axis`, from 0 to 1: the mean entropy of its voxels that are predicted or in doubt.

    Being a mean, it does not grow with the image's size or with the air around the patient.
    """
    others = tuple(other for other in range(3) if other != axis)
    in_play = (labels > 0) | (uncertainty >= IN_DOUBT)
    counts = np.count_nonzero(in_play, axis=others)
    if not counts.any():
        return np.zeros(len(counts))
    totals = (uncertainty * in_play).sum(others, dtype=np.int64) / 255
    return totals / np.maximum(counts, SMALL_SLICE_SHARE * np.median(counts[counts > 0]))
