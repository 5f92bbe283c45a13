"""Shapes as fields: float32 arrays that are negative inside and, near the surface, roughly the distance to it in mm."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from scipy.interpolate import PchipInterpolator

Length = float | np.ndarray

PROFILE_SAMPLES = 200


def ellipsoid(offsets: Sequence[np.ndarray], radii: Sequence[Length]) -> np.ndarray:
    """An ellipsoid, from each voxel's offsets to its centre. Two offsets give a tube along the third axis."""
    squares = [np.square(offset / radius) for offset, radius in zip(offsets, radii, strict=True)]
    return (np.sqrt(reduce(np.add, squares)) - 1) * min(float(np.mean(radius)) for radius in radii)


def overlap(*fields: np.ndarray, rounding: float = 2) -> np.ndarray:
    """What lies inside all the shapes, with the edges where they meet rounded over `rounding` mm."""

    def both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        nearness = np.maximum(rounding - np.abs(first - second), 0)
        return np.maximum(first, second) + np.square(nearness) / (4 * rounding)

    return reduce(both, fields)


def union(*fields: np.ndarray, rounding: float = 2) -> np.ndarray:
    """What lies inside any of the shapes, with the creases between them filled over `rounding` mm."""
    return -overlap(*(-field for field in fields), rounding=rounding)


def profile(along: np.ndarray, knots: Mapping[float, float]) -> np.ndarray:
    """A smooth curve through `knots`, read at `along`. It is level beyond the first and last."""
    samples = np.linspace(min(knots), max(knots), PROFILE_SAMPLES)
    curve = PchipInterpolator(list(knots), list(knots.values()))(samples).astype(np.float32)
    at = ((along - min(knots)) / float(samples[1] - samples[0])).clip(0, PROFILE_SAMPLES - 2)
    below = at.astype(np.intp)
    return curve[below] + np.diff(curve)[below] * (at - np.floor(at))
