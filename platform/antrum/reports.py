"""What an import, an export or a segmentation did with each of its cases."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from antrum.errors import AntrumError

METRICS = ("Dice", "HD mm", "HD95 mm", "ASD mm", "surface Dice", "volume sim.")
"""What tables call the fields of `antrum.metrics.scores.Scores`."""

Tell = Callable[[int, int], None]
"""Called with how many cases are done, and how many there are."""


@dataclass
class Item:
    case: str
    state: str
    """`failed`, `unchanged`, or what was done."""
    source: str = ""
    notes: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass
class Report:
    items: list[Item] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each file, series or case was left out."""
    notes: list[str] = field(default_factory=list)
    table: Path | None = None
    """A dry run's table, an export's manifest, or the volumes."""

    @property
    def failed(self) -> list[Item]:
        return [item for item in self.items if item.error]

    def checked(self) -> "Report":
        if self.failed:
            raise SomeFailed(self)
        return self


class SomeFailed(AntrumError):
    """Some cases failed. The others went through, as `report` shows."""

    def __init__(self, report: Report) -> None:
        first = report.failed[0]
        count = f"{len(report.failed)} of {len(report.items)} failed. The first is " if len(report.items) > 1 else ""
        super().__init__(f"{count}{first.case}: {first.error}")
        self.report = report


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ranges(numbers: Iterable[int]) -> str:
    """As in 3, 5-9."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def plain(value: Any) -> Any:
    """Dataclasses and named tuples as dicts, all the way down."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value
