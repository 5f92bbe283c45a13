"""The patients table, `cases.csv`, which is also what a dry run writes."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from antrum.errors import AntrumError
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
                if value and name not in COLUMNS and not name.startswith("#")
            },
        )


def read(path: Path) -> list[Row]:
    rows: dict[str, Row] = {}
    for line, cells in read_table(path, ("case", "source"), ALIASES).items():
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
