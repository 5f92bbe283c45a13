"""A scan as the editor sees it: upright and in radiological convention, whatever way it is stored.

The screen's axes run to the patient's feet, back and left. A slice on one has the other two as rows and columns.
"""

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.box import Box, as_index
from antrum.imaging.geometry import Geometry, Orientation


class Screen:
    def __init__(self, geometry: Geometry) -> None:
        axes, flipped = geometry.orientation
        self.geometry, self.turn = geometry, Orientation(axes, tuple({0}.symmetric_difference(flipped)))
        self.shape = as_index(geometry.shape[axis] for axis in axes)

    def box(self, stored: Box) -> Box:
        return self._mirrored(Box(*(as_index(corner[axis] for axis in self.turn.axes) for corner in stored)))

    def stored(self, box: Box) -> Box:
        """The scan's own box for a slice on the screen, or a part of one."""
        where = f"the box from {box.start} to {box.stop}"
        if not Box.whole(self.shape).holds(box):
            raise AntrumError(f"{where} is not inside the scan's {self.shape}.")
        if 1 not in box.shape:
            raise AntrumError(f"{where} is not a slice: it must be one voxel thick.")
        return Box(*(as_index(corner[up] for up in np.argsort(self.turn.axes)) for corner in self._mirrored(box)))

    def plane(self, stored: Box) -> int:
        """The screen's axis that a stored slice lies on."""
        return self.turn.axes.index(stored.axis)

    def voxels(self, pixels: bytes, box: Box) -> np.ndarray:
        """In the scan's own order, the labels of a box of the screen."""
        if len(pixels) != box.size:
            raise AntrumError(f"{len(pixels)} labels do not fit a slice of {box.size} voxels.")
        return self.turn.native(np.frombuffer(pixels, np.uint8).reshape(box.shape))

    def edges(self, axis: int) -> np.ndarray:
        """Where each voxel begins and the last ends, in mm. One reaches halfway to its neighbours, however uneven."""
        steps = np.diff(self.geometry.positions(stored := self.turn.axes[axis]))
        gaps = np.pad(steps, 1, "edge") if steps.size else np.full(2, self.geometry.spacing[stored])
        return np.r_[0, ((gaps[:-1] + gaps[1:]) / 2)[:: -1 if axis in self.turn.flipped else 1].cumsum()]

    def _mirrored(self, box: Box) -> Box:
        start, stop = list(box.start), list(box.stop)
        for axis in self.turn.flipped:
            start[axis], stop[axis] = self.shape[axis] - stop[axis], self.shape[axis] - start[axis]
        return Box(as_index(start), as_index(stop))
