"""How long `antrum import` takes, and how it grows. Run it on an idle machine.

    python benchmarks/importing.py [FOLDER_OF_ONE_DICOM_SERIES ...]

Every figure is of a whole command, from start to exit, into a new project, with the files in the page cache.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import psutil

from antrum import Project
from antrum.cli import output
from antrum.imaging.geometry import Geometry, Volume
from antrum.phantoms import write_dicom

Row = dict[str, object]
REPEATS = 3
SAMPLE_SECONDS = 0.05
BARE_READ = """
import sys, SimpleITK as sitk
reader = sitk.ImageSeriesReader()
reader.SetFileNames(reader.GetGDCMSeriesFileNames(sys.argv[1]))
reader.Execute()
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of resident memory, summed over the command's processes."""


def measured(command: Sequence[object], **environment: str) -> Cost:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, cpu, peak = time.perf_counter(), cpu_seconds(), 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | environment) as child:
        while child.returncode is None:
            with suppress(psutil.Error):
                family = [root := psutil.Process(child.pid), *root.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            with suppress(subprocess.TimeoutExpired):
                child.wait(SAMPLE_SECONDS)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return Cost(time.perf_counter() - start, cpu_seconds() - cpu, peak / 2**20)


def imported(path: Path, *options: str, **environment: str) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        project = Project.init(Path(scratch, "project"), {1: "bone"})
        command = [sys.executable, "-m", "antrum.cli", "-C", project.folder, "import", path, *options]
        return measured(command, ANTRUM_USER_DATA=str(Path(scratch, "user")), **environment)


def write_series(folder: Path, shape: tuple[int, int, int], seed: int = 0) -> Path:
    """A noisy cylinder in air, which compresses about as badly as a head does."""
    inside = np.hypot(*(np.indices(shape[1:]) - shape[1] / 2)) < 0.4 * shape[1]
    voxels = np.random.default_rng(seed).integers(0, 64, shape, np.int16) + np.where(inside, 0, -1000).astype(np.int16)
    write_dicom(Volume(voxels, Geometry.regular(shape, (0, 0, 0), np.eye(3)[::-1] / 2)), folder, PatientID=f"P{seed}")
    return folder


def against_bare_read(folders: Iterable[Path], tiny: Path) -> list[Row]:
    """Start-up is what the same command takes on the series `tiny`."""

    def best(folder: Path) -> tuple[Cost, Cost]:
        bare = [sys.executable, "-c", BARE_READ, folder]
        costs = [(measured(bare), imported(folder, "--patient", "one")) for _ in range(REPEATS)]
        return min(pair[0] for pair in costs), min(pair[1] for pair in costs)

    rows: list[Row] = []
    bare_start, own_start = best(tiny)
    for folder in folders:
        bare, own = best(folder)
        read = bare.seconds - bare_start.seconds
        rows.append(
            {
                "series": folder.name,
                "SimpleITK s": bare.seconds,
                "its start-up s": bare_start.seconds,
                "import s": own.seconds,
                "start-up s": own_start.seconds,
                "import CPU s": own.cpu_seconds,
                "MB": round(own.megabytes),
                "ratio": own.seconds / bare.seconds,
                "ratio less start-ups": (own.seconds - own_start.seconds) / read,
            }
        )
    return rows


def by_cores(folder: Path) -> list[Row]:
    """The same folder with one reading process, and with one for each core."""
    costs = {count: imported(folder, LOKY_MAX_CPU_COUNT=str(count)) for count in (1, joblib.cpu_count())}
    return [
        {
            "processes": count,
            "s": cost.seconds,
            "busy cores": cost.cpu_seconds / cost.seconds,
            "speed-up": costs[1].seconds / cost.seconds,
        }
        for count, cost in costs.items()
    ]


def by_count(folders: Iterable[Path]) -> list[Row]:
    costs = {len(list(folder.iterdir())): imported(folder) for folder in folders}
    return [
        {"scans": count, "s": cost.seconds, "s a scan": cost.seconds / count, "MB": round(cost.megabytes)}
        for count, cost in costs.items()
    ]


def show(title: str, rows: list[Row]) -> None:
    print(f"\n{title}")
    output.table(list(rows[0]), ([f"{v:.2f}" if isinstance(v, float) else v for v in row.values()] for row in rows))


def main(given: list[Path], few: int = 10, shape: tuple[int, int, int] = (40, 512, 512)) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        series = given or [write_series(scratch / f"512x512x{count}", (count, 512, 512)) for count in (128, 600)]
        show("One DICOM series", against_bare_read(series, write_series(scratch / "tiny", (2, 8, 8))))
        (scratch / "few").mkdir()
        for number in range(10 * few):
            folder = write_series(scratch / "many" / str(number), shape, number)
            if number < few:
                (scratch / "few" / folder.name).symlink_to(folder)
        size = " x ".join(map(str, shape[::-1]))
        show(f"{10 * few} series of {size}, by cores", by_cores(scratch / "many"))
        show(f"Series of {size}, by their number", by_count([scratch / "few", scratch / "many"]))


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
