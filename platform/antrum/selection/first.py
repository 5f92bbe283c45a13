"""Where to begin with no model: scans that stand for the others, and slices spread through what they show."""

import numpy as np

SIDE = 24
"""Of a thumbnail."""
GOLDEN = (5**0.5 - 1) / 2
MARGIN = 0.15
"""No slice is taken from this share of a scan's detail at either end."""


def representatives(thumbnails: np.ndarray, count: int) -> list[int]:
    """Greedy k-medoids: the most typical scan first, then each time the one that most scans are nearer to."""
    values = thumbnails.reshape(len(thumbnails), -1).astype(float)
    values = (values - values.mean(1, keepdims=True)) / values.std(1, keepdims=True).clip(1e-6)
    distances = np.sqrt((2 - 2 * values @ values.T / values.shape[1]).clip(0))
    nearest, taken = np.full(len(values), np.inf), list[int]()
    for _ in range(min(count, len(values))):
        costs = np.minimum(distances, nearest).sum(1)
        costs[taken] = np.inf
        taken.append(int(costs.argmin()))
        nearest = np.minimum(nearest, distances[taken[-1]])
    return taken


def place(thumbnail: np.ndarray, axis: int, number: int) -> float:
    """From 0 to 1 along `axis`: where the slice of this number lies. Any run of numbers spreads through the detail."""
    slices = np.moveaxis(thumbnail.astype(float), axis, 0)
    detail = np.sum([np.square(np.diff(slices, axis=along)).sum((1, 2)) for along in (1, 2)], 0) + 1e-9
    share = MARGIN + (1 - 2 * MARGIN) * ((0.5 + number * GOLDEN) % 1)
    return float(np.interp(share * detail.sum(), np.r_[0, detail.cumsum()], np.linspace(0, 1, len(detail) + 1)))
