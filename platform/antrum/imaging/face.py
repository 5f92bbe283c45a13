"""Removing the soft tissue of the face, which is all that lies in front of the skull.

The head is looked at from the front. Along each line of sight, what comes before a smooth sheet over the bone goes.
"""

import cc3d
import numpy as np
from scipy import ndimage

from antrum.imaging.box import Box
from antrum.imaging.calibration import AIR_HU, BODY_HU, Scale, sample
from antrum.imaging.coarse import coarsened
from antrum.imaging.geometry import Volume

CELL_MM = 1.5
"""Voxels are averaged up to this size, so that noise and a sharp kernel's bright rim of skin do not pass for bone."""
SKULL_HU = 200.0
SKIN_MM = 2.0
"""Nothing this near to the surface is taken for bone."""
LEAST_BONE_MM3 = 300.0
"""A smaller piece is a piercing, a calcification or a streak."""
BRIDGED_MM = 45.0
"""The sheet spans openings up to this wide: the orbits, the nose, and sinus walls too thin to be seen."""
FACE_DEPTH_MM = 80.0
"""From the foremost skin. Where no bone is in the way, tissue is removed this far back."""
SEPTUM_MM = 6.0
"""This far to each side of the nose's ridge, the sheet runs straight from the nasal bones to the upper jaw."""
CARTILAGE_MM = 4.0
"""And this much further forward, but only before the nose's opening: on the nasal bones, skin is thinner."""
OPENING_MM = 10.0
NOSE_LENGTH_MM = 90.0
MR_SKIN_SHARE = 0.2
"""Of the way from the darkest values to the brightest."""
MR_DEPTH_MM = 12.0
"""MR shows no bone, so the sheet is the skin itself, smoothed and moved this far back."""
AIR_MM = 4.0
"""An MR scan shows a face only if most of its body has this much air in front."""
KEPT_AROUND_MM = 1.5


def face(scan: Volume, modality: str) -> np.ndarray:
    """True for the voxels in front of the sheet, air included."""
    small = coarsened(scan, CELL_MM)
    turn = scan.geometry.orientation
    values = Scale.of(scan.voxels, modality)(turn.upright(small.voxels))
    spacing = small.geometry.spacing[list(turn.axes)]
    sheet = (_over_bone if modality == "ct" else _under_skin)(values, spacing)
    # Each voxel's cell, which for the voxels that coarsening left over is the last.
    block = np.round(small.geometry.spacing / scan.geometry.spacing).astype(int)
    cells = []
    for up, axis in enumerate(turn.axes):
        own = np.minimum(np.arange(scan.geometry.shape[axis]) // block[axis], values.shape[up] - 1)
        cells.append((values.shape[up] - 1 - own)[::-1] if up in turn.flipped else own)
    return turn.native((cells[1] * spacing[1]).astype(np.float32)[:, None] < sheet[np.ix_(cells[0], cells[2])][:, None])


def defaced(scan: Volume, modality: str, kept: np.ndarray | None = None) -> Volume:
    """With the face made air, but for the `kept` voxels and their close neighbours."""
    gone = face(scan, modality)
    if kept is not None and (box := Box.around(kept)):
        reach = np.maximum(KEPT_AROUND_MM / scan.geometry.spacing, 1).astype(int)
        near = box.grown(reach.tolist(), kept.shape).slices
        gone[near] &= ~ndimage.maximum_filter(kept[near], 2 * reach + 1)
    # Were the air before the face left, the edge of its noise would trace the skin.
    return Volume(np.where(gone, np.array(air(scan, modality), scan.voxels.dtype), scan.voxels), scan.geometry)


def air(scan: Volume, modality: str) -> float:
    """The stored value of air, as far as the scan's values reach."""
    scale, lowest = Scale.of(scan.voxels, modality), float(scan.voxels.min())
    return max(round((AIR_HU - scale.offset) / scale.gain), lowest) if modality == "ct" else lowest


def _first(solid: np.ndarray, step: float) -> np.ndarray:
    """How far back the first solid voxel lies on each line of sight, in mm. Infinite if there is none."""
    return np.where(solid.any(1), solid.argmax(1) * step, np.inf)


def _large(solid: np.ndarray, least: float) -> np.ndarray:
    return cc3d.dust(np.pad(solid, 1), int(least), connectivity=26)[1:-1, 1:-1, 1:-1] > 0


def _window(spacing: np.ndarray, *mm: float) -> list[int]:
    return [2 * int(length / step / 2) + 1 for length, step in zip(mm, spacing[[0, 2]], strict=True)]


def _deepest(skin: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The back of the face at each height."""
    return ndimage.minimum_filter1d(skin.min(1), _window(spacing, NOSE_LENGTH_MM, 0)[0])[:, None] + FACE_DEPTH_MM


def _over_bone(values: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    least = LEAST_BONE_MM3 / spacing.prod()
    skin = _first(_large(values > BODY_HU, least), spacing[1])
    beneath = np.arange(values.shape[1])[:, None] * spacing[1] >= np.where(skin > 0, skin + SKIN_MM, 0)[:, None]
    bone = np.minimum(_first(_large((values > SKULL_HU) & beneath, least), spacing[1]), _deepest(skin, spacing))
    sheet = ndimage.grey_opening(bone, _window(spacing, BRIDGED_MM, BRIDGED_MM))
    if np.isfinite(skin).any():
        middle = np.median(np.argwhere(skin <= skin.min() + SKIN_MM)[:, 1])
        strip = np.abs(np.arange(skin.shape[1]) - middle) * spacing[2] <= SEPTUM_MM
        taut = _taut(sheet[:, strip].min(1), spacing[0])
        open_here = np.median(bone[:, strip], axis=1) > taut + OPENING_MM
        sheet[:, strip] = np.where(
            open_here[:, None], taut[:, None] - CARTILAGE_MM, np.minimum(bone[:, strip], taut[:, None] + OPENING_MM)
        )
    return np.where(np.isfinite(sheet), sheet - spacing[1], 0)


def _taut(depths: np.ndarray, step: float) -> np.ndarray:
    """A profile with straight lines drawn over its hollows, where they are no longer than a nose."""
    taut, at = depths.copy(), np.arange(len(depths))
    for first in at[np.isfinite(depths)]:
        span = at[first + 1 : first + 1 + int(NOSE_LENGTH_MM / step)]
        slopes = np.minimum.accumulate(((depths[span] - depths[first]) / (span - first))[::-1])[::-1]
        taut[span] = np.minimum(taut[span], depths[first] + slopes * (span - first))
    return taut


def _under_skin(values: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    low, high = np.percentile(sample(values), (1, 99))
    skin = _first(_large(values > low + MR_SKIN_SHARE * (high - low), LEAST_BONE_MM3 / spacing.prod()), spacing[1])
    if not np.isfinite(skin).any() or np.median(skin[np.isfinite(skin)]) < AIR_MM:
        return np.zeros(skin.shape)
    smooth = ndimage.grey_closing(skin, _window(spacing, BRIDGED_MM, BRIDGED_MM))
    sheet = np.minimum(smooth + MR_DEPTH_MM, _deepest(skin, spacing))
    return np.where(np.isfinite(sheet), sheet, 0)
