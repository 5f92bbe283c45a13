"""Every other operation, through each interface, on the trained projects of the parts `accuracy` and `walls`."""

import json
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import requests

from antrum import Project
from antrum.imaging.box import Box
from antrum_dashboard import wire
from benchmarks import accuracy, walls
from benchmarks.measuring import ANTRUM, Bench, Row, antrum, best, measured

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


def dashboard(project: Project, case: str, box: Box) -> Row:
    command, start = [*ANTRUM, "-C", project.folder, "review", "--no-browser"], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, requests.Session() as session:
        try:
            session.trust_env, link = False, server.stdout.readline().split()[-1]
            session.get(link).raise_for_status()
            times, api = {"dashboard: start": time.perf_counter() - start}, f"{link.partition('?')[0]}api"
            where = {"project": session.get(f"{api}/queue").json()["project"]["id"], "case": case, "box": box}
            query = where | {"box": json.dumps(box)}
            times["dashboard: a slice"] = timed(lambda: session.get(f"{api}/slice", params=query).raise_for_status())
            about = {"parent": project.view(case, box).parent, "scope": [1], "key": uuid.uuid4().hex, "seconds": 1}
            frame = wire.pack(where | about, np.zeros(box.size, np.uint8))
            return times | {"dashboard: a save": timed(lambda: session.post(f"{api}/save", frame).raise_for_status())}
        finally:
            server.terminate()


def operations(source: Path, scan: Path, folder: Path) -> Row:
    project = Project(shutil.copytree(source, folder / "project"))
    case = project.status().cases[0].name
    box = project.view(case).box.cut(0, 32)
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
    return times | dashboard(project, case, box)


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    seed = bench.seeds[0]
    jaw, bone = accuracy.own(bench, "mandible", 5, seed)[0], walls.model(bench, seed)[0]
    scans = accuracy.tested("mandible") / "images", bench.folder / "bone-files" / "validation" / "images"
    small = bench.once("commands-small", lambda folder: operations(jaw, min(scans[0].iterdir()), folder))
    large = bench.once("commands-large", lambda folder: operations(bone, min(scans[1].iterdir()), folder))
    rows = [{"operation": name, "100 of 128^3": small[name], "10 of 512 x 512 x 64": large[name]} for name in small]
    yield "Seconds, by the project's scans", rows
