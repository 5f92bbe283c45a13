"""Dice for minutes of training on real scans, beside `plain-unet`. `score` scores both, on the test patients."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import SimpleITK as sitk

from antrum import Project
from benchmarks.measuring import SHARED, Bench, Row, antrum, measured

DATA = SHARED / "data"
STRUCTURES = {
    "mandible": ["mandible"],
    "hippocampus": ["anterior", "posterior"],
    "sinus": [
        "right maxillary sinus",
        "left maxillary sinus",
        "right nasal cavity",
        "left nasal cavity",
        "nasopharynx",
    ],
}
SINUS_PAIRS = ((1, 2), (3, 4))
RUNS = (("mandible", 2), ("mandible", 5), ("hippocampus", 1), ("hippocampus", 5), ("sinus", 2))
BASELINE_MINUTES = {"mandible": 5, "hippocampus": 2}


def imported(bench: Bench, data: str) -> Path:
    def make(folder: Path) -> None:
        project = Project.init(folder, dict(enumerate(STRUCTURES[data], 1)), "mr" if data == "hippocampus" else "ct")
        if data == "sinus":
            project.import_files(DATA / data / "images", labels=DATA / data / "sparse-labels", coverage="sparse")
        else:
            project.import_files(DATA / data / "train")
        project.ledger.close()

    bench.once(data, make)
    return bench.folder / data


def trained(source: Path, folder: Path, minutes: float, seed: int, job: str = "train") -> Row:
    """Run a job on a copy of the project `source`, which is left in `folder`."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    cost = antrum(folder, job, "--minutes", minutes, "--seed", seed, "--json")
    outcome = json.loads(cost.output)
    return {"steps": outcome["steps"], "not training s": cost.seconds - 60 * minutes}


def tested(data: str) -> Path:
    return DATA / data if data == "sinus" else DATA / data / "test"


def dice(masks: Path, data: str) -> float:
    return json.loads(measured([sys.executable, SHARED / "bin" / "score", masks, tested(data) / "labels"]).output)[
        "dice"
    ]


def own(bench: Bench, data: str, minutes: float, seed: int, job: str = "train") -> tuple[Path, Row]:
    """The trained project, and its figures."""

    def run(folder: Path) -> Row:
        row = trained(imported(bench, data), folder, minutes, seed, job)
        antrum(folder, "segment", tested(data) / "images", folder / "masks")
        return {"Dice": dice(folder / "masks", data)} | row | (wrong_side(folder / "masks") if data == "sinus" else {})

    name = f"{data}-{job}-{minutes}-{seed}"
    return bench.folder / name, bench.once(name, run)


def wrong_side(masks: Path) -> Row:
    (file,) = masks.glob("*.nii.gz")
    found, truth = (sitk.GetArrayFromImage(sitk.ReadImage(f)) for f in (file, DATA / "sinus" / "labels" / file.name))
    swapped = sum(np.count_nonzero((found == a) & (truth == b)) for pair in SINUS_PAIRS for a, b in (pair, pair[::-1]))
    return {"voxels on the wrong side": int(swapped)}


def baseline(bench: Bench, data: str, seed: int) -> Row:
    def run(folder: Path) -> Row:
        paths = SHARED / "bin" / "plain-unet", DATA / data / "train", tested(data) / "images", folder
        options = "--seconds", 60 * BASELINE_MINUTES[data], "--seed", seed, *["--mr"] * (data == "hippocampus")
        report = json.loads(measured([sys.executable, *paths, *options]).output)
        return {"Dice": dice(folder, data), "steps": report["steps"], "s a scan": report["segment_s_per_scan"]}

    return bench.once(f"{data}-plain-{seed}", run)


def mean(rows: list[Row]) -> Row:
    means = {name: fmean(row[name] for row in rows) for name in rows[0]}
    return means | {"Dice by seed": " ".join(f"{row['Dice']:.4f}" for row in rows)}


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    def figures(*run: object, **options: str) -> Row:
        return own(bench, *run, **options)[1]

    runs = {(data, "antrum train", minutes): partial(figures, data, minutes) for data, minutes in RUNS}
    runs |= {
        (data, "plain-unet", minutes): partial(baseline, bench, data) for data, minutes in BASELINE_MINUTES.items()
    }
    results = [{key: run(seed) for key, run in runs.items()} for seed in bench.seeds]
    results[0]["sinus", "antrum round", 2] = figures("sinus", 2, bench.seeds[0], job="round")
    rows = [
        dict(zip(("data", "method", "minutes"), key, strict=True))
        | mean([seed[key] for seed in results if key in seed])
        for key in sorted(results[0])
    ]
    yield "Dice against full labels, mean over seeds", rows
