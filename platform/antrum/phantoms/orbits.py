"""The orbits and what they hold. Bare numbers are places and sizes in head space, in mm."""

import numpy as np

from antrum.phantoms.canvas import Canvas, Patch
from antrum.phantoms.fields import ellipsoid, overlap, profile
from antrum.phantoms.tissues import CARTILAGE, FAT, FLUID, MUSCLE, NERVE

EYE_Z_MM = 44
NERVE_RADIUS_MM = (1.8, 2.4)
NERVE_RADIUS_VOXELS = 0.8
"""On a coarse grid the nerve widens to this, so that it cannot slip between voxel centres."""


def orbit(p: Patch) -> np.ndarray:
    """A cone that narrows backward and inward, so that its inner wall runs nearly straight back."""
    radius = _radius(p)
    return overlap(ellipsoid((p.x - _axis(p), p.z - EYE_Z_MM), (radius, 0.95 * radius)), p.y - 54)


def paint_orbit(canvas: Canvas, rng: np.random.Generator, side: int) -> None:
    p = canvas.patch((4, 52), (-8, 66), (25, 63), side)
    behind_rim = p.y - 1 - 0.3 * (p.x - 14)
    cone = orbit(p)
    p.cavity(overlap(cone, -3 - behind_rim), FAT, walled=(behind_rim > 0) | (p.z < 33))

    outward, upward, reach = p.x - _axis(p), p.z - EYE_Z_MM, np.maximum(0.85 * _radius(p) - 2, 1)
    belly = profile(p.y, {8: 0.5, 26: 1, 48: 0.6})
    sideways = ellipsoid((np.abs(outward) - reach, upward), (1.9 * belly, 4.5 * belly))
    upright = ellipsoid((outward, np.abs(upward) - 0.95 * reach), (4.5 * belly, 2 * belly))
    p.fill(overlap(np.minimum(sideways, upright), 11 - p.y), MUSCLE, where=cone < 0)

    radius, slack = rng.uniform(*NERVE_RADIUS_MM), rng.uniform(-1.5, 1.5)
    course = profile(p.y, {16: 30, 30: 24 + slack, 42: 18.5, 52: 14, 64: 7})
    height = profile(p.y, {16: EYE_Z_MM, 30: EYE_Z_MM - 1 + slack, 50: EYE_Z_MM, 64: EYE_Z_MM + 5})
    radii = [max(radius, NERVE_RADIUS_VOXELS * step) for step in (canvas.pixel, canvas.thickness)]
    nerve = overlap(ellipsoid((p.x - course, p.z - height), radii), np.abs(p.y - 40) - 23)
    p.cavity(nerve, NERVE, walled=np.abs(p.y - 55) < 4)

    size, forward = rng.uniform(11.3, 12.4), rng.uniform(-1, 1)
    globe = p.ellipsoid((31.5, 8 + forward, EYE_Z_MM), (size, size, size))
    p.fill(globe, MUSCLE)
    p.fill(globe + 1, FLUID)
    p.fill(p.ellipsoid((31.5, 12 + forward - size, EYE_Z_MM), (4.5, 2, 4.5)), CARTILAGE)


def _axis(p: Patch) -> np.ndarray:
    return profile(p.y, {0: 31, 14: 31, 28: 27, 42: 20, 54: 14})


def _radius(p: Patch) -> np.ndarray:
    return profile(p.y, {0: 16.5, 14: 18.5, 28: 15, 42: 8.5, 54: 3})
