"""How long `antrum import` takes, and how it grows. Each figure is of a whole command, into a new project."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import joblib
import numpy as np

from antrum import Project
from antrum.imaging.geometry import Geometry, Volume
from antrum.phantoms import write_dicom
from benchmarks.measuring import SHARED, Bench, Cost, Row, antrum, best, measured

FEW, SHAPE = 10, (40, 512, 512)
BARE_READ = """
import sys, SimpleITK as sitk
reader = sitk.ImageSeriesReader()
reader.SetFileNames(reader.GetGDCMSeriesFileNames(sys.argv[1]))
reader.Execute()
"""


def imported(path: Path, *options: str, **how: object) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        project = Project.init(Path(scratch, "project"), {1: "bone"})
        return antrum(project.folder, "import", path, *options, **how)


def write_series(folder: Path, shape: tuple[int, int, int], seed: int = 0) -> Path:
    """A noisy cylinder in air, which compresses about as badly as a head does."""
    inside = np.hypot(*(np.indices(shape[1:]) - shape[1] / 2)) < 0.4 * shape[1]
    voxels = np.random.default_rng(seed).integers(0, 64, shape, np.int16) + np.where(inside, 0, -1000).astype(np.int16)
    write_dicom(Volume(voxels, Geometry.regular(shape, (0, 0, 0), np.eye(3)[::-1] / 2)), folder, PatientID=f"P{seed}")
    return folder


def against_bare_read(folders: Iterable[Path], tiny: Path) -> list[Row]:
    """Start-up is what the same command takes on the series `tiny`."""

    def seconds(folder: Path) -> tuple[float, float]:
        bare = best(lambda: measured([sys.executable, "-c", BARE_READ, folder]), 5)
        return bare.seconds, best(lambda: imported(folder, "--patient", "one"), 5).seconds

    bare_start, own_start = seconds(tiny)
    return [
        {
            "series": folder.name,
            "SimpleITK s": bare - bare_start,
            "its start-up s": bare_start,
            "import s": own - own_start,
            "start-up s": own_start,
            "ratio": (own - own_start) / (bare - bare_start),
        }
        for folder in folders
        for bare, own in [seconds(folder)]
    ]


def one_series(folder: Path) -> list[Row]:
    series = [SHARED / "data" / "dicom" / "head-thin", write_series(folder / "512x512x600", (600, 512, 512))]
    return against_bare_read(series, write_series(folder / "tiny", (2, 8, 8)))


def many_series(folder: Path) -> list[Row]:
    (folder / "few").mkdir()
    for number in range(10 * FEW):
        series = write_series(folder / "many" / str(number), SHAPE, number)
        if number < FEW:
            (folder / "few" / series.name).symlink_to(series)
    rows = []
    for name, processes in (("many", 1), ("many", joblib.cpu_count()), ("few", joblib.cpu_count())):
        cost = imported(folder / name, memory=True, LOKY_MAX_CPU_COUNT=str(processes))
        counts = {"scans": len(list((folder / name).iterdir())), "processes": processes}
        rows.append(counts | {"s": cost.seconds, "busy cores": cost.cpu_seconds / cost.seconds, "MB": cost.megabytes})
    return rows


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    yield "Importing one DICOM series, less start-up", bench.once("one-series", one_series)
    yield f"Importing series of {' x '.join(map(str, SHAPE[::-1]))}", bench.once("many-series", many_series)
