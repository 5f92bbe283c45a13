"""File formats by name. Each is imported on first use, since most need a library that is slow to load.

A module may have any of these functions:

    read_scan(source, reading) -> Volume
    read_geometry(source) -> Geometry                       from the header alone
    read_mask(source, scan, reading) -> Iterator[Layer]     on the scan's grid
    write_mask(segmentation, stem) -> None                  adds its own extension to the path `stem`
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from gzip import BadGzipFile
from importlib import import_module
from pathlib import Path
from types import ModuleType

from antrum.errors import AntrumError, unknown
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.sources import Layer, Reading, Segmentation, Source
from antrum.imaging.values import compact

MODULES = {
    "nifti": "nifti",
    "nrrd": "itk",
    "metaimage": "itk",
    "slicer": "slicer",
    "dicom": "dicom",
    "dicom-seg": "dicom_seg",
    "rtstruct": "rtstruct",
    "png": "png",
    "stl": "stl",
}
EXTENSIONS = {
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".seg.nrrd": "slicer",
    ".nrrd": "nrrd",
    ".nhdr": "nrrd",
    ".mha": "metaimage",
    ".mhd": "metaimage",
    ".png": "png",
}
WRITTEN = {"nifti": ".nii.gz", "slicer": ".seg.nrrd", "dicom-seg": ".dcm", "stl": "", "png": ""}
"""With the extension of what is written; none for a folder of files."""
ALIASES = {"seg.nrrd": "slicer", "nrrd": "slicer", "seg": "dicom-seg", "nnu-net": "nnunet"}
DATA_SET = "nnunet"
"""Written case by case and then described, by its own module."""
NEED_A_REGULAR_GRID = ("nifti", "slicer", DATA_SET)


def split_name(name: str) -> tuple[str, str | None]:
    """A file's name without its extension, and the format that the extension stands for."""
    for extension, format in EXTENSIONS.items():
        if name.lower().endswith(extension):
            return name[: -len(extension)], format
    return name, None


def read_scan(source: Source, reading: Reading | None = None) -> Volume:
    with _reading(source) as module:
        scan = module.read_scan(source, reading or Reading())
        return replace(scan, voxels=compact(scan.voxels))


def read_geometry(source: Source) -> Geometry | None:
    """None if the format has no grid of its own, or the header cannot be read."""
    try:
        with _reading(source) as module:
            return source.geometry or (module.read_geometry(source) if hasattr(module, "read_geometry") else None)
    except AntrumError:
        return None


def read_mask(source: Source, scan: Volume, reading: Reading | None = None) -> Iterator[Layer]:
    with _reading(source) as module:
        yield from module.read_mask(source, scan, reading or Reading())


def write_mask(format: str, segmentation: Segmentation, stem: Path) -> None:
    with writing(format):
        _module(format).write_mask(segmentation, stem)


def checked_format(format: str) -> str:
    name = format.strip().lower()
    name = ALIASES.get(name, name)
    if name not in (*WRITTEN, DATA_SET):
        raise unknown("format", format, (*WRITTEN, DATA_SET))
    return name


def _module(format: str) -> ModuleType:
    return import_module(f"{__name__}.{MODULES[format]}")


@contextmanager
def _reading(source: Source) -> Iterator[ModuleType]:
    """Whatever a library makes of a bad file becomes one message that names the file."""
    place = "" if source.place == "." else f"{source.place}: "
    try:
        if source.problem:
            raise AntrumError(source.problem)
        yield _module(source.format)
    except AntrumError as error:
        raise AntrumError(f"{place}{error}") from None
    except MemoryError:
        raise AntrumError(f"{place}there is not enough memory to read it.") from None
    except (EOFError, zlib.error, BadGzipFile):
        raise AntrumError(f"{place}the file is cut short or damaged. Copy it again.") from None
    except Exception as error:
        raise AntrumError(f"{place}it cannot be read as {source.format} ({_cause(error)}).") from error


@contextmanager
def writing(format: str) -> Iterator[None]:
    """Whatever keeps one case from being written fails that case alone."""
    try:
        yield
    except AntrumError:
        raise
    except MemoryError:
        raise AntrumError(f"there is not enough memory to write it as {format}.") from None
    except Exception as error:
        raise AntrumError(f"it cannot be written as {format} ({_cause(error)}).") from error


def _cause(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].rstrip(".")[:200]
