"""DICOM Segmentation objects."""

import re
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels.utils import get_expected_length

from antrum.errors import AntrumError
from antrum.imaging.align import align
from antrum.imaging.colours import colour
from antrum.imaging.formats.dicom import check_syntax, decoder_for, read_dataset
from antrum.imaging.formats.dicom_headers import Plane, for_frame, plane_of, quietly, text
from antrum.imaging.formats.dicom_series import geometry_of
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.limits import check_shape
from antrum.imaging.sources import MODEL_MARK, PSEUDO_MARK, Layer, Reading, Segmentation, Source
from antrum.imaging.values import whole_labels

COPIED_ELEMENTS = {
    "PatientID": ".*",
    "PatientName": ".*",
    "PatientSex": "[MFO]",
    "PatientBirthDate": r"[12]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])",
    "StudyDate": r"[12]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])",
    "StudyTime": r"\d{2,6}(\.\d+)?",
    "StudyID": ".*",
    "AccessionNumber": ".*",
}
"""A SEG takes these from its series. Where one is missing there, or is not valid, it is left blank."""
LABEL_CHARACTERS = 64
UTF_8 = "ISO_IR 192"


def read_mask(source: Source, scan: Volume, reading: Reading) -> Iterator[Layer]:
    with quietly():
        dataset = read_dataset(source.path)
        check_syntax(dataset)
        plain = not dataset.file_meta.TransferSyntaxUID.is_compressed
        if "PixelData" not in dataset or (plain and len(dataset.PixelData) < get_expected_length(dataset)):
            raise EOFError
        size, count = (dataset.Rows, dataset.Columns), int(dataset.get("NumberOfFrames") or 1)
        check_shape(size)
        names = {int(segment.SegmentNumber): _name(segment) for segment in dataset.SegmentSequence}
        by_model = any(text(segment, "SegmentAlgorithmType") == "AUTOMATIC" for segment in dataset.SegmentSequence)
        mark = PSEUDO_MARK if text(dataset, "ContentDescription") == PSEUDO_MARK else MODEL_MARK * by_model
        one_map, full = dataset.SegmentationType == "LABELMAP", dataset.get("MaximumFractionalValue")
        planes: dict[int, list[Plane]] = defaultdict(list)
        numbers: dict[int, list[int]] = defaultdict(list)
        for number in range(count):
            if (plane := plane_of(dataset, number)) is None:
                raise AntrumError("its frames have no positions in the patient.")
            segment = for_frame(dataset, number, "SegmentIdentificationSequence").get("ReferencedSegmentNumber")
            planes[0 if one_map else segment].append(plane)
            numbers[0 if one_map else segment].append(number)
    names.pop(0, None)
    for segment in [0] if one_map else sorted(names.keys() | planes.keys()):
        own = names if one_map else {1: names.get(segment, f"segment {segment}")}
        if segment not in planes:
            yield Layer(np.zeros(scan.geometry.shape, np.uint8), own)
            continue
        geometry, order = geometry_of(planes[segment], size)
        with quietly():
            frames = np.stack([_frame(dataset, numbers[segment][n]) for n in order])
        labels = whole_labels(frames / np.float32(full) if dataset.SegmentationType == "FRACTIONAL" else frames)
        mask = _with_empty_frames(Volume(labels, geometry), scan.geometry)
        aligned = align(mask, scan.geometry, ignore_geometry=reading.ignore_geometry)
        yield Layer(aligned.labels, own, note=aligned.note, mark=mark)


