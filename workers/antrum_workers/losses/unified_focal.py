"""Yeung et al.'s asymmetric unified focal loss. MONAI's halves the focal term, and takes one structure only."""

import torch
from torch import Tensor

from antrum_workers.losses.voxels import Voxels

TVERSKY_SHARE = 0.5
DELTA = 0.6
"""The weight of a structure's voxels against the background's, and of misses against false alarms."""
GAMMA = 0.5
EPSILON = 1e-7
"""Also the floor under a root, whose slope at zero is infinite."""


def unified_focal(logits: Tensor, allowed: Tensor) -> Tensor:
    """A voxel that may be background counts as background. Each class weighs the same in the Tversky term."""
    voxels = Voxels.of(logits, allowed)
    damped = (1 - DELTA) * (1 - voxels.likelihood).clamp_min(EPSILON) ** GAMMA
    focal = voxels.mean(torch.where(allowed.flatten(2)[:, :1], damped, DELTA) * voxels.surprise)

    true, shared, false = voxels.overlaps()
    missed = 1 - (shared + EPSILON) / (shared + DELTA * (true - shared) + (1 - DELTA) * false + EPSILON)
    missed = torch.cat([missed[:, :1], missed[:, 1:].clamp_min(EPSILON) ** (1 - GAMMA)], 1)
    counted = voxels.labelled.flatten(1).any(1)
    tversky = (missed.mean(1) * counted).sum() / counted.sum().clamp_min(1)
    return TVERSKY_SHARE * tversky + (1 - TVERSKY_SHARE) * focal
