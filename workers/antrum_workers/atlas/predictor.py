"""Segmenting a raw scan with an atlas model, in any of its ways."""

import hashlib
from collections.abc import Callable
from copy import copy
from typing import Self, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from antrum.alignment.motion import Aligner
from antrum.alignment.template import Template
from antrum.errors import AntrumError, Unaligned
from antrum.imaging.face import face
from antrum.imaging.geometry import Volume
from antrum_workers.atlas.carried import Atlas
from antrum_workers.atlas.networks import DeepAtlas
from antrum_workers.atlas.views import Placing
from antrum_workers.atlas.warping import warped
from antrum_workers.hardware import mixed_precision
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor, entropy_of


def fingerprint(scan: Volume) -> bytes:
    parts = scan.voxels, scan.geometry.origins, scan.geometry.steps
    return b"".join(hashlib.sha256(np.ascontiguousarray(part).data).digest() for part in parts)


class AtlasPredictor(Predictor):
    def __init__(self, model: Model, atlas: Atlas) -> None:
        super().__init__(model)
        self._atlas, self._way, self._count = atlas, "network", len(atlas.images)
        self._align = Aligner(Template(atlas.template_grid, atlas.template.numpy(), self.modality), scaled=atlas.scaled)
        self._seen = WeakKeyDictionary[Volume, tuple[Placing, Tensor]]()
        """Shared by all the ways, so that a scan is aligned once."""

    def by(self, way: str, atlases: int | None = None) -> Self:
        carried = len(self._atlas.images)
        if way == "propagation" and not self._atlas.registers:
            raise AntrumError("this model was trained with anatomy_weight 0, so it has no registration network.")
        if atlases is not None and not 1 <= atlases <= carried:
            raise AntrumError(f"this model can use from 1 to {carried} atlases, not {atlases}.")
        other = copy(self)
        other._way, other._count = way, atlases or carried
        return other

    @torch.inference_mode()
    def raw(self, scan: Volume, uncertainty: np.ndarray | None = None, watch: Callable | None = None) -> np.ndarray:
        """Labels are decided on the scan's own grid. Raises `Unaligned`."""
        placing, images = self._placed(scan)
        with mixed_precision(self._device):
            probabilities = self._probabilities(images.to(self._device))
        labels = np.zeros(scan.geometry.shape, np.uint8)
        for slices, own in placing.back(probabilities, scan.geometry):
            labels[slices] = self._values[own.max(0).indices.byte().cpu().numpy()]
            if uncertainty is not None:
                uncertainty[slices] = entropy_of(own.clamp_min(1e-9).log()).mul_(255).round_().byte().cpu().numpy()
        return labels

    def _placed(self, scan: Volume) -> tuple[Placing, Tensor]:
        if scan not in self._seen:
            known = self._atlas.known
            if (matrix := known.get(fingerprint(scan)) if known else None) is None:
                if fault := (alignment := self._align(scan)).fault():
                    raise Unaligned(fault)
                matrix = alignment.matrix
            placing = Placing(self._atlas.grid, matrix)
            self._seen[scan] = placing, placing.images(scan, face(scan, self.modality))
        return self._seen[scan]

    def _probabilities(self, images: Tensor) -> Tensor:
        networks = cast(DeepAtlas, self._network)
        if self._way == "network":
            return networks.probabilities(images[:1])[0]
        total = images.new_zeros(len(self._values), *images.shape[1:])
        for image, labels in zip(self._atlas.images[: self._count], self._atlas.labels, strict=False):
            votes = one_hot(labels.to(images.device).long(), len(total)).movedim(-1, 0).float()
            if self._way == "propagation":
                votes = warped(votes[None], networks.displacement(image[None].to(images), images[1:2]))[0]
            total += votes
        return total / self._count
