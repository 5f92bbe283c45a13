"""Batches of patches. The CPU only cuts boxes out of prepared scans; the training device warps and varies them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from antrum_workers.plan import PLANNED, Plan, model_axes
from antrum_workers.training.prepared import Prepared
from antrum_workers.transforms import nnunet
from antrum_workers.transforms.augment import (
    Noise,
    neighbours,
    random_warp,
    vary_intensity,
    vary_scanner,
    vary_strongly,
)
from antrum_workers.transforms.frame import network_input

ON_STRUCTURE = (True, True, True, False)
"""The turn in which a group's patches are centred near a structure, or anywhere that is labelled."""
AS_IN_SCANS = (True, *[False] * 7)
"""For patches that are to score about as whole scans do, where a false alarm may be anywhere."""
OTHER_SCANNER = 3
"""For a model of thin walls, one patch in this many is made to look like another scanner's."""


class Batch(NamedTuple):
    inputs: Tensor
    allowed: Tensor
    """See `antrum_workers.losses`."""


class _Place(NamedTuple):
    """Where one patch comes from."""

    scan: Prepared
    centre: np.ndarray
    warp: np.ndarray
    """From the patch's voxel offsets to its scan's."""
    mirrored: bool


class Sampler:
    """Draws batches with equal shares from each of `groups`. If `strong`, all but the first's are varied much more."""

    def __init__(
        self,
        groups: Sequence[Sequence[Prepared]],
        plan: Plan,
        seed: int,
        device: torch.device,
        *,
        augment: bool = True,
        turns: Sequence[bool] = ON_STRUCTURE,
        strong: bool = False,
    ) -> None:
        self._groups = [group for group in groups if group]
        self._plan, self._device = plan if augment else replace(plan, augmentation=()), device
        self._planned = self._plan.augmentation == PLANNED
        # Patches may be cut in another thread, so what is done to them afterwards is drawn apart.
        self._rng, self._later_rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])
        self._noise = Noise(plan.batch * prod(plan.patch), self._later_rng, device)
        self._drawn, self._given, self._turns, self._strong = 0, 0, turns, strong
        self._patch, self._across = np.array(plan.patch), model_axes(plan.plane).index(2)
        self._corners = np.array(list(product((-1, 1), repeat=3))) * (self._patch - 1) / 2
        self._offsets = [torch.arange(size, device=device) - (size - 1) / 2 for size in plan.patch[-plan.dimensions :]]
        # The root lets a few corrected slices count beside a fully drawn scan.
        self._weights = [np.sqrt([scan.slices for scan in group]) for group in self._groups]
        self._drawn_on = [np.array([len(scan.structures) > 0 for scan in group]) for group in self._groups]
        # On a CPU, cutting ahead would only take a core from training.
        self._cutter = ThreadPoolExecutor(1) if device.type == "cuda" and self._groups else None
        self._ahead = self._cutter and self._cutter.submit(self._cuts)

    def __call__(self) -> Batch:
        if self._cutter and self._ahead:
            cuts, self._ahead = self._ahead.result(), self._cutter.submit(self._cuts)
        else:
            cuts = self._cuts()
        images, codes, matrices, shifts, sides, tables = (cut.to(self._device, non_blocking=True) for cut in cuts)
        plan = self._plan
        with torch.autocast(self._device.type, enabled=False):
            grid = shifts.mT  # coordinates first, so that the additions run along rows
            for offsets, row in zip(self._offsets, matrices.unbind(1), strict=True):
                grid = (grid[..., None] + (row[..., None] * offsets)[:, :, None]).flatten(2)
            grid = grid.unflatten(2, plan.patch[-plan.dimensions :]).movedim(1, -1)
            images = grid_sample(images.float(), grid, "bilinear", align_corners=False).view(plan.batch, *plan.patch)
            codes = grid_sample(codes.float(), grid, "nearest", align_corners=False).flatten(2).long()
            if self._planned:
                if plan.walls:
                    images[::OTHER_SCANNER] = vary_scanner(images[::OTHER_SCANNER], plan, self._noise)
                vary_intensity(images, sides, self._noise)
                for group in range(1, len(self._groups)) if self._strong else ():
                    vary_strongly(images[(group - self._given) % len(self._groups) :: len(self._groups)], self._noise)
                self._given += plan.batch
            else:
                nnunet.vary_intensity(images, plan, self._later_rng, self._noise)
        allowed = tables.gather(2, codes.expand(-1, tables.shape[1], -1)).unflatten(2, grid.shape[1:-1])
        return Batch(network_input(images, sides, plan), allowed)

    def _cuts(self) -> list[Tensor]:
        """For each patch: the box of image and of codes that it lies in, its map into that box, and what codes mean."""
        plan, places = self._plan, [self._place() for _ in range(self._plan.batch)]
        reach = np.array([place.centre + self._corners @ place.warp.T for place in places])
        lows = np.floor(reach.min(1)).astype(int)
        size = (np.ceil(reach.max(1)).astype(int) + 1 - lows).max(0)
        images = np.zeros((plan.batch, *size), np.float16)  # outside a scan: the mean intensity, and no label
        skipped = np.array([size[0] // 2 if plan.dimensions == 2 else 0, 0, 0])  # only the middle slice has a target
        codes = np.zeros((plan.batch, *size - 2 * skipped), np.int16)
        matrices, shifts, sides = [], [], []
        rows = max(len(place.scan.allowed) for place in places)
        tables = np.ones((plan.batch, places[0].scan.allowed.shape[1], rows), bool)
        for number, ((scan, centre, warp, mirrored), low) in enumerate(zip(places, lows, strict=True)):
            for whole, box, corner in zip(scan.arrays(), (images, codes), (low, low + skipped), strict=True):
                _copy(whole, corner.tolist(), box[number])
            matrices.append((warp.T * 2 / size)[-plan.dimensions :, ::-1][:, : plan.dimensions])
            shifts.append(((centre - low + 0.5) * 2 / size - 1)[None, ::-1][:, : plan.dimensions])
            length = plan.patch[self._across]
            side = scan.side.take(np.arange(length) + round(centre[self._across] - (length - 1) / 2), mode="clip")
            sides.append(
                (-side[::-1] if mirrored else side).reshape([-1 if n == self._across else 1 for n in range(3)])
            )
            tables[number, :, : len(scan.allowed)] = scan.allowed.T[
                list(plan.mirror or ()) if mirrored else slice(None)
            ]
        if plan.dimensions == 3:
            images, codes = images[:, None], codes[:, None]
        else:
            for stack, place in zip(images, places, strict=True):
                if self._planned:
                    stack[:] = stack[neighbours(self._rng, len(stack))]
                elif place.warp[0, 0] < 0:  # a sagittal stack, mirrored
                    stack[:] = stack[::-1]
        small = (np.array(values, np.float32) for values in (matrices, shifts, sides))
        cuts = [torch.from_numpy(array) for array in (images, codes, *small, tables)]
        return [cut.pin_memory() for cut in cuts] if self._cutter else cuts

    def _place(self) -> _Place:
        rng, plan = self._rng, self._plan
        turn, which = divmod(self._drawn, len(self._groups))
        self._drawn += 1
        # Shifting each group's turn by one mixes both kinds of patch, even in batches of two.
        on_structure = self._turns[(turn + which) % len(self._turns)] and self._drawn_on[which].any()
        weights = self._weights[which] * (self._drawn_on[which] if on_structure else 1)
        scan = self._groups[which][rng.choice(len(weights), p=weights / weights.sum())]
        voxels = scan.structures[rng.integers(len(scan.structures))] if on_structure else scan.labelled
        centre = self._start(voxels[rng.integers(len(voxels))], np.array(scan.shape)) + (self._patch - 1) / 2
        warp = (random_warp if self._planned else nnunet.random_warp)(rng, plan)
        if mirrored := bool(plan.mirrors and rng.random() < 0.5):
            warp[:, self._across] *= -1
        return _Place(scan, centre, warp, mirrored)

    def _start(self, voxel: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """The corner of a patch that holds `voxel` and hangs over the scan's edge by an eighth at most."""
        start = voxel - self._patch // 2 + self._rng.integers(-(self._patch // 4), self._patch // 4 + 1)
        slack, room = self._rng.integers(-(self._patch // 8), self._patch // 8 + 1), shape - self._patch
        start = np.where(room >= 0, start.clip(np.minimum(slack, 0), room + np.maximum(slack, 0)), room // 2 + slack)
        if self._plan.dimensions == 2:
            start[0] = voxel[0] - self._patch[0] // 2
        return start


def _copy(whole: np.ndarray, corner: list[int], box: np.ndarray) -> None:
    """Fill `box` with what lies from `corner` on, as far as that is inside `whole`."""
    inside = whole[*(slice(max(at, 0), at + size) for at, size in zip(corner, box.shape, strict=True))]
    box[*(slice(max(-at, 0), max(-at, 0) + size) for at, size in zip(corner, inside.shape, strict=True))] = inside
