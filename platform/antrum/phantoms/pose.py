"""How a head lies in the scanner.

Anatomy is drawn in head space, in the mm of an average adult: x runs from the midline to the left, y from the bony
opening of the nose to the back, and z from the floor of the nose upward.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from antrum.imaging.box import Index
from antrum.imaging.geometry import Geometry

FIELD_OF_VIEW_MM = (138, 156)
SCAN_LENGTH_MM = (92, 98)
SCAN_CENTRE_MM = (0, 37, 22)
"""The point of head space at the middle of the scan, which then runs from the upper teeth to the frontal sinus."""
SHIFT_MM = (4, 3, 2)
TURN_DEGREES = (7, 4, 6)
"""The most that a head nods, leans and turns."""
HEAD_SIZE = (0.92, 1.06)
TABLE_RANGE_MM = 60


@dataclass(frozen=True, eq=False)
class Pose:
    geometry: Geometry
    origin: np.ndarray
    """Where the first voxel lies in head space."""
    steps: np.ndarray
    """(3, 3): the vector in head space to the next slice, row and column."""

    @classmethod
    def draw(cls, rng: np.random.Generator, shape: Index) -> "Pose":
        length, width = rng.uniform(*SCAN_LENGTH_MM), rng.uniform(*FIELD_OF_VIEW_MM)
        grid = np.diag(np.divide((length, width, width), shape).round(3))[:, ::-1]
        middle = (np.array(shape) - 1) / 2
        corner = (rng.uniform(-TABLE_RANGE_MM, TABLE_RANGE_MM, 3) - middle @ grid).round(1)
        turn = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * TURN_DEGREES, degrees=True).as_matrix()
        steps = grid @ turn / rng.uniform(*HEAD_SIZE, 3)
        centre = SCAN_CENTRE_MM + rng.uniform(-1, 1, 3) * SHIFT_MM
        return cls(Geometry.regular(shape, corner, grid), centre - middle @ steps, steps)

    def indices(self, points: ArrayLike) -> np.ndarray:
        """The fractional array indices of points in head space."""
        return (np.asarray(points) - self.origin) @ np.linalg.inv(self.steps)
