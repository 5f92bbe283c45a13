"""The table that a dry run writes, for the user to edit and give back as --patients."""

from pathlib import Path

from antrum.errors import AntrumError
from antrum.imaging import formats
from antrum.imaging.sources import Source
from antrum.importing.inputs import Inputs
from antrum.importing.table import COLUMNS, LABEL_SEPARATOR
from antrum.importing.task import Task
from antrum.reports import Report
from antrum.services import find_project
from antrum.tables import write_table

SHOWN = ("#patient id", "#description", "#kernel", "#grid", "#note")
"""To help the user choose. They are never stored."""


def check_place(table: Path) -> None:
    if find_project(table.parent):
        raise AntrumError(
            f"the table holds patients' identifiers and paths, so write it outside the project, not to {table}."
        )
    if not table.parent.is_dir():
        raise AntrumError(f"there is no folder {table.parent} to write the table in.")
    if table.exists():
        raise AntrumError(f"{table} exists, and may hold your edits. Remove it, or name another file.")


def free_place(folder: Path) -> Path:
    return next(path for n in range(1, 2**31) if not (path := folder / f"import-{n}.csv").exists())


def write(path: Path, inputs: Inputs, tasks: list[Task], report: Report) -> Path:
    said = {(item.case, item.source): [item.error or "", *item.notes] for item in report.items}
    extra = list(dict.fromkeys(name for task in tasks for name in task.row.attributes))
    rows = []
    for task in tasks:
        place, labels = task.scan.place if task.scan else "", LABEL_SEPARATOR.join(m.source.place for m in task.masks)
        note = "; ".join(filter(None, said[task.name, place]))
        attributes = [task.row.attributes.get(name, "") for name in extra]
        rows.append(
            ["yes", task.name, task.patient, task.role or "", place, labels, *attributes, *_shown(task.scan), note]
        )
    for scan in (scan for scan in inputs.scans if scan.unused):
        rows.append(["no", "", "", "", scan.place, "", *[""] * len(extra), *_shown(scan), scan.unused or ""])
    taken = {file.source.place for task in tasks for file in task.masks}
    for place in (mask.place for mask in inputs.masks if mask.place not in taken):
        note = report.skipped.get(place) or said[place, place][0]
        rows.append(["no", "", "", "", "", place, *[""] * len(extra), *_shown(None), note])
    write_table(path, (*COLUMNS, *extra, *SHOWN), rows, editable=True)
    return path


def _shown(scan: Source | None) -> list[str]:
    series, grid = scan and scan.series, scan and formats.read_geometry(scan)
    return [*((series.patient_id, series.description, series.kernel) if series else ("", "", "")), str(grid or "")]
