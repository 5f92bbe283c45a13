"""Writes phantoms as a folder that is ready to import."""

import csv
from collections.abc import Iterable
from pathlib import Path

import SimpleITK as sitk

from antrum.imaging.box import Index
from antrum.imaging.geometry import Volume
from antrum.phantoms.dicom import derived_uid, write_dicom
from antrum.phantoms.phantom import DEFAULT_SHAPE, generate

TRAIT_COLUMNS = ("filled_sinus", "resected_wall", "dental_streaks", "wall_defects")


def write_phantoms(folder: Path, seeds: Iterable[int], shape: Index = DEFAULT_SHAPE) -> list[str]:
    """Write `images/CASE/*.dcm`, `labels/CASE.nii.gz` and `cases.csv`, and return the names of the cases.

    A case that is already there is replaced, and `cases.csv` lists only the cases of this call.
    """
    (folder / "labels").mkdir(parents=True, exist_ok=True)
    rows = [_write_case(folder, int(seed), shape) for seed in dict.fromkeys(seeds)]
    with (folder / "cases.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("case", "patient", "source", *TRAIT_COLUMNS), *rows])
    return [row[0] for row in rows]


def _write_case(folder: Path, seed: int, shape: Index) -> tuple[str, ...]:
    phantom, case = generate(seed, shape), f"phantom-{seed:03}"
    series = folder / "images" / case
    for stale in series.glob("slice-*.dcm"):
        stale.unlink()
    write_dicom(
        phantom.scan,
        series,
        PatientID=f"SYN{seed:07}",
        Manufacturer=phantom.traits.maker,
        ConvolutionKernel=phantom.traits.kernel,
        SeriesDescription="Synthetic sinus phantom",
        StudyInstanceUID=derived_uid("phantom study", seed),
        SeriesInstanceUID=derived_uid("phantom series", seed, phantom.scan.geometry.shape),
        FrameOfReferenceUID=derived_uid("phantom frame", seed),
    )
    _write_mask(phantom.mask, folder / "labels" / f"{case}.nii.gz")
    answers = ("yes" if getattr(phantom.traits, trait) else "no" for trait in TRAIT_COLUMNS)
    return case, f"patient-{seed:03}", case, *answers


def _write_mask(mask: Volume, path: Path) -> None:
    """A phantom's grid runs along the patient's axes, which is SimpleITK's default direction."""
    image = sitk.GetImageFromArray(mask.voxels)
    image.SetOrigin(mask.geometry.origins[0].tolist())
    image.SetSpacing(mask.geometry.spacing[::-1].tolist())
    sitk.WriteImage(image, path)
