"""The voxels of a DICOM series."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom.encaps import generate_frames
from pydicom.errors import BytesLengthException
from pydicom.pixels import get_decoder, iter_pixels
from pydicom.uid import UID, ImplicitVRLittleEndian, JPEGExtended12Bit, JPEGLSTransferSyntaxes

from antrum.errors import AntrumError
from antrum.imaging.formats.dicom_headers import quietly
from antrum.imaging.geometry import Volume
from antrum.imaging.sources import Frame, Reading, Source, Stored

OLD_JPEG = (JPEGExtended12Bit, "1.2.840.10008.1.2.4.53", "1.2.840.10008.1.2.4.55")
"""12-bit JPEG and the retired progressive kinds, which GDCM decodes but pydicom does not ask it to."""
INT16 = np.iinfo(np.int16)


def read_scan(source: Source, reading: Reading) -> Volume:
    """In the scanner's units, each slice rescaled by its own slope and intercept."""
    if source.geometry is None:
        raise AntrumError("its slices have no positions.")
    places = defaultdict(list)
    for index, frame in enumerate(source.frames):
        places[frame.file].append(index)
    shape, voxels = source.geometry.shape, np.empty(0, np.int16)
    with quietly():
        for indices in places.values():
            indices.sort(key=lambda index: source.frames[index].number or 0)
            frames = [source.frames[index] for index in indices]
            for index, frame, stored in zip(indices, frames, _planes(frames, shape[1:]), strict=True):
                if not voxels.size:  # only once a slice has borne out its header's size
                    voxels = np.empty(shape, np.int16)
                if voxels.dtype == np.int16 and _stays_short(stored, frame):
                    # Sums that wrap round on the way are still right, since the result fits.
                    np.multiply(stored, np.int16(frame.slope), voxels[index], dtype=np.int16, casting="unsafe")
                    voxels[index] += np.int16(frame.intercept)
                else:
                    voxels = voxels.astype(np.float32, copy=False)
                    voxels[index] = stored * float(frame.slope) + frame.intercept
    return Volume(voxels, source.geometry)


def read_dataset(file: str | Path) -> pydicom.Dataset:
    dataset = pydicom.dcmread(file, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:  # a file with no preamble
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


def check_syntax(dataset: pydicom.Dataset) -> None:
    syntax = UID(dataset.file_meta.TransferSyntaxUID)
    try:
        available = get_decoder(syntax).is_available
    except NotImplementedError:
        available = False
    if not available:
        name = syntax if syntax.name == syntax else f"{syntax.name} ({syntax})"
        raise AntrumError(f"its transfer syntax, {name}, cannot be decoded. Export it uncompressed.")


def decoder_for(dataset: pydicom.Dataset) -> str:
    """Empty for pydicom's own choice. That is GDCM for JPEG-LS too, which ends the process if the data is damaged."""
    return "pyjpegls" if dataset.file_meta.TransferSyntaxUID in JPEGLSTransferSyntaxes else ""


def _stays_short(stored: np.ndarray, frame: Frame) -> bool:
    if stored.dtype.kind == "f" or frame.slope % 1 or frame.intercept % 1:
        return False
    ends = [int(end) * frame.slope + frame.intercept for end in (stored.min(), stored.max())]
    return all(INT16.min <= value <= INT16.max for value in (*ends, frame.slope, frame.intercept))


def _planes(frames: list[Frame], size: tuple[int, ...]) -> Iterator[np.ndarray]:
    """The stored values of one file's frames, which are all of them and in order."""
    file = frames[0].file
    try:
        if stored := frames[0].stored:
            yield from _plain_planes(file, stored, len(frames), size)
            return
        dataset = read_dataset(file)
        if dataset.file_meta.TransferSyntaxUID in OLD_JPEG:
            planes = _old_jpeg_planes(dataset, len(frames))
        else:
            check_syntax(dataset)
            planes = iter_pixels(dataset, decoding_plugin=decoder_for(dataset))
        for _ in frames:
            yield next(planes)
    except (
        AttributeError,
        BytesLengthException,
        EOFError,
        struct.error,
        RuntimeError,
        StopIteration,
        ValueError,
    ) as error:
        raise AntrumError(f"the file {Path(file).name} is cut short or damaged. Copy it again.") from error


def _plain_planes(file: str, stored: Stored, count: int, size: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Straight from where the header found them: parsing the file again would take longer than all the rest."""
    with Path(file).open("rb") as opened:
        opened.seek(stored.offset)
        for _ in range(count):
            plane = np.empty(size, stored.dtype)
            if opened.readinto(plane.data) < plane.nbytes:
                raise EOFError
            yield _without_spare_bits(plane, stored.bits)


def _without_spare_bits(plane: np.ndarray, bits: int) -> np.ndarray:
    """Bits above the stored ones may hold anything, and give way to zeros or to the sign."""
    spare = 8 * plane.itemsize - bits
    return plane << spare >> spare if spare > 0 else plane


def _old_jpeg_planes(dataset: pydicom.Dataset, count: int) -> Iterator[np.ndarray]:
    import gdcm

    # Told of 16 bits, GDCM tries a decoder for them first, which complains on standard error.
    bits = 12 if dataset.BitsAllocated > 8 else 8
    for encoded in generate_frames(dataset.PixelData, number_of_frames=count):
        fragment, fragments = gdcm.Fragment(), gdcm.SequenceOfFragments.New()
        fragment.SetByteStringValue(encoded)
        fragments.AddFragment(fragment)
        element, image = gdcm.DataElement(gdcm.Tag(0x7FE0, 0x0010)), gdcm.Image()
        element.SetValue(fragments.__ref__())
        image.SetNumberOfDimensions(2)
        image.SetDimensions((dataset.Columns, dataset.Rows, 1))
        image.SetDataElement(element)
        image.SetPhotometricInterpretation(gdcm.PhotometricInterpretation(gdcm.PhotometricInterpretation.MONOCHROME2))
        image.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGExtendedProcess2_4))
        image.SetPixelFormat(gdcm.PixelFormat(1, bits, bits, bits - 1, 0))
        content = image.GetBuffer().encode("utf-8", "surrogateescape")
        plane = np.frombuffer(content, f"{'i' if dataset.PixelRepresentation else 'u'}{1 + (bits > 8)}")
        yield _without_spare_bits(plane.reshape(dataset.Rows, dataset.Columns), min(bits, dataset.BitsStored))
