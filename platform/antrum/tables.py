"""CSV files, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from antrum.errors import AntrumError

MAX_TABLE_BYTES = 2**26
DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 20
_FORMULA = r"[=+\-@\t\r]"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = rf"(?i:(?![1-9]\d{{0,10}}$|0$)(?=.*\d)(?:[-\d\s.,:/%()+e]|{_MONTH}|[ap]m)+$|true$|false$)"
"""What a spreadsheet reads as a number, a date or a truth value, and saves in another spelling."""


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, editable: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` takes off.

    Args:
        editable: the table will be saved again from a spreadsheet, so text such as 007 or 1-2 gets one too.
    """
    guarded = re.compile(f"'*(?:{_FORMULA}|{_VALUE})" if editable else f"'*{_FORMULA}|'+{_VALUE}")
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and guarded.match(cell) else cell for cell in row]
            for row in (header, *rows)
        )


def read_table(path: Path, keys: Collection[str], aliases: Mapping[str, str]) -> dict[int, dict[str, str]]:
    """The rows by line number. The header is the first row that names one of `keys`; its names come in lower case."""
    if not path.is_file():
        raise AntrumError(f"there is no file {path}.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise AntrumError(f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MiB, which is the limit for a table.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise AntrumError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    start, delimiter, header = _header(path, text, keys, aliases)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise AntrumError(f"{path} has two columns named {repeated[0]!r}. Keep one.")
    reader = csv.reader(
        io.StringIO(text.split("\n", start)[-1]), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows = {}
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise csv.Error(f"it has more cells than the header. Put quotes around a cell that holds {delimiter!r}")
            values = [re.sub(f"^'(?='*(?:{_FORMULA}|{_VALUE}))", "", cell.strip()) for cell in cells] + [""] * len(
                header
            )
            row = {name: value for name, value in zip(header, values, strict=False) if name}
            if any(row.values()) and _names(cells, aliases) != header:
                rows[start + reader.line_num] = row
    except csv.Error as error:
        raise AntrumError(f"{path}, line {start + reader.line_num}: {error}.") from None
    return rows


def _names(cells: Iterable[str], aliases: Mapping[str, str]) -> list[str]:
    names = (" ".join(cell.casefold().split()) for cell in cells)
    return [aliases.get(re.sub(r"[\s_-]", "", name), name) for name in names]


def _header(path: Path, text: str, keys: Collection[str], aliases: Mapping[str, str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(text.split("\n", MOST_TITLE_ROWS)[:MOST_TITLE_ROWS], start=1):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            header = _names(next(csv.reader([line[: 2**16]], delimiter=delimiter, skipinitialspace=True), []), aliases)
            if set(header).intersection(keys):
                return number, delimiter, header
    raise AntrumError(f"{path} needs a header with a column named {' or '.join(map(repr, keys))}.")
