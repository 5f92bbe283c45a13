"""Regular grids for the formats that cannot hold a tilted or uneven stack."""

from itertools import product

import numpy as np

from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.limits import check_shape

RIGHT_ANGLE_COSINE = 1e-5
"""Axes this near to a right angle are at one: float32 headers hold no more."""

TIE = 1e-6
"""Breaks ties one way going out and the other coming back, so that a mask survives the round trip."""


def is_regular(geometry: Geometry) -> bool:
    units = geometry.steps / geometry.spacing[:, None]
    return geometry.is_even and bool(np.abs(units @ units.T - np.eye(3)).max() <= RIGHT_ANGLE_COSINE)


def regular_grid(geometry: Geometry) -> Geometry:
    """The even, right-angled grid with the scan's pixels and its finest step, just large enough to hold every voxel."""
    if is_regular(geometry):
        return geometry
    across, normal = geometry.steps[2], geometry.normal
    down = geometry.steps[1] - across * (geometry.steps[1] @ across) / (across @ across)
    gaps = np.diff(geometry.origins @ normal) if geometry.shape[0] > 1 else geometry.steps[:1] @ normal
    steps = np.array([normal * (gaps.mean() if geometry.is_even else gaps.min()), down, across])
    corners = np.array(list(product((0, geometry.shape[1] - 1), (0, geometry.shape[2] - 1)))) @ geometry.steps[1:]
    reach = np.floor((geometry.origins[:, None] + corners - geometry.origins[0]) @ np.linalg.inv(steps) + 0.5 - TIE)
    low, high = reach.min((0, 1)), reach.max((0, 1))
    check_shape(high - low + 1)
    return Geometry.regular(tuple(high - low + 1), geometry.origins[0] + low @ steps, steps)


def to_regular(volume: Volume, fill: float = 0) -> Volume:
    """The volume on its `regular_grid`. Each voxel moves by half a voxel at most; `fill` is for new corners."""
    grid = regular_grid(volume.geometry)
    return volume if grid is volume.geometry else Volume(_parallel(volume, grid, fill, TIE), grid)


def from_regular(voxels: np.ndarray, geometry: Geometry) -> np.ndarray:
    """The inverse of `to_regular`."""
    return _parallel(Volume(voxels, regular_grid(geometry)), geometry, 0, -TIE)


def resampling_note(geometry: Geometry) -> str | None:
    grid = regular_grid(geometry)
    if grid.shape == geometry.shape:
        return None
    return f"written on a regular grid, {grid}; nothing moved by more than half a voxel"


def _parallel(source: Volume, onto: Geometry, fill: float, tie: float) -> np.ndarray:
    """The nearest of the source's voxels to each of a grid whose slices are parallel to its own."""
    own = source.geometry
    heights = own.origins @ own.normal
    nearest = np.floor(np.interp(onto.origins @ own.normal, heights, np.arange(len(heights))) + 0.5 + tie).astype(int)
    to_pixels = np.linalg.pinv(own.steps[1:])
    grid = np.moveaxis(np.indices(onto.shape[1:]), 0, -1) @ (onto.steps[1:] @ to_pixels) + 0.5 + tie
    result = np.full(onto.shape, fill, source.voxels.dtype)
    for plane, origin, index in zip(result, onto.origins, nearest, strict=True):
        rows, columns = np.moveaxis(np.floor(grid + (origin - own.origins[index]) @ to_pixels).astype(np.intp), -1, 0)
        inside = (rows >= 0) & (rows < own.shape[1]) & (columns >= 0) & (columns < own.shape[2])
        plane[inside] = source.voxels[index][rows[inside], columns[inside]]
    return result
