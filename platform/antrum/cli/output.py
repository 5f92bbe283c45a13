"""Text, JSON and progress on the terminal. Results go to standard output, and all else to standard error."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from antrum.reports import Report, SomeFailed, Tell, plain

if TYPE_CHECKING:
    from rich.progress import Progress

LISTED_FILES = 5
LISTED_CASES = 20


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable("" if cell is None else str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def as_json(result: Any) -> None:
    typer.echo(
        json.dumps(plain(result), indent=2, default=lambda v: v.isoformat() if hasattr(v, "isoformat") else str(v))
    )


def live(*columns: Any) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    first = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(24))
    return Progress(*first, *columns, console=Console(stderr=True), transient=True, refresh_per_second=4)


class Counting:
    """A bar that counts cases, if there is a terminal to show it on."""

    def __init__(self, verb: str) -> None:
        self._bar = None
        if sys.stderr.isatty():
            from rich.progress import MofNCompleteColumn, TimeRemainingColumn

            self._bar = live(MofNCompleteColumn(), TimeRemainingColumn())
            self._task = self._bar.add_task(verb, total=None)

    def __call__(self, done: int, total: int) -> None:
        if self._bar:
            self._bar.update(self._task, completed=done, total=total)

    @contextmanager
    def shown(self, visible: bool = True) -> Iterator[Tell]:
        """With `visible` false, a pause in which to ask something."""
        begin, end = (self._bar.start, self._bar.stop) if self._bar else (bool, bool)
        (begin if visible else end)()
        try:
            yield self
        finally:
            (end if visible else begin)()


def reported(work: Callable[[Tell], Report], bar: Counting, *, json: bool, table_is: str) -> None:
    """Run `work` and print its report, failures last. Exits with 1 if any case failed."""
    try:
        with bar.shown() as tell:
            report = work(tell)
    except SomeFailed as failure:
        report = failure.report
    if json:
        as_json(report)
    else:
        _summarise(report, table_is)
    for item in report.failed:
        typer.echo(printable(f"antrum: {item.case}{_from(item.case, item.source)}: {item.error}"), err=True)
    if report.failed:
        raise typer.Exit(1)


def _from(case: str, source: str) -> str:
    return f" ({source})" if source not in ("", ".") and case not in source else ""


def _summarise(report: Report, table_is: str) -> None:
    reasons = defaultdict(list)
    for place, reason in sorted(report.skipped.items()):
        reasons[reason].append(place)
    for reason, places in reasons.items():
        more = f" and {len(places) - LISTED_FILES:,} more" if len(places) > LISTED_FILES else ""
        say(f"skipped {', '.join(places[:LISTED_FILES])}{more}: {reason}")
    for item in report.items:
        if not item.error and (item.notes or len(report.items) <= LISTED_CASES):
            say(f"{item.case}{_from(item.case, item.source)}: {'; '.join([item.state, *item.notes])}")
    say(*report.notes)
    if len(report.items) != 1:
        states = Counter(item.state for item in report.items)
        say((", ".join(f"{number:,} {state}" for state, number in states.items()) or "Nothing to do") + ".")
    if report.table:
        say(f"{table_is}: {report.table}")
