"""Puts the parts of a head together."""

import numpy as np

from antrum.phantoms import head, nose, orbits, sinuses
from antrum.phantoms.canvas import SIDES, Canvas
from antrum.phantoms.pose import Pose
from antrum.phantoms.traits import Stream, Traits

SLAB_VOXELS = 2**22
"""About how many voxels are painted at once, which bounds the memory used."""


def paint_head(seed: int, pose: Pose, traits: Traits) -> tuple[np.ndarray, np.ndarray]:
    """The head as a perfect scanner would see it (float32, Hounsfield units), and its labels (uint8)."""
    slices, rows, columns = shape = pose.geometry.shape
    hu, labels = np.empty(shape, np.float32), np.empty(shape, np.uint8)
    step = max(SLAB_VOXELS // (rows * columns), 1)
    for start in range(0, slices, step):
        padded = range(max(start - 1, 0), min(start + step + 1, slices))
        kept = slice(start - padded.start, start - padded.start + step)
        slab = _paint_slab(Stream.ANATOMY.of(seed), pose, padded, traits)
        hu[start : start + step], labels[start : start + step] = slab[0][kept], slab[1][kept]
    return hu, labels


def _paint_slab(rng: np.random.Generator, pose: Pose, slices: range, traits: Traits) -> tuple[np.ndarray, np.ndarray]:
    """Later parts cut into earlier ones. Each draws the same random numbers whatever the slices and the traits."""
    canvas = Canvas(pose, slices, rng)
    diseased, operated = rng.choice(SIDES, 2).tolist()
    head.paint_face(canvas, rng)
    head.paint_skull(canvas, rng)
    head.paint_teeth(canvas, traits.dental_streaks)
    for side in SIDES:
        filled = traits.filled_sinus and side == diseased
        sinuses.paint_air_cells(canvas, rng, side, filled, traits.resected_wall and side == operated)
        sinuses.paint_maxillary_sinus(canvas, rng, side, filled)
    for side in SIDES:
        orbits.paint_orbit(canvas, rng, side)
    nose.paint_nose(canvas, rng)
    if traits.resected_wall:
        sinuses.resect(canvas, operated)
    return canvas.whole.hu, canvas.whole.labels
