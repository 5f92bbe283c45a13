"""Equalising slices, and finding the body in a scan."""

from collections.abc import Sequence

import numpy as np

from antrum.imaging.box import Box
from antrum.imaging.calibration import BODY_HU, Scale, is_windowed, sample

BODY_MARGIN_MM = 8.0
CLAHE_TILES = (8, 8)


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
