"""Choosing a model from the training masks, the hardware and the budget."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from math import prod
from typing import NamedTuple

import numpy as np

from antrum.errors import AntrumError
from antrum_workers.networks import NETWORKS, Design
from antrum_workers.plan import Descent, Plan, model_axes
from antrum_workers.training.survey import Survey
from antrum_workers.training.symmetry import mirror_classes
from antrum_workers.training.targets import Example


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
WALL_SAY = 0.7
"""Thin voxels are weighted up until they count this much against the rest of their bone."""
MOST_WALL_WEIGHT = 28.0

SURVEYED_SCANS = 24
SCATTERED_SCANS = 3
"""Lone slices of this many scans teach a 3D network more than a 2D one."""
CONTEXT_SLICES = 3
MOST_ANISOTROPY = 3.0
"""Slices further apart than this many pixels share too little for 3D convolutions."""
SMALLEST_FEATURE_MAP = 4


def make_plan(
    examples: Iterable[Example],
    modality: str,
    core_minutes: float,
    *,
    dimensions: int | None = None,
    network: str = "unet",
    size: str | None = None,
    patch: int | None = None,
    window: tuple[float, float] | None = None,
    clahe: float | None = None,
    context: bool = True,
) -> Plan:
    """`examples` are people's masks of training patients, read one at a time until enough are seen.

    The keywords are a recipe's settings.
    """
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
    crop_to_body = len(bodies) == len(surveys) and not clahe  # whose tiles are the whole slice's
    shape = np.median(bodies if crop_to_body else [survey.extent for survey in surveys], axis=0)[axes] / spacing
    bone, thin = np.sum([survey.bone for survey in surveys], axis=0)
    walls = tuple(
        (number, round(min(WALL_SAY * (1 / share - 1) - 1, MOST_WALL_WEIGHT), 1))
        for number, share in enumerate((thin / bone.clip(1)).tolist(), start=1)
        if WALL_SHARES[0] < share < WALL_SHARES[1]
    )
    dense = sum(survey.drawn for survey in surveys if survey.dense) >= planes.total() / 2
    slabs = not (dense or patch or walls) and len(planes) == 1 and network == "unet"
    if dimensions is None:
        scattered = len(planes) > 1 or (slabs and len(surveys) >= SCATTERED_SCANS)
        dimensions = 3 if (dense or scattered) and spacing.max() <= MOST_ANISOTROPY * spacing.min() else 2
    design = NETWORKS[network]
    size, scale = _scale(design, size, dimensions, core_minutes, only_walls=len(walls) == len(bone))
    scale = scale._replace(patch_voxels=patch**dimensions) if patch else scale
    if slabs and dimensions == 3:
        scale, sides, strides = _slabs(shape, spacing, scale)
    else:
        sides, strides = _patch_and_strides(shape[-dimensions:], spacing[-dimensions:], scale, design.halvings)
    intensities = np.concatenate([survey.intensities[:: len(surveys)] for survey in surveys])
    low, high = np.percentile(intensities, (0.2, 99.8)).tolist()
    intensities = intensities.clip(low, high)
    mean, deviation = float(intensities.mean()), float(intensities.std()) or 1.0
    if window:
        low, high = window[0] - window[1] / 2, window[0] + window[1] / 2
        mean, deviation = low, window[1]
    return Plan(
        modality=modality,
        plane=plane,
        dimensions=dimensions,
        spacing=tuple(spacing.tolist()),
        crop_to_body=crop_to_body,
        window=(low, high),
        mean=mean,
        deviation=deviation,
        patch=sides if dimensions == 3 else (CONTEXT_SLICES if context else 1, *sides),
        batch=scale.batch,
        network=network,
        widths=scale.widths[: len(strides) + 1],
        strides=strides,
        loss="dice_ce",
        learning_rate=scale.learning_rate,
        mirror=mirror_classes([survey.mismatches for survey in surveys]),
        walls=walls,
        size=size,
        descent=design.descent if size == "published" else Descent(),
        context=context,
        clahe=clahe,
        asked=(("patch", patch), ("window", window)),
    )


def _scale(
    design: Design, size: str | None, dimensions: int, core_minutes: float, *, only_walls: bool
) -> tuple[str, Size]:
    """A network's size by name, and its figures. The patch and the batch follow the budget unless it is to be small."""
    scales = SIZES[dimensions]
    scale = scales[0] if size == "small" else [scale for scale in scales if scale.core_minutes <= core_minutes][-1]
    size = size or ("published" if scale == scales[-1] and not design.published else "small")
    if not design.published:
        scale = scale._replace(widths=scales[-1].widths) if size == "published" else scale
        return size, WALL_SIZE if only_walls and scale == SIZES[2][0] else scale
    if size == "small":
        return size, scale._replace(widths=design.small)
    return size, scale._replace(widths=design.published, learning_rate=design.learning_rate or scale.learning_rate)


def _slabs(
    shape: np.ndarray, spacing: np.ndarray, size: Size
) -> tuple[Size, tuple[int, ...], tuple[tuple[int, ...], ...]]:
    """For lone slices: twice as many patches, which are wide and a quarter as deep, and are halved in depth last."""
    depth = round(size.patch_voxels ** (1 / 3) / 4)
    size = size._replace(patch_voxels=size.patch_voxels // 2, batch=2 * size.batch)
    sides, strides = _patch_and_strides(np.minimum(shape, (depth, np.inf, np.inf)), spacing, size, None)
    in_depth = sorted(stride[0] for stride in strides)
    return size, sides, tuple((own, *stride[1:]) for own, stride in zip(in_depth, strides, strict=True))


def _patch_and_strides(
    shape: np.ndarray, spacing: np.ndarray, size: Size, halvings: int | None
) -> tuple[tuple[int, ...], tuple[tuple[int, ...], ...]]:
    """The largest patch within the budget that is as near a cube in mm as the scans allow, and how to halve it."""
    patch = np.maximum(shape, 2 * SMALLEST_FEATURE_MAP)
    while prod(patch) > size.patch_voxels:
        patch[np.argmax(patch * spacing)] -= 1
    if halvings:
        cells = np.maximum(np.round(patch / 2**halvings), 1).astype(int)
        longest = patch.argsort()[-2:]
        cells[longest] = cells[longest].clip(2)  # the deepest norms need a few voxels
        return tuple((cells * 2**halvings).tolist()), ((2,) * len(patch),) * halvings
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
