"""Training the two networks in turn, on any mix of labelled, partly labelled and unlabelled scans."""

from functools import partial
from itertools import cycle
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from antrum_workers.atlas.networks import DeepAtlas
from antrum_workers.atlas.pairs import Pairs, Scan
from antrum_workers.atlas.warping import bending_energy, warped

REGISTRATION_STEPS, SEGMENTATION_STEPS = 10, 5
"""In an epoch."""
REGISTRATION_RATE = 2.0
"""Its learning rate, over the segmentation network's."""
SUPERVISED_WEIGHT = 3.0
SMOOTHING = 1e-5


class Weights(NamedTuple):
    anatomy: float
    """With 0, the segmentation network trains alone."""
    bending: float
    """For derivatives from one voxel to the next."""
    warm_up: int = 0
    """The anatomy loss trains the registration network after this many steps, and the other after twice as many."""


WEIGHTS = {"published": Weights(15, 5e-6 * 224**2), "small": Weights(3, 5, 100)}
"""By size. The paper's bending weight is taken to be for derivatives across its grid of 224 voxels.

On a small grid, with the paper's weights, two untrained networks teach each other their mistakes and the warps fold.
"""


def completed(probabilities: Tensor, labels: Tensor | None) -> Tensor:
    """A scan's labels (classes, *size) as far as they go. For the rest, the network chooses among what they allow."""
    if labels is None:
        return probabilities
    known, barred = labels
    chosen = probabilities * (1 - known - barred).clamp_min(0)
    return known + (1 - known.sum(0)).clamp_min(0) * chosen / chosen.sum(0).clamp_min(1e-6)


def supervised_dice(probabilities: Tensor, labels: Tensor) -> Tensor:
    """One less the structures' mean Dice, over what is known of each."""
    known, barred = labels[:, 1:].flatten(2)
    found = probabilities[1:].flatten(1)
    shared, true = (found * known).sum(1), known.sum(1)
    return _missed(shared, shared + (found * barred).sum(1) + true)


def anatomy_dice(one: Tensor, other: Tensor, where: Tensor) -> Tensor:
    """The same between two scans' structures (structures, *size)."""
    return _missed((one * other * where).sum((1, 2, 3)), ((one + other) * where).sum((1, 2, 3)))


def _missed(shared: Tensor, total: Tensor) -> Tensor:
    return 1 - ((2 * shared + SMOOTHING) / (total + SMOOTHING)).mean()


def local_correlation(one: Tensor, other: Tensor, where: Tensor) -> Tensor:
    """The mean squared correlation in windows of 3 x 3 x 3. MONAI's takes no mask."""
    sums = pad(torch.stack([one, other, one * one, other * other, one * other]), (1,) * 6)
    for axis, size in enumerate(one.shape, start=1):
        sums = sums.narrow(axis, 0, size) + sums.narrow(axis, 1, size) + sums.narrow(axis, 2, size)
    first, second, first_squared, second_squared, product = sums / 27
    variances = (first_squared - first**2).clamp_min(0) * (second_squared - second**2).clamp_min(0)
    return ((product - first * second).square() / (variances + SMOOTHING) * where).sum() / where.sum().clamp_min(1)


class Steps:
    """What `antrum_workers.training.loop.fit` calls."""

    def __init__(self, networks: DeepAtlas, pairs: Pairs, weights: Weights) -> None:
        self._networks, self._pairs, self._weights, self._taken = networks, pairs, weights, 0
        self._turns = cycle([True] * SEGMENTATION_STEPS + [False] * REGISTRATION_STEPS * (weights.anatomy > 0))

    def __call__(self, trained: nn.Module) -> Tensor:
        segments = next(self._turns)
        self._taken += 1
        self._networks.segmentation.train(segments)
        self._networks.registration.train(not segments)
        pair = self._pairs(labelled=segments + (not self._weights.anatomy))
        return trained(partial(self._segmenting if segments else self._registering, *pair))

    def _segmenting(self, moving: Scan, fixed: Scan) -> Tensor:
        both = self._networks.probabilities(torch.stack([moving.images[0], fixed.images[0]]))
        given = zip(both, (moving.labels, fixed.labels), strict=True)
        loss = SUPERVISED_WEIGHT * torch.stack([supervised_dice(p, own) for p, own in given if own is not None]).mean()
        if not self._weights.anatomy or self._taken <= 2 * self._weights.warm_up:
            return loss
        with torch.no_grad():
            displacement = self._networks.displacement(moving.images[1:2], fixed.images[1:2])
        return loss + self._weights.anatomy * self._anatomy(moving, fixed, both, displacement)[0]

    def _registering(self, moving: Scan, fixed: Scan) -> Tensor:
        with torch.no_grad():
            both = self._networks.probabilities(torch.stack([moving.images[0], fixed.images[0]]))
        displacement = self._networks.displacement(moving.images[1:2], fixed.images[1:2])
        anatomy, image, where = self._anatomy(moving, fixed, both, displacement)
        unlike, weights = 1 - local_correlation(image, fixed.images[1], where), self._weights
        return (
            unlike
            + weights.bending * bending_energy(displacement)
            + weights.anatomy * (self._taken > weights.warm_up) * anatomy
        )

    def _anatomy(self, moving: Scan, fixed: Scan, both: Tensor, displacement: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, the moving image once warped, and where both scans reach."""
        own = torch.cat([moving.images[1:], completed(both[0], moving.labels)[1:]])
        moved = warped(own[None], displacement)[0]
        where = moved[1].detach() * fixed.images[2]
        return anatomy_dice(moved[2:], completed(both[1], fixed.labels)[1:], where), moved[0], where
