"""Segmenting a scan of the pool, and measuring what a selection strategy needs of it."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from antrum.imaging.geometry import Volume
from antrum.selection.tiles import IN_DOUBT, Measures, Tiling
from antrum_workers.inference.choosing import predictor_for
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor, entropy_of
from antrum_workers.plan import model_axes
from antrum_workers.transforms.frame import Frame

VIEWS = ((1, 0.85, False), (3, 1.15, True))
"""A shift in voxels, a contrast, and whether a model that was trained with mirrors is shown the mirror image."""
MOST_FEATURES = 16


class _Varied(Predictor):
    """Its strides make a network answer differently for a scan that is shifted by less than they are."""

    def __init__(self, model: Model, shift: int, contrast: float, mirrored: bool) -> None:
        super().__init__(model)
        self._shift, self._contrast, self._mirrored = shift, contrast, mirrored and model.plan.mirrors

    def _run(self, images: Tensor, sides: Tensor) -> Tensor:
        plan, sides = self.model.plan, sides.expand_as(images)
        across = model_axes(plan.plane).index(2) - 3
        if self._mirrored:
            images, sides = images.flip(across), -sides.flip(across)
        margins = [self._shift, 0] * plan.dimensions
        logits = super()._run(pad(images * self._contrast, margins), pad(sides, margins))
        logits = logits[:, :, *(slice(self._shift, None) for _ in range(plan.dimensions))]
        if self._mirrored:
            logits = logits[:, [*(plan.mirror or ())]].flip([across] if -across <= plan.dimensions else [])
        return logits


class _WithFeatures(Predictor):
    """After its logits come the features that the head made them from."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)

        def append(_: object, inputs: tuple[Tensor, ...], logits: Tensor) -> Tensor:
            return torch.cat([logits, inputs[0][:, :MOST_FEATURES].to(logits.dtype)], 1)

        self._network.get_submodule("head").register_forward_hook(append)


class Opinions:
    def __init__(self, model: Model, needs: str | None, teacher: Model | None = None) -> None:
        """`needs` is a `antrum.selection.Strategy`'s."""
        self._needs, self._structures = needs, list(model.structures)
        self._own = _WithFeatures(model) if needs == "features" else predictor_for(model)
        self._others = [Predictor(teacher)] if teacher and needs == "teacher" else []
        self._others += [_Varied(model, *view) for view in VIEWS if needs == "varied views"]
        self._others += [self._own.by("propagation")] if needs == "deepatlas" else []

    def of(self, scan: Volume, tiling: Tiling | None) -> tuple[np.ndarray, np.ndarray, Measures | None]:
        """The mask, each voxel's entropy from 0 to 255, and the measures of the tiling's candidates."""
        entropy, totals, classes = np.zeros(scan.geometry.shape, np.uint8), [], 1 + len(self._structures)

        def watch(frame: Frame, slices: slice, outputs: Tensor) -> None:
            unsure = entropy_of(outputs[:classes])
            playing = (255 * unsure >= IN_DOUBT) | (outputs[:classes].max(0).indices > 0)
            own, where = outputs[:, playing], playing.nonzero().cpu().numpy().T
            if self._needs == "features":
                values = torch.cat([own[classes:], own[classes:].square(), own.new_ones(1, own.shape[1])])
            else:
                values = own.softmax(0)[1:] * unsure[playing]
            indices = (np.broadcast_to(along, entropy.shape) for along in np.indices(entropy.shape, sparse=True))
            if tiling:
                voxels = [frame.view(along)[slices][*where] for along in indices]
                totals.append(tiling.totals(voxels, list(values.cpu().numpy())))

        watched = tiling and self._needs in ("class_doubt", "features")
        labels = self._own.segment(scan, entropy, watch if watched else None)
        if tiling is None:
            return labels, entropy, None
        measures = tiling.measured(labels, entropy, self._structures, [other.segment(scan) for other in self._others])
        if watched:
            total = np.sum(totals, 0)
            own: Any = total[:, :-1] / total[:, -1:].clip(1e-6) if self._needs == "features" else total
            measures = replace(measures, **{str(self._needs): own})
        return labels, entropy, measures
