"""One phantom from one seed."""

from dataclasses import dataclass

import numpy as np

from antrum.errors import AntrumError, unknown
from antrum.imaging.box import Index
from antrum.imaging.geometry import Volume
from antrum.phantoms.anatomy import paint_head
from antrum.phantoms.canvas import SIDES
from antrum.phantoms.defects import plant_defects
from antrum.phantoms.head import CROWN_Z_MM, CROWNED_TEETH
from antrum.phantoms.pose import Pose
from antrum.phantoms.scanner import KERNELS, acquire, add_streaks
from antrum.phantoms.traits import Stream, Traits

DEFAULT_SHAPE = (40, 128, 128)
SMALLEST_SHAPE = (16, 48, 48)
"""On a coarser grid the walls crowd out the structures."""


@dataclass(frozen=True, eq=False)
class Phantom:
    scan: Volume
    """int16, in Hounsfield units."""
    mask: Volume
    """uint8, with the labels of `STRUCTURES`."""
    traits: Traits
    defect_centres: np.ndarray
    """(n, 3): the middle of each planted hole in patient space (x, y, z), in mm."""
    defect_indices: np.ndarray
    """(n, 3): the voxel (slice, row, column) at each of those centres."""


def generate(seed: int, shape: Index = DEFAULT_SHAPE, *, traits: Traits | None = None) -> Phantom:
    """The phantom of a seed, on axial slices of `shape` (slices, rows, columns).

    A seed gives the same head at every shape. `traits` replaces the seed's own, and leaves the head and pose alone.
    """
    if seed < 0:
        raise AntrumError(f"a phantom's seed must be 0 or more, not {seed}.")
    if len(shape) != 3 or np.less(shape, SMALLEST_SHAPE).any():
        raise AntrumError(f"a phantom needs at least {SMALLEST_SHAPE} slices, rows and columns, not {shape}.")
    traits = traits or Traits.draw(seed)
    if traits.kernel not in KERNELS:
        raise unknown("kernel", traits.kernel, KERNELS)

    pose = Pose.draw(Stream.POSE.of(seed), shape)
    geometry = pose.geometry
    hu, labels = paint_head(seed, pose, traits)
    defects = plant_defects(hu, labels, pose, Stream.DEFECTS.of(seed)) if traits.wall_defects else np.empty((0, 3))
    if traits.dental_streaks:
        crowns = pose.indices([(side * x, y, CROWN_Z_MM) for side in SIDES for x, y, _ in CROWNED_TEETH])
        add_streaks(hu, geometry.spacing, crowns, Stream.STREAKS.of(seed))
    scan = acquire(hu, geometry.spacing, KERNELS[traits.kernel], Stream.SCANNER.of(seed))
    return Phantom(
        Volume(scan, geometry), Volume(labels, geometry), traits, geometry.points(defects), defects.round().astype(int)
    )
