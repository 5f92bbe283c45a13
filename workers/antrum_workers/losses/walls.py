"""Extra cross-entropy on thin walls."""

from collections.abc import Iterable

from torch import Tensor

from antrum_workers.transforms.walls import walls


def missed_walls(logits: Tensor, allowed: Tensor, weights: Iterable[tuple[int, float]]) -> Tensor:
    """A faint wall is too few voxels to count in Dice, and its exact place is unsure, so a network would leave it out.

    `weights` are by class.
    """
    choices, logs = allowed.sum(1), logits.contiguous().float().log_softmax(1)
    missed = (
        -weight * (logs[:, c] * walls(allowed[:, c] & (choices == 1), allowed[:, c])).sum() for c, weight in weights
    )
    return sum(missed) / (choices < allowed.shape[1]).sum().clamp_min(1)
