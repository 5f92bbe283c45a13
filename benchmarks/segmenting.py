"""The time and memory of `antrum segment`, with the models of the parts `accuracy` and `walls`."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from antrum.imaging.discovery import read_only_scan
from antrum.imaging.formats import nifti
from antrum.imaging.geometry import Geometry, Volume
from benchmarks import accuracy, walls
from benchmarks.measuring import SHARED, Bench, Cost, Row, antrum, best, measured

NNUNET_SECONDS = 1
"""It is trained only to have a model: its weights do not change its speed."""


def head(folder: Path, slices: np.ndarray, name: str = "head") -> Path:
    """These slices of the real 512 x 512 scan, as a NIfTI file in `folder`."""
    scan = read_only_scan(SHARED / "data" / "dicom" / "head-thin", "ct")
    voxels = scan.voxels[slices]
    folder.mkdir(exist_ok=True)
    nifti.write(
        Volume(voxels, Geometry.regular(voxels.shape, (0, 0, 0), scan.geometry.steps)), folder / f"{name}.nii.gz"
    )
    return folder


def there_and_back(count: int, first: int = 0) -> np.ndarray:
    """Slices for a longer scan than the real one's 128."""
    return np.pad(np.arange(128), (0, first + count), "reflect")[first : first + count]


def segmented(project: Path, scans: Path, folder: Path, **how: bool) -> Cost:
    shutil.rmtree(folder / "masks", ignore_errors=True)
    return antrum(project, "segment", scans, folder / "masks", **how)


def less_start_up(project: Path, scans: Path, folder: Path) -> Row:
    """Start-up is what the same command takes on a scan of 8 x 8 x 8."""
    voxels = np.arange(512, dtype=np.int16).reshape(8, 8, 8)
    nifti.write(Volume(voxels, Geometry.regular(voxels.shape, (0, 0, 0), np.eye(3)[::-1])), folder / "tiny.nii.gz")
    start, whole = (best(lambda: segmented(project, path, folder)).seconds for path in (folder / "tiny.nii.gz", scans))  # noqa: B023
    return {"s a scan": (whole - start) / len(list(scans.iterdir())), "start-up s": start}


def nnunet(bench: Bench, folder: Path) -> float:
    """Seconds for the 64 slices. It is planned on that scan too, with a thresholded mask, so it resamples nothing."""
    scans = head(folder / "images", np.arange(32, 96))
    scan = read_only_scan(scans, "ct")
    (folder / "labels").mkdir()
    nifti.write(Volume((scan.voxels > 300).view(np.uint8), scan.geometry), folder / "labels" / "head.nii.gz")
    (folder / "cases.csv").write_text("case\nhead\n")
    command = bench.nnunet, SHARED / "bin" / "nnunet-baseline", folder, scans, folder / "out"
    report = measured([*command, "--config", "2d", "--seconds", NNUNET_SECONDS]).output
    return json.loads(report.splitlines()[-1])["segment_s_per_scan"]


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    seed = bench.seeds[0]
    jaw, bone = accuracy.own(bench, "mandible", 5, seed)[0], walls.model(bench, seed)[0]
    jaws = bench.once("segment-mandible", lambda f: less_start_up(jaw, accuracy.tested("mandible") / "images", f))
    plain = accuracy.baseline(bench, "mandible", seed)["s a scan"]
    rows = [{"scans": "mandible"} | jaws | {"baseline": "plain-unet", "its s a scan": plain}]
    thin = bench.once("segment-head", lambda f: less_start_up(bone, head(f / "scans", np.arange(32, 96)), f))
    rows.append({"scans": "512 x 512 x 64"} | thin)
    if bench.nnunet:
        rows[-1] |= {"baseline": "nnU-Net 2D", "its s a scan": bench.once("nnunet", lambda f: nnunet(bench, f))}
    yield (
        "Segmenting",
        [r | ({"times faster": r["its s a scan"] / r["s a scan"]} if "baseline" in r else {}) for r in rows],
    )

    def long(folder: Path) -> list[Row]:
        scans = head(folder / "scans", there_and_back(600))
        costs = {
            name: segmented(model, scans, folder, memory=True) for name, model in (("bone", bone), ("mandible", jaw))
        }
        return [{"model": name, "s": cost.seconds, "MB": cost.megabytes} for name, cost in costs.items()]

    yield "Segmenting 512 x 512 x 600", bench.once("segment-long", long)
