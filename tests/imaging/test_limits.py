"""Inputs that are too large, or lie about their size, are refused by the command within a cap on memory."""

import gzip
import json
import os
import resource
import struct
import subprocess
import sys
import zipfile
import zlib

import nibabel
import numpy as np
import pytest

from antrum import AntrumError
from antrum.imaging import limits
from antrum.imaging.discovery import read_only_scan
from antrum.phantoms.dicom import write_dicom

CAP_BYTES = 2**31
HUGE, LARGE = (30_000, 30_000, 30_000), (1024, 1024, 2000)


def nifti(path, size):
    header = nibabel.Nifti1Header()
    header.set_data_shape(size)
    path.write_bytes(gzip.compress(header.binaryblock + bytes(1000)))


def nrrd(path, size):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: {} {} {}\nendian: little\nencoding: gzip\n\n".format(*size)
    path.write_bytes(header.encode() + gzip.compress(bytes(1000)))


def metaimage(path, size):
    path.write_text("NDims = 3\nDimSize = {} {} {}\nElementType = MET_SHORT\nElementDataFile = LOCAL\n.".format(*size))


def png(path, size):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", *size, 8, 0, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(99))) + chunk(b"IEND"))


def archive(path, *names, claimed=1):
    with zipfile.ZipFile(path, "w") as opened:
        for name in names:
            opened.writestr(name, b"x")
            opened.getinfo(name).file_size = claimed
    return path


def test_bad_inputs_are_refused_one_by_one_under_a_memory_cap(project, stack, save, tmp_path):
    save(stack(), (folder := tmp_path / "in") / "good.nii.gz")
    expected = {"bomb.zip": "limit of 128 GiB", "climbs.zip": "points outside", "cut.zip": "cut short"}
    for write, extension in ((nifti, ".nii.gz"), (nrrd, ".nrrd"), (metaimage, ".mha")):
        write(folder / f"huge-{write.__name__}{extension}", HUGE)
        write(folder / f"cut-{write.__name__}{extension}", LARGE)
        expected |= {f"huge-{write.__name__}": "past the limit", f"cut-{write.__name__}": "cut short"}
    write_dicom(stack(), folder / "wide", Rows=65_535, Columns=65_535, PatientID="1")
    write_dicom(stack(), folder / "hollow", Rows=30_000, Columns=30_000, PatientID="2")
    for number in (1, 2):
        png(folder / f"poster{number}.png", (100_000, 100_000))
    expected |= {"wide": "past the limit", "hollow": "cut short", "poster": "past the limit"}
    archive(folder / "bomb.zip", "a.nii", claimed=2**40)
    archive(folder / "climbs.zip", "../../escaped.nii")
    (folder / "cut.zip").write_bytes((folder / "climbs.zip").read_bytes()[:-30])
    done = subprocess.run(
        [sys.executable, "-m", "antrum.cli", "-C", project.folder, "import", folder, "--json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2", "LOKY_MAX_CPU_COUNT": "1"},
        capture_output=True,
        text=True,
    )
    errors = {item["source"]: item["error"] for item in json.loads(done.stdout)["items"]}
    assert (done.returncode, errors.pop("good.nii.gz"), len(errors)) == (1, None, len(expected))
    for start, reason in expected.items():
        assert reason in next(error for source, error in errors.items() if source.startswith(start))
    assert np.array_equal(project.scan("good").voxels, stack().voxels)


def test_the_limits_lie_well_above_a_very_large_scan():
    assert min(limits.MAX_VOXELS, limits.MAX_UNPACKED_BYTES // 4) >= 4 * np.prod(LARGE)


@pytest.mark.parametrize("name", ["../a.nii", "b/../../a.nii", "..\\a.nii", "/a.nii", "C:a.nii"])
def test_a_zip_whose_paths_climb_out_is_refused(tmp_path, name):
    with pytest.raises(AntrumError, match="points outside"):
        read_only_scan(archive(tmp_path / "a.zip", "fine.nii", name), "ct")


def test_too_many_files_are_refused_in_a_zip_and_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 2)
    with zipfile.ZipFile(archive(tmp_path / "a.zip", "a", "b", "c")) as opened:
        opened.extractall(tmp_path / "a")
    for name in ("a.zip", "a"):
        with pytest.raises(AntrumError, match="more than 2 files"):
            read_only_scan(tmp_path / name, "ct")


def test_a_folder_that_links_to_itself_is_read_once(stack, save, same, tmp_path):
    save(stack(), tmp_path / "a.nii")
    (tmp_path / "again").symlink_to(tmp_path)
    assert same(read_only_scan(tmp_path, "ct"), stack())
