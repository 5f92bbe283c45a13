"""Paints shapes of head space into voxels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from antrum.phantoms.fields import Length, ellipsoid
from antrum.phantoms.pose import Pose
from antrum.phantoms.tissues import AIR, CORTEX, MARROW, THIN_BONE, Tissue

LEFT, RIGHT = SIDES = (1, -1)

WARP_MM = 2.5
"""The most that a smooth random warp moves any point, along each axis. It makes heads differ, and their two sides."""
WARP_CELLS = (5, 7, 7)
MOTTLE_CELLS = (40, 64, 64)
WALL_VOXELS = 1.1
WALL_MM = 0.8
"""A wall in a voxel deeper than this is dimmed in proportion."""
CORTEX_MM = 0.9
MARGIN_VOXELS = 2
"""Room around a patch for a wall and its soft edge."""

Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Patch:
    """A box of the canvas: its voxels' places in head space, and views of what has been painted there."""

    x: np.ndarray
    """Grows away from the midline on the patch's own side, so that one drawing serves both sides."""
    y: np.ndarray
    z: np.ndarray
    mottle: np.ndarray
    hu: np.ndarray
    labels: np.ndarray

    def ellipsoid(self, centre: Sequence[float], radii: Sequence[Length]) -> np.ndarray:
        return ellipsoid((self.x - centre[0], self.y - centre[1], self.z - centre[2]), radii)

    def fill(self, field: np.ndarray, tissue: Tissue, where: np.ndarray | None = None) -> None:
        """Paint a shape. Voxels on its surface take a share of its brightness, and its label if over half inside."""
        self._blend(field / _slope(field), tissue, where)

    def bone(self, field: np.ndarray) -> None:
        """Paint a thick bone: marrow inside cortex."""
        self.fill(field, CORTEX)
        self.fill(field + CORTEX_MM, MARROW)

    def cavity(self, field: np.ndarray, tissue: Tissue, walled: np.ndarray | None = None) -> None:
        """Paint a shape inside a thin wall of bone, which is closed wherever `walled` holds (by default, all round).

        A cavity that overlaps an earlier one cuts into it, so the two share a single wall.
        """
        voxel_mm = _slope(field)
        depth = field / voxel_mm
        outer = depth - WALL_VOXELS
        np.minimum(outer, -np.finfo(np.float32).eps, out=outer, where=_grown(field < 0))
        dimmer = self.hu < THIN_BONE.hu
        dimmer |= self.labels != THIN_BONE.label
        self._blend(outer, THIN_BONE, dimmer if walled is None else dimmer & walled, WALL_MM / voxel_mm)
        self._blend(depth, tissue, None)

    def _blend(self, depth: np.ndarray, tissue: Tissue, where: np.ndarray | None, density: Length = 1) -> None:
        share, inside = (0.5 - depth).clip(0, 1), depth < 0
        if where is not None:
            share *= where
            inside &= where
        hu = (tissue.hu + tissue.mottle * self.mottle) * np.minimum(density, 1, dtype=np.float32)
        self.hu[...] += share * (hu - self.hu)
        self.labels[inside] = tissue.label


class Canvas:
    """Some consecutive slices of a scan, filled with air. All but the outer two come out as in a larger canvas."""

    def __init__(self, pose: Pose, slices: range, rng: np.random.Generator) -> None:
        shape = pose.geometry.shape
        self.pose, self.slices = pose, slices
        self.thickness, self.pixel = float(pose.geometry.spacing[0]), float(pose.geometry.spacing[1:].max())
        grid = np.ix_(*(np.array(axis, np.float32) for axis in (slices, range(shape[1]), range(shape[2]))))
        places = []
        for origin, steps in zip(pose.origin.tolist(), pose.steps.T.tolist(), strict=True):
            warp = WARP_MM * np.tanh(_smooth_noise(rng, WARP_CELLS, grid, shape) / 2)
            places.append(origin + steps[0] * grid[0] + steps[1] * grid[1] + steps[2] * grid[2] + warp)
        x, y, z = places
        mottle = _smooth_noise(rng, MOTTLE_CELLS, grid, shape)
        self.whole = Patch(x, y, z, mottle, np.full(x.shape, AIR.hu, np.float32), np.zeros(x.shape, np.uint8))

    def patch(self, x: Span, y: Span, z: Span, side: int = LEFT) -> Patch:
        """The voxels that hold a box of head space, mirrored for the right side. It is at least two voxels wide."""
        corners = np.array(list(product(*((low - WARP_MM, high + WARP_MM) for low, high in (x, y, z)))))
        indices = self.pose.indices(corners * (side, 1, 1)) - (self.slices.start, 0, 0)
        whole, size = self.whole, np.array(self.whole.hu.shape)
        start = (np.ceil(indices.min(axis=0)).astype(int) - MARGIN_VOXELS).clip(0, size - 2)
        stop = (np.ceil(indices.max(axis=0)).astype(int) + MARGIN_VOXELS).clip(start + 2, size)
        box = tuple(map(slice, start, stop))
        return Patch(side * whole.x[box], *(a[box] for a in (whole.y, whole.z, whole.mottle, whole.hu, whole.labels)))

    def blob(self, centre: Sequence[float], radii: Sequence[float], side: int = LEFT) -> tuple[Patch, np.ndarray]:
        """An ellipsoid's patch and field."""
        x, y, z = ((at - radius, at + radius) for at, radius in zip(centre, radii, strict=True))
        patch = self.patch(x, y, z, side)
        return patch, patch.ellipsoid(centre, radii)


def _slope(field: np.ndarray) -> np.ndarray:
    """How much a field changes per voxel, which is about a voxel's depth across the surface, in mm."""
    slopes = np.gradient(field)
    return np.sqrt(slopes[0] ** 2 + slopes[1] ** 2 + slopes[2] ** 2 + np.finfo(np.float32).eps)


def _grown(inside: np.ndarray) -> np.ndarray:
    """These voxels and all that share a face with one. Many times quicker than SciPy's general dilation."""
    grown = inside.copy()
    for axis in range(3):
        source, target = inside.swapaxes(0, axis), grown.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown


def _smooth_noise(
    rng: np.random.Generator, cells: Sequence[int], grid: Sequence[np.ndarray], shape: Sequence[int]
) -> np.ndarray:
    """Noise of unit variance with about `cells` bumps along each axis of the scan, whatever its resolution."""
    noise = rng.standard_normal(cells, np.float32)
    for count, indices, size in zip(cells, grid, shape, strict=True):
        offsets = (indices.reshape(-1, 1) + 0.5) / size * (count - 1) - np.arange(count, dtype=np.float32)
        weights = np.maximum(1 - np.square(offsets / 2), 0) ** 4
        noise = np.tensordot(noise, weights / np.linalg.norm(weights, axis=1, keepdims=True), axes=(0, 1))
    return noise
