"""Boxes of voxels."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

Index = tuple[int, int, int]


def as_index(values: Iterable[float]) -> Index:
    first, second, third = map(int, values)
    return first, second, third


class Box(NamedTuple):
    """The voxels from `start` up to but not including `stop`, in array order (slice, row, column)."""

    start: Index
    stop: Index

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "Box":
        return cls((0, 0, 0), as_index(shape))

    @classmethod
    def around(cls, voxels: np.ndarray) -> "Box | None":
        """The smallest box that holds every non-zero voxel, or None if there is none."""
        rows_and_columns = np.asarray(voxels.any(axis=0))
        if not rows_and_columns.any():
            return None
        profiles = voxels.any(axis=(1, 2)), rows_and_columns.any(axis=1), rows_and_columns.any(axis=0)
        used = [np.flatnonzero(profile) for profile in profiles]
        return cls(as_index(u[0] for u in used), as_index(u[-1] + 1 for u in used))

    @classmethod
    def from_json(cls, value: Sequence[Sequence[int]]) -> "Box":
        return cls(as_index(value[0]), as_index(value[1]))

    @property
    def shape(self) -> Index:
        return as_index(b - a for a, b in zip(self.start, self.stop, strict=True))

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def slices(self) -> tuple[slice, ...]:
        """What indexes this box in the scan's array."""
        return tuple(map(slice, self.start, self.stop))

    @property
    def axis(self) -> int:
        """The axis that this box is a stack of slices along: the first on which it is one voxel thick, else 0."""
        return self.shape.index(1) if 1 in self.shape else 0

    def cut(self, axis: int, index: int) -> "Box":
        """This box's part of slice `index` on `axis`."""
        start, stop = list(self.start), list(self.stop)
        start[axis], stop[axis] = index, index + 1
        return Box(as_index(start), as_index(stop))

    def cuts(self) -> list["Box"]:
        """The slices that make up this box."""
        return [self.cut(self.axis, index) for index in range(self.start[self.axis], self.stop[self.axis])]

    def overlap(self, other: "Box") -> "Box | None":
        shared = Box(as_index(map(max, self.start, other.start)), as_index(map(min, self.stop, other.stop)))
        return shared if min(shared.shape) > 0 else None

    def holds(self, other: "Box") -> bool:
        return self.overlap(other) == other

    def crosses(self, other: "Box") -> bool:
        """Whether the two share only a line, as slices on different axes do."""
        shared = self.overlap(other)
        return shared is not None and shared.shape.count(1) > max(1, self.shape.count(1), other.shape.count(1))

    def inside(self, outer: "Box") -> tuple[slice, ...]:
        """What indexes this box in an array that holds just `outer`."""
        return tuple(slice(a - o, b - o) for a, b, o in zip(self.start, self.stop, outer.start, strict=True))

    def grown(self, margin: Sequence[int], shape: Sequence[int]) -> "Box":
        """This box with `margin` voxels more on each side, kept within a scan of `shape`."""
        start, stop = np.subtract(self.start, margin), np.add(self.stop, margin)
        return Box(as_index(np.maximum(start, 0)), as_index(np.minimum(stop, shape)))
