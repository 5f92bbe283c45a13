"""How far each point of a predicted surface lies from people's."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from antrum.imaging.box import Box, as_index
from antrum.imaging.geometry import Geometry
from antrum.imaging.meshes import mesh
from antrum.metrics.surfaces import seen_surface


class HeatMap(NamedTuple):
    points: np.ndarray
    faces: np.ndarray
    """As in a `Mesh`."""
    errors: np.ndarray
    """For each point, in mm. NaN where nobody has labelled, and infinite if people drew no such surface."""

    def simplified(self, most_points: int) -> "HeatMap":
        """Near points become one, which takes the largest of their errors."""
        own, cell = self, float(np.median(np.linalg.norm(np.diff(self.points[self.faces[:, :2]], axis=1), axis=2)))
        while len(own.points) > most_points:
            cell *= max(1.2, (len(own.points) / most_points) ** 0.5)
            cells = ((self.points - self.points.min(0)) / cell).astype(np.int64)
            _, owners = np.unique(np.ravel_multi_index(cells.T, cells.max(0) + 1), return_inverse=True)
            counts, faces = np.bincount(owners), owners[self.faces]
            points = np.column_stack([np.bincount(owners, along) / counts for along in self.points.T])
            np.fmax.at(errors := np.full(len(counts), np.nan, np.float32), owners, self.errors)
            own = HeatMap(points.astype(np.float32), faces[(faces != np.roll(faces, 1, 1)).all(1)], errors)
        return own


def heat_map(truth: np.ndarray, predicted: np.ndarray, geometry: Geometry, covered: np.ndarray) -> HeatMap | None:
    """Of two boolean masks, on the predicted one's mesh. None if that is empty."""
    if (surface := mesh(predicted, geometry)) is None:
        return None
    errors = np.full(len(surface.points), np.inf, np.float32)
    if box := Box.around(truth & covered):
        box = box.grown((1, 1, 1), truth.shape)
        # A mesh is closed where the scan ends, so people's surface is too.
        closed = np.pad(truth[box.slices], 1), np.pad(covered[box.slices], 1, "edge")
        drawn = seen_surface(*closed, Box(as_index(np.subtract(box.start, 1)), as_index(np.add(box.stop, 1))), geometry)
        if len(drawn.points):
            errors[:] = KDTree(drawn.points, balanced_tree=False).query(surface.points, workers=-1)[0]
    at, last = geometry.indices(surface.points), np.subtract(truth.shape, 1)
    beside = [covered[*np.round(at + nudge).astype(int).clip(0, last).T] for nudge in (-0.25, 0.25)]
    errors[~(beside[0] & beside[1])] = np.nan
    return HeatMap(*surface, errors)
