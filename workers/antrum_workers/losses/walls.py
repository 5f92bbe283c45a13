"""Extra cross-entropy on thin walls."""

from collections.abc import Sequence

from torch import Tensor

from antrum_workers.transforms.walls import walls

WALL_WEIGHT = 10.0
"""A faint wall is too few voxels to count in Dice, and its exact place is unsure, so a network would leave it out."""


def missed_walls(logits: Tensor, allowed: Tensor, classes: Sequence[int]) -> Tensor:
    choices, possible = allowed.sum(1, keepdim=True), allowed[:, list(classes)]
    thin = walls(possible & (choices == 1), possible)
    surprise = -logits.contiguous().float().log_softmax(1)[:, list(classes)]
    return WALL_WEIGHT * (surprise * thin).sum() / (choices < allowed.shape[1]).sum().clamp_min(1)
