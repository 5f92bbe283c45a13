"""A mask's surface, as small elements with a position and an area."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from surface_distance import lookup_tables

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry


class Surface(NamedTuple):
    points: np.ndarray
    """(n, 3), in mm."""
    areas: np.ndarray

    def distances(self, other: "Surface") -> np.ndarray:
        """From each of this surface's elements to the other's nearest, in mm."""
        return KDTree(other.points, balanced_tree=False, compact_nodes=False).query(self.points, workers=-1)[0]


def closed_surface(mask: np.ndarray, box: Box, geometry: Geometry) -> Surface:
    """The marching-cubes surface of `mask`, which is `box` of a scan: one element for each corner between voxels."""
    padded = np.pad(mask, 1).view(np.uint8)
    corners = np.zeros(np.add(mask.shape, 1), np.uint8)
    for offset in product((0, 1), repeat=3):
        window = tuple(slice(first, first + size) for first, size in zip(offset, corners.shape, strict=True))
        corners += padded[window] * np.uint8(lookup_tables.ENCODE_NEIGHBOURHOOD_3D_KERNEL[offset])
    on_surface = (corners != 0) & (corners != 255)
    areas = lookup_tables.create_table_neighbour_code_to_surface_area(geometry.spacing)[corners[on_surface]]
    return Surface(geometry.points(np.argwhere(on_surface) + box.start - 0.5), areas)


def seen_surface(mask: np.ndarray, covered: np.ndarray, box: Box, geometry: Geometry) -> Surface:
    """The faces of `mask` that lie between two covered voxels. On a lone slice, that is its contour."""
    indices, areas = [], []
    for axis, step in enumerate(np.eye(3)):
        near, far = (slice(None),) * axis + (slice(-1),), (slice(None),) * axis + (slice(1, None),)
        faces = np.argwhere((mask[near] != mask[far]) & covered[near] & covered[far])
        indices.append(faces + box.start + step / 2)
        areas.append(np.full(len(faces), geometry.voxel_volume / geometry.spacing[axis]))
    return Surface(geometry.points(np.concatenate(indices)), np.concatenate(areas))
