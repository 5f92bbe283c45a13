"""Losses by name.

Each takes logits (batch, classes, *size) and `allowed`, booleans of the same shape that say which classes each voxel
may be: one for a labelled voxel, all for an unlabelled one, and several for one labelled for some structures only.
"""

from collections.abc import Callable

from torch import Tensor

from antrum_workers.losses.dice_ce import dice_bce, dice_ce
from antrum_workers.losses.hybrid import hybrid
from antrum_workers.losses.unified_focal import unified_focal
from antrum_workers.losses.walls import missed_walls
from antrum_workers.plan import Plan

LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "dice_ce": dice_ce,
    "dice_bce": dice_bce,
    "hybrid": hybrid,
    "unified_focal": unified_focal,
}


def planned_loss(plan: Plan, logits: Tensor, allowed: Tensor) -> Tensor:
    loss = LOSSES[plan.loss](logits, allowed)
    return loss + missed_walls(logits, allowed, plan.walls) if plan.walls else loss
