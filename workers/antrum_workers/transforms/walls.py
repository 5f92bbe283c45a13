"""Finding the parts of a structure that are one or two voxels wide."""

import numpy as np
import torch
from torch import Tensor


def walls(structure: Tensor, possible: Tensor) -> Tensor:
    """The thin voxels of a boolean mask, within its last two axes. Those beside a thicker part are only its rough edge.

    Args:
        possible: where the structure is or may be, since some voxels are not labelled.
    """
    core = ~_grown(~possible)
    return structure & ~_grown(_grown(core))


def thin_in_plane(structure: np.ndarray, possible: np.ndarray, axis: int = 0) -> np.ndarray:
    """`walls` of each slice on `axis`."""
    structure, possible = structure.swapaxes(0, axis), possible.swapaxes(0, axis)
    return walls(torch.from_numpy(structure), torch.from_numpy(possible)).numpy().swapaxes(0, axis)


def _grown(mask: Tensor) -> Tensor:
    """By one voxel every way. Max pooling does the same, many times more slowly on a CPU."""
    for axis in (-2, -1):
        before, mask, most = mask, mask.clone(), mask.shape[axis] - 1
        mask.narrow(axis, 1, most).bitwise_or_(before.narrow(axis, 0, most))
        mask.narrow(axis, 0, most).bitwise_or_(before.narrow(axis, 1, most))
    return mask
