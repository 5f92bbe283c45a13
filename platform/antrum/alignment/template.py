"""What scans are aligned to."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from antrum.alignment.grid import Grid, outline
from antrum.imaging.calibration import Scale
from antrum.imaging.coarse import coarsened
from antrum.imaging.face import face
from antrum.imaging.geometry import Volume

SIDE = 64
"""A template has about as many voxels as a cube with this side, or fewer if its scan is coarser."""
CONTEXT = 0.25
"""Of the structures' longest extent: how much around them the template takes in."""
LEAST_CONTEXT_MM = 20.0
ROUNDED_MM = 8.0
"""A template's edges lie on a lattice this fine, so that a small correction leaves it, and all alignments, alone."""
WINDOWS = {"ct": (-300.0, 700.0), "mr": (-3.0, 3.0)}
"""In Hounsfield units and standard scores. The skin's outline, padding and metal would otherwise outweigh the bone."""


def comparable(scan: Volume, modality: str, mm: float) -> Volume:
    """Coarsened, on the scale that every scan is compared in."""
    small = coarsened(scan, mm)
    return Volume(Scale.of(scan.voxels, modality)(small.voxels).clip(*WINDOWS[modality]), small.geometry)


def resampled(scan: Volume, grid: Grid, matrix: np.ndarray) -> np.ndarray:
    """Linear interpolation, with NaN outside the scan."""
    at = grid.indices_in(scan.geometry, matrix)
    inside = ((at >= -0.5) & (at <= np.subtract(scan.geometry.shape, 0.5))).all(-1)
    values = np.full(grid.shape, np.nan, np.float32)
    values[inside] = ndimage.map_coordinates(scan.voxels, at[inside].T, np.float32, order=1, mode="nearest")
    return values


@dataclass(frozen=True, eq=False)
class Template:
    """The part of one scan around its structures, coarse and without the face. Its space is that scan's."""

    grid: Grid
    voxels: np.ndarray
    """NaN where the face was, and outside the scan."""
    modality: str

    @classmethod
    def of(cls, scan: Volume, modality: str, structures: np.ndarray) -> "Template":
        """`structures` are the bounds (2, 3) of what is to be aligned best."""
        context = max(CONTEXT * np.ptp(structures, axis=0).max(), LEAST_CONTEXT_MM) * np.array([[-1], [1]])
        whole = outline(scan.geometry)
        bounds = (np.round((structures + context) / ROUNDED_MM) * ROUNDED_MM).clip(*whole)
        mm = max(np.ptp(bounds, axis=0).prod() ** (1 / 3) / SIDE, scan.geometry.spacing.min())
        grid = Grid.over(bounds, mm)
        voxels = resampled(comparable(scan, modality, mm), grid, np.eye(4))
        gone = coarsened(Volume(face(scan, modality), scan.geometry), mm)
        voxels[resampled(gone, grid, np.eye(4)) > 0.5] = np.nan
        return cls(grid, voxels, modality)
