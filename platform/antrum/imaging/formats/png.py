"""Stacks of PNG slices. They carry no geometry, so nothing about their order is assumed in silence."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from antrum.errors import AntrumError, unknown
from antrum.imaging.colours import colour
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.limits import check_shape
from antrum.imaging.matching import matching_slices
from antrum.imaging.sources import Layer, Reading, Segmentation, Source

ORDERS = ("0-up", "1-up", "0-down", "1-down")
"""The number of the first picture, and whether numbers follow the scan's slices or run against them."""
EXPORTED = re.compile(r"-index-\d+\.png$")
"""Antrum's own names, whose number is the slice's index."""
NEAR = 32
"""In a black-and-white mask that was once compressed or smoothed, how far a value may be from 0 or 255."""


def read_scan(source: Source, reading: Reading) -> Volume:
    """Taken as axial slices seen from the feet, numbered towards the head. Missing numbers are gaps in the scan."""
    voxels, (across, down, step) = _stack(source.pictures), reading.spacing or (1.0, 1.0, 1.0)
    origins = np.outer(np.subtract(sorted(source.pictures), min(source.pictures)), (0, 0, step))
    return Volume(
        voxels, Geometry.stack(voxels.shape[1:], origins, np.array([0, down, 0]), np.array([across, 0, 0]), step)
    )


def read_mask(source: Source, scan: Volume, reading: Reading) -> Iterator[Layer]:
    drawn = _stack(source.pictures, mask=True)
    if drawn.shape[1:] != scan.geometry.shape[1:]:
        size = " x ".join(map(str, drawn.shape[:0:-1]))
        raise AntrumError(f"its pictures have {size} pixels, and the scan has {scan.geometry}.")
    if not _is_exported(source) and (_is_black_and_white(drawn) or (source.guide and drawn.max() > 127)):
        drawn = (drawn > 127) * np.uint8(255)
    indices, note = _indices(source, scan, reading)
    labels = np.zeros(scan.geometry.shape, drawn.dtype)
    labels[indices] = drawn
    yield Layer(labels, source.names, tuple(sorted(indices)), note, max(map(_mark, source.pictures.values())))


def write_mask(segmentation: Segmentation, stem: Path) -> None:
    """A folder with a picture for each slice that is labelled whole. Pixels hold the structures' values."""
    covered = segmentation.covered
    indices = range(segmentation.mask.geometry.shape[0]) if covered is None else np.flatnonzero(covered.all((1, 2)))
    if not len(indices):
        raise AntrumError(
            "none of the scan's own slices is labelled whole, and a PNG holds one. Choose another format."
        )
    palette = [0, 0, 0, *(part for value in range(1, 256) for part in colour(value))]
    stem.mkdir()
    header = PngInfo()
    if segmentation.mark:
        header.add_text("Comment", segmentation.mark)
    for index in indices:
        picture = Image.fromarray(segmentation.mask.voxels[index])
        picture.putpalette(palette)
        picture.save(stem / f"{stem.name}-index-{index:04}.png", compress_level=1, pnginfo=header)


def _mark(file: str) -> str:
    with warnings.catch_warnings(action="ignore"), PngImageFile(file) as picture:
        return str(picture.info.get("Comment", ""))


def _stack(files: Mapping[int, str], *, mask: bool = False) -> np.ndarray:
    planes: list[np.ndarray] = []
    for number in sorted(files):
        with warnings.catch_warnings(action="ignore"), PngImageFile(files[number]) as picture:
            check_shape((len(files), *picture.size))
            planes.append(_grey(picture, Path(files[number]).name, mask))
        if planes[-1].shape != planes[0].shape:
            raise AntrumError(f"{Path(files[number]).name} differs in size from the pictures before it.")
    return np.stack(planes)


def _grey(picture: Image.Image, name: str, mask: bool) -> np.ndarray:
    """A mask's palette only colours its values, unless it is all greys, which are then the values."""
    if picture.mode == "P" and mask and np.ptp(np.reshape(picture.getpalette() or [], (-1, 3)), axis=1).any():
        return np.asarray(picture)
    if picture.mode in ("L", "I", "I;16"):
        return np.asarray(picture)
    pixels = np.asarray(picture.convert("RGBA"))
    pixels = pixels[..., :3] * (pixels[..., 3:] > 0)
    red, green, blue = (pixels[..., channel].astype(np.int16) for channel in range(3))
    tint = np.maximum(np.abs(green - red), np.abs(blue - red))
    if tint.max() > NEAR:
        raise AntrumError(f"{name} is in colour. Save it in greys, each structure as its value.")
    return pixels[..., 0].copy()


def _is_exported(source: Source) -> bool:
    return all(EXPORTED.search(file) for file in source.pictures.values())


def _is_black_and_white(drawn: np.ndarray) -> bool:
    """With only one bright value, a few dark ones are other labels and not noise."""
    if drawn.dtype != np.uint8:
        return False
    used = np.flatnonzero(sum(np.bincount(plane.ravel(), minlength=256) for plane in drawn))
    bright = used[used >= NEAR]
    return bool(len(bright)) and bright[0] > 255 - NEAR and (len(bright) > 1 or len(used) <= 2)


def _indices(source: Source, scan: Volume, reading: Reading) -> tuple[list[int], str | None]:
    """The scan's slice for each picture, in the order of their numbers."""
    numbers, count = sorted(source.pictures), scan.geometry.shape[0]
    if source.guide:
        if lacking := set(numbers) - source.guide.keys():
            raise AntrumError(f"mask number {min(lacking)} has no picture of the scan with the same number.")
        guides = {number: source.guide[number] for number in numbers}
        return matching_slices(_stack(guides), scan.voxels, [Path(file).name for file in guides.values()]), None
    order = "0-up" if _is_exported(source) else reading.png_order
    if order is None:
        raise AntrumError(
            f"PNG numbers ({numbers[0]} to {numbers[-1]}) do not say which of the scan's {count} slices they are. The "
            f"scan has {scan.geometry}. Give --png-order: {', '.join(ORDERS)}."
        )
    if order not in ORDERS:
        raise unknown("PNG order", order, ORDERS)
    indices = [number - int(order[0]) for number in numbers]
    if indices[0] < 0 or indices[-1] >= count:
        raise AntrumError(
            f"PNG numbers {numbers[0]} to {numbers[-1]} do not fit {count} slices counted from {order[0]}."
        )
    note = f"PNG numbers taken as {order}" if order == reading.png_order else None
    return [count - 1 - index for index in indices] if order.endswith("down") else indices, note
