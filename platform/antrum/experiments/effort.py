"""How much contour an expert has to draw to get from the mask that they are shown to the right one."""

from collections.abc import Sequence

import numpy as np


def redrawn_mm(shown: np.ndarray, right: np.ndarray, spacing: Sequence[float]) -> float:
    """Of two 2D masks: the longer of the contour that is added and that is taken away, or all if that is less.

    A contour is the pixel edges between two labels, and it is kept only where both of those labels stay.
    """
    whole = added = removed = 0.0
    for axis, edge_mm in enumerate(reversed(spacing)):
        old, new = (np.moveaxis(np.pad(mask, 1), axis, 0) for mask in (shown, right))
        was, becomes = old[1:] != old[:-1], new[1:] != new[:-1]
        changed = (old[1:] != new[1:]) | (old[:-1] != new[:-1])
        whole += edge_mm * np.count_nonzero(becomes)
        added += edge_mm * np.count_nonzero(becomes & changed)
        removed += edge_mm * np.count_nonzero(was & changed)
    return float(min(whole, max(added, removed)))
