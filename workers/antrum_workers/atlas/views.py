"""A scan and its labels on an atlas model's grid, and probabilities back on the scan's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from antrum.alignment.grid import Grid, bounds_of, corners, moved
from antrum.imaging.box import Box
from antrum.imaging.calibration import sample
from antrum.imaging.coarse import coarsened
from antrum.imaging.geometry import Geometry, Volume
from antrum_workers.atlas.warping import sampled
from antrum_workers.training.targets import Example

PERCENTILES = (0.5, 99.5)
SLAB_VOXELS = 2**21


class Placing(NamedTuple):
    """Where a grid lies in one scan."""

    grid: Grid
    matrix: np.ndarray
    """From the grid's space to the scan's."""

    def box(self, geometry: Geometry) -> Box:
        """The scan's voxels that it reaches."""
        points = moved(corners(self.grid.geometry, (0, 0, 0), self.grid.shape), self.matrix)
        low, high = bounds_of(geometry.indices(points))
        whole = Box.whole(geometry.shape)
        return Box.from_json([np.floor(low), np.ceil(high) + 1]).overlap(whole) or whole

    def onto(self, scan: Volume, box: Box, arrays: list[np.ndarray]) -> Tensor:
        """Arrays that each hold that box of the scan, as (arrays + 1, *grid). The last says what lies in the scan."""
        own = scan.geometry
        origins = own.points(np.add(box.start, np.outer(np.arange(box.shape[0]), (1, 0, 0))))
        mm = np.empty(3)
        mm[list(own.orientation.axes)] = self.grid.spacing
        small = [coarsened(Volume(array, Geometry(box.shape, own.steps, origins)), mm) for array in arrays]
        at = torch.from_numpy(self.grid.indices_in(small[0].geometry, self.matrix))[None]
        inside = ((at[0] >= -0.5) & (at[0] <= at.new_tensor(small[0].geometry.shape) - 0.5)).all(-1)
        values = [sampled(torch.from_numpy(one.voxels)[None, None], at, "border")[0, 0] for one in small]
        return torch.stack([*values, inside.float()])

    def images(self, scan: Volume, face: np.ndarray) -> Tensor:
        """(3, *grid): the scan clipped and standardised, the same with no face, and 1 where the scan reaches."""
        box = self.box(scan.geometry)
        image, gone, inside = self.onto(scan, box, [scan.voxels[box.slices], face[box.slices]])
        some = sample(image.numpy())[sample(inside.numpy()) > 0]
        low, high = np.percentile(some, PERCENTILES).tolist() if len(some) else (0, 1)
        some = some.clip(low, high) if len(some) else np.zeros(1)
        mean, deviation = float(some.mean()), float(some.std()) or 1.0
        image = (image.clamp(low, high) - mean) / deviation
        return torch.stack([image, image.masked_fill(gone > 0.5, (low - mean) / deviation), inside]) * inside

    def labels(self, example: Example) -> Tensor:
        """(2, classes, *grid), from 0 to 1: how far each voxel is known to be each class, and known not to be."""
        box, allowed = self.box(example.scan.geometry), example.allowed
        codes = example.codes[box.slices]
        present = np.flatnonzero(np.bincount(codes.ravel())).tolist()
        *shares, inside = self.onto(example.scan, box, [codes == code for code in present])
        meanings = np.stack([allowed & (allowed.sum(1, keepdims=True) == 1), ~allowed])[:, present]
        return torch.einsum("kdc,d...->kc...", torch.from_numpy(meanings).float(), torch.stack(shares) * inside)

    def back(self, probabilities: Tensor, geometry: Geometry) -> Iterator[tuple[tuple[slice, ...], Tensor]]:
        """Runs of the scan's voxels, each with its probabilities (classes, *size). Off the grid all is background."""
        box, own = self.box(geometry), self.grid.geometry
        inverse, to_indices = np.linalg.inv(self.matrix), np.linalg.inv(own.steps)
        plane = np.moveaxis(np.mgrid[box.slices[1:]], 0, -1) @ geometry.steps[1:] @ inverse[:3, :3].T @ to_indices
        firsts = (moved(geometry.origins, inverse) - own.origins[0]) @ to_indices
        offsets, starts = (torch.from_numpy(part).to(probabilities) for part in (plane, firsts))
        for first in range(box.start[0], box.stop[0], run := max(1, SLAB_VOXELS // plane[..., 0].size)):
            slices = slice(first, min(first + run, box.stop[0]))
            structures = sampled(probabilities[None, 1:], (starts[slices, None, None] + offsets)[None])[0]
            yield (slices, *box.slices[1:]), torch.cat([1 - structures.sum(0, keepdim=True), structures])
