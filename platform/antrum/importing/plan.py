"""Deciding what an import will do, from headers and names alone."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from antrum.errors import AntrumError
from antrum.identity import Identity, Provenance
from antrum.imaging import formats
from antrum.imaging.discovery import Found
from antrum.imaging.naming import spelling, words
from antrum.imaging.sources import Source
from antrum.importing import patients
from antrum.importing.inputs import Inputs
from antrum.importing.options import Ask, ImportOptions
from antrum.importing.pairing import BY_TABLE, Ambiguous, Pairing, paired
from antrum.importing.table import Row
from antrum.importing.task import Task
from antrum.ledger import cases as case_table
from antrum.ledger import splits
from antrum.reports import Item, Report
from antrum.services import Services


def make_plan(
    services: Services,
    identity: Identity,
    inputs: Inputs,
    options: ImportOptions,
    report: Report,
    ask: Ask | None,
) -> list[Task]:
    """What is left out, and masks that find no scan, go into `report`."""
    with services.ledger.read() as db:
        cases = {case.name: case for case in case_table.listed(db, with_excluded=True)}
        roles = splits.roles(db)
    _prefer_drawn_on(inputs)
    tasks, spare_rows = _scan_tasks(inputs, report)
    patients.name_cases(tasks, cases, identity)
    batch = {task.name for task in tasks}
    known = {
        name: Task(None, Row(), identity.sources.get(name), name, case.patient, case=case)
        for name, case in cases.items()
        if name not in batch
    }
    by_name = {name.casefold(): task for name, task in known.items()}
    stray = [row for row in spare_rows if row.case.casefold() not in by_name]
    for row in (row for row in stray if row.use):
        cause = f"the table's line {row.line} asks for it, and there is no such scan. Check the path."
        report.items.append(Item(row.source or row.case, "failed", row.source, error=cause))
    if stray := [row for row in stray if not row.use]:
        report.notes.append(f"{len(stray)} of the table's rows match no scan, such as line {stray[0].line}.")
    if inputs.scan_tree and inputs.rows and not any(row.patient or row.use is not None for row in inputs.rows):
        report.notes.append("The table names no patients: it has no 'patient' column, or an empty one.")
    for row in spare_rows if inputs.scan_tree is None else []:
        if task := by_name.get(row.case.casefold()):
            task.row = row
    for task in (task for task in tasks if inputs.rows and not task.row.line and not task.case):
        task.notes.append("it is not in the table")
        if stray:
            task.problem = f"it is not in the table, whose line {stray[0].line} matches no scan. Correct the table."
    if inputs.scan_tree:
        patients.name_patients(tasks, cases, identity, options, ask)
        _pair(inputs, tasks, list(known.values()), services, report, ask)
    else:
        _pair(inputs, list(known.values()), [], services, report, ask)
        tasks = [task for task in known.values() if task.masks or task.row.line]
        patients.name_patients(tasks, cases, identity, options, ask)
    parts = {file.rest for task in tasks if len(task.masks) > 1 for file in task.masks}
    for task in tasks:
        task.masks = [file._replace(part=file.rest in parts) for file in task.masks]
    patients.assign_roles(tasks, cases, roles, options)
    counts = Counter(task.name.casefold() for task in tasks)
    for task in (task for task in tasks if counts[task.name.casefold()] > 1):
        task.problem = "another scan has the same case name. Give each its own in the table."
    return tasks


def _prefer_drawn_on(inputs: Inputs) -> None:
    """A series that a SEG or an RTSTRUCT refers to is taken in place of its study's default."""
    drawn_on = {mask.series.uid for mask in inputs.masks if mask.series} - {""}
    studies = {scan.series.study for scan in inputs.scans if scan.series and scan.series.uid in drawn_on}
    for scan in inputs.scans:
        if scan.series and scan.series.study in studies:
            other = "another series of the study has a mask drawn on it"
            scan.unused = None if scan.series.uid in drawn_on else scan.unused or other


