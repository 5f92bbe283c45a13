"""DICOM RT structure sets: contours, filled on the scan's grid."""

from collections.abc import Iterator

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.formats.dicom import read_dataset
from antrum.imaging.formats.dicom_headers import quietly, text
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.sources import Layer, Reading, Source

OFF_PLANE = 0.25
"""In slices, how far a contour's points may lie from the slice that it was drawn on."""


def read_mask(source: Source, scan: Volume, reading: Reading) -> Iterator[Layer]:
    """A voxel belongs to a structure if its centre is inside an odd number of its contours, so holes stay open."""
    with quietly():
        dataset = read_dataset(source.path)
        names = {int(roi.ROINumber): text(roi, "ROIName") for roi in dataset.StructureSetROISequence}
        drawn = {int(roi.ReferencedROINumber): roi.get("ContourSequence") or [] for roi in dataset.ROIContourSequence}
        if "RTROIObservationsSequence" not in dataset and drawn.keys() != names.keys():
            raise EOFError
    for number, name in names.items():
        labels = np.zeros(scan.geometry.shape, np.uint8)
        with quietly():
            closed = [c for c in drawn.get(number, []) if text(c, "ContourGeometricType").startswith("CLOSED")]
            contours = [np.array(contour.ContourData, float).reshape(-1, 3) for contour in closed]
        for points in contours:
            _toggle(labels, points, scan.geometry, name)
        if contours:  # a structure that is listed and has no contour was not drawn, which does not make it absent
            yield Layer(labels, {1: name})


def _toggle(labels: np.ndarray, points: np.ndarray, geometry: Geometry, name: str) -> None:
    at = geometry.indices(points)
    index = at.mean(0).round()
    flat = np.flatnonzero((np.abs(at - index).max(0) <= OFF_PLANE) & (index >= 0) & (index < geometry.shape))
    if not len(flat) or (at.max(0) < -1).any() or (at.min(0) > geometry.shape).any():
        place = ", ".join(f"{value:.2f}" for value in points[0])
        raise AntrumError(
            f"a contour of {name!r}, at ({place}) mm, lies on none of the slices of the scan, which has {geometry}. "
            "Check that it was drawn on this series."
        )
    plane = np.moveaxis(labels, flat[0], 0)[int(index[flat[0]])]
    rows, columns = np.delete(at, flat[0], axis=1).T
    # Each edge flips every pixel to the right of where it crosses a row of centres.
    lines = np.arange(max(0, np.ceil(rows.min())), min(len(plane) - 1, rows.max()) + 1).astype(int)
    next_rows, next_columns = np.roll(rows, -1), np.roll(columns, -1)
    line, edge = np.nonzero((rows <= lines[:, None]) != (next_rows <= lines[:, None]))
    share = (lines[line] - rows[edge]) / (next_rows[edge] - rows[edge])
    crossings = np.ceil(columns[edge] + share * (next_columns[edge] - columns[edge])).clip(0, plane.shape[1])
    flips = np.zeros((len(lines), plane.shape[1] + 1), np.uint8)
    np.bitwise_xor.at(flips, (line, crossings.astype(int)), 1)
    plane[lines] ^= np.bitwise_xor.accumulate(flips, axis=1)[:, :-1]
