"""What the loop makes of few labels: simulated curves, a round on four labelled scans, and the audit."""

import csv
import json
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from queue import SimpleQueue
from statistics import fmean, median, stdev

import numpy as np

from antrum import Project
from antrum.imaging.box import Box
from benchmarks import accuracy
from benchmarks.accuracy import DATA, STRUCTURES
from benchmarks.measuring import ANTRUM, Bench, Row, antrum, measured

BUDGETS = {"hippocampus": "8,16,32,64", "mandible": "16,32,64,128"}
SETS = [*BUDGETS]
FIRST_CASES, MINUTES = 4, 5
FAULTY_SHARE, TOP_SHARE, SHIFT_PIXELS, AUDIT_STEPS = 0.05, 0.1, (2, 4), 800


def project_of(bench: Bench, data: str, labelled: int | None = None) -> Path:
    """With its test patients, and masks for all the others or for the first few."""

    def make(folder: Path) -> None:
        project = Project.init(folder / "project", STRUCTURES[data], "mr" if data == "hippocampus" else "ct")
        source = shutil.copytree(DATA / data / "train", folder / "files", copy_function=os.symlink)
        with (source / "cases.csv").open() as file:
            for row in list(csv.DictReader(file))[labelled:] if labelled else ():
                (source / "labels" / f"{row['case']}.nii.gz").unlink()
        project.import_files(source)
        project.import_files(DATA / data / "test", split="test")
        project.ledger.close()

    bench.once(name := f"{data}-labelled-{labelled or 'all'}", make)
    return bench.folder / name / "project"


def spread(values: list[float]) -> str:
    return f"{fmean(values):.4f}" + (f" +- {stdev(values):.4f}" if len(values) > 1 else "")


def curves(bench: Bench, data: str) -> list[Row]:
    options = "--score-on", "test", "--budgets", BUDGETS[data], "--seeds", ",".join(map(str, bench.seeds)), "--json"
    simulated = json.loads(antrum(project_of(bench, data), "simulate", "loop", *options).output)  # it resumes itself
    return [
        {"arm": curve["name"], "area": spread(curve["area"]["values"])}
        | {f"{point['slices']:.0f}": spread(point["dice"]["values"]) for point in curve["points"]}
        | {"slices to match": " ".join(f"{n:.0f}" if n else "-" for n in curve["slices_to_match"])}
        for curve in simulated["curves"]
    ]


def on_one_core_each(tasks: list[Callable[[int], Row]]) -> list[Row]:
    free = SimpleQueue[int]()
    for core in os.sched_getaffinity(0):
        free.put(core)

    def run(task: Callable[[int], Row]) -> Row:
        core = free.get()
        try:
            return task(core)
        finally:
            free.put(core)

    with ThreadPoolExecutor(free.qsize()) as pool:
        return list(pool.map(run, tasks))


def few_cases(bench: Bench, data: str, seed: int, core: int) -> Row:
    """A round, and then `train` for as many steps."""

    def job(folder: Path, *command: object) -> Row:
        shutil.copytree(project_of(bench, data, FIRST_CASES), folder, dirs_exist_ok=True)
        pinned = "taskset", "-c", core, *ANTRUM, "-C", folder
        steps = json.loads(measured([*pinned, *command, "--seed", seed, "--json"]).output)["steps"]
        scores = [
            row["scores"] for row in json.loads(measured([*pinned, "evaluate", "--json"]).output)["scores"]["rows"]
        ]
        return {"steps": steps, "Dice": fmean(s["dice"] for s in scores), "mm": median(s["asd_mm"] for s in scores)}

    own = bench.once(f"{data}-few-round-{seed}", lambda folder: job(folder, "round", "--minutes", MINUTES))
    alone = bench.once(f"{data}-few-train-{seed}", lambda folder: job(folder, "train", "--steps", own["steps"]))
    return {"round": own, "train": alone}


def few_cases_table(bench: Bench) -> list[Row]:
    for data in SETS:
        project_of(bench, data, FIRST_CASES)
    runs = list(product(bench.seeds, SETS))
    results = on_one_core_each([lambda core, s=seed, d=data: few_cases(bench, d, s, core) for seed, data in runs])
    return [
        {"data": data, "job": job}
        | {name: spread([own[job][name] for own in results[n :: len(SETS)]]) for name in ("Dice", "mm", "steps")}
        for (n, data), job in product(enumerate(SETS), ("train", "round"))
    ]


def damaged(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A slice that is shifted in any direction, or that has lost one side of its labels."""
    if rng.random() < 0.5:
        angle, length = rng.uniform(0, 2 * np.pi), rng.uniform(*SHIFT_PIXELS)
        return np.roll(labels, (round(length * np.sin(angle)), round(length * np.cos(angle))), (1, 2))
    at = np.array(labels.nonzero())
    lost = np.argsort(at[rng.integers(1, 3)] * rng.choice((-1, 1)), kind="stable")[: (at.shape[1] + 1) // 2]
    labels = labels.copy()
    labels[*at[:, lost]] = 0
    return labels


def audited(bench: Bench, data: str, seed: int, folder: Path) -> Row:
    """Both shares are of the slices that hold a structure."""
    project, rng = Project(shutil.copytree(project_of(bench, data), folder / "project")), np.random.default_rng(seed)
    masks = ((case.name, project.mask(case.name).labels) for case in project.status().cases if case.split != "test")
    slices = [(name, Box.whole(own.shape).cut(0, n)) for name, own in masks for n in np.flatnonzero(own.any((1, 2)))]
    faulty = {slices[n] for n in rng.choice(len(slices), round(FAULTY_SHARE * len(slices)), replace=False)}
    for case, box in sorted(faulty):
        view = project.view(case, box)
        project.save(view, damaged(view.labels, rng))
    (folder / "recipe.yaml").write_text(f"seed: {seed}")
    top = project.audit(steps=AUDIT_STEPS, slices=round(TOP_SHARE * len(slices)), recipe=folder / "recipe.yaml").queued
    return {"slices": len(slices), "found": len(faulty & {(one.case, one.box) for one in top}) / len(faulty)}


def audit_table(bench: Bench) -> list[Row]:
    rows = []
    for data in SETS:
        runs = [bench.once(f"{data}-audit-{n}", lambda f, d=data, n=n: audited(bench, d, n, f)) for n in bench.seeds]
        rows.append({"data": data, "slices": runs[0]["slices"], "found": " ".join(f"{r['found']:.3f}" for r in runs)})
    return rows


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    for data in SETS:
        yield f"Test Dice by labelled slices, {data}", curves(bench, data)
    yield "Faulty slices in the audit's top tenth, by seed", audit_table(bench)
    yield f"The first {FIRST_CASES} scans labelled, on one core", few_cases_table(bench)
    everything = {data: [accuracy.own(bench, data, MINUTES, seed)[1]["Dice"] for seed in bench.seeds] for data in SETS}
    yield "`train` on all", [{"data": data, "Dice": spread(dice)} for data, dice in everything.items()]
