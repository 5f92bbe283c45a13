"""Choosing which slices of an unlabelled scan to pseudo-label."""

import numpy as np
from scipy.ndimage import binary_fill_holes

from antrum.imaging.calibration import BODY_HU, Scale
from antrum.imaging.geometry import Volume

COARSE_PIXELS = 128


def spread_slices(scan: Volume, modality: str, labels: np.ndarray, axis: int, span_mm: float, count: int) -> list[int]:
    """Up to `count` slices on `axis`, evenly spread over those in which `labels` has anything.

    Bone runs through a whole head. So if those slices reach further than `span_mm`, the stretch of that length is
    taken that encloses the most air, which is where the sinuses are; or else the one with the most of `labels`.
    """
    found = np.count_nonzero(labels.swapaxes(0, axis), axis=(1, 2))
    weights, slices, positions = found, np.flatnonzero(found), scan.geometry.positions(axis)
    if modality == "ct":
        stack = scan.voxels.swapaxes(0, axis)
        step = max(1, min(stack.shape[1:]) // COARSE_PIXELS)
        body = Scale.of(scan.voxels, modality)(stack[:, ::step, ::step]) > BODY_HU
        air = np.array([np.count_nonzero(binary_fill_holes(plane) & ~plane) for plane in body])
        weights = air if air[slices].any() else found
    stretches = [
        slices[(slices >= first) & (abs(positions[slices] - positions[first]) <= span_mm + 1e-6)] for first in slices
    ]
    stretches = [
        s if len(s) >= count else slices[max(0, min(n, len(slices) - count)) :][:count] for n, s in enumerate(stretches)
    ]
    best = max(stretches, key=lambda stretch: weights[stretch].sum(), default=slices)
    return best[np.linspace(0, len(best) - 1, min(count, len(best))).round().astype(int)].tolist()
