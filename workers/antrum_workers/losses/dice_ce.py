"""Soft Dice over the whole batch, plus cross-entropy."""

from torch import Tensor

from antrum_workers.losses.voxels import Voxels

SMOOTHING = 1.0
"""In voxels: a structure that is neither present nor predicted scores 1."""

RESCUE = 0.1
"""The weight of each structure's own mean cross-entropy while its Dice is zero. It fades as the Dice rises.

Without it a tiny structure is never learnt: it is too few voxels to count in the cross-entropy, and Dice has no slope
where a structure is thought impossible.
"""


def soft_dice(voxels: Voxels) -> Tensor:
    """One less the Dice of each structure."""
    true, shared, false = (counts.sum(0)[1:] for counts in voxels.overlaps())
    return 1 - (2 * shared + SMOOTHING) / (shared + false + true + SMOOTHING)


def dice_bce(logits: Tensor, allowed: Tensor) -> Tensor:
    """nnU-Net's. With one structure, the cross-entropy of its two logits is the binary one."""
    voxels = Voxels.of(logits, allowed)
    return voxels.mean(voxels.surprise) + soft_dice(voxels).mean()


def dice_ce(logits: Tensor, allowed: Tensor) -> Tensor:
    """The same, with the `RESCUE`."""
    voxels = Voxels.of(logits, allowed)
    missed = soft_dice(voxels)
    own_surprise, true = (values.sum((0, 2))[1:] for values in (voxels.truth * voxels.surprise, voxels.truth))
    rescue = RESCUE * missed.detach().square() * own_surprise / true.clamp_min(1)
    return voxels.mean(voxels.surprise) + (missed + rescue).mean()
