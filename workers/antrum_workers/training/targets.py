"""What is known of each voxel, as one small code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from antrum.imaging.geometry import Volume
from antrum_workers.transforms.walls import thin_in_plane


@dataclass(frozen=True)
class Example:
    """A scan with its target, on the scan's own grid. Classes are the background, then the structures by value."""

    scan: Volume
    codes: np.ndarray
    """For each voxel, a row of `allowed`. Row 0 is unlabelled, and row 1 + c is exactly class c."""
    allowed: np.ndarray
    """(codes, classes) booleans: the classes that a voxel with each code may be."""
    mended: np.ndarray | None = None
    """Where people had to change the mask that they were shown."""

    @classmethod
    def of(
        cls,
        scan: Volume,
        labels: np.ndarray,
        coverage: np.ndarray,
        scopes: Sequence[frozenset[int]],
        structures: Iterable[int],
    ) -> "Example":
        """`coverage` indexes `scopes`: the structures that each voxel was labelled for, of which the first is none."""
        values = sorted(structures)
        classes = 1 + len(values)
        rows = [np.ones(classes, bool), *np.eye(classes, dtype=bool)]
        dtype = np.min_scalar_type(len(rows) + len(scopes))
        by_scope, by_value = np.zeros(len(scopes), dtype), np.ones(256, dtype)
        by_value[values] = 2 + np.arange(len(values))
        for index, scope in enumerate(scopes):
            if scope.issuperset(values):
                by_scope[index] = 1
            elif scope.intersection(values):
                by_scope[index] = len(rows)
                rows.append(np.array([True, *(value not in scope for value in values)]))
        codes, drawn = by_scope[coverage], labels > 0
        codes[drawn] = by_value[labels[drawn]]
        return cls(scan, codes, np.stack(rows))

    def walls(self, codes: np.ndarray, of_class: int) -> np.ndarray:
        """A class's thin voxels in each slice of `codes`: this example's, turned or cut in any way."""
        return thin_in_plane(codes == 1 + of_class, self.allowed[:, of_class][codes])

    @property
    def foreground(self) -> np.ndarray:
        return (self.codes >= 2) & (self.codes <= self.allowed.shape[1])
