"""What one DICOM file is, from its header."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pydicom
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from antrum.imaging.limits import MAX_SLICES
from antrum.imaging.sources import Frame, Series, Stored

MASK_CLASSES = {
    "1.2.840.10008.5.1.4.1.1.66.4": "dicom-seg",
    "1.2.840.10008.5.1.4.1.1.66.7": "dicom-seg",
    "1.2.840.10008.5.1.4.1.1.481.3": "rtstruct",
}
SCAN_CLASSES = ("1.2.840.10008.5.1.4.1.1.2", "1.2.840.10008.5.1.4.1.1.4")
"""CT and MR, and under them their enhanced kinds."""
SCREEN_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
DIRECTORY = "1.2.840.10008.1.3.10"
DEFERRED_BYTES = 2**14
PIXEL_DATA = b"\xe0\x7f\x10\x00"
PLAIN_SYNTAXES = {ImplicitVRLittleEndian: 8, ExplicitVRLittleEndian: 12}
"""With the bytes from the start of the pixel data's element to its value, the last four of which are its length."""

_QUIET = threading.RLock()
"""The settings that `quietly` changes are the whole process's, so one thread must not restore them under another."""

logging.getLogger("pydicom").setLevel(logging.CRITICAL)


class Plane(NamedTuple):
    """Where one slice lies."""

    position: tuple[float, ...]
    directions: tuple[float, ...]
    """Along a row, then down a column."""
    spacing: tuple[float, ...]
    """Between rows, then between columns."""
    thickness: float


class Header(NamedTuple):
    file: str
    kind: str
    """`dicom` for slices of a scan, a mask's format, `damaged`, or else why the file is skipped."""
    series: Series | None = None
    size: tuple[int, int] = (0, 0)
    slices: tuple[tuple[Frame, Plane], ...] = ()
    instance: str = ""
    """The file's UID. For a damaged one, that of its series if that much is left."""
    acquisition: tuple[str, ...] = ()
    """What tells apart the slices of one series that lie at the same place."""


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom's warnings quote the values that it dislikes, which may identify the patient."""
    with _QUIET, warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
        yield


def read_headers(files: list[str]) -> list[Header]:
    known: dict[tuple[Any, ...], Series] = {}
    with quietly():
        return [_header(file, known) for file in files]


def text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    return " ".join(map(str, value)) if isinstance(value, MultiValue) else str(value or "").strip()


def for_frame(dataset: Dataset, number: int, group: str) -> Dataset:
    """Where a frame's elements of one functional group are: its own, those that all share, or the file's."""
    for keyword, index in (("PerFrameFunctionalGroupsSequence", number), ("SharedFunctionalGroupsSequence", 0)):
        if (groups := dataset.get(keyword)) and (found := groups[index].get(group)):
            return found[0]
    return dataset


def plane_of(dataset: Dataset, number: int) -> Plane | None:
    measures = for_frame(dataset, number, "PixelMeasuresSequence")
    position = _numbers(for_frame(dataset, number, "PlanePositionSequence"), "ImagePositionPatient")
    directions = _numbers(for_frame(dataset, number, "PlaneOrientationSequence"), "ImageOrientationPatient")
    spacing = _numbers(measures, "PixelSpacing")
    if (len(position), len(directions), len(spacing)) != (3, 6, 2):
        return None
    return Plane(position, directions, spacing, abs((*_numbers(measures, "SliceThickness"), 0)[0]) or 1.0)


def _numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    """Decimal strings, read raw: pydicom's own conversion takes longer than the rest of the header."""
    element = dataset.get_item(keyword)
    value = element.value if element else None
    if isinstance(value, bytes):
        value = value.strip(b" \0").split(b"\\") if value.strip(b" \0") else None
    return () if value is None else tuple(map(float, value if isinstance(value, list | MultiValue) else [value]))


def _header(file: str, known: dict[tuple[Any, ...], Series]) -> Header:
    declared, dataset = Path(file).suffix.lower() == ".dcm", Dataset()
    try:
        with Path(file).open("rb") as opened:
            declared |= opened.read(132)[128:] == b"DICM"
            opened.seek(0)
            dataset = pydicom.dcmread(opened, DEFERRED_BYTES, stop_before_pixels=True, force=True)
            if header := _sorted_out(file, dataset, opened, known):
                return header
    except Exception:  # pydicom has no one error for a header that is cut short
        pass
    if not (declared or "SOPClassUID" in dataset):  # its first bytes only happened to look like an element
        return Header(file, "not a scan or a mask")
    return Header(file, "damaged", instance=_raw(dataset, "SeriesInstanceUID"))


