"""Where a scan's voxels lie in the patient.

Arrays are indexed (slice, row, column). Positions are voxel centres in DICOM's patient space, in mm: x grows to the
patient's left, y to the back and z to the head.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from antrum.errors import AntrumError
from antrum.imaging.box import Index, as_index

PLANES = ("axial", "coronal", "sagittal")
"""The plane of a slice on each axis of an upright array (see `Orientation`)."""

POSITION_TOLERANCE = 0.05
"""Positions this share of a voxel apart are the same. Headers round to about 0.01 mm, or to float32."""

FLATNESS_LIMIT = 0.05
"""Unit axes that span less volume than this are all but in one plane, and place no scan."""

NOTABLE_TILT_DEGREES = 0.1
LISTED_GAPS = 8


class Orientation(NamedTuple):
    """The lossless turn between a scan's array and its upright form, whose axes run to the head, back and left."""

    axes: Index
    """The scan's axis that becomes each upright axis."""
    flipped: tuple[int, ...]
    """The upright axes along which the scan runs the other way."""

    def upright(self, array: np.ndarray) -> np.ndarray:
        return np.flip(array.transpose(self.axes), self.flipped)

    def native(self, array: np.ndarray) -> np.ndarray:
        return np.flip(array, self.flipped).transpose(np.argsort(self.axes))


