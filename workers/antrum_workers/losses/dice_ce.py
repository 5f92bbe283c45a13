"""Soft Dice over the whole batch, plus cross-entropy."""

from torch import Tensor

SMOOTHING = 1.0
"""In voxels: a structure that is neither present nor predicted scores 1."""

RESCUE = 0.1
"""The weight of each structure's own mean cross-entropy while its Dice is zero. It fades as the Dice rises.

Without it a tiny structure is never learnt: it is too few voxels to count in the cross-entropy, and Dice has no slope
where a structure is thought impossible.
"""


def dice_ce(logits: Tensor, allowed: Tensor) -> Tensor:
    # The CPU's softmax and sums over a short class axis are several times faster with the classes outermost.
    probabilities = logits.contiguous().flatten(2).float().softmax(1)
    allowed = allowed.flatten(2).byte().float()
    choices = allowed.sum(1, keepdim=True)
    labelled, truth = choices < allowed.shape[1], allowed * (choices == 1)
    possible = probabilities * allowed
    likelihood = possible.sum(1, keepdim=True)
    surprise = -likelihood.clamp_min(1e-20).log() * labelled

    true, shared, false, own_surprise = (
        values.sum((0, 2))[1:] for values in (truth, truth * likelihood, probabilities - possible, truth * surprise)
    )
    missed = 1 - (2 * shared + SMOOTHING) / (shared + false + true + SMOOTHING)
    rescue = RESCUE * missed.detach().square() * own_surprise / true.clamp_min(1)
    return surprise.sum() / labelled.sum().clamp_min(1) + (missed + rescue).mean()