def _frame(dataset: pydicom.Dataset, number: int) -> np.ndarray:
    """Frames of single bits need not begin on a byte, and pydicom cannot read one alone that does not."""
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        return pydicom.pixels.pixel_array(dataset, index=number, decoding_plugin=decoder_for(dataset))
    count = dataset.Rows * dataset.Columns
    byte, bit = divmod(number * count, 8)
    packed = np.frombuffer(dataset.PixelData, np.uint8, (bit + count + 7) // 8, byte)
    return np.unpackbits(packed, bitorder="little")[bit : bit + count].reshape(dataset.Rows, dataset.Columns)


def _name(segment: pydicom.Dataset) -> str:
    """A label has room for 64 characters, so a longer name is whole in the description alone."""
    label, description = text(segment, "SegmentLabel"), text(segment, "SegmentDescription")
    return description if description[:LABEL_CHARACTERS].strip() == label or not label else label


def _with_empty_frames(mask: Volume, scan: Geometry) -> Volume:
    """A SEG leaves out its empty frames. Off the scan's own slices, the gaps must not be taken for thick voxels."""
    own = mask.geometry
    heights = scan.indices(own.origins)[:, 0]
    if own.is_even or np.abs(heights - heights.round()).max() < 0.1:
        return mask
    places = (own.positions(0) / np.diff(own.positions(0)).min()).round().astype(int)
    check_shape(shape := (places[-1] + 1, *own.shape[1:]))
    labels = np.zeros(shape, mask.voxels.dtype)
    labels[places] = mask.voxels
    return Volume(
        labels,
        Geometry.regular(shape, own.origins[0], [(own.origins[-1] - own.origins[0]) / places[-1], *own.steps[1:]]),
    )


def write_mask(segmentation: Segmentation, stem: Path) -> None:
    """It carries the patient's identifiers from the source series, as DICOM requires."""
    import highdicom
    from pydicom.sr.codedict import codes

    if (source := segmentation.dicom) is None:
        raise AntrumError(
            "a DICOM SEG refers to its series, and this scan did not come from DICOM. Choose another format."
        )
    labels = segmentation.mask.voxels
    if source.frames[0].number is not None:
        if len({frame.file for frame in source.frames}) > 1:
            raise AntrumError("a DICOM SEG cannot refer to a scan spread over several multi-frame files.")
        labels = labels[np.argsort([frame.number or 0 for frame in source.frames])]
    numbering = np.zeros(256, np.uint8)
    numbering[list(segmentation.structures)] = np.arange(1, len(segmentation.structures) + 1)
    made_by = highdicom.AlgorithmIdentificationSequence("Antrum", codes.DCM.ArtificialIntelligence, version("antrum"))
    with quietly():
        segments = []
        for number, (value, name) in enumerate(segmentation.structures.items(), start=1):
            segment = highdicom.seg.SegmentDescription(
                number,
                name[:LABEL_CHARACTERS],
                codes.SCT.AnatomicalStructure,
                codes.SCT.Tissue,
                "AUTOMATIC" if segmentation.mark else "MANUAL",
                made_by if segmentation.mark else None,
                display_color=highdicom.color.CIELabColor.from_rgb(*colour(value)),
            )
            segment.SegmentDescription = name
            segments.append(segment)
        seg = highdicom.seg.Segmentation(
            source_images=[_source_header(file) for file in dict.fromkeys(frame.file for frame in source.frames)],
            pixel_array=numbering[labels],
            segmentation_type="BINARY",
            segment_descriptions=segments,
            series_instance_uid=highdicom.UID(),
            series_number=1000 + (source.series.number if source.series else 0),
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            content_description=segmentation.mark or None,
            manufacturer="Antrum",
            manufacturer_model_name="Antrum",
            software_versions=version("antrum"),
            device_serial_number="0",
            series_description="Antrum segmentation, for research",
        )
        for element in seg.iterall():
            if element.VR == "PN" and element.VM:  # or pydicom writes it in the bytes of the source's character set
                element.value = list(map(str, element.value)) if element.VM > 1 else str(element.value)
        seg.SpecificCharacterSet = UTF_8
        seg.save_as(f"{stem}.dcm")


def _source_header(file: str) -> pydicom.Dataset:
    header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    for keyword, valid in COPIED_ELEMENTS.items():
        if keyword not in header or not re.fullmatch(valid, text(header, keyword)):
            setattr(header, keyword, "")
    header.setdefault("SliceThickness", None)
    header.SpecificCharacterSet = UTF_8
    return header
