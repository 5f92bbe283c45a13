"""nnU-Net's augmentations, with the ranges that Sun et al. give. Where they give no chance, it is nnU-Net's."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from antrum_workers.plan import Plan, model_axes
from antrum_workers.transforms.augment import Noise

SPATIAL_CHANCE = 0.2
ZOOMS = (0.7, 1.4)
MOST_TURN = np.radians(30)
"""About each axis. A slice whose structures have no side is turned any way."""


def random_warp(rng: np.random.Generator, plan: Plan) -> np.ndarray:
    """A matrix from a patch's voxel offsets to its scan's. It never swaps left and right: the sampler does that."""
    in_mm, axes, across = np.eye(3), range(3 - plan.dimensions, 3), model_axes(plan.plane).index(2)
    if rng.random() < SPATIAL_CHANCE:
        most = np.pi if plan.dimensions == 2 and plan.mirror and not plan.swaps else MOST_TURN
        for pair in [[1, 2], [0, 1], [0, 2]][: 1 if plan.dimensions == 2 else 3] * ("rotation" in plan.augmentation):
            angle, turn = rng.uniform(-most, most), np.eye(3)
            turn[np.ix_(pair, pair)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
            in_mm = in_mm @ turn
        if "scaling" in plan.augmentation:
            in_mm[:, axes] *= rng.uniform(*ZOOMS)
    if "mirroring" in plan.augmentation:
        for axis in set(axes) - {across}:
            in_mm[:, axis] *= rng.choice((-1, 1))
    spacing = np.array(plan.spacing)
    return in_mm * spacing / spacing[:, None]


def _noise(image: Tensor, variance: float, normal: Noise) -> Tensor:
    return image + variance**0.5 * normal(*image.shape)


def _blur(image: Tensor, deviation: float, _: Noise) -> Tensor:
    for axis in range(1, image.ndim):
        at = torch.arange(image.shape[axis], device=image.device)
        weights = (-0.5 * ((at - at[:, None]) / deviation).square()).clamp_min(-30).softmax(0)
        image = (image.movedim(axis, -1) @ weights).movedim(-1, axis)
    return image


def _contrast(image: Tensor, factor: float, _: Noise) -> Tensor:
    return image.mean().lerp(image, factor).clamp(*image.aminmax())


def _low_resolution(image: Tensor, factor: float, _: Noise) -> Tensor:
    coarse = interpolate(image[None], [max(1, round(size / factor)) for size in image.shape[1:]], mode="nearest-exact")
    return interpolate(coarse, image.shape[1:], mode="bilinear" if image.ndim == 3 else "trilinear")[0]


def _gamma(image: Tensor, exponent: float, _: Noise) -> Tensor:
    low, high = image.aminmax()
    return low + (high - low) * ((image - low) / (high - low + 1e-7)) ** exponent


CHANGES: dict[str, tuple[float, tuple[float, float], Callable[[Tensor, float, Noise], Tensor]]] = {
    "noise": (0.15, (0, 0.1), _noise),
    "blur": (0.1, (0.5, 1.5), _blur),
    "brightness": (0.15, (0.7, 1.3), lambda image, factor, _: image * factor),
    "contrast": (0.15, (0.65, 1.5), _contrast),
    "low_resolution": (0.125, (1, 2), _low_resolution),
    "gamma": (0.15, (0.7, 1.5), _gamma),
}
"""Each one's chance, the range of its strength, and what it does to one patch (channels, *size)."""


def vary_intensity(images: Tensor, plan: Plan, rng: np.random.Generator, normal: Noise) -> None:
    """In place, on a batch (batch, depth, height, width)."""
    for name, (chance, strengths, change) in CHANGES.items():
        for number in np.flatnonzero(rng.random(len(images)) < chance * (name in plan.augmentation)):
            patch = images[number] if plan.dimensions == 2 else images[number][None]
            patch.copy_(change(patch, rng.uniform(*strengths), normal))
