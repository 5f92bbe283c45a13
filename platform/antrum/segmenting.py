"""Segmenting files with a model, in or outside a project."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from antrum.errors import AntrumError, Unaligned
from antrum.imaging import formats
from antrum.imaging.discovery import Found, discover, used_scans
from antrum.imaging.formats import DATA_SET, nifti, nnunet
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.regrid import resampling_note
from antrum.imaging.sources import MODEL_MARK, Millimetres, Reading, Segmentation, Source
from antrum.outbox import outbox
from antrum.parallel import in_threads
from antrum.registry import Segmenter, way_named
from antrum.reports import Item, Report, Tell
from antrum.tables import write_table


@dataclass(frozen=True, kw_only=True)
class SegmentOptions:
    format: str | None = None
    """By default that of the output's extension, or else NIfTI."""
    volumes: str | Path | None = None
    spacing: Millimetres | None = None
    overwrite: bool = False
    by: str | None = None
    atlases: int | None = None


@dataclass
class _Job:
    source: Source
    target: Path
    """The file or folder to write."""
    item: Item
    scan: Volume | None = None
    labels: np.ndarray | None = None


def run(model: Segmenter, path: Path, output: Path, options: SegmentOptions, tell: Tell) -> Report:
    """The next scan is read, and the last mask written, while the model works."""
    model, named = model.by(way_named(options.by, options.atlases), options.atlases), _format_of(output)
    format = formats.checked_format(options.format or named or "nifti")
    if named and named != format:
        raise AntrumError(f"{output.name} is no name for the format {format}. Change one of them.")
    if options.volumes and (table := Path(options.volumes)).suffix.lower() != ".csv":
        raise AntrumError(f"the volumes are written as CSV, so end the name {table.name} in .csv.")
    if format == DATA_SET:
        nnunet.check_structures(model.structures)
        nnunet.check_folder(output, model.structures)
    volumes: list[list[object]] = []

    def read(job: _Job) -> _Job:
        try:
            job.scan = formats.read_scan(job.source, Reading(spacing=options.spacing))
        except AntrumError as error:
            job.item.state, job.item.error = "failed", str(error).removeprefix(f"{job.source.place}: ")
        return job

    def segment(job: _Job) -> _Job:
        try:
            job.labels = model.segment(job.scan) if job.scan else None
        except Unaligned as error:
            job.item.state, job.item.error = "failed", str(error)
        return job

    def write(job: _Job) -> Item:
        scan, labels, job.scan, job.labels = job.scan, job.labels, None, None
        if scan is None or labels is None:
            return job.item
        series = job.source if job.source.series else None
        try:
            _write(
                format,
                Segmentation(Volume(labels, scan.geometry), model.structures, None, series, MODEL_MARK),
                scan,
                job,
                options,
            )
            volumes.extend(
                [job.source.place, *row] for row in _volumes(labels, scan.geometry, model.structures) if options.volumes
            )
        except AntrumError as error:
            job.item.state, job.item.error = "failed", str(error)
        return job.item

    with discover(path, model.modality) as found:
        scans = used_scans(found, path)
        if named and len(scans) > 1:
            raise AntrumError(
                f"{path} holds {len(scans)} scans, so give a folder as the output, and not {output.name}."
            )
        targets = [output] if named else _targets(scans, found, output, format)
        if clash := {target.resolve() for target in targets} & {scan.path.resolve() for scan in found.scans + scans}:
            raise AntrumError(f"a mask would replace the scan {min(clash)}. Give another output.")
        left_out = set(found.sources).difference(scans)
        report = Report(skipped=found.skipped | {source.place: source.unused or "a mask" for source in left_out})
        jobs = (_Job(scan, to, Item(scan.place, "segmented", str(to))) for scan, to in zip(scans, targets, strict=True))
        for item in in_threads(write, map(segment, in_threads(read, jobs, 1)), 1):
            report.items.append(item)
            tell(len(report.items), len(scans))
    if format == DATA_SET and len(report.failed) < len(scans):
        with outbox(output, overwrite=options.overwrite) as folder:
            count = len(list(output.glob("labelsTr/*.nii.gz")))
            nnunet.write_description(folder, model.structures, model.modality, count=count, ignore=False)
    if options.volumes:
        with outbox(table.parent, overwrite=options.overwrite) as folder:
            write_table(folder / table.name, ("scan", "structure", "voxels", "ml"), volumes)
        report.table = table
    return report.checked()


def _format_of(output: Path) -> str | None:
    format = "dicom-seg" if output.suffix.lower() == ".dcm" else formats.split_name(output.name)[1]
    if format and not formats.WRITTEN.get(format):
        raise AntrumError(
            f"a mask cannot be written as {output.name}. End it in .nii.gz, .seg.nrrd or .dcm, or give a folder."
        )
    return format


def _targets(scans: list[Source], found: Found, output: Path, format: str) -> list[Path]:
    """A NIfTI file's mask takes the same name. Scans of one name keep their folders."""

    def name(scan: Source) -> str:
        same = format == "nifti" == scan.format and not scan.problem
        series = scan.place.partition("#")[2] if scan.series else ""
        return (
            scan.path.name
            if same
            else f"{scan.name or 'scan'}{series and '-'}{series}{formats.WRITTEN.get(format, '')}"
        )

    counts = Counter(name(scan).casefold() for scan in scans)
    names = [
        name(s) if counts[name(s).casefold()] == 1 else (PurePosixPath(s.place).parent / name(s)).as_posix()
        for s in scans
    ]
    if twice := [name for name, count in Counter(map(str.casefold, names)).items() if count > 1]:
        raise AntrumError(f"two scans under {found.root} would both be written as {twice[0]}. Segment them apart.")
    return [output / (name.replace("/", "-") if format == DATA_SET else name) for name in names]


def _write(format: str, segmentation: Segmentation, scan: Volume, job: _Job, options: SegmentOptions) -> None:
    depth = 1 + (format == DATA_SET)
    with formats.writing(format), outbox(job.target.parent, overwrite=options.overwrite, depth=depth) as folder:
        if format == DATA_SET:
            nnunet.write_case(segmentation, scan, job.target.name, folder, test=False)
        elif format == "nifti":
            nifti.write(segmentation.mask, folder / job.target.name, mark=MODEL_MARK)
        else:
            formats.write_mask(format, segmentation, folder / job.target.name[: -len(formats.WRITTEN[format]) or None])
    if format in formats.NEED_A_REGULAR_GRID and (note := resampling_note(scan.geometry)):
        job.item.notes.append(note)


def _volumes(labels: np.ndarray, geometry: Geometry, structures: Mapping[int, str]) -> list[list[object]]:
    """Each slice counts for half the way to each of its neighbours, so uneven steps give true volumes."""
    positions = geometry.positions(0)
    weights = np.gradient(positions) / geometry.spacing[0] if len(positions) > 1 else np.ones(1)
    counts = np.array([np.bincount(plane[plane > 0], minlength=256) for plane in labels])
    millilitres = weights @ counts * geometry.voxel_volume / 1000
    return [
        [name, int(counts[:, value].sum()), round(float(millilitres[value]), 4)] for value, name in structures.items()
    ]
