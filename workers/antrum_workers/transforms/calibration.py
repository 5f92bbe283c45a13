"""Finding air and soft tissue in a CT whose values may not be Hounsfield units."""

from typing import NamedTuple

import numpy as np

AIR_HU = -1000.0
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


class Levels(NamedTuple):
    """The stored values of air and of soft tissue."""

    air: float
    tissue: float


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
