"""Voxel values: one form for each scan, and whole numbers for each mask."""

import hashlib

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.geometry import Volume

NEAR_WHOLE = 0.01
"""A label this close to a whole number is that number, saved as a float or through a scale factor."""


def compact(voxels: np.ndarray) -> np.ndarray:
    """The same values in the first of int16, float32 and float64 that holds them all."""
    if voxels.dtype.kind not in "biuf":
        raise AntrumError(f"its voxels are not plain numbers but {voxels.dtype}.")
    if voxels.dtype.kind == "f" and not all(np.isfinite(plane).all() for plane in voxels):
        raise AntrumError("some of its voxels are not numbers (NaN or infinite). Replace them with the value of air.")
    for dtype in (np.int16, np.float32):
        with np.errstate(invalid="ignore", over="ignore"):
            if np.can_cast(voxels.dtype, dtype) or all((plane.astype(dtype) == plane).all() for plane in voxels):
                return np.ascontiguousarray(voxels, dtype)
    return np.ascontiguousarray(voxels, np.float64)


def fingerprint(scan: Volume) -> str:
    """The same for the same `compact` voxels, whatever file held them and in whichever axis order."""
    upright = scan.geometry.orientation.upright(scan.voxels)
    digest = hashlib.sha256(str(upright.shape).encode())
    for plane in upright:
        digest.update(np.ascontiguousarray(plane).data)
    return digest.hexdigest()


def whole_labels(voxels: np.ndarray) -> np.ndarray:
    """A mask's voxels as integers, uint8 if they fit."""
    if voxels.dtype.kind not in "biuf":
        raise AntrumError(f"its voxels are not plain numbers but {voxels.dtype}.")
    if voxels.dtype.kind == "f":
        for plane in voxels:
            with np.errstate(invalid="ignore"):
                strays = plane[~(np.abs(plane - plane.round()) <= NEAR_WHOLE)]
            if strays.size:
                raise AntrumError(
                    f"it holds the value {strays[0]:.4g}, which is no whole number. If these are probabilities, or "
                    "were interpolated, threshold them or resample with nearest neighbour, and import that."
                )
        voxels = voxels.round()
    return voxels.astype(np.uint8 if 0 <= voxels.min() <= voxels.max() <= 255 else np.int64, copy=False)


def present(labels: np.ndarray) -> list[int]:
    """The non-zero values, rising."""
    found: set[int] = set()
    for plane in labels:
        found.update(np.unique(plane[plane != 0]).tolist())
    return sorted(found)
