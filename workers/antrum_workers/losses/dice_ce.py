"""Soft Dice over the whole batch, plus cross-entropy."""

from torch import Tensor

SMOOTHING = 1.0
"""In voxels: a structure that is neither present nor predicted scores 1."""


def dice_ce(logits: Tensor, allowed: Tensor) -> Tensor:
    # The CPU's softmax and sums over a short class axis are several times faster with the classes outermost.
    probabilities = logits.float().contiguous().softmax(1).flatten(2)
    allowed = allowed.flatten(2).float()
    choices = allowed.sum(1, keepdim=True)
    labelled = (choices < allowed.shape[1]).float()
    likelihood = (probabilities * allowed).sum(1, keepdim=True)
    cross_entropy = -(likelihood.clamp_min(1e-8).log() * labelled).sum() / labelled.sum().clamp_min(1)

    probabilities, allowed = probabilities[:, 1:], allowed[:, 1:]
    truth = allowed * (choices == 1)
    shared = (probabilities * truth).sum((0, 2))
    false = (probabilities * (1 - allowed)).sum((0, 2))
    dice = (2 * shared + SMOOTHING) / (shared + false + truth.sum((0, 2)) + SMOOTHING)
    return cross_entropy + 1 - dice.mean()
