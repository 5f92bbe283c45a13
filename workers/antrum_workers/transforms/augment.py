"""Random variation of training patches."""

from functools import cache
from math import prod

import numpy as np
import torch
from torch import Tensor

from antrum.imaging.calibration import BONE_HU
from antrum_workers.plan import Plan
from antrum_workers.transforms.frame import WALL_TOLERANCE

WARP_CHANCE = 0.8
WALL_WARP_CHANCE = 0.4
"""Resampling frays a wall that is one pixel thick."""
DENSER_BONE = 0.8
"""At most, as a share of what it has over soft tissue."""
SHARPENING = (-0.5, 1.5)
"""The weight of an unsharp mask. A bone kernel rings at every edge, and a rim of skin then looks like a wall."""
TURN_RADIANS = 0.12
ZOOM = 0.08
STRETCH = 0.04
LONE_SLICE_CHANCE = 0.5
CONTRAST = 0.1
BRIGHTNESS = 0.1
NOISE = 0.08
STRONG_GAMMA, STRONG_CONTRAST, STRONG_BRIGHTNESS, STRONG_NOISE = 0.3, 0.15, 0.15, 0.3
SIDE_SHIFT = 0.1
"""A head is seldom exactly in the middle of its scan."""


def random_warp(rng: np.random.Generator, plan: Plan) -> np.ndarray:
    """A matrix from a patch's voxel offsets to its scan's. In 2D it keeps to the slice."""
    if rng.random() >= (WALL_WARP_CHANCE if plan.walls else WARP_CHANCE):
        return np.eye(3)
    spacing, dimensions = np.array(plan.spacing), plan.dimensions
    shape = (dimensions, dimensions)
    turn = np.triu(rng.normal(0, TURN_RADIANS, shape), 1)
    change = turn - turn.T + rng.normal(0, STRETCH, shape) + rng.normal(0, ZOOM) * np.eye(dimensions)
    in_mm = np.eye(3)
    in_mm[-dimensions:, -dimensions:] = np.eye(dimensions) + change + change @ change / 2
    if plan.walls:  # such a model is given coarser scans as they are
        in_mm[-dimensions:, -dimensions:] *= WALL_TOLERANCE ** rng.random()
    return in_mm * spacing / spacing[:, None]


def neighbours(rng: np.random.Generator, count: int) -> np.ndarray:
    """The order of a slice and its neighbours, which are at times reversed or replaced by the slice itself.

    From a few labelled slices, a network would otherwise learn each by how it differs from its neighbours.
    """
    if rng.random() < LONE_SLICE_CHANCE:
        return np.full(count, count // 2)
    return np.arange(count)[:: rng.choice((-1, 1))]


class Noise:
    """Runs from one long draw of normal noise. A CPU is slow to draw it anew for each patch."""

    SPARE = 2**20

    def __init__(self, most: int, rng: np.random.Generator, device: torch.device) -> None:
        self._rng, self._values = rng, torch.from_numpy(rng.standard_normal(most + self.SPARE, np.float32)).to(device)

    def __call__(self, *shape: int) -> Tensor:
        return self._values.narrow(0, int(self._rng.integers(self.SPARE)), prod(shape)).view(shape)


@cache
def _box_blur(size: int, device: torch.device) -> Tensor:
    near = (torch.arange(size)[:, None] - torch.arange(size)).abs() <= 2
    return (near / near.sum(1, keepdim=True)).to(device)


def vary_scanner(images: Tensor, plan: Plan, normal: Noise) -> Tensor:
    """A batch of CT as if with denser bone, more noise, and a softer or a sharper kernel."""
    density, sharpness, grain = torch.special.ndtr(normal(3, len(images), 1, 1, 1))
    bone, top = ((hounsfield - plan.mean) / plan.deviation for hounsfield in (BONE_HU, plan.window[1]))
    images = images.addcmul((images - bone).relu_(), DENSER_BONE * density).addcmul_(
        normal(*images.shape), grain * NOISE
    )
    rows, columns = (_box_blur(size, images.device) for size in images.shape[-2:])
    return images.lerp_(rows @ images @ columns.T, -SHARPENING[0] - sharpness * (SHARPENING[1] - SHARPENING[0])).clamp_(
        max=top
    )


def vary_intensity(images: Tensor, sides: Tensor, normal: Noise) -> None:
    """Contrast, brightness and noise for a batch (batch, depth, height, width), in place."""
    contrast, brightness, noise, shift = normal(4, len(images), 1, 1, 1)
    images.mul_(1 + CONTRAST * contrast).add_(BRIGHTNESS * brightness).addcmul_(normal(*images.shape), NOISE * noise)
    sides += SIDE_SHIFT * shift


def vary_strongly(images: Tensor, normal: Noise) -> None:
    """Gamma too, and more of the rest, in place. A student that sees what its teacher saw has little to learn."""
    gamma, contrast, brightness, noise = normal(4, len(images), 1, 1, 1)
    low = images.amin((1, 2, 3), keepdim=True)
    span = images.amax((1, 2, 3), keepdim=True) - low + 1e-3
    images.sub_(low).div_(span).pow_((STRONG_GAMMA * gamma).exp()).mul_(span * (STRONG_CONTRAST * contrast).exp())
    images.add_(low + STRONG_BRIGHTNESS * brightness)
    images.addcmul_(normal(*images.shape), STRONG_NOISE * torch.special.ndtr(noise))
