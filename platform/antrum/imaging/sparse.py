"""Telling a mask that was drawn on some slices from one that was drawn on all."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from antrum.imaging.box import Box

ABRUPT = 0.5
"""Anatomy tapers. A slice with this share of the mask's widest section, beside an empty one, is a cut through it."""
WIDE_CUT = 1.2
"""Cuts this many times the face of a cube of the mask's volume are where drawing ended. Half a ball has 1.9."""
PLAIN_CUT, PLAIN_CUT_VOXELS = 0.7, 400
"""So is one cut with this share of the widest section, if it has voxels enough for a taper to have shown."""
THIN = 0.9
"""A mask with this share of its voxels on slices that border an empty one is a set of slices, and no solid."""
ALIKE = 0.4
"""Two sections with this Dice, on either side of empty slices, are the same anatomy going on."""
SPIKE = 2.5
"""Where slices of several planes cross, a drawn one holds this many times more than its neighbours."""
ACQUIRED_PLANE_ODDS = 1.5
"""People mostly draw on the scan's own slices, so another plane needs this many times more evidence."""

Slices = dict[int, np.ndarray]
"""By axis, the indices of some slices."""


class Guess(NamedTuple):
    slices: Slices
    """The slices that were drawn on, should the mask be sparse."""
    sparse: bool
    """Whether it looks so."""


def profiles(labels: np.ndarray) -> list[np.ndarray]:
    """For each axis, how many voxels are set in each slice."""
    through = np.count_nonzero(labels, axis=0)
    return [np.array([np.count_nonzero(plane) for plane in labels]), through.sum(1), through.sum(0)]


def drawn_axis(counts: list[np.ndarray]) -> int:
    """The axis across which the most voxels face an empty slice."""
    exposed = [float(profile[_borders(profile)].sum()) for profile in counts]
    return int(np.argmax(np.multiply(exposed, (ACQUIRED_PLANE_ODDS, 1, 1))))


def guess(labels: np.ndarray, spacing: ArrayLike = (1, 1, 1)) -> Guess:
    counts = profiles(labels)
    if not counts[0].any():
        return Guess({}, True)
    if crossing := _crossing(labels, counts):
        return Guess(crossing, True)
    if flat := [axis for axis, profile in enumerate(counts) if np.count_nonzero(profile) == 1]:
        return Guess({flat[0]: np.flatnonzero(counts[flat[0]])}, True)
    axis = drawn_axis(counts)
    own, speck = counts[axis], all(_is_thin(profile) for other, profile in enumerate(counts) if other != axis)
    thin = own[_borders(own)].sum() >= THIN * own.sum() and not speck
    sparse = thin or interruptions(labels, axis, own) > 0 or _ends_in_cuts(counts, axis, np.asarray(spacing, float))
    return Guess({axis: np.flatnonzero(own)}, bool(sparse))


def interruptions(labels: np.ndarray, axis: int, profile: np.ndarray) -> int:
    """How many runs of empty slices cut through anatomy that goes on behind them."""
    drawn, stack, count = np.flatnonzero(profile), np.moveaxis(labels, axis, 0), 0
    for before, after in pairwise(drawn):
        if after - before > 1 and max(profile[before], profile[after]) >= ABRUPT * profile.max():
            shared = np.count_nonzero((stack[before] == stack[after]) & (stack[before] > 0))
            count += 2 * shared >= ALIKE * (profile[before] + profile[after])
    return count


def holding(slices: Slices, voxels: np.ndarray) -> Slices:
    """Those of `slices` on which some of `voxels` are set."""
    counts = profiles(voxels)
    return {axis: kept for axis, indices in slices.items() if len(kept := indices[counts[axis][indices] > 0])}


def boxes(slices: Slices, shape: tuple[int, ...]) -> list[Box]:
    """One for each slice, but one for each run of the scan's own."""
    whole, found = Box.whole(shape), []
    for axis, indices in slices.items():
        for run in np.split(indices, np.flatnonzero((np.diff(indices) > 1) | (axis > 0)) + 1) if len(indices) else []:
            found.append(Box(whole.cut(axis, int(run[0])).start, whole.cut(axis, int(run[-1])).stop))
    return found


def _ends_in_cuts(counts: list[np.ndarray], axis: int, spacing: np.ndarray) -> bool:
    """Whether the mask stops short across `axis`, as a run of drawn slices does. A block has flat faces all round."""
    faces = [profile[_borders(profile)] for profile in counts]
    if all(len(faces[n]) and faces[n].min() == counts[n].max() for n in range(3) if n != axis):
        return False
    if faces[axis].max(initial=0) >= max(PLAIN_CUT * counts[axis].max(), PLAIN_CUT_VOXELS):
        return True
    area = faces[axis][faces[axis] >= ABRUPT * counts[axis].max()].sum() * spacing.prod() / spacing[axis]
    return bool(area >= WIDE_CUT * (counts[axis].sum() * spacing.prod()) ** (2 / 3))


def _is_thin(profile: np.ndarray) -> bool:
    return bool(np.count_nonzero(profile) <= 2)


def _borders(profile: np.ndarray) -> np.ndarray:
    """Which drawn slices lie next to an empty one. Nothing is known of what lies beyond the scan."""
    empty = np.pad(profile == 0, 1)
    return (empty[:-2] | empty[2:]) & (profile > 0)


def _crossing(labels: np.ndarray, counts: list[np.ndarray]) -> Slices | None:
    """The lone slices of two or three planes, if they hold the whole mask and those of no one plane do."""
    spikes = {}
    for axis, profile in enumerate(counts):
        around = np.pad(profile, 1)
        if len(indices := np.flatnonzero(profile > SPIKE * np.maximum(around[:-2], around[2:]))):
            spikes[axis] = indices
    if len(spikes) < 2 or any(counts[axis][indices].sum() == counts[axis].sum() for axis, indices in spikes.items()):
        return None
    rest = labels > 0
    for axis, indices in spikes.items():
        np.moveaxis(rest, axis, 0)[indices] = False
    return None if rest.any() else spikes
