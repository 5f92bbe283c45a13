"""A scan at a lower resolution."""

import numpy as np
from numpy.typing import ArrayLike

from antrum.imaging.box import as_index
from antrum.imaging.geometry import Geometry, Volume


def block_means(values: np.ndarray, block: ArrayLike) -> np.ndarray:
    """As float32. What is left over at the far end of an axis is dropped."""
    sizes = np.asarray(block).tolist()
    for axis, size in enumerate(sizes):
        if size > 1:  # whole planes are added at once, which is far quicker than a mean over a short axis
            end = values.shape[axis] // size * size
            planes = (values[(slice(None),) * axis + (slice(first, end, size),)] for first in range(size))
            total = next(planes).astype(np.float32)
            for plane in planes:
                total += plane
            values = total
    return np.divide(values, np.prod(sizes), dtype=np.float32)


def coarsened(scan: Volume, mm: ArrayLike) -> Volume:
    """With as many voxels averaged into one as fit in `mm`, which may be given for each axis."""
    own = scan.geometry
    block = np.clip(np.asarray(mm) / own.spacing + 1e-3, 1, own.shape).astype(int)
    voxels = block_means(scan.voxels, block)
    origins = (
        own.origins[: len(voxels) * block[0]].reshape(-1, block[0], 3).mean(1) + (block[1:] - 1) / 2 @ own.steps[1:]
    )
    return Volume(voxels, Geometry(as_index(voxels.shape), own.steps * block[:, None], origins))
