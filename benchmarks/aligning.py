"""Alignment: known motions of real heads, the mandible scans on one template, and ANTs beside it."""

import csv
import time
from collections.abc import Iterator
from importlib.util import find_spec
from statistics import fmean

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from antrum.alignment.grid import Grid, bounds_of, corners, moved, outline
from antrum.alignment.motion import Aligner
from antrum.alignment.template import Template, resampled
from antrum.imaging.box import Box
from antrum.imaging.calibration import AIR_HU, Scale
from antrum.imaging.coarse import coarsened
from antrum.imaging.discovery import read_only_scan
from antrum.imaging.geometry import Geometry, Volume
from benchmarks.accuracy import DATA
from benchmarks.measuring import Bench, Row

HEADS = ("head-thin", "head-1mm", "head-tilted", "study-folder")
MOTIONS, MOST_DEGREES, MOST_MM = 6, 20, 30
DENSE_HU = 700
COMPARED = 10
OVERLAPPING = 0.3
"""The Dice with the template's mandible from which an alignment is counted as right."""


def known_motions(head: str) -> Iterator[Row]:
    """Each motion is the largest, in a direction drawn by lot: once in the header, and once by resampling."""
    scan, rng = read_only_scan(DATA / "dicom" / head, "ct"), np.random.default_rng(0)
    fine = coarsened(scan, 1.0)
    own, fine = scan.geometry, Volume(Scale.of(scan.voxels, "ct")(fine.voxels), fine.geometry)
    skull = bounds_of(corners(fine.geometry, *Box.around(fine.voxels > DENSE_HU)))
    template, centre = Template.of(scan, "ct", skull), skull.mean(0)
    align = Aligner(template, scaled=False)
    same_view = Grid.over(outline(own), 1.5)
    errors: dict[str, list[tuple[float, float]]] = {"in the header": [], "resampled, in the same field of view": []}
    for _ in range(MOTIONS):
        axis, way = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
        turn, motion = Rotation.from_rotvec(MOST_DEGREES * axis, degrees=True).as_matrix(), np.eye(4)
        motion[:3] = np.column_stack([turn, centre - turn @ centre + MOST_MM * way])
        voxels = np.nan_to_num(resampled(fine, same_view, np.linalg.inv(motion)), nan=AIR_HU)
        scans = (
            Volume(scan.voxels, Geometry(own.shape, own.steps @ turn.T, moved(own.origins, motion))),
            Volume(voxels, same_view.geometry),
        )
        for found, other in zip(errors.values(), scans, strict=True):
            matrix = align(other).matrix
            degrees = np.degrees(Rotation.from_matrix(matrix[:3, :3] @ turn.T).magnitude())
            found.append((np.linalg.norm(moved(centre, matrix) - moved(centre, motion)), degrees))
    for how, found in errors.items():
        mm, degrees = np.max(found, axis=0).tolist()
        yield {"head": head, "moved": how, "worst mm": mm, "worst degrees": degrees}


def _names() -> list[str]:
    with (DATA / "mandible" / "train" / "cases.csv").open() as file:
        return [f"{row['case']}.nii.gz" for row in csv.DictReader(file)]


def _case(name: str) -> tuple[Volume, Volume]:
    scan = read_only_scan(DATA / "mandible" / "train" / "images" / name, "ct")
    mask = sitk.GetArrayFromImage(sitk.ReadImage(DATA / "mandible" / "train" / "labels" / name))
    return scan, Volume((mask > 0).astype(np.float32), scan.geometry)


def _dice(one: np.ndarray, other: np.ndarray) -> float:
    return float(2 * (one & other).sum() / (one.sum() + other.sum()))


def mandibles(names: list[str], *, scaled: bool) -> list[Row]:
    """Each on the first, whose template's time is shared among them."""
    (scan, mask), start = _case(names[0]), time.process_time()
    template = Template.of(scan, "ct", bounds_of(corners(scan.geometry, *Box.around(mask.voxels))))
    align = Aligner(template, scaled=scaled)
    shared = (time.process_time() - start) / (len(names) - 1)
    own = scan.geometry
    grid = Grid.over(outline(own), own.spacing[list(own.orientation.axes)])
    drawn, rows = resampled(mask, grid, np.eye(4)) > 0.5, []
    for scan, mask in map(_case, names[1:]):
        start = time.process_time()
        alignment = align(scan)
        seconds, dice = time.process_time() - start, _dice(resampled(mask, grid, alignment.matrix) > 0.5, drawn)
        rows.append({"s": seconds + shared, "Dice": dice, "passed": alignment.fault() is None})
    return rows


def by_ants(names: list[str]) -> list[Row]:
    import ants

    def read(kind: str, name: str) -> "ants.ANTsImage":
        return ants.image_read(str(DATA / "mandible" / "train" / kind / name))

    fixed, drawn, rows = read("images", names[0]), read("labels", names[0]).numpy() > 0, []
    for name in names[1:]:
        moving, start = read("images", name), time.process_time()
        transforms = ants.registration(fixed, moving, "Rigid")["fwdtransforms"]
        seconds = time.process_time() - start
        found = ants.apply_transforms(fixed, read("labels", name), transforms).numpy() > 0.5
        rows.append({"s": seconds, "Dice": _dice(found, drawn)})
    return rows


def _summed(name: str, rows: list[Row]) -> Row:
    means = {"CPU s a scan": fmean(row["s"] for row in rows), "mean Dice": fmean(row["Dice"] for row in rows)}
    counts = {f"Dice from {OVERLAPPING}": sum(row["Dice"] >= OVERLAPPING for row in rows)}
    passed = {"passed its check": sum(row["passed"] for row in rows)} if "passed" in rows[0] else {}
    return {"method": name, "scans": len(rows)} | means | counts | passed


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    yield (
        "Known motions",
        [row for h in HEADS for row in bench.once(f"motions-{h}", lambda _, h=h: [*known_motions(h)])],
    )
    names = _names()
    runs = {
        "similarity": bench.once("align-all", lambda _: mandibles(names, scaled=True)),
        "rigid": bench.once("align-rigid", lambda _: mandibles(names[: 1 + COMPARED], scaled=False)),
    }
    if find_spec("ants"):
        runs["ANTs, rigid"] = bench.once("align-ants", lambda _: by_ants(names[: 1 + COMPARED]))
    yield "Mandible scans on the first one", [_summed(name, rows) for name, rows in runs.items()]
