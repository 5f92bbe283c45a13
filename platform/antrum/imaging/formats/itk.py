"""NRRD and MetaImage, through SimpleITK."""

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from antrum.errors import AntrumError
from antrum.imaging.align import align
from antrum.imaging.formats.itk_data import check_whole, locate
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.limits import check_shape
from antrum.imaging.sources import Layer, Reading, Source
from antrum.imaging.values import whole_labels

sitk.ProcessObject.SetGlobalWarningDisplay(False)

MARK_FIELD = "Segmentation_Note"


def itk_path(path: str | Path) -> str:
    """SimpleITK ends the process if it is given a name that is not text."""
    try:
        return str(path).encode().decode()
    except UnicodeEncodeError:
        raise AntrumError("its path has a name that is not UTF-8. Rename that file or folder.") from None


def open_header(source: Source) -> sitk.ImageFileReader:
    locate(source)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO" if source.format == "metaimage" else "NrrdImageIO")
    reader.SetFileName(itk_path(source.path))
    reader.ReadImageInformation()
    check_shape((*reader.GetSize(), reader.GetNumberOfComponents()))
    return reader


def geometry_of(header: sitk.ImageFileReader) -> Geometry:
    sizes, count = header.GetSize(), header.GetDimension()
    if prod(sizes[3:]) != 1:
        raise AntrumError(f"it holds {prod(sizes[3:])} volumes. Save the one that you want as a file of its own.")
    axes, origin, kept = np.eye(3), np.zeros(3), min(count, 3)
    axes[:kept, :kept] = (np.reshape(header.GetDirection(), (count, count)) * header.GetSpacing())[:kept, :kept]
    origin[:kept] = header.GetOrigin()[:kept]
    return Geometry.regular((*sizes, 1, 1)[2::-1], origin, axes.T[::-1])


def read_channels(source: Source, header: sitk.ImageFileReader) -> np.ndarray:
    """(slice, row, column, channel)."""
    value_bytes = sitk.Image([1, 1], header.GetPixelID()).GetSizeOfPixelComponent()
    check_whole(locate(source), prod(header.GetSize()) * header.GetNumberOfComponents(), value_bytes)
    try:
        image = header.Execute()
    except RuntimeError as error:
        raise (MemoryError if "allocate" in str(error) else EOFError) from error
    return sitk.GetArrayFromImage(image).reshape(*geometry_of(header).shape, -1)


def read_geometry(source: Source) -> Geometry:
    return geometry_of(open_header(source))


def read_scan(source: Source, reading: Reading) -> Volume:
    header = open_header(source)
    if (count := header.GetNumberOfComponents()) > 1:
        raise AntrumError(f"it holds {count} values for each voxel. Save the one that you want as a file of its own.")
    return Volume(read_channels(source, header)[..., 0], geometry_of(header))


def read_mask(source: Source, scan: Volume, reading: Reading) -> Iterator[Layer]:
    """3D Slicer's segments are matched by name, whatever the file is called."""
    header = open_header(source)
    segments: dict[int, dict[int, str]] = {}
    fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys() if key.startswith("Segment")}
    for number in sorted(int(found[1]) for key in fields if (found := re.fullmatch(r"Segment(\d+)_Name", key))):
        # Before Slicer 4.11 each segment had a layer to itself, and the value 1.
        layer, value = fields.get(f"Segment{number}_Layer", number), fields.get(f"Segment{number}_LabelValue", 1)
        segments.setdefault(int(layer), {})[int(value)] = fields[f"Segment{number}_Name"]
    if not segments and (count := header.GetNumberOfComponents()) > 1:
        raise AntrumError(f"it holds {count} values for each voxel, and names no segments. Save it as a label map.")
    channels, geometry = read_channels(source, header), geometry_of(header)
    mark = fields.get(MARK_FIELD, "")
    for layer in sorted(segments.keys() | range(channels.shape[-1])):
        labels = whole_labels(channels[..., layer]) if layer < channels.shape[-1] else np.zeros(1, np.uint8)
        if segments and not labels.any():  # Slicer saves empty segments on a grid of one voxel, placed anywhere
            yield Layer(np.zeros(scan.geometry.shape, np.uint8), segments.get(layer, {}))
            continue
        aligned = align(Volume(labels, geometry), scan.geometry, ignore_geometry=reading.ignore_geometry)
        yield Layer(aligned.labels, segments.get(layer, {}) if segments else source.names, None, aligned.note, mark)
