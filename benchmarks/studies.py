"""Sun et al.'s experiments, scaled down: all on phantoms laid out like their data, and E3 to E5 on the mandible."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from antrum import Project
from antrum.imaging.box import Box
from antrum.imaging.discovery import read_only_scan
from antrum.phantoms.paper import write_like_paper
from antrum.tables import write_table
from benchmarks.accuracy import DATA
from benchmarks.measuring import Bench, Row, antrum

PHANTOM_SHAPE = (20, 64, 64)
SUBSETS = ["S1"] * 9 + ["S2"] * 4 + ["S3"] * 27
STUDIES = {
    "phantoms": """
extends: sinus-bone-small
recipe: {steps: 40, batch: 2}
experiments:
  - {name: E0, recipe: {batch: 1}}
  - {name: E3, recipe: {steps: 150}}
  - {name: E4, recipe: {steps: 150}}
  - {name: E5, recipe: {steps: 150}}
""",
    "mandible": """
extends: sinus-bone-small
only: E5
experiments:
  - {name: E3, recipe: {network: unet}}
  - {name: E4, recipe: {network: unet}}
  - {name: E5, recipe: {network: unet}}
""",
}


def phantoms(folder: Path) -> None:
    project = Project.init(folder / "project", {1: "bone"})
    project.import_files(write_like_paper(folder, shape=PHANTOM_SHAPE))
    project.ledger.close()


def mandible(folder: Path) -> None:
    """The first 40 training patients. S1 keeps the run of slices through the mandible, and S2 every third of those."""
    project, source = Project.init(folder / "project", {1: "mandible"}), DATA / "mandible" / "train"
    with (source / "cases.csv").open() as file:
        rows = [(row["case"], row["patient"], tag) for row, tag in zip(csv.DictReader(file), SUBSETS, strict=False)]
    (folder / "images").mkdir()
    for case, _, _ in rows:
        (folder / "images" / f"{case}.nii.gz").symlink_to(source / "images" / f"{case}.nii.gz")
    write_table(folder / "cases.csv", ("case", "patient", "tags"), rows)
    project.import_files(folder / "images", patients=folder / "cases.csv")
    for case, _, tag in rows:
        labels = read_only_scan(source / "labels" / f"{case}.nii.gz", "ct").voxels.astype(np.uint8)
        run = Box.around(labels).grown((3, *labels.shape[1:]), labels.shape)
        for box in {"S1": [run], "S2": run.cuts()[::3], "S3": []}[tag]:
            project.save(project.view(case, box), labels[box.slices], structures=[1], author="OpenKBP")
    project.ledger.close()


def studied(bench: Bench, name: str) -> Row:
    """Outside `once`'s own folder, so that a study that was cut short resumes."""
    bench.once(f"study-{name}-data", {"phantoms": phantoms, "mandible": mandible}[name])
    folder = bench.folder / f"study-{name}-data"
    (folder / "study.yaml").write_text(STUDIES[name])
    return json.loads(antrum(folder / "project", "study", folder / "study.yaml", "--json").output)


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    for name in STUDIES:
        result = bench.once(f"study-{name}", lambda _, name=name: studied(bench, name))
        experiments = result["report"]["experiments"]
        rows = [
            {"experiment": experiment["name"], "arm": arm["name"]}
            | {
                "Dice per slice": arm["final"]["slice_dice"]["mean"],
                "deviation": arm["final"]["slice_dice"]["deviation"],
            }
            | {"per volume": arm["final"]["dice"]["mean"], "per slice, raw": arm["raw"]["slice_dice"]["mean"]}
            for experiment in experiments
            for arm in experiment["arms"]
        ]
        yield f"Study on {name}, in {result['seconds']:.0f} s", rows
        last = [one for experiment in experiments[-3:] for one in experiment["comparisons"]]
        yield (
            "Its tests",
            [{"from": c["first"], "to": c["second"], "change": c["difference"]} | c["tests"] for c in last],
        )
