"""Every other operation of the command, Python and MLflow, on the projects that `accuracy` and `walls` trained."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from antrum import Project
from benchmarks import accuracy, walls
from benchmarks.measuring import Bench, Row, antrum, best, measured

PULL = """
import sys, time
from pathlib import Path
start = time.perf_counter()
import antrum, mlflow
mlflow.set_tracking_uri(sys.argv[1])
model = mlflow.pyfunc.load_model(sys.argv[2])
loaded = time.perf_counter()
model.predict(Path(sys.argv[3]))
print(loaded - start, time.perf_counter() - loaded)
"""


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def operations(source: Path, scan: Path, folder: Path) -> Row:
    project = Project(shutil.copytree(source, folder / "project"))
    case = project.status().cases[0].name
    quick = {"--help": [], "status": [], "history": [case]}
    times = {f"antrum {c}": best(lambda: antrum(project.folder, c, *more)).seconds for c, more in quick.items()}  # noqa: B023
    times["antrum evaluate"] = antrum(project.folder, "evaluate").seconds
    times["antrum export, one case"] = antrum(project.folder, "export", folder / "out", "--case", case).seconds
    times["antrum segment, one scan"] = antrum(project.folder, "segment", scan, folder / "a.nii.gz").seconds
    project.segment(scan, folder / "b.nii.gz")
    times["Python: segment, one scan"] = timed(lambda: project.segment(scan, folder / "c.nii.gz"))
    times["Python: mask"] = timed(lambda: project.mask(case))
    model = f"models:/{project.settings.name}@champion"
    pulled = measured([sys.executable, "-c", PULL, project.settings.registry, model, scan]).output
    times["MLflow: load"], times["MLflow: predict"] = map(float, pulled.split())
    return times


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    seed = bench.seeds[0]
    jaw, bone = accuracy.own(bench, "mandible", 5, seed)[0], walls.model(bench, seed)[0]
    scans = accuracy.tested("mandible") / "images", bench.folder / "bone-files" / "validation" / "images"
    small = bench.once("commands-small", lambda folder: operations(jaw, min(scans[0].iterdir()), folder))
    large = bench.once("commands-large", lambda folder: operations(bone, min(scans[1].iterdir()), folder))
    rows = [{"operation": name, "100 of 128^3": small[name], "10 of 512 x 512 x 64": large[name]} for name in small]
    yield "Seconds, by the project's scans", rows
