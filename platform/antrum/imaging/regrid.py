"""Regular grids for the formats that cannot hold a tilted or uneven stack."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product

import numpy as np

from antrum.imaging.geometry import POSITION_TOLERANCE, Geometry, Volume
from antrum.imaging.limits import check_shape

RIGHT_ANGLE_COSINE = 1e-5
"""Axes this near to a right angle are at one: float32 headers hold no more."""

JITTER = 0.25
"""In slices. A stack whose slices all lie this near to even ones keeps their number: its positions were rounded."""

MOST_GROWTH = 16
"""A regular grid has at most this many times the slices, even if two of the scan's all but touch."""

TIE = 1e-6
"""Keeps rounding errors from sending alike voxels, each halfway between two of the grid's, different ways."""

_Region = tuple[slice, slice]


def is_regular(geometry: Geometry) -> bool:
    units = geometry.steps / geometry.spacing[:, None]
    return geometry.is_even and bool(np.abs(units @ units.T - np.eye(3)).max() <= RIGHT_ANGLE_COSINE)


def regular_grid(geometry: Geometry) -> Geometry:
    """The even, right-angled grid with the scan's pixels and its finest step, just large enough to hold every voxel."""
    if is_regular(geometry):
        return geometry
    across, normal = geometry.steps[2], geometry.normal
    down = geometry.steps[1] - across * (geometry.steps[1] @ across) / (across @ across)
    heights, step = (geometry.origins - geometry.origins[0]) @ normal, geometry.steps[0] @ normal
    if np.abs(heights / step - np.arange(len(heights))).max() > JITTER:
        step = max(np.diff(heights).min(), step / MOST_GROWTH)
    steps = np.array([normal * step, down, across])
    reach = _nearest((_corners(geometry) - geometry.origins[0]) @ np.linalg.inv(steps))
    low, high = reach.min((0, 1)), reach.max((0, 1))
    check_shape(high - low + 1)
    return Geometry.regular(tuple(high - low + 1), geometry.origins[0] + low @ steps, steps)


def to_regular(volume: Volume, fill: float = 0) -> Volume:
    """The volume on its `regular_grid`. Each voxel moves by half a voxel at most; `fill` is for new corners.

    Between the scan's own slices, the nearest one is repeated.
    """
    own, grid = volume.geometry, regular_grid(volume.geometry)
    if grid is own:
        return volume
    firsts = _firsts(own, grid)
    result = np.full(grid.shape, fill, volume.voxels.dtype)
    for plane, index in zip(result, _sources(firsts, grid), strict=True):
        for here, there in _bands(own, grid, firsts[index]):
            plane[there] = volume.voxels[index][here]
    return Volume(result, grid)


def from_regular(voxels: np.ndarray, geometry: Geometry) -> np.ndarray:
    """The inverse of `to_regular`."""
    return np.stack([next(own) for own in repeats(voxels, geometry)])


def repeats(voxels: np.ndarray, geometry: Geometry) -> Iterator[Iterator[np.ndarray]]:
    """For each of the scan's slices, every slice of its regular grid that shows it, the nearest first."""
    grid = regular_grid(geometry)
    firsts = _firsts(geometry, grid)
    sources = _sources(firsts, grid)

    def cut(number: int, first: np.ndarray) -> np.ndarray:
        return np.concatenate([voxels[number][there] for _, there in _bands(geometry, grid, first)])

    for index, first in enumerate(firsts):
        own = int(_nearest(first[0]))
        numbers = sorted({own, *np.flatnonzero(sources == index).tolist()}, key=lambda number: abs(number - own))
        yield map(partial(cut, first=first), numbers)


def resampling_note(geometry: Geometry) -> str | None:
    """None if no voxel moves by more than a header's rounding."""
    grid = regular_grid(geometry)
    if grid.shape == geometry.shape:
        moves = (_corners(grid) - _corners(geometry)) @ np.linalg.inv(grid.steps)
        if np.abs(moves).max() <= POSITION_TOLERANCE:
            return None
    note = f"written on a regular grid, {grid}; nothing moved by more than half a voxel"
    if merged := geometry.shape[0] - len(np.unique(_nearest(_firsts(geometry, grid)[:, 0]))):
        note += f", but of slices that all but touch it keeps one, and drops {merged}"
    return note


def _sources(firsts: np.ndarray, grid: Geometry) -> np.ndarray:
    """The scan's slice that each of the grid's shows."""
    sources = _nearest(np.interp(np.arange(grid.shape[0]), firsts[:, 0], np.arange(len(firsts))))
    sources[_nearest(firsts[:, 0])] = np.arange(len(firsts))
    return sources


def _nearest(indices: np.ndarray) -> np.ndarray:
    return np.floor(indices + 0.5 - TIE).astype(int)


def _corners(geometry: Geometry) -> np.ndarray:
    """(slices, 4, 3): the positions of each slice's corner voxels."""
    indices = np.array(list(product((0, geometry.shape[1] - 1), (0, geometry.shape[2] - 1))))
    return geometry.origins[:, None] + indices @ geometry.steps[1:]


def _firsts(own: Geometry, grid: Geometry) -> np.ndarray:
    """(slices, 3): the grid's index of each slice's first voxel, as fractions."""
    return (own.origins - grid.origins[0]) @ np.linalg.inv(grid.steps)


def _bands(own: Geometry, grid: Geometry, first: np.ndarray) -> Iterator[tuple[_Region, _Region]]:
    """Runs of a slice's rows, each with its place in the grid's slice. There is one run unless the rows are skewed."""
    skew = own.steps[1] @ grid.steps[2] / (grid.steps[2] @ grid.steps[2])
    top, lefts = _nearest(first[1]), _nearest(first[2] + skew * np.arange(own.shape[1]))
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(lefts)) + 1), len(lefts)]):
        there = slice(top + start, top + stop), slice(lefts[start], lefts[start] + own.shape[2])
        yield (slice(start, stop), slice(None)), there
