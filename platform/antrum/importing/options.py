"""What the user says about an import, and what it may have to ask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from antrum.errors import AntrumError, unknown
from antrum.imaging.geometry import PLANES
from antrum.imaging.sources import Millimetres, Reading
from antrum.ledger.records import Role

ROLES: dict[str, Role] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def role_named(name: str | None) -> Role | None:
    if name and name.strip().lower() not in ROLES:
        raise unknown("split", name, dict.fromkeys(ROLES.values()))
    return ROLES[name.strip().lower()] if name else None


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The options of `antrum import`, under the same names."""

    labels: str | Path | None = None
    patients: str | Path | None = None
    patient: str | None = None
    split: str | None = None
    coverage: Literal["sparse", "dense"] | None = None
    plane: str | None = None
    map: Mapping[str | int, str | int] = field(default_factory=dict)
    """From a file's value or name to a structure, or to `drop`."""
    priority: Sequence[str] = ()
    only: Sequence[str] = ()
    confirm: str | None = None
    ignore_label_geometry: bool = False
    spacing: Millimetres | None = None
    png_order: str | None = None
    author: str | None = None
    dry_run: bool = False
    table: str | Path | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        for name in ("priority", "only"):
            if isinstance(one := getattr(self, name), str | int):
                object.__setattr__(self, name, [one])
        if not isinstance(self.confirm, str | None):
            object.__setattr__(self, "confirm", ",".join(map(str, np.ravel(self.confirm))) or "none")
        role_named(self.split)
        if self.coverage not in (None, "sparse", "dense"):
            raise unknown("coverage", self.coverage, ("sparse", "dense"))
        if self.plane not in (None, *PLANES):
            raise unknown("plane", self.plane, PLANES)
        if self.spacing and not (len(self.spacing) == 3 and all(0 < step < 1000 for step in self.spacing)):
            raise AntrumError(f"a spacing is three lengths in mm, as in 0.5,0.5,1, and not {self.spacing}.")
        if self.author is not None and not self.author.strip():
            raise AntrumError("a mask needs its author's name.")
        if self.table and not self.dry_run:
            raise AntrumError("--table is where a dry run writes. To import by a table, give it as --patients.")

    @property
    def reading(self) -> Reading:
        return Reading(self.ignore_label_geometry, self.spacing, self.png_order)


class Question(AntrumError):
    """The files leave something open that one option would settle."""

    def __init__(self, text: str, option: str, remedy: str) -> None:
        super().__init__(text, option, remedy)
        self.text, self.option, self.remedy = text, option, remedy

    def __str__(self) -> str:
        return f"{self.text} {self.remedy}"


Ask = Callable[[str, Question], str | None]
"""Given a case or a file and a question, returns the value of the question's option, or None for no answer."""
