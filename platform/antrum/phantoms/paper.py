"""Phantoms in the folders, and with the kinds of mask, of Sun et al.'s data."""

from pathlib import Path

import numpy as np
from PIL import Image

from antrum.imaging.box import Index
from antrum.imaging.layouts import SECOND_SUBSET
from antrum.phantoms.dicom import write_dicom
from antrum.phantoms.phantom import DEFAULT_SHAPE, generate
from antrum.phantoms.tissues import BONE


def write_like_paper(
    folder: Path, first: int = 9, second: int = 4, third: int = 27, shape: Index = DEFAULT_SHAPE
) -> Path:
    """So many patients of each subset. The first have a run of labelled slices, and the second every third of them."""
    others = [number for number in range(10, 41) if number not in SECOND_SUBSET]
    for number in (*range(1, 10)[:first], *SECOND_SUBSET[:second], *others[:third]):
        phantom, name, site = generate(number, shape), f"P{number:02}", "Internal" if number <= 12 else "External"
        tags = {"PatientID": name, "Manufacturer": phantom.traits.maker}
        write_dicom(phantom.scan, folder / f"Dataset/Data DICOM/{site} Dataset/{name}", **tags)
        run = range(shape[0] // 5, 4 * shape[0] // 5)
        for count, index in enumerate(run if number < 10 else run[::3] if number in SECOND_SUBSET else (), start=1):
            scan, bone = phantom.scan.voxels[index].clip(-500, 1500), phantom.mask.voxels[index] == BONE
            pictures = {
                f"Original CT/{name}_original": (scan + 500) / 2000 * 255,
                f"Manual Mask/{name}_mask": 255 * bone,
            }
            for stem, picture in pictures.items():
                file = folder / f"Dataset/Labeled Data PNG/{site} Dataset/{name}/{stem}_{count}.png"
                file.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(picture.astype(np.uint8)).save(file)
    return folder / "Dataset"
