"""Small holes in thin walls, for asking whether a model leaves them open."""

import numpy as np

from antrum.phantoms.canvas import SIDES
from antrum.phantoms.pose import Pose
from antrum.phantoms.tissues import BACKGROUND, BONE, MUCOSA

DEFECT_DIAMETER_MM = 2.0
SITES_MM = ((22, 22, 43), (24, 26, 9))
"""Points of head space in the orbit and in the maxillary sinus. The inner wall beside each gets a hole."""
SITE_JITTER_MM = (0, 7, 3)
SEARCH_MM = 16
THIN_WALL_PIXELS = 2
ATTEMPTS = 20
"""Places tried for each hole. The brightest thin wall among them is drilled, so that the hole shows in the scan."""


def plant_defects(hu: np.ndarray, labels: np.ndarray, pose: Pose, rng: np.random.Generator) -> np.ndarray:
    """Turn a disc of wall into soft tissue at each site, in place. Returns the centres' array indices (n, 3)."""
    centres = []
    for site in SITES_MM:
        walls = []
        for _ in range(ATTEMPTS):
            side = int(rng.choice(SIDES))
            point = (site + rng.uniform(-1, 1, 3) * SITE_JITTER_MM) * (side, 1, 1)
            level, row, column = pose.indices(point).round().astype(int)
            inward = column - side * np.arange(round(SEARCH_MM / pose.geometry.spacing[2]) + 1)
            wall = _thin_wall(labels[level, row, inward])
            if wall is not None:
                walls.append((level, row, inward[wall]))
        if walls:
            level, row, columns = max(walls, key=lambda place: hu[place].mean())
            centres.append((level, row, columns.mean()))
            _drill(hu, labels, level, row, columns, pose.geometry.spacing)
    return np.array(centres, float).reshape(-1, 3)


def _thin_wall(line: np.ndarray) -> slice | None:
    """The first bone along a line of labels, if it is thin and the line comes out behind it."""
    bone = line == BONE
    edges = np.flatnonzero(np.diff(bone)) + 1
    if bone[0] or len(edges) < 2 or edges[1] - edges[0] > THIN_WALL_PIXELS:
        return None
    return slice(edges[0], edges[1])


def _drill(hu: np.ndarray, labels: np.ndarray, level: int, row: int, columns: np.ndarray, spacing: np.ndarray) -> None:
    """Clear the bone in a short cylinder along the columns. It is long enough to pass through a slanting wall."""
    radius = DEFECT_DIAMETER_MM / 2
    levels, rows = np.ogrid[: hu.shape[0], : hu.shape[1]]
    disc = np.hypot((levels - level) * spacing[0], (rows - row) * spacing[1]) <= radius
    margin = int(radius / spacing[2])
    span = np.s_[:, :, columns.min() - margin : columns.max() + margin + 1]
    hole = disc[..., None] & (labels[span] == BONE)
    hu[span][hole], labels[span][hole] = MUCOSA.hu, BACKGROUND
