"""The slices, boxes or whole of one scan that could be queued, and what a model makes of each."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import prod

import numpy as np

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry

IN_DOUBT = 25
"""Of 255. Below this entropy a background voxel is not in question."""
RUN_VOXELS = 2**23

Voxels = Sequence[np.ndarray]
"""Indices on each of a scan's axes."""


def in_play(labels: np.ndarray, entropy: np.ndarray) -> np.ndarray:
    return (labels > 0) | (entropy >= IN_DOUBT)


@dataclass(frozen=True)
class Measures:
    """A row for each candidate. Amounts are in mm2, or for whole scans in mm3, so no image size changes them."""

    boxes: np.ndarray
    """(n, 2, 3): the start and the stop of each."""
    axis: np.ndarray
    plane: np.ndarray
    """The scan's axis that it is a slice on, and the same as an index of `PLANES`."""
    place: np.ndarray
    """From 0 to 1 along the upright axis: the share of what the model finds in the scan that lies before it."""
    found: np.ndarray
    """(n, structures)"""
    in_play: np.ndarray
    """What is found, or in doubt."""
    doubt: np.ndarray
    """The same, with each voxel weighted by its entropy from 0 to 1."""
    disagreement: np.ndarray
    """Where another opinion differs."""
    class_doubt: np.ndarray
    """(n, structures): entropy times each structure's probability. Like `features`, it has no columns unless asked."""
    features: np.ndarray

    def to_bytes(self) -> bytes:
        np.savez(file := io.BytesIO(), allow_pickle=False, **vars(self))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Measures":
        with np.load(io.BytesIO(content)) as arrays:
            return cls(**arrays)

    @classmethod
    def joined(cls, scans: Sequence["Measures"]) -> "Measures":
        return cls(*(np.concatenate([getattr(scan, field.name) for scan in scans]) for field in fields(cls)))


class Tiling:
    """`region` cut up along each of `planes`: into slices, into squares of about `box_mm` on them, or not at all."""

    def __init__(self, geometry: Geometry, region: Box, planes: Sequence[int], unit: str, box_mm: float) -> None:
        self._region, self._turn = region, geometry.orientation
        self._planes = planes[:1] if unit == "scan" else planes
        shape, self._cells, boxes, amounts = np.array(region.shape), [], [], []
        for axis in (self._turn.axes[plane] for plane in self._planes):
            pieces = np.round(shape * geometry.spacing / box_mm).clip(1) if unit == "box" else 1
            size = np.ceil(shape / pieces).astype(int)
            size[axis] = shape[axis] if unit == "scan" else 1
            counts = -(-shape // size)
            starts = np.indices(counts).reshape(3, -1).T * size + region.start
            boxes.append(np.stack([starts, np.minimum(starts + size, region.stop)], 1))
            amounts.append(geometry.voxel_volume / (1 if unit == "scan" else geometry.spacing[axis]))
            self._cells.append((size, counts))
        self._lengths = list(map(len, boxes))
        self.boxes, self._amounts = np.concatenate(boxes).astype(np.int32), np.repeat(amounts, self._lengths)

    def totals(self, voxels: Voxels, values: Sequence[np.ndarray]) -> np.ndarray:
        """(candidates, values): each one's sum over those of `voxels` that it holds, as an amount."""
        offsets = [at - start for at, start in zip(voxels, self._region.start, strict=True)]
        inside = np.all([(at >= 0) & (at < n) for at, n in zip(offsets, self._region.shape, strict=True)], 0)
        sums = []
        for size, counts in self._cells:
            cell = np.ravel_multi_index([at // n for at, n in zip(offsets, size, strict=True)], counts, "clip")
            cell[~inside] = prod(counts)
            sums.append(np.column_stack([np.bincount(cell, value, prod(counts) + 1)[:-1] for value in values]))
        return (np.concatenate(sums) * self._amounts[:, None]).astype(np.float32)

    def measured(
        self, labels: np.ndarray, entropy: np.ndarray, structures: Sequence[int], others: Sequence[np.ndarray] = ()
    ) -> Measures:
        """Of a model's mask, its entropy from 0 to 255, and `others`' masks of the same scan."""
        totals, run = np.zeros((len(self.boxes), 3 + len(structures)), np.float32), 1 + RUN_VOXELS // labels[0].size
        for first in range(0, len(labels), run):
            own, unsure = labels[first : first + run], entropy[first : first + run]
            differs, playing = np.zeros(own.shape, bool), in_play(own, unsure)
            for other in others:
                differs |= other[first : first + run] != own
            at = np.unravel_index(flat := np.flatnonzero(playing | differs), own.shape)
            playing, unsure, differs, own = (array.take(flat) for array in (playing, unsure, differs, own))
            values = playing, unsure * playing / 255, differs, *(own == value for value in structures)
            totals += self.totals((at[0] + first, *at[1:]), values)
        return self._measures(totals)

    def unmeasured(self) -> Measures:
        """With nothing found, and `place` even along the region."""
        return self._measures(np.zeros((len(self.boxes), 4), np.float32))

    def _measures(self, totals: np.ndarray) -> Measures:
        plane, found, none = np.repeat(self._planes, self._lengths), totals[:, 3:], totals[:, :0]
        axis, place = np.take(self._turn.axes, plane), np.zeros(len(plane), np.float32)
        for upright in self._planes:
            index = self.boxes[plane == upright, 0, self._turn.axes[upright]]
            mass = np.bincount(index, found[plane == upright].sum(1) if found.any() else None)
            before = (mass.cumsum() - mass / 2) / mass.sum()
            place[plane == upright] = (1 - before if upright in self._turn.flipped else before)[index]
        return Measures(self.boxes, axis, plane, place, found, totals[:, 0], totals[:, 1], totals[:, 2], none, none)
