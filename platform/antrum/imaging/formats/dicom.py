"""The voxels of a DICOM series."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import get_decoder, iter_pixels
from pydicom.uid import UID, ImplicitVRLittleEndian, JPEGExtended12Bit

from antrum.errors import AntrumError
from antrum.imaging.formats.dicom_headers import quietly
from antrum.imaging.geometry import Volume
from antrum.imaging.sources import Frame, Reading, Source

DECODED_BY_ITK = (JPEGExtended12Bit, "1.2.840.10008.1.2.4.53", "1.2.840.10008.1.2.4.55")
"""12-bit JPEG and the retired progressive kinds, for which pydicom has no decoder under a permissive licence."""


def read_scan(source: Source, reading: Reading) -> Volume:
    """In the scanner's units, each slice rescaled by its own slope and intercept."""
    if source.geometry is None:
        raise AntrumError("its slices have no positions.")
    places = defaultdict(list)
    for index, frame in enumerate(source.frames):
        places[frame.file].append(index)
    voxels = np.empty(source.geometry.shape, np.int16)
    with quietly():
        for file, indices in places.items():
            indices.sort(key=lambda index: source.frames[index].number or 0)
            for index, values in zip(indices, _planes(file, [source.frames[n] for n in indices]), strict=True):
                if voxels.dtype == np.int16 and not (values.dtype.kind == "i" and _fits(values)):
                    voxels = voxels.astype(np.float32)
                voxels[index] = values
    return Volume(voxels, source.geometry)


def read_dataset(file: str | Path) -> pydicom.Dataset:
    dataset = pydicom.dcmread(file, force=True)
    dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)  # that of a file with no preamble
    return dataset


def stored_planes(dataset: pydicom.Dataset) -> Iterator[np.ndarray]:
    syntax = UID(dataset.file_meta.TransferSyntaxUID)
    try:
        available = get_decoder(syntax).is_available
    except NotImplementedError:
        available = False
    if not available:
        raise AntrumError(f"its transfer syntax, {syntax.name} ({syntax}), cannot be decoded. Export it uncompressed.")
    return iter_pixels(dataset)


def _fits(values: np.ndarray) -> bool:
    return bool(values.min() >= -(2**15) and values.max() < 2**15)


def _planes(file: str, frames: list[Frame]) -> Iterator[np.ndarray]:
    try:
        dataset = read_dataset(file)
        if dataset.file_meta.TransferSyntaxUID in DECODED_BY_ITK and len(frames) == 1 and dataset.PixelData:
            import SimpleITK as sitk

            yield sitk.GetArrayFromImage(sitk.ReadImage(file, imageIO="GDCMImageIO"))[0]
            return
        for frame, stored in zip(frames, stored_planes(dataset), strict=False):
            if frame.slope == 1 and frame.intercept == int(frame.intercept) and stored.dtype.itemsize <= 2:
                yield np.add(stored, int(frame.intercept), dtype=np.int32)
            else:
                yield stored * frame.slope + frame.intercept
    except (AttributeError, EOFError, RuntimeError, ValueError) as error:
        raise AntrumError(f"the file {Path(file).name} is cut short or damaged. Copy it again.") from error
