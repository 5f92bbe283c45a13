"""The part of each scan that a user wants slices from."""

import re
import reprlib
from collections.abc import Mapping
from math import ceil, floor
from typing import Any

from antrum.errors import unknown
from antrum.imaging.box import Box, as_index
from antrum.imaging.geometry import PLANES, Geometry

_RANGE = re.compile(r"(\d{1,6})\s*(%?)(?:\s*(?:-|\u2013|to)\s*(\d{1,6})\s*(%?))?")
_FORM = "write a plane and a range, as in 'axial 30%-70%' or, for slice numbers, 'axial 40-103'"


def checked_ranges(given: Any) -> dict[str, str]:
    """From a table by plane, or from text such as `axial 30%-70%, coronal 10-80`. Each comes in its one spelling."""
    pairs = [] if not isinstance(given, dict) else list(given.items())
    if not isinstance(given, dict):
        texts = given if isinstance(given, list | tuple) else str(given).split(",")
        pairs = [re.findall(r"(?s)\s*([^\W\d]*)[\s:=]*(.*)", str(text))[0] for text in texts if str(text).strip()]
    ranges = {}
    for name, text in pairs:
        if not (name and (match := _RANGE.fullmatch(str(text).strip()))):
            raise ValueError(f"{_FORM}, not {reprlib.repr(text)}")
        if (plane := name.lower()) not in PLANES:
            raise unknown("plane", name, PLANES)
        low, high, sign = int(match[1]), int(match[3] or match[1]), match[2] or match[4] or ""
        if low > high or (sign and not low < high <= 100):
            raise ValueError(f"a range goes from the lower to the higher, and a share to 100% at most, not {text!r}")
        if plane in ranges:
            raise ValueError(f"{plane} has two ranges. Keep one")
        ranges[plane] = f"{low}{sign}-{high}{sign}"
    return ranges


def region(geometry: Geometry, ranges: Mapping[str, str]) -> Box | None:
    """None if the scan has no such slices. Shares count from the patient's feet, face and right."""
    start, stop, turn = [0, 0, 0], list(geometry.shape), geometry.orientation
    for name, text in ranges.items():
        low, high = map(int, text.replace("%", "").split("-"))
        size = geometry.shape[axis := turn.axes[plane := PLANES.index(name)]]
        if "%" in text:
            low, high = (100 - high, 100 - low) if plane in turn.flipped else (low, high)
            low, high = floor(low * size / 100), ceil(high * size / 100) - 1
        start[axis], stop[axis] = low, high + 1
    return Box(as_index(start), as_index(stop)).overlap(Box.whole(geometry.shape))
