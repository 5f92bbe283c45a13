"""Choosing a model from the training masks, the hardware and the budget."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import NamedTuple

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum_workers.plan import Plan, model_axes
from antrum_workers.training.symmetry import mirror_classes, mismatches
from antrum_workers.training.targets import Example
from antrum_workers.transforms.calibration import BONE_HU
from antrum_workers.transforms.frame import turned, turned_positions
from antrum_workers.transforms.intensity import Scale, body_box, sample


class Size(NamedTuple):
    core_minutes: float
    """The least budget for which this size is chosen."""
    widths: tuple[int, ...]
    patch_voxels: int
    batch: int
    learning_rate: float


SIZES = {
    2: (
        Size(0, (16, 32, 48, 64, 96), 160 * 160, 4, 1e-2),
        Size(40, (24, 48, 96, 128, 192, 256), 256 * 256, 6, 5e-3),
        Size(1000, (32, 64, 128, 256, 320, 320, 320), 512 * 512, 12, 2e-3),
    ),
    3: (
        Size(0, (8, 24, 48, 96), 32 * 36 * 32, 2, 1e-2),
        Size(20, (16, 32, 48, 96), 32 * 40 * 40, 2, 1e-2),
        Size(60, (16, 32, 64, 128, 192), 64**3, 2, 5e-3),
        Size(2000, (32, 64, 128, 256, 320, 320), 128**3, 2, 2e-3),
    ),
}

WALL_SIZE = Size(0, (16, 24, 32, 48), 96 * 96, 6, 1e-2)
"""In place of the smallest 2D size where all structures are thin bone, which needs detail more than context."""
WALL_SHARES = (0.003, 0.2)
"""Of a bone's voxels. Fewer thin ones are stray pixels. More count enough as they are."""
WALL_SAY = 0.4
"""Thin voxels are weighted up until they count this much against the rest of their bone."""
MOST_WALL_WEIGHT = 16.0

SURVEYED_SCANS = 24
WALL_SLICES = 16
"""About how many of a scan's slices are searched for thin walls."""
CONTEXT_SLICES = 3
DENSE_RUN = 8
"""A 3D network needs labels on at least this many slices in a row."""
MOST_ANISOTROPY = 3.0
"""Slices further apart than this many pixels share too little for 3D convolutions."""
SMALLEST_FEATURE_MAP = 4


@dataclass(frozen=True)
class Survey:
    """What the planner needs of one example. Sizes are on the upright axes."""

    spacing: np.ndarray
    extent: np.ndarray
    """Of the whole scan, in mm."""
    body: np.ndarray | None
    """The extent of the body's box, or None if that box would cut a structure off."""
    plane: int
    drawn: int
    """How many of its slices in that plane hold a structure."""
    dense: bool
    intensities: np.ndarray
    """From the box around the structures."""
    mismatches: np.ndarray
    """See `antrum_workers.training.symmetry`."""
    bone: np.ndarray
    """(2, structures): of each one that is bone, how many voxels were looked at, and how many of them are thin."""

    @classmethod
    def of(cls, example: Example, modality: str) -> "Survey | None":
        geometry = example.scan.geometry
        voxels, foreground, codes = (
            turned(array, geometry.orientation, 0) for array in (example.scan.voxels, example.foreground, example.codes)
        )
        if (box := Box.around(foreground)) is None:
            return None
        scale, spacing = Scale.of(voxels, modality), geometry.spacing[list(geometry.orientation.axes)]
        body = body_box(voxels, scale, turned_positions(geometry, 0)) if modality == "ct" else None
        labelled = codes > 0
        others = [tuple(other for other in range(3) if other != axis) for axis in range(3)]
        acquired = geometry.orientation.axes.index(0)
        # The plane that people drew in is the one with the fewest labelled slices for its length.
        plane = min(range(3), key=lambda axis: (labelled.any(others[axis]).mean(), axis != acquired))
        solid = np.convolve(labelled.mean(others[plane]) > 0.5 * labelled.mean(others[plane]).max(), np.ones(DENSE_RUN))
        classes = np.where(foreground[box.slices], codes[box.slices] - 1, 0)
        count = example.allowed.shape[1] - 1
        around = body or Box.whole(voxels.shape)
        sides = around.start[2] - box.start[2], around.stop[2] - box.start[2]
        return cls(
            spacing=spacing,
            extent=spacing * voxels.shape,
            body=spacing * body.shape if body and body.holds(box) else None,
            plane=plane,
            drawn=int(foreground.any(others[plane]).sum()),
            dense=bool(solid.max() >= DENSE_RUN),
            intensities=sample(scale(voxels[box.grown((2, 2, 2), voxels.shape).slices])),
            mismatches=mismatches(classes, count, sides),
            bone=_bone(example, codes, voxels, scale, box, plane) if modality == "ct" else np.zeros((2, count)),
        )


