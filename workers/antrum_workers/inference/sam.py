"""Segment Anything and its fine-tuned kin, such as MedSAM, through transformers."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

LEAST_QUALITY, LEAST_STABILITY, MOST_OVERLAP = 0.88, 0.95, 0.7
"""The thresholds of SAM's own automatic masks."""
PROMPTS_AT_ONCE = 16


class Sam:
    """`see` a slice, then ask for its masks. Encoding the slice is nearly all of the work."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import SamImageProcessorPil, SamModel

        self._model = SamModel.from_pretrained(folder, local_files_only=True).eval().to(device)
        self._processor, self._device = SamImageProcessorPil.from_pretrained(folder, local_files_only=True), device

    @torch.inference_mode()
    def see(self, grey: np.ndarray) -> None:
        """A slice of uint8."""
        inputs = self._processor(grey[..., None].repeat(3, 2), input_data_format="channels_last", return_tensors="pt")
        self._shape, self._padded = grey.shape, inputs["pixel_values"].shape[2:]
        self._resized = inputs["reshaped_input_sizes"][0].tolist()
        self._embedding = self._model.get_image_embeddings(inputs["pixel_values"].to(self._device))

    @torch.inference_mode()
    def in_box(self, start: tuple[int, ...], stop: tuple[int, ...]) -> np.ndarray:
        """The mask for a box of rows and columns."""
        corners = (np.array([start, stop]) * self._resized / self._shape)[:, ::-1].reshape(1, 1, 4)
        box = torch.tensor(corners.tolist(), device=self._device)
        answer = self._model(image_embeddings=self._embedding, input_boxes=box, multimask_output=False)
        return self._masks(answer.pred_masks[0, 0])[0]

    @torch.inference_mode()
    def everything(self, points: int) -> list[np.ndarray]:
        """The sure and stable masks for a grid of points, less those that repeat a surer one."""
        along = (torch.arange(points, device=self._device) + 0.5) / points
        grid = torch.cartesian_prod(along * self._resized[1], along * self._resized[0])
        found: list[tuple[float, Tensor]] = []
        for prompts in grid.split(PROMPTS_AT_ONCE):
            answer = self._model(image_embeddings=self._embedding, input_points=prompts[None, :, None])
            logits, quality = answer.pred_masks[0].flatten(0, 1), answer.iou_scores.flatten()
            stability = (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clamp_min(1)
            good = (quality >= LEAST_QUALITY) & (stability >= LEAST_STABILITY)
            found += zip(quality[good].tolist(), logits[good], strict=True)
        kept: list[np.ndarray] = []
        for _, logits in sorted(found, key=lambda pair: -pair[0]):
            mask = self._masks(logits[None])[0]
            if mask.any() and all((mask & other).sum() <= MOST_OVERLAP * (mask | other).sum() for other in kept):
                kept.append(mask)
        return kept

    def _masks(self, logits: Tensor) -> np.ndarray:
        whole = interpolate(logits[None], self._padded, mode="bilinear")[..., : self._resized[0], : self._resized[1]]
        return (interpolate(whole, self._shape, mode="bilinear", antialias=True)[0] > 0).cpu().numpy()
