"""The way from a scan's own grid to a model's, and back."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from antrum.imaging.box import Box
from antrum.imaging.calibration import Scale
from antrum.imaging.geometry import Geometry, Orientation, Volume
from antrum_workers.plan import Plan, model_axes
from antrum_workers.transforms.intensity import body_box, equalised

SPACING_TOLERANCE = 1.35
"""An axis within this factor of the model's spacing is not resampled: that would blur more than the scale misleads."""
WALL_TOLERANCE = 2.0
"""The same for a model of thin walls, which resampling would break up or smear."""

SIDE_WIDTH_MM = 40.0
"""How far from the middle the left-right channel takes to level off."""


def turned(array: np.ndarray, orientation: Orientation, plane: int) -> np.ndarray:
    """A view of a scan's array in a model's axis order."""
    return orientation.upright(array).transpose(model_axes(plane))


def turned_positions(geometry: Geometry, plane: int) -> list[np.ndarray]:
    """Where the slices on each of a model's axes lie, in mm, rising."""
    axes, flipped = geometry.orientation
    return [
        -geometry.positions(axes[up])[::-1] if up in flipped else geometry.positions(axes[up])
        for up in model_axes(plane)
    ]


def interpolation(source: np.ndarray, target: np.ndarray) -> Tensor:
    """The matrix (target, source) that interpolates linearly, averaging over all that a coarser target passes over."""
    at = np.interp(target, source, np.arange(len(source)))
    reach = np.maximum(np.gradient(at), 1) if len(at) > 1 else np.full(1, len(source))
    weights = np.maximum(1 - np.abs(np.arange(len(source)) - at[:, None]) / reach[:, None], 0)
    return torch.from_numpy(weights / weights.sum(1, keepdims=True)).float()


def along(values: Tensor, axis: int, matrix: Tensor | None) -> Tensor:
    return values if matrix is None else (values.movedim(axis, -1) @ matrix.to(values.device).T).movedim(-1, axis)


@dataclass(frozen=True)
class Frame:
    """One scan as one model sees it: turned upright, cropped, and resampled where its spacing is far from the model's.

    A tilted stack stays sheared. The network sees slightly skewed anatomy, and every voxel maps back exactly.
    """

    plan: Plan
    orientation: Orientation
    scale: Scale
    crop: Box
    """In the turned array."""
    native: list[np.ndarray]
    """The positions of the crop's slices on each axis."""
    resampled: list[np.ndarray | None]
    """The positions of the model's slices on each axis that is resampled."""

    @classmethod
    def of(cls, scan: Volume, plan: Plan) -> "Frame":
        orientation = scan.geometry.orientation
        voxels, positions = turned(scan.voxels, orientation, plan.plane), turned_positions(scan.geometry, plan.plane)
        scale = Scale.of(voxels, plan.modality)
        crop = body_box(voxels, scale, positions) if plan.crop_to_body else Box.whole(voxels.shape)
        native = [along_axis[cut] for along_axis, cut in zip(positions, crop.slices, strict=True)]
        resampled: list[np.ndarray | None] = [None] * 3
        tolerance = WALL_TOLERANCE if plan.walls else SPACING_TOLERANCE
        for axis in range(3 - plan.dimensions, 3):
            own, wanted = native[axis], plan.spacing[axis]
            if (np.abs(np.log(np.diff(own) / wanted)) > np.log(tolerance)).any():
                resampled[axis] = np.linspace(own[0], own[-1], round((own[-1] - own[0]) / wanted) + 1)
        return cls(plan, orientation, scale, crop, native, resampled)

    def view(self, array: np.ndarray) -> np.ndarray:
        """The cropped part of an array on the scan's grid, in the model's axis order. Writing to it writes through."""
        return turned(array, self.orientation, self.plan.plane)[self.crop.slices]

    def image(self, voxels: np.ndarray, device: torch.device | None = None) -> Tensor:
        """The scan on the model's grid, standardised, as float16 to halve its memory."""
        plan, view = self.plan, self.view(voxels)
        forward = [None if to is None else interpolation(own, to) for own, to in self._axes()]
        shape = [len(own if to is None or axis == 0 else to) for axis, (own, to) in enumerate(self._axes())]
        image = torch.empty(shape, dtype=torch.float16, device=device)
        gain, offset = self.scale.gain / plan.deviation, (self.scale.offset - plan.mean) / plan.deviation
        window = [(edge - plan.mean) / plan.deviation for edge in plan.window]
        plain = view.dtype if view.dtype in (np.int16, np.uint8) else np.float32
        for first in range(0, len(view), run := max(1, 2**22 // view[0].size)):
            slab = torch.from_numpy(view[first : first + run].astype(plain, order="C")).to(device).float()
            slab = slab.mul_(gain).add_(offset).clamp_(*window)
            if plan.clahe:
                slab = torch.from_numpy(equalised(slab.cpu().numpy(), window, plan.clahe)).to(device)
            image[first : first + run] = along(along(slab, 1, forward[1]), 2, forward[2])
        if forward[0] is None:
            return image
        return torch.cat([along(rows.float(), 0, forward[0]).half() for rows in image.split(32, 1)], 1)

    def nearest(self, array: np.ndarray) -> np.ndarray:
        """Labels on the model's grid."""
        view = self.view(array)
        for axis, (own, to) in enumerate(self._axes()):
            if to is not None:
                view = view.take(np.interp(to, own, np.arange(len(own))).round().astype(int), axis)
        return np.ascontiguousarray(view)

    def backward(self) -> list[Tensor | None]:
        """For each resampled axis, the matrix that takes values back to the scan's slices."""
        return [None if to is None else interpolation(to, own) for own, to in self._axes()]

    def side(self) -> Tensor:
        """How far to the patient's left of the middle each voxel lies, in `SIDE_WIDTH_MM`. Broadcasts to the image."""
        axis = model_axes(self.plan.plane).index(2)
        own, to = self._axes()[axis]
        positions = (own if to is None else to) - (own[0] + own[-1]) / 2
        return torch.from_numpy(positions / SIDE_WIDTH_MM).float().view([-1 if n == axis else 1 for n in range(3)])

    def _axes(self) -> list[tuple[np.ndarray, np.ndarray | None]]:
        return list(zip(self.native, self.resampled, strict=True))


def network_input(images: Tensor, sides: Tensor, plan: Plan) -> Tensor:
    """Images and sides (batch, depth, height, width) as a network takes them. In 2D the depth becomes channels."""
    sides = sides.tanh().expand_as(images)
    channels = [images, sides] if plan.dimensions == 3 else [*images.unbind(1), sides[:, images.shape[1] // 2]]
    return torch.stack(channels[: plan.channels], -1).movedim(-1, 1)
