"""The patients table, `cases.csv`, which is also what a dry run writes."""

import re
import unicodedata
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from antrum.errors import AntrumError
from antrum.imaging.naming import words
from antrum.importing.options import role_named
from antrum.ledger.records import Role
from antrum.tables import read_table

FILE = "cases.csv"
COLUMNS = ("use", "case", "patient", "split", "source", "labels")
"""Any other column is kept with the case, unless its name begins with #."""
ALIASES = {
    **dict.fromkeys(("caseid", "casename", "cases"), "case"),
    **dict.fromkeys(("patientid", "patients", "subject", "subjectid"), "patient"),
}
IDENTIFYING = re.compile(
    r"^((patient|first|last|full|given|family|sur) ?)?name$|birth|\b(dob|mrn|ssn|address|phone|e ?mail|accession)\b"
)
"""Columns that are never kept, by their words."""
LABEL_SEPARATOR = " | "
ANSWERS = {**dict.fromkeys(("yes", "y", "true", "1", "x"), True), **dict.fromkeys(("no", "n", "false", "0", ""), False)}


@dataclass(frozen=True)
class Row:
    line: int = 0
    case: str = ""
    patient: str = ""
    role: Role | None = None
    source: str = ""
    use: bool | None = None
    """None if the table has no such column; and so for `labels`."""
    labels: tuple[str, ...] | None = None
    attributes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: dict[str, str], line: int = 0) -> "Row":
        if (use := cells.get("use")) is not None and use.lower() not in ANSWERS:
            raise AntrumError(f"'use' must be yes or no, not {use!r}.")
        labels = cells.get("labels")
        return cls(
            line,
            cells.get("case", ""),
            cells.get("patient", ""),
            role_named(cells.get("split")),
            cells.get("source", "").replace("\\", "/"),
            None if use is None else ANSWERS[use.lower()],
            None if labels is None else tuple(filter(None, (n.strip() for n in labels.replace("\\", "/").split("|")))),
            {
                name: " ".join(unicodedata.normalize("NFC", value).replace("\0", " ").split())
                for name, value in cells.items()
                if value and _is_extra(name) and not _identifies(name)
            },
        )


def _is_extra(column: str) -> bool:
    return column not in COLUMNS and not column.startswith("#")


def _identifies(column: str) -> bool:
    return bool(IDENTIFYING.search(" ".join(words(column))))


def read(path: Path, notes: list[str]) -> list[Row]:
    """What becomes of its other columns is added to `notes`."""
    rows: dict[str, Row] = {}
    table = read_table(path, ("case", "source"), ALIASES)
    columns = list(next(iter(table.values()), {}))
    extra = list(filter(_is_extra, columns))
    for column in extra:
        if near := get_close_matches(column, {"split", "patient"}.difference(columns), cutoff=0.8):
            raise AntrumError(f"{path} has a column {column!r}. Name it {near[0]!r}, or put # before it to ignore it.")
    if kept := [column for column in extra if not _identifies(column)]:
        notes.append(f"These columns are stored with each case: {', '.join(kept)}.")
    if dropped := list(filter(_identifies, extra)):
        notes.append(f"These columns may identify a patient, and are not stored: {', '.join(dropped)}.")
    for line, cells in table.items():
        try:
            row = Row.of(cells, line)
            if not (key := row.source or row.case.casefold()):
                if row.use is False:
                    continue
                raise AntrumError("this row names no case.")
            first = rows.setdefault(key, row)
            if vars(first) | {"line": line} != vars(row):
                raise AntrumError(
                    f"{row.source or row.case} is also on line {first.line}, with other values. Keep one."
                )
        except AntrumError as error:
            raise AntrumError(f"{path}, line {line}: {error}") from None
    if not rows:
        raise AntrumError(f"{path} has a header and no rows. Fill it in, or leave it out.")
    return list(rows.values())
