"""Segmenting a scan. Rounds, `antrum segment`, `antrum evaluate` and the MLflow model all come here."""

from collections.abc import Callable, Iterator
from math import log

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from antrum.errors import AntrumError
from antrum.imaging.geometry import Volume
from antrum_workers.hardware import device_of, keep_freed_memory, mixed_precision
from antrum_workers.inference.cleaning import clean
from antrum_workers.inference.model import Model
from antrum_workers.networks import NETWORKS
from antrum_workers.networks.layers import for_prediction
from antrum_workers.transforms.frame import Frame, along, network_input

PASS_VALUES = 2**25
"""The most values in the widest layer of one pass of a 3D network: 128 MB, of which a few are alive at once."""
SLICE_PASS_VALUES = 2**22
"""The same for a 2D network, which loses nothing by small passes that stay in the processor's cache."""
GPU_BYTES_A_VALUE = 128
"""On a GPU, a pass may be as large as this allows of its memory."""
SLAB_VALUES = 2**26
"""The most logits held at once for a 3D network. A long scan is done in slabs."""

Watch = Callable[[Frame, slice, Tensor], None]
"""It is shown each run of the frame's slices, with the network's outputs for them."""


def entropy_of(logits: Tensor) -> Tensor:
    """From 0 to 1, over the first axis."""
    logs = logits.contiguous().log_softmax(0)
    return (logs.exp() * logs).sum(0).mul_(-1 / log(len(logits)))


class Predictor:
    def __init__(self, model: Model) -> None:
        keep_freed_memory()
        self.model, self._network = model, for_prediction(model.network)
        self.structures = model.structures
        self.modality = model.plan.modality
        self._values = np.array([0, *model.structures], np.uint8)
        self._width = max(model.plan.widths[0] * (1 if model.plan.network == "unet" else 2), len(self._values))
        self._device = device_of(model.network)
        self._pass_values = PASS_VALUES if model.plan.dimensions == 3 else SLICE_PASS_VALUES
        if self._device.type == "cuda":
            self._pass_values = min(torch.cuda.mem_get_info(self._device)[1] // GPU_BYTES_A_VALUE, 2**28)

    def by(self, way: str, atlases: int | None = None) -> "Predictor":
        """The same model, predicting in one of `antrum.registry.WAYS`."""
        if way != "network" or atlases is not None:
            raise AntrumError("this model has no atlases. Train one that has with --recipe deepatlas.")
        return self

    def segment(self, scan: Volume, uncertainty: np.ndarray | None = None, watch: Watch | None = None) -> np.ndarray:
        """The scan's mask on its own grid: uint8, in the structures' values.

        Args:
            uncertainty: uint8 zeros of the scan's shape, to be filled with each voxel's entropy from 0 to 255.
        """
        labels = self.raw(scan, uncertainty, watch)
        clean(labels, self.model.cleaning, scan.geometry)
        return labels

    def raw(self, scan: Volume, uncertainty: np.ndarray | None = None, watch: Watch | None = None) -> np.ndarray:
        """The same before post-processing."""
        frame = Frame.of(scan, self.model.plan)
        labels = np.zeros(scan.geometry.shape, np.uint8)
        for slices, outputs in self._slabs(frame, frame.image(scan.voxels, self._device)):
            logits = outputs[: len(self._values)]
            frame.view(labels)[slices] = self._values[logits.max(0).indices.byte().cpu().numpy()]
            if uncertainty is not None:
                frame.view(uncertainty)[slices] = entropy_of(logits).mul_(255).round_().byte().cpu().numpy()
            if watch:
                watch(frame, slices, outputs)
        return labels

    @torch.inference_mode()
    def _slabs(self, frame: Frame, image: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Runs of the cropped scan's slices, with their logits (classes, slices, rows, columns) on the scan's grid."""
        plan, back, side = self.model.plan, frame.backward(), frame.side().to(image.device).expand(len(image), -1, -1)
        count, area = frame.crop.shape[0], max(image[0].numel(), frame.crop.shape[1] * frame.crop.shape[2])
        if plan.dimensions == 2:
            run, halo = max(1, self._pass_values // (self._width * area)), plan.patch[0] // 2
            image = pad(image, (0, 0, 0, 0, halo, halo))
        else:
            most = SLAB_VALUES * min(count, len(image)) // (len(self._values) * area * len(image))
            run, halo = max(plan.patch[0], most), plan.patch[0] // 4
        for first in range(0, count, run):
            slices = slice(first, min(first + run, count))
            if plan.dimensions == 2:
                stacks = image[first : slices.stop + 2 * halo].unfold(0, plan.patch[0], 1).movedim(-1, 1)
                logits = self._run(stacks, side[slices, None]).movedim(0, 1)
            else:
                needed = torch.arange(first, slices.stop) if back[0] is None else back[0][slices].any(0).nonzero()
                low, high = int(needed.min()), int(needed.max()) + 1
                seen = slice(max(low - halo, 0), high + halo)
                logits = self._run(image[None, seen], side[None, seen])[0, :, low - seen.start : high - seen.start]
                logits = along(logits, 1, None if back[0] is None else back[0][slices, low:high])
            yield slices, along(along(logits, 2, back[1]), 3, back[2])

    def _run(self, images: Tensor, sides: Tensor) -> Tensor:
        """The network's logits for inputs of any size: at once if memory allows, else window by window."""
        plan, network = self.model.plan, self._network
        device, size = self._device, images.shape[-plan.dimensions :]
        inputs = network_input(images.float(), sides, plan)
        patch, windowed = plan.patch[-plan.dimensions :], NETWORKS[plan.network].windowed
        extra = (np.subtract(patch, size).clip(0) if windowed else np.negative(size) % plan.multiple).tolist()
        inputs = pad(inputs, [n for more in reversed(extra) for n in (more // 2, more - more // 2)])
        window = np.array(patch if windowed else inputs.shape[2:])
        most = max(PASS_VALUES, self._pass_values)
        while window.prod() * self._width > most and (window > patch).any():
            axis = np.argmax(window / patch)
            window[axis] -= plan.multiple[axis]
        with mixed_precision(device):
            if tuple(window) == inputs.shape[2:]:
                logits = network(inputs)
            else:
                from monai.inferers import sliding_window_inference  # takes seconds to import

                at_once = max(1, int(self._pass_values // (window.prod() * self._width)))
                logits = sliding_window_inference(inputs, window.tolist(), at_once, network, 0.2, "gaussian")
        return logits[..., *(slice(more // 2, more // 2 + n) for more, n in zip(extra, size, strict=True))].float()
