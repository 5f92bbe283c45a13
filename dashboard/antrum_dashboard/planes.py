"""How a slice of a scan lies on the screen: upright, in radiological convention, whatever way the scan is stored."""

from dataclasses import dataclass

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry

MARKS = {"axial": "RLAP", "coronal": "RLSI", "sagittal": "APSI"}
"""The patient's sides at the screen's left, right, top and bottom."""


@dataclass(frozen=True)
class Plane:
    """A box one voxel thick, as rows from the top of the screen and columns from its left."""

    geometry: Geometry
    box: Box

    def __post_init__(self) -> None:
        where = f"the box from {self.box.start} to {self.box.stop}"
        if not Box.whole(self.geometry.shape).holds(self.box):
            raise AntrumError(f"{where} is not inside the scan's {self.geometry.shape}.")
        if 1 not in self.box.shape:
            raise AntrumError(f"{where} is not a slice: it must be one voxel thick.")

    @property
    def name(self) -> str:
        return self.geometry.plane(self.box.axis)

    def to_screen(self, voxels: np.ndarray) -> np.ndarray:
        """(rows, columns), from an array of the box's shape."""
        orientation = self.geometry.orientation
        flat = orientation.upright(voxels).squeeze(orientation.axes.index(self.box.axis))
        return flat if self.name == "axial" else flat[::-1]

    def from_screen(self, pixels: np.ndarray) -> np.ndarray:
        """An array of the box's shape, from its pixels row after row."""
        if pixels.size != self.box.size:
            raise AntrumError(f"{pixels.size} labels do not fit a slice of {self.box.size} voxels.")
        voxels = np.empty(self.box.shape, pixels.dtype)
        voxels.flat[self.to_screen(np.arange(self.box.size).reshape(self.box.shape)).ravel()] = pixels.ravel()
        return voxels

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each row and each column begins and the last ends, in mm from the top and from the left."""
        down, across = (axis for axis in self.geometry.orientation.axes if axis != self.box.axis)
        return np.r_[0, self._widths(down)[:, 0].cumsum()], np.r_[0, self._widths(across)[0].cumsum()]

    def _widths(self, axis: int) -> np.ndarray:
        """Each pixel's extent along `axis`. It reaches halfway to its neighbours, which may be unevenly spaced."""
        steps = np.diff(self.geometry.positions(axis))
        gaps = np.pad(steps, 1, "edge") if steps.size else np.full(2, self.geometry.spacing[axis])
        widths = ((gaps[:-1] + gaps[1:]) / 2)[self.box.slices[axis]]
        along = widths.reshape([-1 if other == axis else 1 for other in range(3)])
        return self.to_screen(np.broadcast_to(along, self.box.shape))
