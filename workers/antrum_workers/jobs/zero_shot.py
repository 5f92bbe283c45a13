"""Scoring a promptable model that has learnt nothing from the project."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from antrum import evaluation
from antrum.experiments.protocol import ZeroShot
from antrum.experiments.results import Tested
from antrum.experiments.testing import drawn_slices, tested, together
from antrum.imaging.box import Box
from antrum.imaging.calibration import Scale
from antrum.ledger.records import Snapshot
from antrum_workers.inference.sam import Sam
from antrum_workers.jobs.fitting import Fitting

CT_WINDOW, MR_WINDOW = (-500, 1500), (-2, 3)
"""The first is Sun et al.'s, and the second is in standard scores."""
SURVEYED_SCANS = 8
USUAL_PERCENTILES = (10, 90)


def zero_shot(fitting: Fitting, spec: ZeroShot, test: Snapshot, scratch: Path) -> dict[str, Tested]:
    """By prompt. `spec.models` holds the digest of the model's table of files."""
    store, names, results = fitting.store, test.structures, defaultdict(list)
    for name, digest in store.get_json(spec.models[0]).items():
        (scratch / name).write_bytes(store.get_bytes(digest))
    sam, usual = Sam(scratch, fitting.device), _usual_values(fitting)
    for entry in test.cases:
        scan, truth = store.get_scan(entry.case.scan), evaluation.reference(store, entry)
        (axis, slices), orientation = drawn_slices(entry), scan.geometry.orientation
        scale, plane = Scale.of(scan.voxels, test.modality), orientation.axes.index(axis)
        if spec.slices and len(filled := slices[truth.labels.swapaxes(0, axis)[slices].any((1, 2))]):
            slices = np.unique(filled[((np.arange(spec.slices) + 0.5) * len(filled) / spec.slices).astype(int)])
            for other in np.setdiff1d(range(entry.case.shape[axis]), slices):
                truth.forget(truth.box.cut(axis, other).slices)
        masks = {prompt: np.zeros(entry.case.shape, np.uint8) for prompt in spec.prompts}
        for index in slices:
            cut = Box.whole(entry.case.shape).cut(axis, index).slices
            voxels, drawn, *views = (
                orientation.upright(array[cut])[::-1].squeeze(plane)
                for array in (scan.voxels, truth.labels, *masks.values())
            )
            values = scale(voxels)
            sam.see(np.interp(values, CT_WINDOW if test.modality == "ct" else MR_WINDOW, (0, 255)).astype(np.uint8))
            for prompt, labels in zip(masks, views, strict=True):
                labels[:] = (
                    _in_boxes(sam, drawn) if prompt == "box" else _named(sam.everything(spec.points), values, usual)
                )
        for prompt, mask in masks.items():
            results[prompt].append(tested(store, entry, scan, truth, (mask, mask), names))
    return {prompt: together(results[prompt]) for prompt in spec.prompts}


def _in_boxes(sam: Sam, drawn: np.ndarray) -> np.ndarray:
    """One box around each structure that people drew. Smaller boxes' masks lie on top."""
    boxes = {value: box for value in np.unique(drawn) if value and (box := Box.around(drawn[None] == value))}
    labels = np.zeros_like(drawn)
    for value, box in sorted(boxes.items(), key=lambda pair: -pair[1].size):
        labels[sam.in_box(box.start[1:], box.stop[1:])] = value
    return labels


def _named(masks: list[np.ndarray], values: np.ndarray, usual: dict[int, np.ndarray]) -> np.ndarray:
    """Automatic masks have no names. Each takes that of the structure whose usual values most of its pixels have."""
    labels = np.zeros(values.shape, np.uint8)
    for mask in sorted(masks, key=np.count_nonzero, reverse=True):
        shares = {
            value: ((low <= values[mask]) & (values[mask] <= high)).mean() for value, (low, high) in usual.items()
        }
        if shares[best := max(shares, key=shares.__getitem__)] > 0.5:
            labels[mask] = best
    return labels


def _usual_values(fitting: Fitting) -> dict[int, np.ndarray]:
    """The range of each structure's values, in the fold's training patients."""
    found = defaultdict(list)
    for entry in fitting.labelled[:SURVEYED_SCANS]:
        voxels, labels = fitting.store.get_voxels(entry.case.scan), evaluation.reference(fitting.store, entry).labels
        scale = Scale.of(voxels, fitting.snapshot.modality)
        for value in fitting.snapshot.drawn:
            found[value].append(scale(voxels[labels == value]))
    joined = {value: np.concatenate(parts) for value, parts in found.items()}
    return {value: np.percentile(values, USUAL_PERCENTILES) for value, values in joined.items() if len(values)}