def _bone(example: Example, codes: np.ndarray, voxels: np.ndarray, scale: Scale, box: Box, plane: int) -> np.ndarray:
    near = box.grown((1, 1, 1), codes.shape).slices
    codes, voxels = (array[near].transpose(model_axes(plane)) for array in (codes, voxels))
    drawn = np.flatnonzero((codes > 1).any((1, 2)))
    codes, voxels = (array[drawn[:: 1 + len(drawn) // WALL_SLICES]] for array in (codes, voxels))
    counts = np.zeros((2, example.allowed.shape[1] - 1))
    for structure in range(counts.shape[1]):
        if (mask := codes == 2 + structure).any() and scale(voxels[mask]).mean() > BONE_HU:
            counts[:, structure] = mask.sum(), example.walls(codes, 1 + structure).sum()
    return counts


def make_plan(
    examples: Iterable[Example],
    modality: str,
    core_minutes: float,
    *,
    dimensions: int | None = None,
    learning_rate: float | None = None,
) -> Plan:
    """`examples` are people's masks of training patients, read one at a time until enough are seen."""
    surveys = list(islice(filter(None, (Survey.of(example, modality) for example in examples)), SURVEYED_SCANS))
    if not surveys:
        raise AntrumError("no structure is left in the training masks once disputed and held-out voxels are set aside.")
    planes: Counter[int] = Counter()
    for survey in surveys:
        planes[survey.plane] += survey.drawn
    plane = planes.most_common(1)[0][0]
    axes = list(model_axes(plane))
    spacing = np.median([survey.spacing for survey in surveys], axis=0)[axes]
    bodies = [survey.body for survey in surveys if survey.body is not None]
    crop_to_body = len(bodies) == len(surveys)
    shape = np.median(bodies if crop_to_body else [survey.extent for survey in surveys], axis=0)[axes] / spacing
    if dimensions is None:
        dense = sum(survey.drawn for survey in surveys if survey.dense) >= planes.total() / 2
        dimensions = 3 if dense and spacing.max() <= MOST_ANISOTROPY * spacing.min() else 2
    size = [size for size in SIZES[dimensions] if size.core_minutes <= core_minutes][-1]
    bone, thin = np.sum([survey.bone for survey in surveys], axis=0)
    walls = tuple(
        (number, round(min(WALL_SAY * (1 / share - 1) - 1, MOST_WALL_WEIGHT), 1))
        for number, share in enumerate((thin / bone.clip(1)).tolist(), start=1)
        if WALL_SHARES[0] < share < WALL_SHARES[1]
    )
    if len(walls) == len(bone) and size == SIZES[2][0]:
        size = WALL_SIZE
    patch, strides = _patch_and_strides(shape[-dimensions:], spacing[-dimensions:], size)
    intensities = np.concatenate([survey.intensities[:: len(surveys)] for survey in surveys])
    low, high = np.percentile(intensities, (0.2, 99.8)).tolist()
    intensities = intensities.clip(low, high)
    return Plan(
        modality=modality,
        plane=plane,
        dimensions=dimensions,
        spacing=tuple(spacing.tolist()),
        crop_to_body=crop_to_body,
        window=(low, high),
        mean=float(intensities.mean()),
        deviation=float(intensities.std()) or 1.0,
        patch=patch if dimensions == 3 else (CONTEXT_SLICES, *patch),
        batch=size.batch,
        network="unet",
        widths=size.widths[: len(strides) + 1],
        strides=strides,
        loss="dice_ce",
        learning_rate=learning_rate or size.learning_rate,
        mirror=mirror_classes([survey.mismatches for survey in surveys]),
        walls=walls,
    )


def _patch_and_strides(
    shape: np.ndarray, spacing: np.ndarray, size: Size
) -> tuple[tuple[int, ...], tuple[tuple[int, ...], ...]]:
    """The largest patch within the budget that is as near a cube in mm as the scans allow, and how to halve it."""
    patch = np.maximum(shape, 2 * SMALLEST_FEATURE_MAP)
    while prod(patch) > size.patch_voxels:
        patch[np.argmax(patch * spacing)] -= 1
    strides, multiple = [], np.ones(len(patch), int)
    for _ in size.widths[1:]:
        room = patch / multiple >= 1.75 * SMALLEST_FEATURE_MAP
        if not room.any():
            break
        # An axis waits until its voxels are no longer twice as long as the finest one's.
        stride = 1 + (room & (spacing * multiple < 2 * (spacing * multiple)[room].min()))
        strides.append(tuple(stride.tolist()))
        multiple *= stride
    cells = np.round(patch / multiple).astype(int)
    while prod(cells * multiple) > size.patch_voxels and cells.max() > SMALLEST_FEATURE_MAP:
        cells[cells.argmax()] -= 1
    return tuple((cells * multiple).tolist()), tuple(strides)
