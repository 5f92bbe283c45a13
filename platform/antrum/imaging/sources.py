"""What readers and writers of every format take and give."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from antrum.imaging.geometry import Geometry, Volume

Millimetres = tuple[float, float, float]

MARKS = MODEL_MARK, PSEUDO_MARK = "made by a model in Antrum", "partly made by a model in Antrum"
"""In the header of a segmented mask, and of an export with pseudo slices, so that neither comes back as a person's."""


@dataclass(frozen=True)
class Series:
    """What a DICOM header says of a scan or a mask. All but `maker` and `kernel` identify, and are never stored."""

    uid: str
    """For a mask, that of the series it was drawn on, if it names one."""
    study: str
    frame_of_reference: str
    patient_id: str
    person: str
    """The patient's name and birth date."""
    number: int = 0
    description: str = ""
    modality: str = ""
    maker: str = ""
    kernel: str = ""
    original: bool = False


class Stored(NamedTuple):
    """Where a DICOM file's uncompressed pixels begin, and what they are."""

    offset: int
    dtype: str
    bits: int


class Frame(NamedTuple):
    """One DICOM slice."""

    file: str
    number: int | None
    """Its place in a multi-frame file."""
    slope: float
    intercept: float
    stored: Stored | None = None


@dataclass(eq=False)
class Source:
    """A scan or a mask that was found and not yet read."""

    format: str
    path: Path
    """The file, or the folder of a stack."""
    place: str
    """How it is shown and named in tables: its path from the folder that the user gave."""
    name: str
    """The file's name without its extension, or the stack's."""
    is_mask: bool = False
    problem: str | None = None
    """Why it cannot be read, if that is already known."""
    unused: str | None = None
    """Why it is left out unless a table asks for it."""
    geometry: Geometry | None = None
    series: Series | None = None
    frames: tuple[Frame, ...] = field(default=(), repr=False)
    pictures: Mapping[int, str] = field(default_factory=dict, repr=False)
    """A PNG stack's files, by the last number in their names."""
    guide: Mapping[int, str] = field(default_factory=dict, repr=False)
    """For PNG masks, the pictures that they were drawn on."""
    names: Mapping[int, str] | None = None
    """What a data set's description calls each label value."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """What a data set's layout says of the case, as a row of a patients table would."""


@dataclass(frozen=True)
class Reading:
    """The user's answers to what files leave open."""

    ignore_geometry: bool = False
    spacing: Millimetres | None = None
    """Of PNG scans: column, row, slice."""
    png_order: str | None = None


@dataclass(frozen=True)
class Layer:
    """Labels that do not overlap, on the scan's grid, in the file's own values."""

    labels: np.ndarray
    names: Mapping[int, str] | None = None
    """None for a plain label map."""
    slices: tuple[int, ...] | None = None
    """The only slices that the files hold, if not all."""
    note: str | None = None
    mark: str = ""
    """What the header says of who made it. An editor that saves the file anew drops that."""


@dataclass(frozen=True)
class Segmentation:
    """A mask to write."""

    mask: Volume
    structures: Mapping[int, str]
    covered: np.ndarray | None = None
    """Which voxels are labelled for every structure. None: all."""
    dicom: Source | None = None
    """The series that the scan was read from."""
    mark: str = ""
    """One of `MARKS`, unless it is wholly people's."""
