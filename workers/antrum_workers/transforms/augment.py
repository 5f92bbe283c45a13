"""Random variation of training patches."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from antrum_workers.plan import Plan
from antrum_workers.transforms.calibration import BONE_HU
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


def vary_scanner(images: Tensor, plan: Plan, generator: torch.Generator) -> Tensor:
    """A batch of CT as if with denser bone, more noise, and a softer or a sharper kernel."""
    density, sharpness, grain = torch.rand(3, len(images), 1, 1, 1, generator=generator, device=images.device)
    bone, top = ((hounsfield - plan.mean) / plan.deviation for hounsfield in (BONE_HU, plan.window[1]))
    images = images + DENSER_BONE * density * (images - bone).relu()
    images += grain * NOISE * torch.randn(images.shape, generator=generator, device=images.device)
    detail = images - avg_pool2d(images, 5, 1, 2, count_include_pad=False)
    return (images + (SHARPENING[0] + sharpness * (SHARPENING[1] - SHARPENING[0])) * detail).clamp(max=top)


def vary_intensity(images: Tensor, sides: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Contrast, brightness and noise for a batch (batch, depth, height, width), on its own device."""

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, device=images.device)

    contrast, brightness, noise, shift = normal(4, len(images), 1, 1, 1)
    images = images * (1 + CONTRAST * contrast) + BRIGHTNESS * brightness + NOISE * noise * normal(*images.shape)
    return images, sides + SIDE_SHIFT * shift
