"""What one DICOM file is, from its header."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pydicom
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import UID

from antrum.imaging.limits import MAX_SLICES
from antrum.imaging.sources import Frame, Series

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
    acquisition: tuple[str, ...] = ()
    """What tells apart the slices of one series that lie at the same place."""


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom's warnings quote the values that it dislikes, which may identify the patient."""
    with warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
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
    try:
        dataset = pydicom.dcmread(file, DEFERRED_BYTES, stop_before_pixels=True, force=True)
        kind = UID(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or "")
        if kind in MASK_CLASSES:
            return Header(file, MASK_CLASSES[kind], _series(dataset, _drawn_on(dataset)))
        if kind == DIRECTORY or "DirectoryRecordSequence" in dataset:
            return Header(file, "a DICOM directory")
        if kind == SCREEN_CAPTURE or kind.startswith(f"{SCREEN_CAPTURE}."):
            return Header(file, "a screen capture")
        if "Rows" not in dataset or "BitsAllocated" not in dataset:
            expected = not kind or kind in SCAN_CLASSES or kind.rpartition(".")[0] in SCAN_CLASSES
            return Header(file, "damaged" if expected else f"not an image ({kind.name})")
        if {"LOCALIZER", "SCOUT", "TOPOGRAM"} & set(text(dataset, "ImageType").upper().split()):
            return Header(file, "a localizer")
        if dataset.get("SamplesPerPixel", 1) != 1:
            return Header(file, "a colour picture")
        return _slices(file, dataset, known)
    except Exception:  # pydicom has no one error for a header that is cut short
        return Header(file, "damaged")


def _slices(file: str, dataset: Dataset, known: dict[tuple[Any, ...], Series]) -> Header:
    count = int(dataset.get("NumberOfFrames") or 1)
    if count > MAX_SLICES or (count > 1 and "PerFrameFunctionalGroupsSequence" not in dataset):
        return Header(file, "a multi-frame image whose frames have no positions")
    slices = []
    for number in range(count):
        if (plane := plane_of(dataset, number)) is None:
            return Header(file, "an image with no position in the patient")
        scale = for_frame(dataset, number, "PixelValueTransformationSequence")
        slope, intercept = (*_numbers(scale, "RescaleSlope"), 1)[0], (*_numbers(scale, "RescaleIntercept"), 0)[0]
        slices.append((Frame(file, number if count > 1 else None, slope or 1, intercept), plane))

    def raw(keyword: str) -> str:
        return str(element.value) if (element := dataset.get_item(keyword)) else ""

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