def _scan_tasks(inputs: Inputs, report: Report) -> tuple[list[Task], list[Row]]:
    """A task for each scan that is used, and the rows that match none."""
    by_place = _by_place(inputs.scans)
    by_name: dict[object, list[Source]] = defaultdict(list)
    for scan in (scan for scan in inputs.scans if not scan.unused):
        folders = PurePosixPath(scan.place.partition("#")[0]).parents
        for key in {scan.name.casefold(), words(scan.name), *(folder.as_posix() for folder in folders)}:
            by_name[key].append(scan)
        for folder in {folder.name for folder in folders} - {scan.name}:
            by_name[folder,].append(scan)
    rows: dict[int, Row] = {}
    spare = []
    for row in inputs.rows:
        given = row.source.removeprefix("./").rstrip("/") or row.case
        stem = formats.split_name(PurePosixPath(given).name)[0]
        keys = (stem.casefold(), words(stem), given, (given,)) if "/" not in given else (given,)
        found = [own] if (own := by_place(given)) else next((by_name[key] for key in keys if key in by_name), [])
        if len(found) > 1 or (found and id(found[0]) in rows):
            other = f"{found[1].place} too" if len(found) > 1 else f"line {rows[id(found[0])].line} does"
            raise AntrumError(
                f"the table's line {row.line} matches {found[0].place}, and {other}. "
                "Give each scan's path in a 'source' column, as --dry-run does."
            )
        if found:  # a spreadsheet may have changed the letter case or dropped zeros, so the file's own spelling stands
            same = not row.source and words(stem) == words(found[0].name)
            rows[id(found[0])] = replace(row, case=found[0].name) if same else row
        elif row.use is not False:
            spare.append(row)
    selective, tasks = any(row.use is not None for row in inputs.rows), []
    for scan in inputs.scans:
        row = _over(Row.of(dict(scan.columns)), rows.get(id(scan)))
        if selective:
            scan.unused = None if row.use else scan.unused or "the table does not ask for it"
        elif row.line:
            scan.unused = None
        if scan.unused:
            report.skipped[scan.place] = scan.unused
        elif inputs.scan_tree:
            tasks.append(Task(scan, row, _provenance(scan, inputs.scan_tree)))
    return tasks, spare


def _by_place(sources: list[Source]) -> Callable[[str], Source | None]:
    """File systems and spreadsheets each encode accents and spaces in their own way."""
    places = {spelling(source.place): source for source in sources} | {source.place: source for source in sources}
    return lambda place: places.get(place) or places.get(spelling(place))


def _over(layout: Row, row: Row | None) -> Row:
    if row is None:
        return layout
    return replace(
        row,
        case=row.case or layout.case,
        patient=row.patient or layout.patient,
        role=row.role if row.use is not None else row.role or layout.role,
        attributes=layout.attributes | row.attributes,
    )


def _provenance(scan: Source, tree: Found) -> Provenance:
    files = Path(os.path.commonpath([frame.file for frame in scan.frames])) if scan.frames else scan.path
    archive = next((tree.unpacked[above] for above in (files, *files.parents) if above in tree.unpacked), None)
    source = tree.root / scan.place if scan.pictures else tree.origin(scan.path)
    known = Provenance("", str(source), str(archive or files), scan.name)
    if not (series := scan.series):
        return known
    identifiers = {name: getattr(series, name) for name in ("study", "frame_of_reference", "patient_id", "person")}
    return replace(known, series=series.uid, **identifiers)


def _pair(
    inputs: Inputs, tasks: list[Task], bystanders: list[Task], services: Services, report: Report, ask: Ask | None
) -> None:
    if (tree := inputs.mask_tree) is None:
        return None
    if any(row.labels is not None for row in inputs.rows):
        return _pair_by_table(inputs.masks, tasks, report)
    pairing = Pairing(tasks, services.store.get_geometry)
    elsewhere = Pairing(bystanders, services.store.get_geometry)
    only = tasks[0] if inputs.insistent and inputs.scan_tree and len(tasks) == 1 else None

    def found(by: Callable[[Source, Path], Task | None], mask: Source) -> Task | None:
        try:
            return by(mask, tree.origin(mask.path))
        except Ambiguous as question:
            return question.chosen(ask and ask(mask.place, question))

    left, lost = [], []
    for mask in inputs.masks:
        try:
            if task := only or found(pairing.by_name, mask):
                task.masks.append(paired(mask, task))
            elif other := elsewhere.by_name(mask, tree.origin(mask.path)):
                report.skipped[mask.place] = f"a mask of case {other.name}, which is not among these scans"
            else:
                left.append(mask)
        except AntrumError as error:
            report.items.append(Item(mask.place, "failed", mask.place, error=str(error)))
    named = {id(task) for task in tasks if any(not file.rest for file in task.masks)}
    for mask in left:
        try:
            if (task := found(pairing.by_place, mask)) and id(task) not in named:
                task.masks.append(paired(mask, task))
            else:
                lost.append(mask)
        except AntrumError as error:
            report.items.append(Item(mask.place, "failed", mask.place, error=str(error)))
    for mask in lost:
        if inputs.scan_tree and all(task.masks for task in tasks) and not mask.problem:
            report.skipped[mask.place] = "a mask of none of these scans"
        else:
            cause = mask.problem or f"no scan matches this mask by name, folder or geometry. {BY_TABLE}"
            report.items.append(Item(mask.place, "failed", mask.place, error=cause))
    return None


def _pair_by_table(masks: list[Source], tasks: list[Task], report: Report) -> None:
    by_place = _by_place(masks)
    for task in tasks:
        for place in task.row.labels or ():
            if mask := by_place(place):
                task.masks.append(paired(mask, task))
            else:
                task.problem = (
                    f"the table's line {task.row.line} names the mask {place}, which is not among the labels."
                )
    taken = {file.source.place for task in tasks for file in task.masks}
    report.skipped |= dict.fromkeys({mask.place for mask in masks} - taken, "a mask that the table gives to no scan")
