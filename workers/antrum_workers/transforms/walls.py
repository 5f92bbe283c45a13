"""Finding the parts of a structure that are one or two voxels wide."""

from torch import Tensor


def walls(structure: Tensor, dimensions: int, possible: Tensor | None = None) -> Tensor:
    """The thin voxels of a boolean mask, on its last axes. Those beside a thicker part are only its rough edge.

    Args:
        possible: where the structure is or may be, if some voxels are not labelled.
    """
    core = ~_grown(~(structure if possible is None else possible), dimensions)
    return structure & ~_grown(_grown(core, dimensions), dimensions)


def _grown(mask: Tensor, dimensions: int) -> Tensor:
    """By one voxel every way. Max pooling does the same, many times more slowly on a CPU."""
    for axis in range(-dimensions, 0):
        before, mask, most = mask, mask.clone(), mask.shape[axis] - 1
        mask.narrow(axis, 1, most).bitwise_or_(before.narrow(axis, 0, most))
        mask.narrow(axis, 0, most).bitwise_or_(before.narrow(axis, 1, most))
    return mask
