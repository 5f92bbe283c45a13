"""Small scans and masks on disk, and ways to look at what an import made of them."""

import csv
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from antrum.errors import AntrumError
from antrum.imaging.geometry import Geometry, Volume
from antrum.ledger import cases, revisions
from antrum.phantoms import write_dicom

SHAPE = (16, 18, 20)
ORIGIN, SPACING = (-10.0, 20.0, 30.0), (0.5, 0.6, 0.8)
GRID = Geometry.regular(SHAPE, ORIGIN, np.diag(SPACING)[::-1])


def ball(centre, radius):
    return np.linalg.norm(np.moveaxis(np.indices(SHAPE), 0, -1) - centre, axis=-1) <= radius


BONE, SEPTUM = ball((7, 7, 6), 5.4), ball((8, 12, 16), 3.3)
LABELS = (BONE + 2 * SEPTUM).astype(np.uint8)


def only(labels, indices, axis=0):
    kept = np.zeros_like(labels)
    np.moveaxis(kept, axis, 0)[indices] = np.moveaxis(labels, axis, 0)[indices]
    return kept


def image(voxels, origin=ORIGIN, spacing=SPACING):
    made = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels)
    made.SetOrigin(origin)
    made.SetSpacing(spacing)
    return made


def write(path, voxels=LABELS, **place):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(voxels if isinstance(voxels, sitk.Image) else image(voxels, **place), str(path))
    return path


def noise(seed):
    return np.random.default_rng(zlib.crc32(str(seed).encode())).integers(-1000, 2000, SHAPE, np.int16)


def scan(path="scans/a.nii.gz", **place):
    return write(path, noise(path), **place)


def series(folder, geometry=GRID, **header):
    write_dicom(Volume(noise(folder), geometry), Path(folder), **header)
    return folder


def segments(path, **named):
    """A .seg.nrrd with one layer for each segment."""
    made = sitk.Compose([image(voxels) for voxels in named.values()])
    for number, name in enumerate(named):
        for key, value in {"Name": name, "Layer": number, "LabelValue": 1}.items():
            made.SetMetaData(f"Segment{number}_{key}", str(value))
    return write(path, made)


def labelled(project, mask=LABELS, **options):
    """Import the scan `a` with this mask, and return the mask that the project then has."""
    project.import_files(scan(), labels=mask if isinstance(mask, str) else write("a.nii.gz", mask), **options)
    return project.mask("a")


def refusal(project, *arguments, **options):
    """The message of an import that must fail and change nothing."""
    before = state(project)
    with pytest.raises(AntrumError) as refused:
        project.import_files(*arguments, **options)
    assert state(project) == before
    return str(refused.value)


def state(project):
    with closing(sqlite3.connect(project.folder / "ledger.db")) as db:
        return list(db.iterdump()), sorted((project.folder / "store").rglob("*"))


def listed(project):
    with project.ledger.read() as db:
        return {case.name: case for case in cases.listed(db)}


def history(project, name="a"):
    with project.ledger.read() as db:
        return revisions.of_case(db, cases.get(db, name))


def covered(mask, structure=1, axis=0):
    """The slices that are wholly labelled for a structure."""
    return np.flatnonzero(mask.covers(structure).all(tuple({0, 1, 2} - {axis}))).tolist()


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(path, table, delimiter=","):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, table[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(table)
    return path
