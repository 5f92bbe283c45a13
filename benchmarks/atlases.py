"""DeepAtlas with few labels, beside its network alone and the default round. Each fit has one core, and no Ray."""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import joblib
import numpy as np
import torch

from antrum import Project, evaluation
from antrum.ledger import snapshots
from antrum.phantoms import write_phantoms
from antrum.recipes import ATLAS, Recipe
from antrum_workers.inference.choosing import predictor_for
from antrum_workers.inference.model import Model
from antrum_workers.jobs.messages import Order
from antrum_workers.jobs.worker import Worker
from benchmarks.efficiency import SETS, project_of
from benchmarks.measuring import Bench, Row, antrum, measured

COUNTS, STEPS = (1, 2, 4, 8), 600
DEEPATLAS = {"network": ATLAS, "post_processing": "islands"}
ALONE = DEEPATLAS | {"anatomy_weight": 0}
ARMS = {"alone": ALONE, "DeepAtlas": DEEPATLAS, "default round": {}}
PHANTOMS, LABELLED_PHANTOMS = 14, 10
PHANTOM_STUDY = "{extends: sinonasal-small, title: Phantoms, only: all, recipe: {steps: 240, patch: 32}}"


def scored(project: Project, settings: dict[str, object], cache: Path) -> Row:
    with project.ledger.write() as db:
        snapshot = snapshots.take(db, project.store, project.settings)
    order = Order(
        job="benchmark",
        recipe=Recipe.checked(settings | {"steps": STEPS}),
        store=project.store.url,
        snapshot=snapshots.save(project.store, snapshot),
        threads=1,
        turns=[entry.case.id for entry in snapshot.with_role("train")],
        review=False,
    )
    manifest = Worker(order, torch.device("cpu"), cache).run()
    model = Model.from_bytes(project.store.get_bytes(manifest.model))
    predictor, faults = predictor_for(model), dict[str, str]()
    ways = ("network", "propagation", "alignment") if order.recipe.registers else ("network",)
    dice: dict[str, list[float]] = {way: [] for way in ways}
    for name in (entry.case.name for entry in snapshot.with_role("test")):
        scan, truth = project.scan(name), project.mask(name).labels
        for way in ways:
            found = evaluation.or_nothing(predictor.by(way).segment, scan, name, faults)
            for pair in ((truth == value, found == value) for value in model.structures):
                dice[way].append(2 * np.count_nonzero(pair[0] & pair[1]) / np.count_nonzero(pair))
    folding = manifest.aligned and manifest.aligned.folding
    return {way: fmean(own) for way, own in dice.items()} | {"unaligned test scans": len(faults), "folding": folding}


def arms(bench: Bench, data: str, count: int) -> list[Row]:
    project = Project(project_of(bench, data, count))
    return [
        {"data": data, "labels": count, "arm": name}
        | bench.once(f"{data}-atlas-{count}-{name}", lambda cache, own=settings: scored(project, own, cache))
        for name, settings in ARMS.items()
    ]


def phantom_study(bench: Bench) -> list[Row]:
    """The study's four-structure experiment, scaled far down."""

    def make(folder: Path) -> None:
        project = Project.init(folder / "project", preset="sinonasal")
        for name in write_phantoms(folder / "files", range(PHANTOMS))[LABELLED_PHANTOMS:]:
            (folder / "files" / "labels" / f"{name}.nii.gz").unlink()
        names = {"1": "drop"} | {str(1 + value): name for value, name in project.structures().items()}
        project.import_files(folder / "files", coverage="dense", map=names)
        project.ledger.close()
        (folder / "small.yaml").write_text(PHANTOM_STUDY)

    bench.once("sinonasal", make)
    folder = bench.folder / "sinonasal"
    studied = json.loads(antrum(folder / "project", "study", folder / "small.yaml", "--json").output)
    return [
        {"by": series["name"], "structure": structure}
        | {n: f"{own['dice']['median']:.2f}, {own['asd_mm']['median']:.2f} mm" for n, own in by_count.items()}
        for series in studied["report"]["experiments"][0]["by_labels"]
        for structure, by_count in series["scores"].items()
    ]


def memory(bench: Bench) -> Row:
    def run(_: Path) -> Row:
        return {"peak GB": float(measured([sys.executable, "-m", "benchmarks.atlas_step"]).output)}

    return bench.once("atlas-memory", run)


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    runs = [(bench, data, count) for data, count in product(SETS, COUNTS)]
    with ProcessPoolExecutor(joblib.cpu_count(), get_context("spawn")) as pool:
        yield (
            f"Test Dice after {STEPS} steps",
            [row for rows in pool.map(arms, *zip(*runs, strict=True)) for row in rows],
        )
    yield "Median Dice and surface distance on phantoms, by labelled patients", phantom_study(bench)
    yield "A step of each network at 224 x 224 x 224", [memory(bench)]
