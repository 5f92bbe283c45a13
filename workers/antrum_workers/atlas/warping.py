"""Moving volumes by a field of displacements, and what such a field is like."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample


def sampled(values: Tensor, at: Tensor, outside: str = "zeros") -> Tensor:
    """(n, channels, *size) at the array indices (n, ..., 3), by linear interpolation."""
    sizes = at.new_tensor(values.shape[2:])
    with torch.autocast(values.device.type, enabled=False):
        return grid_sample(values.float(), ((2 * at + 1) / sizes - 1).flip(-1), "bilinear", outside, False)


def voxel_indices(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """(*shape, 3)."""
    return torch.stack(torch.meshgrid(*(torch.arange(n, device=device).float() for n in shape), indexing="ij"), -1)


def warped(values: Tensor, displacement: Tensor) -> Tensor:
    at = voxel_indices(displacement.shape[2:], displacement.device) + displacement.movedim(1, -1)
    return sampled(values, at, "border")


def bending_energy(displacement: Tensor) -> Tensor:
    """The mean square of the second derivatives, in voxels.

    MONAI's takes central differences, to which a field that alternates from voxel to voxel is flat.
    """
    total = displacement.new_zeros(())
    for first in (2, 3, 4):
        slope = displacement.diff(dim=first)
        for second in range(first, 5):
            total = total + (1 + (second > first)) * slope.diff(dim=second).square().mean()
    return total


def folding(displacement: Tensor) -> float:
    """The share of voxels at which the map turns inside out: its Jacobian's determinant is not positive."""
    corner = displacement[..., :-1, :-1, :-1]
    size = corner.shape[2:]
    rows = [displacement.diff(dim=2 + axis)[..., : size[0], : size[1], : size[2]].clone() for axis in range(3)]
    for axis, row in enumerate(rows):
        row[:, axis] += 1
    return ((rows[0] * torch.linalg.cross(rows[1], rows[2], dim=1)).sum(1) <= 0).float().mean().item()
