"""Finding roughly where a template lies in a scan, by trying every shift at once."""

from collections.abc import Iterator

import numpy as np
from scipy import fft
from scipy.spatial.transform import Rotation

from antrum.alignment.grid import Grid, outline
from antrum.alignment.template import Template, resampled
from antrum.imaging.coarse import coarsened
from antrum.imaging.geometry import Volume

SIDE = 14
"""The template is searched for with about as many voxels as a cube with this side."""
MOST_VOXELS = 96**3
"""Of the scan. A larger one is searched more coarsely."""
TURN_DEGREES = 18.0
"""It is also tried turned this far each way about each axis."""
LEAST_OVERLAP = 0.3
"""Of the template or, if that is smaller, of the scan."""
OVERLAP_POWER = 0.25
"""A small overlap correlates well by chance, so each correlation is multiplied by this power of its overlap."""


def rough_matrices(template: Template, scan: Volume) -> list[np.ndarray]:
    """Maps from the template's space to the scan's, one for each turn, the most promising first."""
    own, bounds = template.grid.geometry, outline(scan.geometry)
    mm = max(
        (np.prod(own.shape) * own.voxel_volume) ** (1 / 3) / SIDE,
        (np.ptp(bounds, axis=0).prod() / MOST_VOXELS) ** (1 / 3),
    )
    small, large = Grid.over(outline(own), mm), Grid.over(bounds, mm)
    size = [fft.next_fast_len(a + b - 1, real=True) for a, b in zip(small.shape, large.shape, strict=True)]
    whole = resampled(coarsened(scan, mm), large, np.eye(4))
    spectra, pattern = _spectra(whole, size), coarsened(Volume(template.voxels, own), mm)
    centre, found = np.array(small.centre[::-1]), []
    for turn in _turns():
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([turn.T, centre - turn.T @ centre])
        turned = resampled(pattern, small, matrix)
        most = min(np.isfinite(values).sum() for values in (whole, turned))
        scores = _correlations(spectra, _spectra(turned[::-1, ::-1, ::-1], size), size, max(int(most), 1))
        corner = np.subtract(np.unravel_index(scores.argmax(), scores.shape), np.subtract(small.shape, 1))
        placed = np.linalg.inv(matrix)
        placed[:3, 3] += large.geometry.points(corner)[0] - small.geometry.origins[0]
        found.append((float(scores.max()), placed))
    return [matrix for _, matrix in sorted(found, key=lambda pair: -pair[0])]


def _turns() -> Iterator[np.ndarray]:
    for axis in (np.zeros(3), *np.eye(3), *-np.eye(3)):
        yield Rotation.from_rotvec(TURN_DEGREES * axis, degrees=True).as_matrix()


def _spectra(values: np.ndarray, size: list[int]) -> list[np.ndarray]:
    """Of where the values are known, of their standard scores, and of those squared."""
    known = np.isfinite(values)
    scores = np.zeros(values.shape, np.float32)
    if known.any():
        scores[known] = (values[known] - values[known].mean()) / (values[known].std() or 1)
    return [fft.rfftn(part, size) for part in (known.astype(np.float32), scores, scores**2)]


def _correlations(one: list[np.ndarray], other: list[np.ndarray], size: list[int], most: int) -> np.ndarray:
    """Pearson's, at every shift, over the voxels that both know."""

    def total(first: int, second: int) -> np.ndarray:
        return fft.irfftn(one[first] * other[second], size)

    count = total(0, 0).clip(1)
    mean, other_mean = total(1, 0) / count, total(0, 1) / count
    variances = (total(2, 0) / count - mean**2).clip(1e-2) * (total(0, 2) / count - other_mean**2).clip(1e-2)
    correlations, overlap = (total(1, 1) / count - mean * other_mean) / np.sqrt(variances), count / most
    return np.where(overlap >= LEAST_OVERLAP, correlations * overlap**OVERLAP_POWER, -1)
