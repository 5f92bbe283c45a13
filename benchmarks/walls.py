"""Thin bone in unseen phantoms of 512 x 512: walls found, and planted defects left open. These are phantom scores."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from antrum import Project
from antrum.imaging.formats import nifti
from antrum.imaging.geometry import Volume
from antrum.phantoms import Phantom, Traits, generate
from antrum.phantoms.defects import DEFECT_DIAMETER_MM
from antrum.phantoms.tissues import BONE
from antrum.scoring import load_model
from benchmarks.accuracy import mean, trained
from benchmarks.measuring import Bench, Row

SHAPE = (64, 512, 512)
SEEDS = {"train": range(8), "validation": range(8, 10)}
UNSEEN = range(1000, 1010)
MINUTES = 5


def imported(bench: Bench) -> Path:
    """Its phantoms are in `bone-files/SPLIT`, laid out as the baselines want them."""

    def make(folder: Path) -> None:
        project = Project.init(folder, {BONE: "bone"})
        for split, seeds in SEEDS.items():
            files = bench.folder / "bone-files" / split
            for seed in seeds:
                phantom = generate(seed, SHAPE)
                bone = Volume((phantom.mask.voxels == BONE).view(np.uint8), phantom.scan.geometry)
                for kind, volume in (("images", phantom.scan), ("labels", bone)):
                    (files / kind).mkdir(parents=True, exist_ok=True)
                    nifti.write(volume, files / kind / f"phantom-{seed}.nii.gz")
            (files / "cases.csv").write_text("case,patient\n" + "".join(f"phantom-{n},patient-{n}\n" for n in seeds))
            project.import_files(files, split=split, coverage="dense")
        project.ledger.close()

    bench.once("bone", make)
    return bench.folder / "bone"


def model(bench: Bench, seed: int) -> tuple[Path, Row]:
    name = f"bone-train-{MINUTES}-{seed}"
    return bench.folder / name, bench.once(name, lambda folder: trained(imported(bench), folder, MINUTES, seed))


def counted(phantom: Phantom, found: np.ndarray) -> np.ndarray:
    """Pairs of a numerator and a denominator, in the order of `scored`.

    A one-pixel wall is bone with none on either side of it, along its row or its column. A defect is open if a probe
    through its middle, as long as the defect is wide, meets no bone.
    """
    bone = phantom.mask.voxels == BONE
    thin = bone & np.any([~np.roll(bone, 1, axis) & ~np.roll(bone, -1, axis) for axis in (1, 2)], axis=0)
    near = ndimage.maximum_filter(found, (1, 3, 3))
    reach = int(DEFECT_DIAMETER_MM / 2 / phantom.scan.geometry.spacing[2])
    passed = [not found[k, row, column - reach : column + reach + 1].any() for k, row, column in phantom.defect_indices]
    overlap = 2 * (bone & found).sum(), bone.sum() + found.sum()
    return np.array(
        [overlap, (found[thin].sum(), thin.sum()), (near[thin].sum(), thin.sum()), (sum(passed), len(passed))]
    )


def scored(projects: list[Path]) -> list[Row]:
    predictors = [load_model(Project(folder), None)[0] for folder in projects]
    totals = np.zeros((len(projects), 4, 2))
    for seed in UNSEEN:
        phantom = generate(seed, SHAPE, traits=replace(Traits.draw(seed), wall_defects=True))
        totals += [counted(phantom, predictor.segment(phantom.scan) == BONE) for predictor in predictors]
    names = "Dice", "walls found", "within a pixel", "defects open"
    return [dict(zip(names, total[:, 0] / total[:, 1], strict=True)) | {"defects": total[3, 1]} for total in totals]


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    projects, costs = zip(*(model(bench, seed) for seed in bench.seeds), strict=True)
    scores = bench.once(f"bone-scores-{'-'.join(map(str, bench.seeds))}", lambda _: scored(projects))
    yield f"Phantom scores after {MINUTES} minutes", [mean([a | b for a, b in zip(scores, costs, strict=True)])]
