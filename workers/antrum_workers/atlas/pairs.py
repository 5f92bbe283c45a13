"""Drawing pairs of aligned scans."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from antrum_workers.atlas.warping import sampled, voxel_indices
from antrum_workers.plan import Plan
from antrum_workers.transforms.augment import BRIGHTNESS, CONTRAST, NOISE, Noise, random_warp

LABELLED_SHARE = 0.5
"""Of the pairs that may be any two scans, at least this share has a labelled one. A large pool would crowd them out."""
SHIFT = 0.02
"""Of the grid's sides."""


class Scan(NamedTuple):
    images: Tensor
    """See `Placing.images`."""
    labels: Tensor | None
    """See `Placing.labels`."""


class Kept(NamedTuple):
    """A `Scan` in files, so that a pool need not fit in memory."""

    images: Path
    labels: Path | None

    @classmethod
    def of(cls, scan: Scan, stem: Path) -> Self:
        np.save(images := stem.with_suffix(".images.npy"), scan.images.half().numpy())
        if scan.labels is None:
            return cls(images, None)
        np.save(labels := stem.with_suffix(".labels.npy"), (255 * scan.labels).round().byte().numpy())
        return cls(images, labels)

    def read(self, device: torch.device) -> Scan:
        images, *labels = (torch.from_numpy(np.load(path)).to(device).float() for path in self if path)
        return Scan(images, labels[0] / 255 if labels else None)


class Pairs:
    def __init__(self, scans: Sequence[Kept], plan: Plan, seed: Sequence[int], device: torch.device) -> None:
        self._scans, self._labelled = scans, [scan for scan in scans if scan.labels]
        self._plan, self._device, self._rng = plan, device, np.random.default_rng(seed)
        self._noise = Noise(int(np.prod(plan.patch)), self._rng, device) if plan.augmentation else None

    def __call__(self, *, labelled: int) -> tuple[Scan, Scan]:
        """A moving scan and a fixed one, the first `labelled` of which have labels."""
        rng = self._rng
        first = self._labelled if labelled or rng.random() < LABELLED_SHARE else self._scans
        moving = first[int(rng.integers(len(first)))]
        others = [scan for scan in (self._labelled if labelled > 1 else self._scans) if scan != moving] or [moving]
        warps = [self._warp() for _ in range(2)] if labelled > 1 else [self._warp() if labelled else None] * 2
        pair = moving, others[rng.integers(len(others))]
        one, other = (self._varied(kept.read(self._device), warp) for kept, warp in zip(pair, warps, strict=True))
        return one, other

    def _warp(self) -> Tensor | None:
        if not self._noise:
            return None
        shape, rng = self._plan.patch, self._rng
        warp, middle = random_warp(rng, self._plan), (np.array(shape) - 1) / 2
        shift = middle - warp @ middle + rng.normal(0, SHIFT, 3) * shape
        with torch.autocast(self._device.type, enabled=False):
            at = voxel_indices(shape, self._device)
            return (at @ at.new_tensor(warp.T) + at.new_tensor(shift))[None]

    def _varied(self, scan: Scan, at: Tensor | None) -> Scan:
        if at is None or self._noise is None:
            return scan
        images, (contrast, brightness, grain) = sampled(scan.images[None], at)[0], self._noise(3)
        changes = BRIGHTNESS * brightness + NOISE * grain * self._noise(*images.shape[1:])
        images[:2] = (images[:2] * (1 + CONTRAST * contrast) + changes) * images[2]
        labels = scan.labels
        return Scan(images, None if labels is None else sampled(labels.flatten(0, 1)[None], at).view_as(labels))
