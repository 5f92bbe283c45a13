"""An atlas model's grid, and how it is trained."""

from dataclasses import replace

import numpy as np

from antrum.alignment.grid import Grid
from antrum.imaging.box import as_index
from antrum_workers.atlas.networks import MULTIPLE, SEGMENTATION
from antrum_workers.plan import PLANNED, Descent, Plan, model_axes

SIDES = ((0, 48), (60, 64), (300, 96), (1000, 224))
"""From this many core-minutes on, the grid may have as many voxels as a cube with this side."""
MARGIN = 0.12
"""Of the labels' extent, on each side: other patients' structures reach further."""
LEAST_MARGIN_VOXELS = 4
PUBLISHED = Descent("adam", "constant", 0.0), 5e-4
SMALL = Descent(), 5e-3


def atlas_plan(
    surveyed: Plan, region: np.ndarray, core_minutes: float, size: str | None, patch: int | None
) -> tuple[Plan, Grid]:
    """`surveyed` is the usual planner's, for its spacing and its plane. `region` bounds the labels."""
    size = size or ("published" if core_minutes >= SIDES[-1][0] else "small")
    side = patch or [side for least, side in SIDES if least <= core_minutes or size == "published"][-1]
    spacing = np.array(surveyed.spacing)[np.argsort(model_axes(surveyed.plane))]
    while True:
        margin = np.maximum(MARGIN * np.ptp(region, axis=0), LEAST_MARGIN_VOXELS * spacing[::-1])
        grid = Grid.over(region + np.outer((-1, 1), margin), spacing, MULTIPLE)
        grid = grid._replace(shape=as_index(np.maximum(grid.shape, 2 * MULTIPLE)))  # the deepest norms need some voxels
        if np.prod(grid.shape) <= max(side, 2 * MULTIPLE) ** 3:
            break
        spacing = np.maximum(spacing, 1.02 * spacing.min())
    descent, rate = PUBLISHED if size == "published" else SMALL
    plan = replace(
        surveyed,
        network="deepatlas",
        spacing=grid.spacing,
        patch=grid.shape,
        batch=2,
        widths=SEGMENTATION[0],
        strides=tuple((stride,) * 3 for stride in SEGMENTATION[1]),
        learning_rate=rate,
        descent=descent,
        size=size,
        augmentation=() if size == "published" else PLANNED,
        crop_to_body=False,
        context=False,
        mirror=None,
        walls=(),
        asked=(("patch", patch),),
    )
    return plan, grid
