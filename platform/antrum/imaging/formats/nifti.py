"""NIfTI, through nibabel: unlike ITK, it keeps a skewed header as it is, and notices a file that is cut short."""

import gzip
import logging
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.align import align
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.limits import MOST_DEFLATION, check_shape
from antrum.imaging.regrid import to_regular
from antrum.imaging.sources import Layer, Reading, Segmentation, Source
from antrum.imaging.values import whole_labels

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MILLIMETRES = {1: 1000.0, 3: 0.001}
"""By the header's unit code. Other codes are millimetres already."""
GZIP_MAGIC = b"\x1f\x8b"
BLOCK_BYTES = 2**22

logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)


def read_geometry(source: Source) -> Geometry:
    with _open(source.path) as file:
        return _geometry(_header(file))


def read_scan(source: Source, reading: Reading) -> Volume:
    with _open(source.path) as file:
        header = _header(file)
        geometry, dtype = _geometry(header), header.get_data_dtype()
        most = source.path.stat().st_size * (MOST_DEFLATION if isinstance(file, gzip.GzipFile) else 1)
        if prod(geometry.shape) * dtype.itemsize > most:
            raise EOFError
        voxels = np.empty(geometry.shape, dtype)
        content = voxels.reshape(-1).view(np.uint8)
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        for first in range(0, len(content), BLOCK_BYTES):
            block = content[first : first + BLOCK_BYTES]
            if file.readinto(block) < len(block):
                raise EOFError
        file.read(BLOCK_BYTES)  # reaching the end has gzip test its checksum, and damage may have moved the end
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept or 0) != (1, 0):
        voxels = voxels * np.float32(slope) + np.float32(intercept or 0)
    return Volume(voxels, geometry)


def read_mask(source: Source, scan: Volume, reading: Reading) -> Iterator[Layer]:
    mask = read_scan(source, reading)
    aligned = align(
        Volume(whole_labels(mask.voxels), mask.geometry), scan.geometry, ignore_geometry=reading.ignore_geometry
    )
    with _open(source.path) as file:
        mark = _header(file)["descrip"].item().decode(errors="replace")
    yield Layer(aligned.labels, source.names, note=aligned.note, mark=mark)


def write_mask(segmentation: Segmentation, stem: Path) -> None:
    write(segmentation.mask, Path(f"{stem}.nii.gz"), mark=segmentation.mark)


def write(volume: Volume, path: Path, fill: float = 0, *, mark: str = "") -> None:
    """On a regular grid, with `fill` wherever that is larger than the volume's own."""
    volume = to_regular(volume, fill)
    affine = np.eye(4)
    affine[:3] = np.column_stack([*volume.geometry.steps[::-1], volume.geometry.origins[0]])
    image = nibabel.Nifti1Image(volume.voxels.T, None)
    image.set_qform(RAS_TO_LPS @ affine, "scanner")
    image.set_sform(RAS_TO_LPS @ affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = mark
    image.to_filename(path)


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        return gzip.open(path) if file.read(2) == GZIP_MAGIC else path.open("rb")


def _header(file: Any) -> nibabel.Nifti1Header:
    start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind in (nibabel.Nifti2Header, nibabel.Nifti1Header):
        if kind.may_contain_header(start):
            return kind(start[: kind.sizeof_hdr])
    raise AntrumError("this is not a NIfTI file, whatever its name says.")


def _geometry(header: nibabel.Nifti1Header) -> Geometry:
    sizes = (*header.get_data_shape(), 1, 1)
    if prod(sizes[3:]) != 1:
        raise AntrumError(f"it holds {prod(sizes[3:])} volumes. Save the one that you want as a file of its own.")
    check_shape(sizes[:3])
    if header["sform_code"] > 0 or header["qform_code"] > 0:
        affine = (RAS_TO_LPS @ header.get_best_affine())[:3]
    else:  # as ITK and 3D Slicer place a file that has neither
        affine = np.diag([*(abs(float(step)) or 1 for step in header["pixdim"][1:4]), 1])[:3]
    affine = affine * MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1)
    return Geometry.regular(sizes[2::-1], affine[:, 3], affine[:, 2::-1].T)
