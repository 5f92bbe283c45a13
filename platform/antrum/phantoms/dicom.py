"""Writes a scan as a series of single-frame CT files."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.datadict import keyword_dict
from pydicom.uid import UID, CTImageStorage, ExplicitVRLittleEndian
from pydicom.valuerep import format_number_as_ds

from antrum.errors import AntrumError, unknown
from antrum.imaging.geometry import Volume

RESCALE_INTERCEPT_HU = -1024
DECIMALS = 8
SKEW_LIMIT = 1e-4
"""The cosine between rows and columns above which they are not at the right angle that DICOM requires."""
BLANK_ELEMENTS = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
    "Manufacturer",
    "KVP",
    "AcquisitionNumber",
)
"""A CT image must have these, but may leave them empty."""


def derived_uid(*parts: object) -> UID:
    """A UID under the root that needs no registration, always the same for the same parts."""
    return UID(f"2.25.{int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:16])}")


def write_dicom(scan: Volume, folder: Path, **header: Any) -> list[Path]:
    """Write one file for each slice, and return their paths in the scan's order.

    Each slice keeps its own origin, so tilt and uneven steps survive. `header` sets elements by DICOM keyword in every
    file, last of all; None leaves an element out. Voxels are stored to suit its RescaleSlope and RescaleIntercept.
    UIDs that it does not give are derived from the scan and the header, so the same call writes the same bytes.
    """
    if strange := sorted(header.keys() - keyword_dict.keys()):
        raise unknown("DICOM keyword", strange[0], keyword_dict)
    elements = _series_elements(scan, header) | header
    slope, intercept = float(elements["RescaleSlope"] or 1), float(elements["RescaleIntercept"] or 0)
    ends = (np.array([scan.voxels.min(), scan.voxels.max()], float) - intercept) / slope
    if not np.iinfo(np.int16).min <= ends.min() <= ends.max() <= np.iinfo(np.int16).max:
        raise AntrumError(f"stored values from {ends.min():g} to {ends.max():g} do not fit 16 bits. Set RescaleSlope.")

    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, (plane, origin) in enumerate(zip(scan.voxels, scan.geometry.origins, strict=True), start=1):
        own = {
            "SOPInstanceUID": derived_uid(elements["SeriesInstanceUID"], number),
            "InstanceNumber": number,
            "ImagePositionPatient": _decimals(origin),
            "PixelData": ((plane - intercept) / slope).round().astype("<i2").tobytes(),
        }
        dataset = Dataset()
        for keyword, value in (own | elements).items():
            if value is not None:
                setattr(dataset, keyword, value)
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        paths.append(folder / f"slice-{number:04}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def _series_elements(scan: Volume, header: dict[str, Any]) -> dict[str, Any]:
    geometry = scan.geometry
    down, across = geometry.steps[1:] / geometry.spacing[1:, None]
    if abs(down @ across) > SKEW_LIMIT:
        raise AntrumError(f"DICOM needs rows and columns at a right angle, not along {down} and {across}.")
    voxels = hashlib.sha256(np.ascontiguousarray(scan.voxels).data).hexdigest()
    identity = voxels, json.dumps([geometry.to_json(), header], sort_keys=True, default=str)
    return dict.fromkeys(BLANK_ELEMENTS, "") | {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": CTImageStorage,
        "StudyInstanceUID": derived_uid("study", identity),
        "SeriesInstanceUID": derived_uid("series", identity),
        "FrameOfReferenceUID": derived_uid("frame", identity),
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SeriesNumber": 1,
        "BodyPartExamined": "HEAD",
        "PatientPosition": "HFS",
        "ImageOrientationPatient": _decimals([*across, *down]),
        "PixelSpacing": _decimals(geometry.spacing[1:]),
        "SliceThickness": _decimals([abs(geometry.steps[0] @ np.cross(across, down))])[0],
        "Rows": geometry.shape[1],
        "Columns": geometry.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "RescaleIntercept": RESCALE_INTERCEPT_HU,
        "RescaleSlope": 1,
        "RescaleType": "HU",
    }


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(value), DECIMALS)) for value in values]
