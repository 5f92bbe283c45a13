"""Prepared scans on disk, and batches of patches drawn from them."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from antrum_workers.plan import Plan, model_axes
from antrum_workers.training.targets import Example
from antrum_workers.transforms.augment import random_warp, vary_intensity, vary_neighbours
from antrum_workers.transforms.frame import Frame, network_input

CENTRES = 2000
"""How many places to centre patches on are kept, for each structure of a scan and for its labelled part."""


class Batch(NamedTuple):
    inputs: Tensor
    allowed: Tensor
    """See `antrum_workers.losses`."""


@dataclass(frozen=True)
class Prepared:
    """An example on the model's grid. Its arrays are files, mapped when read, so a pool need not fit in memory."""

    stem: Path
    shape: tuple[int, ...]
    code_type: np.dtype
    allowed: np.ndarray
    side: Tensor
    structures: list[np.ndarray]
    """For each structure that is present, indices (n, 3) of some of its voxels."""
    labelled: np.ndarray
    """Indices (n, 3) of some labelled voxels."""
    slices: int
    """How many slices have labels."""

    @classmethod
    def of(cls, example: Example, plan: Plan, folder: Path) -> "Prepared | None":
        """None if no label lies in the part of the scan that the model sees."""
        frame, rng = Frame.of(example.scan, plan), np.random.default_rng(0)
        codes = frame.nearest(example.codes)
        if not codes.any():
            return None
        stem = folder / uuid.uuid4().hex
        frame.image(example.scan.voxels).contiguous().numpy().tofile(f"{stem}.image")
        codes.tofile(f"{stem}.codes")

        def some(where: np.ndarray) -> np.ndarray:
            """Slice by slice, so that no index of the whole volume is ever held."""
            counts = np.count_nonzero(where, axis=(1, 2))
            picks = rng.multinomial(CENTRES, counts / counts.sum())
            flat = [k * where[k].size + rng.choice(np.flatnonzero(where[k]), n) for k, n in enumerate(picks) if n]
            return np.column_stack(np.unravel_index(np.concatenate(flat), where.shape))

        masks = (codes == code for code in range(2, example.allowed.shape[1] + 1))
        structures = [some(mask) for mask in masks if mask.any()]
        slices = int(codes.any(axis=(1, 2)).sum())
        return cls(stem, codes.shape, codes.dtype, example.allowed, frame.side(), structures, some(codes > 0), slices)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The image and its codes. Mapping them anew each time keeps few files open and little memory resident."""
        return (
            np.memmap(f"{self.stem}.image", np.float16, "r", shape=self.shape).view(np.ndarray),
            np.memmap(f"{self.stem}.codes", self.code_type, "r", shape=self.shape).view(np.ndarray),
        )


class Sampler:
    """Draws batches with equal shares from each of `groups`. Half of the patches are centred near a structure."""

    def __init__(
        self, groups: Sequence[Sequence[Prepared]], plan: Plan, seed: int, device: torch.device, *, augment: bool = True
    ) -> None:
        self._groups = [group for group in groups if group]
        self._plan, self._device, self._augment = plan, device, augment
        self._rng = np.random.default_rng(seed)
        self._generator = torch.Generator(device).manual_seed(seed)
        self._drawn = 0
        self._patch = np.array(plan.patch)
        offsets = [torch.arange(size) - (size - 1) / 2 for size in plan.patch]
        self._offsets = torch.stack(torch.meshgrid(*offsets, indexing="ij"), -1)
        self._corners = np.array(list(product((-1, 1), repeat=3))) * (self._patch - 1) / 2

    def __call__(self) -> Batch:
        patches = zip(*(self._draw() for _ in range(self._plan.batch)), strict=True)
        images, sides, allowed = (torch.stack(patch).to(self._device) for patch in patches)
        if self._augment:
            images, sides = vary_intensity(images, sides, self._generator)
        return Batch(network_input(images, sides, self._plan.dimensions), allowed)

    def _draw(self) -> tuple[Tensor, Tensor, Tensor]:
        rng, plan, number = self._rng, self._plan, self._drawn
        self._drawn += 1
        # Shifting the groups by one each pair gives every group both kinds of patch, even in batches of two.
        group = self._groups[(number + number // 2) % len(self._groups)]
        on_structure = number % 2 == 0 and any(scan.structures for scan in group)
        # The root lets a few corrected slices count beside a fully drawn scan.
        weights = np.sqrt([scan.slices * (bool(scan.structures) or not on_structure) for scan in group])
        scan = group[rng.choice(len(group), p=weights / weights.sum())]
        places = scan.structures[rng.integers(len(scan.structures))] if on_structure else scan.labelled
        image, codes = scan.arrays()
        start = self._start(places[rng.integers(len(places))], np.array(image.shape))
        warp = random_warp(rng, np.array(plan.spacing), plan.dimensions) if self._augment else None
        if warp is None:
            pixels, target = _cut(image, start, start + self._patch), _cut(codes, start, start + self._patch)
        else:
            pixels, target = self._warped(image, codes, start, warp)
        across = model_axes(plan.plane).index(2)
        columns = np.arange(plan.patch[across]) + start[across]
        side = scan.side.index_select(across, torch.from_numpy(columns.clip(0, image.shape[across] - 1)))
        allowed = scan.allowed.T
        if self._augment and plan.mirror and rng.random() < 0.5:
            pixels, side, target = pixels.flip(across), -side.flip(across), target.flip(across)
            allowed = allowed[list(plan.mirror)]
        if plan.dimensions == 2:
            target = target[len(target) // 2]
            pixels = vary_neighbours(rng, pixels) if self._augment else pixels
        return pixels, side, torch.from_numpy(allowed.take(target.numpy().astype(np.intp), 1))

    def _start(self, place: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """The corner of a patch that holds `place` and hangs over the scan's edge by an eighth at most."""
        start = place - self._patch // 2 + self._rng.integers(-(self._patch // 4), self._patch // 4 + 1)
        slack, room = self._rng.integers(-(self._patch // 8), self._patch // 8 + 1), shape - self._patch
        start = np.where(room >= 0, start.clip(np.minimum(slack, 0), room + np.maximum(slack, 0)), room // 2 + slack)
        if self._plan.dimensions == 2:
            start[0] = place[0] - self._patch[0] // 2
        return start

    def _warped(
        self, image: np.ndarray, codes: np.ndarray, start: np.ndarray, warp: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        centre = start + (self._patch - 1) / 2
        reach = centre + self._corners @ warp.T
        low, high = np.floor(reach.min(0)).astype(int), np.ceil(reach.max(0)).astype(int) + 1
        to_unit = 2 / (high - low)
        matrix, shift = (warp.T * to_unit)[:, ::-1], ((centre - low + 0.5) * to_unit - 1)[::-1]
        grid = self._offsets @ torch.tensor(matrix.tolist()) + torch.tensor(shift.tolist())
        pixels, target = _cut(image, low, high), _cut(codes, low, high)
        if self._plan.dimensions == 2:
            grid, target = grid[0, ..., :2], target[len(target) // 2, None]
            return _sampled(pixels, grid, "bilinear"), _sampled(target, grid, "nearest")
        return _sampled(pixels[None], grid, "bilinear")[0], _sampled(target[None], grid, "nearest")[0]


def _sampled(channels: Tensor, grid: Tensor, mode: str) -> Tensor:
    return grid_sample(channels[None], grid[None], mode, align_corners=False)[0]


def _cut(array: np.ndarray, low: np.ndarray, high: np.ndarray) -> Tensor:
    """A box of the array as float32. Outside the array it is zero: the mean intensity, or the code for unlabelled."""
    box = torch.zeros((high - low).tolist())
    first, stop = np.maximum(low, 0), np.minimum(high, array.shape)
    box[tuple(map(slice, first - low, stop - low))] = torch.from_numpy(np.array(array[tuple(map(slice, first, stop))]))
    return box
