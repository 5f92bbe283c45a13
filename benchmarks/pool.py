"""A round on thin bone with a pool of scans of 512 x 512 x 300, made of the real scan's slices."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks import walls
from benchmarks.measuring import Bench, Row, antrum
from benchmarks.segmenting import head, there_and_back

SCANS, SLICES, MINUTES = 20, 300, 2


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**20


def one_round(bench: Bench, folder: Path) -> list[Row]:
    project = shutil.copytree(walls.imported(bench), folder / "project")
    for number in range(SCANS):
        head(folder / "scans", there_and_back(SLICES, number), f"head-{number}")
    antrum(project, "import", folder / "scans", "--split", "train")
    before, cost = megabytes(project), antrum(project, "round", "--minutes", MINUTES, "--json")
    outcome, cache = json.loads(cost.output), megabytes(project / "store" / "cache")
    counts = {name: outcome[name] for name in ("pool", "pseudo_labelled", "queued")}
    growth = {"store grew MB": megabytes(project) - before - cache, "cache MB": cache}
    return [counts | {"s": cost.seconds, "times --minutes": cost.seconds / 60 / MINUTES} | growth]


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    yield f"A round of {MINUTES} minutes", bench.once("pool", lambda folder: one_round(bench, folder))
