"""Bringing scans to one intensity scale, and finding the body in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from antrum.imaging.box import Box
from antrum_workers.transforms.calibration import AIR_HU, TISSUE_HU, is_windowed, wrong_levels

SAMPLE_VOXELS = 2**17
BODY_HU = -400.0
"""Brighter than air, lung and foam cushions; darker than fat."""
BODY_MARGIN_MM = 8.0
CLAHE_TILES = (8, 8)


def sample(voxels: np.ndarray) -> np.ndarray:
    """An even spread of about `SAMPLE_VOXELS` values."""
    step = max(1, round((voxels.size / SAMPLE_VOXELS) ** (1 / 3)))
    return voxels[::step, ::step, ::step].astype(np.float32).ravel()


@dataclass(frozen=True)
class Scale:
    """The linear map from one scan's stored values to Hounsfield units or, for MR, to its own standard scores."""

    gain: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, voxels: np.ndarray, modality: str) -> "Scale":
        values = sample(voxels)
        if modality == "ct":
            if (levels := wrong_levels(values)) is None:
                return cls()
            gain = (TISSUE_HU - AIR_HU) / (levels.tissue - levels.air)
            return cls(gain, AIR_HU - gain * levels.air)
        deviation = float(values.std()) or 1.0
        return cls(1 / deviation, -float(values.mean()) / deviation)

    def __call__(self, voxels: np.ndarray) -> np.ndarray:
        values = voxels.astype(np.float32, order="C")
        if self != Scale():
            values *= self.gain
            values += self.offset
        return values


def equalised(slices: np.ndarray, window: Sequence[float], clip_limit: float) -> np.ndarray:
    """CLAHE of each slice, as an 8-bit picture of the `window` that holds its values."""
    import cv2  # a bare GPU host has none

    clahe, step = cv2.createCLAHE(clip_limit, CLAHE_TILES), (window[1] - window[0]) / 255
    pictures = ((slices - window[0]) / step).round().astype(np.uint8)
    return np.stack([clahe.apply(picture) for picture in pictures]).astype(np.float32) * step + window[0]


def body_box(voxels: np.ndarray, scale: Scale, positions: list[np.ndarray]) -> Box:
    """The box around all that is denser than air in a CT, with a margin. `positions` gives each axis's slices in mm."""
    if is_windowed(sample(voxels)):  # skin and fat may be as black as air
        return Box.whole(voxels.shape)
    threshold = (BODY_HU - scale.offset) / scale.gain
    box = Box.around(voxels > (round(threshold) if voxels.dtype.kind in "iu" else threshold))
    if box is None:
        return Box.whole(voxels.shape)
    margin = [round(BODY_MARGIN_MM * (len(at) - 1) / (at[-1] - at[0])) if len(at) > 1 else 0 for at in positions]
    return box.grown(margin, voxels.shape)
