"""Soft Dice plus Lin et al.'s focal loss."""

from torch import Tensor

from antrum_workers.losses.dice_ce import soft_dice
from antrum_workers.losses.voxels import Voxels

ALPHA, GAMMA = 0.25, 2


def hybrid(logits: Tensor, allowed: Tensor) -> Tensor:
    voxels = Voxels.of(logits, allowed)
    return soft_dice(voxels).mean() + ALPHA * voxels.mean((1 - voxels.likelihood) ** GAMMA * voxels.surprise)
