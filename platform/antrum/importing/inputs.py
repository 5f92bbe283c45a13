"""Sorting what lies under the user's paths into scans, masks and a table."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from antrum.errors import AntrumError
from antrum.imaging.discovery import Found, discover, nothing_found, used_scans
from antrum.imaging.naming import SCAN_WORDS, words
from antrum.imaging.sources import Source
from antrum.importing import table
from antrum.importing.drawing import Vocabulary
from antrum.importing.options import ImportOptions
from antrum.importing.table import Row
from antrum.reports import Report

MASK_FOLDER = "labels"


@dataclass
class Inputs:
    scans: list[Source] = field(default_factory=list)
    masks: list[Source] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    scan_tree: Found | None = None
    mask_tree: Found | None = None
    insistent: bool = False
    """The masks are one file that was given by name, so it is for the one scan whatever it is called."""


def gather(
    path: str | Path | None,
    options: ImportOptions,
    vocabulary: Vocabulary,
    modality: str,
    report: Report,
    unpacked: ExitStack,
    scratch: Path | None,
) -> Inputs:
    """Archives stay unpacked until `unpacked` is closed. What is left out goes into `report`."""
    if not (path or options.labels or options.patients):
        raise AntrumError("give a path with scans, or --labels or --patients for cases that the project has.")
    if path and Path(path).suffix.lower() == ".csv":
        raise AntrumError(f"{path} is a table. Give the scans' path, and the table with --patients.")
    file = Path(options.patients).expanduser() if options.patients else None
    inputs = Inputs(rows=table.read(file, report.notes) if file else [])
    if not (path or options.labels) and any(row.use and row.source for row in inputs.rows):
        raise AntrumError("the table's scans lie under a path. Give the same PATH and --labels as to --dry-run.")
    if options.labels:
        inputs.mask_tree = unpacked.enter_context(discover(options.labels, modality, scratch))
        inputs.insistent = Path(options.labels).expanduser().is_file()
    if path:
        inputs.scan_tree = found = unpacked.enter_context(discover(path, modality, scratch))
        _mark_structures(found, vocabulary)
        lone = Path(path).expanduser().is_file() and not found.unpacked
        inputs.scans = used_scans(found, path) if lone else found.scans
        if not file and (file := _own_table(found, Path(path).expanduser())):
            inputs.rows = table.read(file, report.notes)
            if file.parent != found.root:
                report.notes.append(f"Patients are taken from {found.origin(file)}.")
        read = file and found.origin(file.absolute())
        report.skipped |= {place: why for place, why in found.skipped.items() if found.root / place != read}
    if inputs.mask_tree:
        _take_labels(inputs, inputs.mask_tree, report)
        if not inputs.masks:
            raise AntrumError(f"there is no mask in {options.labels}. Antrum reads NIfTI, NRRD, PNG, SEG and RTSTRUCT.")
    elif inputs.scan_tree:
        inputs.mask_tree, inputs.masks = found, [mask for mask in found.masks if not lone]
        _prefer_mask_folder(inputs.masks)
    if path and all(scan.unused for scan in inputs.scans) and not (inputs.scans and inputs.rows):
        hint = " To label cases that the project has, give the masks with --labels." if found.masks else ""
        raise AntrumError(f"{nothing_found(found, path)}{hint}")
    report.skipped |= {mask.place: mask.unused for mask in inputs.masks if mask.unused}
    inputs.masks = [mask for mask in inputs.masks if not mask.unused]
    return inputs


def _own_table(found: Found, path: Path) -> Path | None:
    """The patients table that came with the scans. Without it, one patient's scans could land in two splits."""
    places = [PurePosixPath(place) for place in found.skipped if PurePosixPath(place).name.lower() == table.FILE]
    if not places:
        beside = found.root.parent / table.FILE
        return beside if path.is_dir() and set(words(found.root.name)) <= SCAN_WORDS and beside.is_file() else None
    first, *others = sorted(places, key=lambda place: len(place.parts))
    if others and len(first.parts) > 1:
        raise AntrumError(
            f"{first} and {others[0]} are both patients tables. Import their folders one by one, or give --patients."
        )
    file = found.root / first
    unpacked = (folder / file.relative_to(own) for folder, own in found.unpacked.items() if file.is_relative_to(own))
    return next(unpacked, file)


def _mark_structures(found: Found, vocabulary: Vocabulary) -> None:
    """Beside other scans, a file whose name ends in a structure's is its mask, unless its folder is named for scans."""

    def ends_in_structure(source: Source) -> bool:
        name = words(source.name)
        endings = (" ".join(name[start:]) for start, word in enumerate(name) if not word.isdecimal())
        among_scans = SCAN_WORDS.intersection(words(PurePosixPath(source.place).parent.name))
        return not (source.series or among_scans) and any(vocabulary.of_name(ending) is not None for ending in endings)

    if len(named := list(filter(ends_in_structure, found.scans))) < len(found.scans):
        for source in named:
            source.is_mask = True


def _prefer_mask_folder(masks: list[Source]) -> None:
    """Where there is a folder named just `labels`, the masks beside it are other versions."""
    places = [PurePosixPath(mask.place) for mask in masks]
    homes = {place.parents[1] for place in places if place.parent.name == MASK_FOLDER}
    homes |= {PurePosixPath() for place in places if place.parts[:1] == (MASK_FOLDER,)}
    for mask, place in zip(masks, places, strict=True):
        if MASK_FOLDER not in place.parts and homes.intersection(place.parents):
            mask.unused = f"a mask outside {MASK_FOLDER}/; to import it, give it with --labels"


def _take_labels(inputs: Inputs, labels: Found, report: Report) -> None:
    """Everything under --labels is a mask, but for DICOM images, a scene's scan and the scans that were given."""

    def key(tree: Found, source: Source) -> tuple[Path, str]:
        return tree.origin(source.path), source.name

    def in_scene(source: Source) -> bool:
        return any(part.lower().endswith(".mrb") for part in PurePosixPath(source.place).parts)

    masks = [s for s in labels.sources if s.is_mask or not (s.series or in_scene(s) or s.columns)]
    if scans := inputs.scan_tree:
        if inputs.insistent or not scans.root.is_relative_to(labels.root):  # the narrower path has the last word
            given = {key(labels, mask) for mask in masks}
            inputs.scans = [scan for scan in inputs.scans if key(scans, scan) not in given]
        taken = {key(scans, scan) for scan in inputs.scans}
        masks = [mask for mask in masks if key(labels, mask) not in taken]
        given = {key(labels, mask) for mask in masks} | taken
        report.skipped |= {m.place: "a mask outside --labels" for m in scans.masks if key(scans, m) not in given}
    elif any(mask.is_mask for mask in masks):  # as in an export, whose images lie beside its labels
        masks = [
            mask for mask in masks if mask.is_mask or not SCAN_WORDS.intersection(words(mask.place.rpartition("/")[0]))
        ]
    for mask in masks:
        mask.unused = mask.unused if mask.is_mask else None
    inputs.masks = masks
    report.skipped |= labels.skipped