def _sorted_out(file: str, dataset: Dataset, rest: BinaryIO, known: dict[tuple[Any, ...], Series]) -> Header | None:
    """None if it should be a slice, and is none."""
    kind = UID(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or "")
    if kind in MASK_CLASSES:
        return Header(file, MASK_CLASSES[kind], _series(dataset, _drawn_on(dataset)))
    if kind == DIRECTORY or "DirectoryRecordSequence" in dataset:
        return Header(file, "a DICOM directory")
    if kind == SCREEN_CAPTURE or kind.startswith(f"{SCREEN_CAPTURE}."):
        return Header(file, "a screen capture")
    if "Rows" not in dataset or "BitsAllocated" not in dataset:
        # A UID that is cut short is the start of the true one.
        expected = any(scan.startswith(kind) or scan == kind.rpartition(".")[0] for scan in SCAN_CLASSES)
        return None if expected else Header(file, f"not an image ({kind.name})")
    if {"LOCALIZER", "SCOUT", "TOPOGRAM"} & set(_raw(dataset, "ImageType").upper().replace("\\", " ").split()):
        return Header(file, "a localizer")
    if dataset.get("SamplesPerPixel", 1) != 1:
        return Header(file, "a colour picture")
    return _slices(file, dataset, rest, known)


def _raw(dataset: Dataset, keyword: str) -> str:
    """An element's bytes as text, good for comparing and for ASCII, and much sooner had than by `text`."""
    value = element.value if (element := dataset.get_item(keyword)) else b""
    return value.decode("latin-1").strip(" \0") if isinstance(value, bytes) else text(dataset, keyword)


def _stored(dataset: Dataset, rest: BinaryIO, count: int) -> Stored | None:
    """None unless the pixels are plain integers that come next in the file, and enough of them."""
    size, bits = PLAIN_SYNTAXES.get(dataset.file_meta.get("TransferSyntaxUID")), dataset.BitsAllocated
    if not size or bits not in (8, 16, 32) or not (element := rest.read(size)).startswith(PIXEL_DATA):
        return None
    explicit = element[4:8] in (b"OW\0\0", b"OB\0\0")
    length, needed = int.from_bytes(element[-4:], "little"), count * dataset.Rows * dataset.Columns * bits // 8
    if explicit != (size == 12) or length not in (needed, needed + 1):
        return None
    dtype = f"<{'i' if dataset.get('PixelRepresentation') else 'u'}{bits // 8}"
    return Stored(rest.tell(), dtype, dataset.get("BitsStored") or bits)


def _slices(file: str, dataset: Dataset, rest: BinaryIO, known: dict[tuple[Any, ...], Series]) -> Header | None:
    count = int(dataset.get("NumberOfFrames") or 1)
    if count > MAX_SLICES:
        return Header(file, f"a multi-frame image past the limit of {MAX_SLICES:,} slices")
    if count > len(dataset.get("PerFrameFunctionalGroupsSequence") or [dataset]):
        whole = rest.read(1) or dataset.file_meta.TransferSyntaxUID.is_deflated
        return Header(file, "a multi-frame image whose frames have no positions") if whole else None
    stored = _stored(dataset, rest, count)
    slices = []
    for number in range(count):
        if (plane := plane_of(dataset, number)) is None:
            return Header(file, "an image with no position in the patient")
        scale = for_frame(dataset, number, "PixelValueTransformationSequence")
        slope, intercept = (*_numbers(scale, "RescaleSlope"), 1)[0], (*_numbers(scale, "RescaleIntercept"), 0)[0]
        slices.append((Frame(file, number if count > 1 else None, slope or 1, intercept, stored), plane))

    def raw(keyword: str) -> str:
        return _raw(dataset, keyword)

    key = tuple(map(raw, ("SeriesInstanceUID", "StudyInstanceUID", "PatientID", "PatientName", "ImageType")))
    if key not in known:
        known[key] = _series(dataset, text(dataset, "SeriesInstanceUID"))
    apart = tuple(map(raw, ("ImageType", "EchoNumbers", "TemporalPositionIdentifier", "AcquisitionNumber")))
    size = int(dataset.Rows), int(dataset.Columns)
    return Header(file, "dicom", known[key], size, tuple(slices), raw("SOPInstanceUID"), apart)


def _series(dataset: Dataset, uid: str) -> Series:
    referenced = (dataset.get("ReferencedFrameOfReferenceSequence") or [dataset])[0]
    name = " ".join(text(dataset, "PatientName").replace("^", " ").casefold().split())
    return Series(
        uid=uid,
        study=text(dataset, "StudyInstanceUID"),
        frame_of_reference=text(dataset, "FrameOfReferenceUID") or text(referenced, "FrameOfReferenceUID"),
        patient_id=text(dataset, "PatientID"),
        person=f"{name}|{text(dataset, 'PatientBirthDate')}",
        number=int(number) if (number := text(dataset, "SeriesNumber")).isdecimal() else 0,
        description=text(dataset, "SeriesDescription"),
        modality=text(dataset, "Modality"),
        maker=text(dataset, "Manufacturer"),
        kernel=text(for_frame(dataset, 0, "CTReconstructionSequence"), "ConvolutionKernel"),
        original=not {"DERIVED", "REFORMATTED", "MPR"} & set(text(dataset, "ImageType").upper().split()),
    )


def _drawn_on(mask: Dataset) -> str:
    """The UID of the series that a SEG or an RTSTRUCT refers to."""
    routes = (
        ("ReferencedSeriesSequence",),
        ("ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence", "RTReferencedSeriesSequence"),
    )
    for route in routes:
        item = mask
        for keyword in route:
            item = (item.get(keyword) or [Dataset()])[0]
        if uid := text(item, "SeriesInstanceUID"):
            return uid
    return ""
