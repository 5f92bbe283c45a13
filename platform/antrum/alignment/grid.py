"""Upright grids in a template's space, and the way from them to a scan's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from antrum.imaging.box import Index, as_index
from antrum.imaging.geometry import Geometry


class Grid(NamedTuple):
    """Upright voxels: the axes run to the head, the back and the left."""

    shape: Index
    spacing: tuple[float, ...]
    centre: tuple[float, ...]
    """On those three axes, in mm."""

    @classmethod
    def over(cls, bounds: np.ndarray, spacing: ArrayLike, multiple: int = 1) -> "Grid":
        """`bounds` are the lowest and the highest position (2, 3), in the patient's space."""
        steps, (low, high) = np.broadcast_to(spacing, 3), bounds[:, ::-1]
        shape = multiple * np.ceil((high - low) / steps / multiple - 1e-6).clip(1)
        return cls(as_index(shape), tuple(steps.tolist()), tuple(((low + high) / 2).tolist()))

    @classmethod
    def from_json(cls, value: Sequence[Sequence[float]]) -> "Grid":
        return cls(as_index(value[0]), tuple(value[1]), tuple(value[2]))

    @property
    def geometry(self) -> Geometry:
        first = self.centre - np.subtract(self.shape, 1) / 2 * self.spacing
        return Geometry.regular(self.shape, first[::-1], np.diag(self.spacing)[:, ::-1])

    def indices_in(self, scan: Geometry, matrix: np.ndarray) -> np.ndarray:
        """(*shape, 3): where each voxel lies in a scan's array, given the map from this grid's space to the scan's."""
        own, plane = self.geometry, np.indices(self.shape[1:]).reshape(2, -1).T
        origins, offsets = moved(own.origins, matrix), plane @ own.steps[1:] @ matrix[:3, :3].T
        if scan.is_even:  # one addition for each voxel
            inverse = np.linalg.inv(scan.steps)
            firsts, offsets = ((origins - scan.origins[0]) @ inverse).astype(np.float32), offsets @ inverse
            return (firsts[:, None] + offsets.astype(np.float32)).reshape(*self.shape, 3)
        return np.array([scan.indices(origin + offsets) for origin in origins], np.float32).reshape(*self.shape, 3)


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def corners(geometry: Geometry, start: ArrayLike, stop: ArrayLike) -> np.ndarray:
    """The positions (8, 3) of the outer corners of a box of voxels."""
    return geometry.points(np.where(np.indices((2, 2, 2)).reshape(3, -1).T, stop, start) - 0.5)


def bounds_of(points: np.ndarray) -> np.ndarray:
    return np.array([points.min(0), points.max(0)])


def outline(geometry: Geometry) -> np.ndarray:
    """The bounds of a whole scan."""
    return bounds_of(corners(geometry, (0, 0, 0), geometry.shape))
