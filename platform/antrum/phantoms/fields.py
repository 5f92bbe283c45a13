"""Shapes as fields: float32 arrays that are negative inside and, near the surface, roughly the distance to it in mm."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce

import numpy as np
from scipy.interpolate import PchipInterpolator

Length = float | np.ndarray

PROFILE_STEP_MM = 0.02
"""Profiles are read from a table this fine, far below the smallest pixel."""


def ellipsoid(offsets: Sequence[np.ndarray], radii: Sequence[Length]) -> np.ndarray:
    """An ellipsoid, from each voxel's offsets to its centre. Two offsets give a tube along the third axis."""
    squares = [np.square(offset / radius) for offset, radius in zip(offsets, radii, strict=True)]
    return np.multiply(np.sqrt(reduce(np.add, squares)) - 1, reduce(np.minimum, radii), dtype=np.float32)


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
    steps = (along - min(knots)) / PROFILE_STEP_MM
    return _table(tuple(knots.items())).take(steps.astype(np.intp), mode="clip")


@lru_cache
def _table(knots: tuple[tuple[float, float], ...]) -> np.ndarray:
    places, values = zip(*knots, strict=True)
    return PchipInterpolator(places, values)(np.arange(places[0], places[-1], PROFILE_STEP_MM)).astype(np.float32)