@dataclass(frozen=True, eq=False)
class Geometry:
    """A stack of parallel slices, each with its own origin, so that tilt, gaps and uneven steps keep true positions."""

    shape: Index
    steps: np.ndarray
    """(3, 3): the vector to the next slice, row and column. Where slices are uneven, the first is their mean step."""
    origins: np.ndarray
    """(slices, 3): the position of each slice's first voxel."""

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or self.steps.shape != (3, 3) or self.origins.shape != (self.shape[0], 3):
            raise AntrumError(f"a grid of shape {self.shape} cannot have {len(self.origins)} slice positions.")
        if not (np.isfinite(self.steps).all() and np.isfinite(self.origins).all()):
            raise AntrumError("the header's positions or spacing are not finite numbers.")
        if abs(np.linalg.det(self.steps)) <= FLATNESS_LIMIT * self.spacing.prod():
            raise AntrumError(f"the header's axes {self.steps.round(3).tolist()} do not span a volume.")
        if (np.diff(self.positions(0)) <= 0).any():
            raise AntrumError("the slices are not in order of position, or two lie at the same place.")

    @classmethod
    def regular(cls, shape: tuple[int, ...], origin: ArrayLike, steps: ArrayLike) -> "Geometry":
        """Evenly spaced slices. `steps` holds the vectors to the next slice, row and column."""
        vectors = np.array(steps, float)
        return cls(as_index(shape), vectors, np.asarray(origin, float) + np.outer(np.arange(shape[0]), vectors[0]))

    @classmethod
    def stack(
        cls, size: tuple[int, int], origins: ArrayLike, down: np.ndarray, across: np.ndarray, lone: float
    ) -> "Geometry":
        """Slices of `size` at `origins`, in order. `lone` is the thickness in mm to take if there is only one."""
        at, normal = np.array(origins, float), np.cross(across, down)
        step = (at[-1] - at[0]) / (len(at) - 1) if len(at) > 1 else lone * normal / (np.linalg.norm(normal) or 1)
        return cls((len(at), *size), np.array([step, down, across], float), at)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Geometry":
        return cls(as_index(value["shape"]), np.array(value["steps"], float), np.array(value["origins"], float))

    def to_json(self) -> dict[str, Any]:
        return {"shape": list(self.shape), "steps": self.steps.tolist(), "origins": self.origins.tolist()}

    @property
    def spacing(self) -> np.ndarray:
        """The length of each step, in mm."""
        return np.linalg.norm(self.steps, axis=1)

    @property
    def normal(self) -> np.ndarray:
        """The unit vector at right angles to the slices, towards the next one."""
        normal = np.cross(self.steps[2], self.steps[1])
        return normal * np.sign(normal @ self.steps[0]) / np.linalg.norm(normal)

    @property
    def voxel_volume(self) -> float:
        """The mean volume of a voxel, in mm3."""
        return abs(float(np.linalg.det(self.steps)))

    @property
    def is_even(self) -> bool:
        """Whether one affine map places every voxel. It may still be sheared by a tilted gantry."""
        even = self.origins[0] + np.outer(np.arange(self.shape[0]), self.steps[0])
        return bool(np.abs((self.origins - even) @ np.linalg.inv(self.steps)).max() <= POSITION_TOLERANCE)

    @property
    def orientation(self) -> Orientation:
        cosines = (self.steps / self.spacing[:, None])[:, ::-1]
        axes = max(permutations(range(3)), key=lambda order: np.abs(cosines[order, range(3)]).sum())
        return Orientation(as_index(axes), tuple(up for up, axis in enumerate(axes) if cosines[axis, up] < 0))

    def plane(self, axis: int) -> str:
        """The anatomical plane nearest to a slice on this array axis."""
        return PLANES[self.orientation.axes.index(axis)]

    def positions(self, axis: int) -> np.ndarray:
        """How far each slice on `axis` lies from the first along that axis, in mm."""
        if axis:
            return np.arange(self.shape[axis]) * self.spacing[axis]
        return (self.origins - self.origins[0]) @ self.steps[0] / self.spacing[0]

    def points(self, indices: ArrayLike) -> np.ndarray:
        """The positions (n, 3) of array indices (n, 3), which may be fractions and may lie outside the scan."""
        at = np.atleast_2d(np.asarray(indices, float))
        slices = np.arange(self.shape[0])
        origins = np.column_stack([np.interp(at[:, 0], slices, along) for along in self.origins.T])
        beyond = at[:, 0] - at[:, 0].clip(0, slices[-1])
        return origins + np.outer(beyond, self.steps[0]) + at[:, 1:] @ self.steps[1:]

    def indices(self, points: ArrayLike) -> np.ndarray:
        """The array indices (n, 3) of positions (n, 3), as fractions: the inverse of `points`."""
        at, inverse = np.atleast_2d(np.asarray(points, float)), np.linalg.inv(self.steps)
        heights, own = (at - self.origins[0]) @ inverse[:, 0], (self.origins - self.origins[0]) @ inverse[:, 0]
        slices = np.interp(heights, own, np.arange(len(own))) + heights - heights.clip(0, own[-1])
        return np.column_stack([slices, (at - self.points(np.outer(slices, (1, 0, 0)))) @ inverse[:, 1:]])

    def quirks(self) -> list[str]:
        """How the stack departs from an even, upright one, in words."""
        found, gaps = [], np.diff(self.origins @ self.normal)
        tilt = np.degrees(np.arccos(min(1, self.normal @ self.steps[0] / self.spacing[0])))
        if tilt >= NOTABLE_TILT_DEGREES:
            found.append(f"tilted by {tilt:.1f} degrees")
        if len(gaps) > 1 and np.ptp(gaps) > 2 * POSITION_TOLERANCE * gaps.min():
            counts = gaps / gaps.min()
            if np.abs(counts - counts.round()).max() <= 2 * POSITION_TOLERANCE:
                holes, count = np.flatnonzero(counts > 1.5), int(counts.round().sum()) - len(gaps)
                after = ", ".join(map(str, holes[:LISTED_GAPS])) + ", ..." * (len(holes) > LISTED_GAPS)
                found.append(f"{count} {'slices are' if count > 1 else 'slice is'} missing, after slice {after}")
            else:
                found.append(f"uneven steps of {gaps.min():.3g} to {gaps.max():.3g} mm between slices")
        return found

    def __str__(self) -> str:
        """Size, spacing, origin and direction with the column first, as image viewers give them."""
        letters = {self.orientation.axes[up]: pair for up, pair in enumerate(("SI", "PA", "LR"))}
        flipped = {self.orientation.axes[up] for up in self.orientation.flipped}
        runs = "".join(letters[axis][axis in flipped] for axis in (2, 1, 0))
        size = " x ".join(map(str, self.shape[::-1]))
        spacing = " x ".join(f"{step:.4g}" for step in self.spacing[::-1])
        origin = ", ".join(f"{value:.2f}" for value in self.origins[0])
        return f"{size} voxels of {spacing} mm, from ({origin}) mm towards {runs}"


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels with their place: a scan in its original values, or a mask."""

    voxels: np.ndarray
    geometry: Geometry

    def __post_init__(self) -> None:
        if self.voxels.shape != self.geometry.shape:
            raise AntrumError(f"voxels of shape {self.voxels.shape} do not fit a grid of {self.geometry.shape}.")
