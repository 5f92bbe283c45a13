"""What the planner needs to know of one example."""

from dataclasses import dataclass

import numpy as np

from antrum.imaging.box import Box
from antrum.imaging.calibration import BONE_HU, Scale, sample
from antrum_workers.plan import model_axes
from antrum_workers.training.symmetry import mismatches
from antrum_workers.training.targets import Example
from antrum_workers.transforms.frame import turned, turned_positions
from antrum_workers.transforms.intensity import body_box

WALL_SLICES = 16
"""About how many of a scan's slices are searched for thin walls."""
DENSE_RUN = 8
"""A 3D network needs labels on at least this many slices in a row."""


@dataclass(frozen=True)
class Survey:
    """Sizes are on the upright axes."""

    spacing: np.ndarray
    extent: np.ndarray
    """Of the whole scan, in mm."""
    body: np.ndarray | None
    """The extent of the body's box, or None if that box would cut a structure off."""
    plane: int
    drawn: int
    """How many of its slices in that plane hold a structure."""
    dense: bool
    intensities: np.ndarray
    """From the box around the structures."""
    mismatches: np.ndarray
    """See `antrum_workers.training.symmetry`."""
    bone: np.ndarray
    """(2, structures): of each one that is bone, how many voxels were looked at, and how many of them are thin."""

    @classmethod
    def of(cls, example: Example, modality: str) -> "Survey | None":
        geometry = example.scan.geometry
        voxels, foreground, codes = (
            turned(array, geometry.orientation, 0) for array in (example.scan.voxels, example.foreground, example.codes)
        )
        if (box := Box.around(foreground)) is None:
            return None
        scale, spacing = Scale.of(voxels, modality), geometry.spacing[list(geometry.orientation.axes)]
        body = body_box(voxels, scale, turned_positions(geometry, 0)) if modality == "ct" else None
        labelled = codes > 0
        others = [tuple(other for other in range(3) if other != axis) for axis in range(3)]
        acquired = geometry.orientation.axes.index(0)
        # The plane that people drew in is the one with the fewest labelled slices for its length.
        plane = min(range(3), key=lambda axis: (labelled.any(others[axis]).mean(), axis != acquired))
        solid = np.convolve(labelled.mean(others[plane]) > 0.5 * labelled.mean(others[plane]).max(), np.ones(DENSE_RUN))
        classes = np.where(foreground[box.slices], codes[box.slices] - 1, 0)
        count = example.allowed.shape[1] - 1
        around = body or Box.whole(voxels.shape)
        sides = around.start[2] - box.start[2], around.stop[2] - box.start[2]
        return cls(
            spacing=spacing,
            extent=spacing * voxels.shape,
            body=spacing * body.shape if body and body.holds(box) else None,
            plane=plane,
            drawn=int(foreground.any(others[plane]).sum()),
            dense=bool(solid.max() >= DENSE_RUN),
            intensities=sample(scale(voxels[box.grown((2, 2, 2), voxels.shape).slices])),
            mismatches=mismatches(classes, count, sides),
            bone=_bone(example, codes, voxels, scale, box, plane) if modality == "ct" else np.zeros((2, count)),
        )


def _bone(example: Example, codes: np.ndarray, voxels: np.ndarray, scale: Scale, box: Box, plane: int) -> np.ndarray:
    near = box.grown((1, 1, 1), codes.shape).slices
    codes, voxels = (array[near].transpose(model_axes(plane)) for array in (codes, voxels))
    drawn = np.flatnonzero((codes > 1).any((1, 2)))
    codes, voxels = (array[drawn[:: 1 + len(drawn) // WALL_SLICES]] for array in (codes, voxels))
    counts = np.zeros((2, example.allowed.shape[1] - 1))
    for structure in range(counts.shape[1]):
        if (mask := codes == 2 + structure).any() and scale(voxels[mask]).mean() > BONE_HU:
            counts[:, structure] = mask.sum(), example.walls(codes, 1 + structure).sum()
    return counts
