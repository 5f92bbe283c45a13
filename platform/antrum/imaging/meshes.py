"""The surface of a mask."""

from typing import NamedTuple

import numpy as np
from skimage.measure import block_reduce, marching_cubes

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry

LEVEL = 0.499
"""At exactly one half, voxels that touch by an edge give a surface that is pinched there."""


class Mesh(NamedTuple):
    points: np.ndarray
    """(n, 3), in mm in the patient's space."""
    faces: np.ndarray
    """(m, 3) indices of points, anticlockwise seen from outside."""


def mesh(mask: np.ndarray, geometry: Geometry, most_voxels: int | None = None) -> Mesh | None:
    """A closed surface that passes halfway between voxels' centres, or None for an empty mask.

    A structure whose box holds more than `most_voxels` is first coarsened, in a way that keeps thin walls.
    """
    if (box := Box.around(mask)) is None:
        return None
    block = np.ones(3, int)
    while most_voxels and box.size > most_voxels * block.prod():
        block[np.argmin(block * geometry.spacing)] += 1
    solid = block_reduce(mask[box.slices], tuple(block), np.any) if block.max() > 1 else mask[box.slices]
    vertices, faces, _, _ = marching_cubes(np.pad(solid, 1), LEVEL, gradient_direction="ascent")
    points = geometry.points((vertices - 0.5) * block - 0.5 + box.start).astype(np.float32)
    return Mesh(points, faces if np.linalg.det(geometry.steps) > 0 else faces[:, ::-1])
