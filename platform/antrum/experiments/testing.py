"""Scoring a fold's masks of its test patients, slice by slice as well as whole."""

import io
from collections.abc import Iterable
from operator import attrgetter

import numpy as np
from PIL import Image

from antrum.experiments.results import Measures, Row, Shown, Tested
from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from antrum.imaging.geometry import Volume
from antrum.ledger.masks import Mask, slice_makers
from antrum.ledger.records import SnapshotCase
from antrum.metrics.scores import score
from antrum.metrics.slices import slice_dice, slice_hausdorff
from antrum.store import Store

PICTURE_MARGIN = 12
OPACITY = 0.6


def drawn_slices(entry: SnapshotCase) -> tuple[int, np.ndarray]:
    """The axis along which people labelled most of a scan's slices, and those slices."""
    drawn = [np.flatnonzero(makers >= 0) for makers in slice_makers(entry.revisions, entry.case.shape)]
    axis = int(np.argmax([len(slices) for slices in drawn]))
    return axis, drawn[axis]


def tested(
    store: Store,
    entry: SnapshotCase,
    scan: Volume,
    truth: Mask,
    masks: tuple[np.ndarray, np.ndarray],
    names: dict[int, str],
) -> Tested:
    """`masks` are a model's before and after post-processing."""
    axis, drawn = drawn_slices(entry)
    rows, by_slice = [], []
    for value, name in names.items():
        true, covered, measures, dice = truth.labels == value, truth.covers(value), list[Measures](), []
        for mask in masks:
            found = mask == value
            stacks = [(array & covered).take(drawn, axis).swapaxes(0, axis) for array in (true, found)]
            dice.append(slice_dice(*stacks))
            if measures and np.array_equal(*masks):
                measures.append(measures[0])
            elif whole := score(true, found, scan.geometry, covered):
                mean = whole.dice if np.isnan(dice[-1]).all() else float(np.nanmean(dice[-1]))
                measures.append(
                    Measures(mean, whole.dice, slice_hausdorff(*stacks), whole.hausdorff_mm, whole.vsi, whole.asd_mm)
                )
            else:
                measures.append(Measures(1, 1, None, 0, 1, 0))
        if not np.isnan(dice).all():
            rows.append(Row(entry.case.name, entry.case.patient, name, *measures))
            by_slice.append(dice)
    if not rows:
        return Tested()
    raw, final = np.ma.masked_invalid(by_slice).mean(0)
    # A slice that people left empty scores nothing for one stray pixel, and its picture would show next to nothing.
    final[~truth.labels.take(drawn, axis).swapaxes(0, axis).any((1, 2))] = np.ma.masked
    shown = []
    for at in (final.argmax(), final.argmin()) if final.count() else ():
        pictures = [store.put_bytes(png) for png in _pictures(scan, (truth.labels, *masks), axis, drawn[at])]
        shown.append(
            Shown(
                entry.case.name, scan.geometry.plane(axis), int(drawn[at]), float(raw[at]), float(final[at]), pictures
            )
        )
    return Tested(rows, shown)


def together(parts: Iterable[Tested]) -> Tested:
    parts = list(parts)
    shown = sorted((one for part in parts for one in part.shown), key=attrgetter("dice"), reverse=True)
    masks = {case: digest for part in parts for case, digest in part.masks.items()}
    return Tested([row for part in parts for row in part.rows], shown and [shown[0], shown[-1]], masks)


def _pictures(scan: Volume, masks: Iterable[np.ndarray], axis: int, index: int) -> list[bytes]:
    """The part of the slice that holds any mask, as radiologists view it, plain and under each mask."""
    geometry, cut = scan.geometry, Box.whole(scan.geometry.shape).cut(axis, index).slices
    plane = geometry.orientation.axes.index(axis)
    image, *labels = (geometry.orientation.upright(array[cut])[::-1] for array in (scan.voxels, *masks))
    box = (Box.around(np.any(labels, 0)) or Box.whole(image.shape)).grown((PICTURE_MARGIN,) * 3, image.shape)
    image, *labels = (array[box.slices].squeeze(plane) for array in (image, *labels))
    grey = np.interp(image, np.percentile(image, (0.5, 99.5)), (0, 255))[..., None].repeat(3, 2)
    palette, spacing = (
        np.array([colour(value) for value in range(256)]),
        np.delete(geometry.spacing[[*geometry.orientation.axes]], plane),
    )
    height, width = np.round(image.shape * spacing / spacing.min()).astype(int).tolist()
    pictures = []
    for mask in (np.zeros_like(labels[0]), *labels):
        picture = Image.fromarray((grey + OPACITY * (mask > 0)[..., None] * (palette[mask] - grey)).astype(np.uint8))
        picture.resize((width, height), Image.Resampling.NEAREST).save(file := io.BytesIO(), "PNG")
        pictures.append(file.getvalue())
    return pictures
