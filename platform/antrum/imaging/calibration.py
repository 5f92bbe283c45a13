"""Bringing scans to one intensity scale, even a CT whose values are not Hounsfield units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

AIR_HU = -1000.0
BODY_HU = -400.0
"""Brighter than air, lung and foam cushions; darker than fat."""
TISSUE_HU = 40.0
BONE_HU = 150.0
"""Brighter than any soft tissue."""
AIR_TOLERANCE_HU = 200.0
TISSUE_TOLERANCE_HU = 160.0
"""A calibrated scan's commonest tissue may be fat, or an organ full of contrast agent."""
LEAST_CONTRAST = 300.0
"""In stored values. Two peaks that lie closer are fat and muscle."""
LEAST_SHARE = 0.01
"""Of the voxels. Fewer make neither a peak nor padding."""
PEAK_WIDTH = 0.12
"""How far air and soft tissue spread about their peaks, as a share of the way from one to the other."""
BINS = 256
SAMPLE_VOXELS = 2**17


class Levels(NamedTuple):
    """The stored values of air and of soft tissue."""

    air: float
    tissue: float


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


def is_windowed(values: np.ndarray) -> bool:
    """Whether these are the grey levels of 8-bit pictures. No CT with that much contrast stays in their range."""
    return bool(values.min() >= 0 and values.max() <= 255 and np.ptp(values) >= 128)


def wrong_levels(values: np.ndarray) -> Levels | None:
    """The levels in a sample of a scan, if they are plain to see and plainly not those of Hounsfield units."""
    floor = float(values.min())
    inner = values[(values > floor) & (values < values.max())]
    if len(inner) < BINS or inner.min() == inner.max():
        return None
    darkest, second, highest = _peaks(inner)
    if is_windowed(values):
        unclipped_air = second is not None and darkest - floor < 2 * PEAK_WIDTH * (second - floor)
        return Levels(darkest, second) if second is not None and unclipped_air else Levels(floor, highest)
    blank, tail = np.count_nonzero(values == floor), float(np.quantile(inner, 0.002))
    if second is not None and _is_plain(levels := Levels(darkest, second), inner):
        width = PEAK_WIDTH * (second - darkest)
        if tail - floor < width and blank > np.count_nonzero(np.abs(inner - darkest) < width):
            levels = Levels(floor, second)  # the air is clipped, and the peak above it may be lung
        # Beside a peak of lung, the airways still reach down to air.
        right_air = levels.air >= AIR_HU - AIR_TOLERANCE_HU and min(tail, levels.air) <= AIR_HU + AIR_TOLERANCE_HU
    else:
        # The lowest value may be clipped air or any padding, so only the tissue can show that the scale is wrong.
        levels, right_air = Levels(floor, highest), True
        if blank < LEAST_SHARE * len(values) or highest <= AIR_HU + AIR_TOLERANCE_HU or not _is_plain(levels, values):
            return None
    return None if right_air and abs(levels.tissue - TISSUE_HU) <= TISSUE_TOLERANCE_HU else levels


def _peaks(values: np.ndarray) -> tuple[float, float | None, float]:
    """The histogram's darkest peak, the one that stands highest over the valley after that, and the highest of all."""
    low, high = np.quantile(values, (0.001, 0.995)).tolist()
    width = (high - low) / BINS or 1.0
    if (values == values.round()).all():
        width = float(np.ceil(width))  # or bins would hold unequally many whole numbers
    counts, edges = np.histogram(values, low + width * (np.arange(BINS + 10) - 4.5))
    shares = np.convolve(counts / len(values), np.hanning(9), "same")
    centres = edges[:-1] + width / 2
    highest = int(shares.argmax())
    # A peak has ended once the histogram has fallen to half of it.
    summit = np.maximum.accumulate(shares)
    ended = np.flatnonzero((summit >= LEAST_SHARE) & (shares < summit / 2))
    darkest = int(shares[: ended[0]].argmax()) if len(ended) else highest
    after = shares[darkest:]
    rise = after - np.minimum.accumulate(after)
    second = float(centres[darkest + rise.argmax()]) if rise.max() >= LEAST_SHARE else None
    return float(centres[darkest]), second, float(centres[highest])


def _is_plain(levels: Levels, values: np.ndarray) -> bool:
    """Whether both are narrow peaks with bone beyond them, unlike tissue and bone in a crop, or a dry skull in air."""
    if levels.tissue - levels.air < LEAST_CONTRAST:
        return False
    at = (values - levels.air) / (levels.tissue - levels.air)
    air, tissue, dark = np.abs(at) < PEAK_WIDTH, np.abs(at - 1) < PEAK_WIDTH, at < 0.5
    narrow = air.sum() >= dark.sum() / 2 and tissue.sum() >= (~dark).sum() / 3
    return bool(narrow and np.mean(at[~dark] > 1 + 2 * PEAK_WIDTH) >= LEAST_SHARE)
