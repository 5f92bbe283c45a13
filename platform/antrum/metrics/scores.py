"""How well one structure of one scan was segmented."""

from typing import NamedTuple

import numpy as np

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.metrics.surfaces import closed_surface, seen_surface

SURFACE_TOLERANCE_MM = 1.0
ROUNDING_MM = 1e-6
"""Keeps a distance of exactly one 1 mm voxel within the tolerance."""


class Scores(NamedTuple):
    dice: float
    hausdorff_mm: float
    hausdorff95_mm: float
    asd_mm: float
    """The mean of the two directed, area-weighted mean surface distances."""
    surface_dice_1mm: float
    vsi: float
    """Volume similarity: 1 - |a - b| / (a + b)."""


def score(
    truth: np.ndarray, predicted: np.ndarray, geometry: Geometry, covered: np.ndarray | None = None
) -> Scores | None:
    """Compare two boolean masks where `covered`. None if the structure is in neither.

    If it is in only one, that is a failure: overlaps are zero and distances are the length of the scan's diagonal.
    """
    if covered is not None:
        truth, predicted = truth & covered, predicted & covered
    if (box := Box.around(truth | predicted)) is None:
        return None
    box = box.grown((1, 1, 1), truth.shape)
    if covered is not None and covered[box.slices].all():
        covered = None
    masks = truth[box.slices], predicted[box.slices]
    true, found = map(np.count_nonzero, masks)
    dice = 2 * np.count_nonzero(masks[0] & masks[1]) / (true + found)
    vsi = 1 - abs(true - found) / (true + found)
    if dice == 1:
        return Scores(1.0, 0.0, 0.0, 0.0, 1.0, 1.0)
    first, second = (
        closed_surface(mask, box, geometry)
        if covered is None
        else seen_surface(mask, covered[box.slices], box, geometry)
        for mask in masks
    )
    if not (len(first.areas) and len(second.areas)):
        diagonal = float(np.linalg.norm(geometry.spacing * geometry.shape))
        return Scores(float(dice), diagonal, diagonal, diagonal, 0.0, float(vsi))
    directions = [(first.distances(second), first.areas), (second.distances(first), second.areas)]
    close = sum(areas[distances <= SURFACE_TOLERANCE_MM + ROUNDING_MM].sum() for distances, areas in directions)
    return Scores(
        dice=float(dice),
        hausdorff_mm=max(float(distances.max()) for distances, _ in directions),
        hausdorff95_mm=max(float(np.quantile(d, 0.95, weights=a, method="inverted_cdf")) for d, a in directions),
        asd_mm=float(np.mean([np.average(distances, weights=areas) for distances, areas in directions])),
        surface_dice_1mm=float(close / (first.areas.sum() + second.areas.sum())),
        vsi=float(vsi),
    )
