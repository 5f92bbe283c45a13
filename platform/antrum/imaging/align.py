"""The one rule that puts a mask of any format on its scan's grid, or refuses it."""

from itertools import product
from typing import NamedTuple

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.regrid import from_regular, is_regular, regular_grid, to_regular

ROUNDING = 0.15
"""In voxels, how far off a rounded origin may be. Taking a voxel's corner for its centre is 0.5, and is refused."""
DRIFT = 0.4
"""In voxels, how far a rounded spacing or direction may have carried the far corner."""
FINER = 0.9
"""A grid is finer if its voxels have less than this share of the volume, and are no longer on any axis."""
MOST_SAMPLES = 4
"""Per axis, in the vote for one voxel of the scan."""


class Aligned(NamedTuple):
    labels: np.ndarray
    note: str | None = None
    """What was done, unless nothing was lost or assumed."""


class _Lattice(NamedTuple):
    """A mask whose voxels are all voxels of the scan's grid, continued without end."""

    firsts: np.ndarray
    """(slices, 3): the scan's index of each mask slice's first voxel."""
    moves: np.ndarray
    """(2, 3): how the scan's index changes from one row, and one column, of the mask to the next."""
    box: Box


def align(mask: Volume, scan: Geometry, *, ignore_geometry: bool = False) -> Aligned:
    """The mask's labels on the scan's grid. Outside a cropped mask they are zero.

    Args:
        ignore_geometry: if the header would have a mask of the scan's shape refused, take its voxels as they are.
    """
    own = mask.geometry
    if lattice := _fitting(own, scan):
        return Aligned(_paste(mask, lattice, scan))
    if not is_regular(scan) and (lattice := _fitting(own, grid := regular_grid(scan))):
        drawn = _paste(mask, lattice, grid)
        labels = from_regular(drawn, scan)
        between = np.count_nonzero(to_regular(Volume(labels, scan)).voxels != drawn)
        note = f"{between:,} voxels drawn between or beside the scan's own slices have no place in it"
        return Aligned(labels, note if between else None)
    if own.shape == scan.shape and ignore_geometry:
        return Aligned(mask.voxels, f"the mask's header was ignored: it gave {own}")
    if sorted(own.shape) != sorted(scan.shape) and _is_finer(own, scan):
        return Aligned(_vote(mask, scan), f"resampled by majority from a finer grid, {own}")
    remedy = (
        "If the mask's header is wrong and its voxels are in the scan's order, import it with --ignore-label-geometry."
        if own.shape == scan.shape
        else "Check that it belongs to this scan, and save it on the scan's grid."
    )
    raise AntrumError(f"the mask does not lie on the scan's grid. The mask has {own}; the scan has {scan}. {remedy}")


def fits(mask: Geometry, scan: Geometry) -> bool:
    """Whether the mask's grid is the scan's or a part of it, in any axis order."""
    lattice = _fitting(mask, scan)
    return lattice is not None and Box.whole(scan.shape).holds(lattice.box)


def _fitting(mask: Geometry, scan: Geometry) -> _Lattice | None:
    moves = (mask.steps[1:] @ np.linalg.inv(scan.steps)).round().astype(int)
    if (np.abs(moves).sum(1) != 1).any() or moves[0] @ moves[1] or (moves[:, 0].any() and not scan.is_even):
        return None
    corners = np.array(list(product((0, mask.shape[1] - 1), (0, mask.shape[2] - 1))))
    actual = scan.indices((mask.origins[:, None] + corners @ mask.steps[1:]).reshape(-1, 3)).reshape(-1, 4, 3)
    firsts = actual[:, 0].round().astype(int)
    expected = firsts[:, None] + corners @ moves
    errors = np.abs(actual - expected).max(2)
    heights = firsts[:, np.abs(moves).sum(0).argmin()]
    if errors.min() > ROUNDING or errors.max() > DRIFT or len(set(heights)) < len(heights):
        return None
    box = Box.from_json([expected.min((0, 1)), expected.max((0, 1)) + 1])
    # A mask as large as its scan was drawn on it, so a header that shifts it by whole voxels is as wrong as any other.
    if sorted(mask.shape) == sorted(scan.shape) and box != Box.whole(scan.shape):
        return None
    return _Lattice(firsts, moves, box) if box.overlap(Box.whole(scan.shape)) else None


def _paste(mask: Volume, lattice: _Lattice, scan: Geometry) -> np.ndarray:
    labels = np.zeros(scan.shape, mask.voxels.dtype)
    axes = [int(np.abs(lattice.moves).sum(0).argmin()), *np.abs(lattice.moves).argmax(1)]
    turned, firsts = labels.transpose(axes), lattice.firsts[:, axes]
    for axis, move in enumerate(lattice.moves, start=1):
        if move.sum() < 0:
            turned, firsts[:, axis] = np.flip(turned, axis), turned.shape[axis] - 1 - firsts[:, axis]
    for plane, first in zip(mask.voxels, firsts, strict=True):
        place = Box.from_json([first, np.add(first, (1, *plane.shape))])
        if shared := place.overlap(Box.whole(turned.shape)):
            turned[shared.slices] = plane[None][shared.inside(place)]
    if not Box.whole(scan.shape).holds(lattice.box):
        _refuse_outside(int(np.count_nonzero(mask.voxels) - np.count_nonzero(labels)), mask.geometry, scan)
    return labels


def _refuse_outside(count: int, mask: Geometry, scan: Geometry) -> None:
    if count:
        raise AntrumError(
            f"{count:,} of the mask's voxels lie outside the scan. The mask has {mask}; the scan has {scan}. "
            "Check that it belongs to this scan."
        )


def _ratios(mask: Geometry, scan: Geometry) -> np.ndarray:
    """How many of the mask's voxels each of the scan's steps passes."""
    return np.linalg.norm(scan.steps @ np.linalg.inv(mask.steps), axis=1)


def _is_finer(mask: Geometry, scan: Geometry) -> bool:
    return mask.voxel_volume < FINER * scan.voxel_volume and bool(_ratios(mask, scan).min() > 0.99)


def _vote(mask: Volume, scan: Geometry) -> np.ndarray:
    """Each voxel takes the label that fills most of it. A structure that fills half of it wins."""
    own, labels = mask.geometry, np.zeros(scan.shape, mask.voxels.dtype)
    touched, outside = np.zeros(scan.shape, bool), 0
    for index, plane in enumerate(mask.voxels):
        at = scan.indices(own.points(np.insert(np.argwhere(plane), 0, index, axis=1)))
        outside += int(((at < -1) | (at > scan.shape)).any(1).sum())
        touched[tuple(at.round().astype(int).clip(0, np.subtract(scan.shape, 1)).T)] = True
    _refuse_outside(outside, own, scan)
    counts = np.ceil(_ratios(own, scan) - 0.1).clip(1, MOST_SAMPLES).astype(int)
    offsets = list(product(*((np.arange(count) + 0.5) / count - 0.5 for count in counts)))
    for index in np.flatnonzero(touched.any((1, 2))).tolist():
        voxels = np.insert(np.argwhere(touched[index]), 0, index, axis=1)
        samples = np.zeros((len(offsets), len(voxels)), labels.dtype)
        for row, offset in zip(samples, offsets, strict=True):
            at = own.indices(scan.points(voxels + offset)).round().astype(int)
            inside = ((at >= 0) & (at < own.shape)).all(1)
            row[inside] = mask.voxels[tuple(at[inside].T)]
        values = np.unique(samples)[::-1]
        labels[tuple(voxels.T)] = values[np.argmax([(samples == value).sum(0) for value in values], axis=0)]
    return labels
