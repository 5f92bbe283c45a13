"""Sorting DICOM files into scans, and choosing one scan of each study."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.linalg import norm

from antrum.errors import AntrumError
from antrum.imaging.formats.dicom_headers import Header, Plane
from antrum.imaging.geometry import Geometry
from antrum.imaging.limits import check_shape
from antrum.imaging.sources import Source

SAME_GRID = 1e-3
"""Direction cosines, and pixel sizes in mm, that differ by less belong to one stack."""
SAME_PLACE_MM = 0.005
LEAST_REACH = 0.5
"""A series is not its study's default if it spans less than this share of the longest one."""
MODALITIES = {"CT": "ct", "MR": "mr", "PT": "pet", "NM": "spect", "RTDOSE": "dose"}


def stacks(headers: Iterable[Header], place: Callable[[Path], str]) -> Iterator[Source]:
    """The scans that these slices make up. One that cannot be read has a `problem`."""
    groups: dict[tuple[object, ...], list[list[Header]]] = defaultdict(list)
    for header in headers:
        if (series := header.series) is None:
            continue
        similar = groups[series.uid or Path(header.file).parent, series.patient_id, header.size]
        group = next((group for group in similar if _parallel(group[0].slices[0][1], header.slices[0][1])), None)
        if group is None:
            similar.append([header])
        else:
            group.append(header)
    for similar in groups.values():
        parts = [part for group in similar for part in _acquisitions(_without_copies(group))]
        for number, part in enumerate(sorted(parts, key=len, reverse=True)):  # masks refer to the largest
            yield _stack(part, place, f"/{number}" if number else "")


def blame(damaged: Header, scans: Sequence[Source]) -> bool:
    """Refuse the scans that a damaged file may be a slice of: its series if it still says, else all in its folder."""
    file = Path(damaged.file)
    named = [scan for scan in scans if scan.series and scan.series.uid.partition("/")[0] == damaged.instance != ""]
    owners = named or [scan for scan in scans if _folder(scan) == file.parent]
    for scan in owners:
        scan.problem = f"the file {file.name} is cut short or damaged. Copy it again, or remove it."
    return bool(owners)


def geometry_of(planes: Sequence[Plane], size: tuple[int, int]) -> tuple[Geometry, list[int]]:
    """The grid of these slices, and their order in it: by position along the normal."""
    check_shape((len(planes), *size))
    if not all(_parallel(planes[0], plane) for plane in planes):
        raise AntrumError("its slices are not parallel, or differ in pixel size.")
    heights = _heights(planes)
    order = np.argsort(heights).tolist()
    if (np.diff(heights[order]) < SAME_PLACE_MM).any():
        raise AntrumError("two different slices of it lie at the same place. Export one acquisition alone.")
    first = planes[order[0]]
    across, down = np.reshape(first.directions, (2, 3))
    down, across = down * first.spacing[0] / (norm(down) or 1), across * first.spacing[1] / (norm(across) or 1)
    return Geometry.stack(size, [planes[index].position for index in order], down, across, first.thickness), order


def choose_defaults(scans: Iterable[Source], modality: str) -> None:
    """Mark all but one series of each study as unused: the default is an original, whole and thin one."""
    studies = defaultdict(list)
    for scan in scans:
        if scan.series and MODALITIES.get(scan.series.modality, modality) != modality:
            scan.unused = f"its modality is {scan.series.modality}, not {modality.upper()}"
        elif scan.series:
            studies[scan.series.study or _folder(scan) or scan.path, scan.series.patient_id].append(scan)
    for members in studies.values():
        longest = max(map(_reach, members))
        best = min(members, key=lambda scan: _rank(scan, longest))
        for scan in members:
            if scan is not best:
                scan.unused = f"another series of the study is taken: {best.place}"


def _folder(scan: Source) -> Path | None:
    """Where a scan's files are, unless it is whole in one."""
    return Path(scan.frames[0].file).parent if scan.frames[0].number is None else None


def _reach(scan: Source) -> float:
    return float(scan.geometry.positions(0)[-1]) if scan.geometry else 0.0


def _rank(scan: Source, longest: float) -> tuple[object, ...]:
    """A damaged series keeps its rank, so that a worse one is not taken in its place unseen."""
    if scan.geometry is None or scan.series is None:
        return (True,)
    step = np.median(np.diff(scan.geometry.positions(0))) if len(scan.frames) > 1 else np.inf
    short, axial = _reach(scan) < LEAST_REACH * longest, scan.geometry.plane(0) == "axial"
    return short, not scan.series.original, round(step, 2), not axial, -len(scan.frames), scan.series.number


def _parallel(one: Plane, other: Plane) -> bool:
    pairs = zip(one.directions + one.spacing, other.directions + other.spacing, strict=True)
    return all(abs(a - b) < SAME_GRID for a, b in pairs)


def _heights(planes: Sequence[Plane]) -> np.ndarray:
    return np.array([plane.position for plane in planes]) @ np.cross(*np.reshape(planes[0].directions, (2, 3)))


def _without_copies(headers: list[Header]) -> list[Header]:
    firsts: dict[object, Header] = {}
    for header in headers:
        firsts.setdefault((header.instance or header.file, header.slices[0][1].position), header)
    return list(firsts.values())


def _acquisitions(headers: list[Header]) -> list[list[Header]]:
    """A series that passes the same place twice is split by the first thing that tells its passes apart."""

    def distinct(part: list[Header]) -> bool:
        heights = _heights([plane for header in part for _, plane in header.slices])
        return bool((np.diff(np.sort(heights)) >= SAME_PLACE_MM).all())

    for depth in range(len(headers[0].acquisition) + 2):
        parts = defaultdict(list)
        for header in headers:
            parts[(*header.acquisition, Path(header.file).parent)[:depth]].append(header)
        if all(map(distinct, parts.values())):
            return list(parts.values())
    return [headers]


def _stack(headers: list[Header], place: Callable[[Path], str], part: str) -> Source:
    first = Path(headers[0].file)
    path = first if len(headers) == 1 else first.parent
    series = headers[0].series and replace(headers[0].series, uid=headers[0].series.uid + part)
    frames, planes = zip(*(pair for header in headers for pair in header.slices), strict=True)
    source = Source("dicom", path, place(path), path.stem if path == first else path.name, series=series, frames=frames)
    try:
        source.geometry, order = geometry_of(planes, headers[0].size)
        source.frames = tuple(frames[index] for index in order)
    except AntrumError as error:
        source.problem = str(error)
    return source
