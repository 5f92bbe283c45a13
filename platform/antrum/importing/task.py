"""One case's share of an import."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from antrum.identity import Provenance
from antrum.imaging.sources import Source
from antrum.importing.options import ImportOptions
from antrum.importing.table import Row
from antrum.ledger.exports import Export
from antrum.ledger.records import Case, Revision, Role


class MaskFile(NamedTuple):
    source: Source
    rest: str
    """What its name says besides the case: perhaps a structure."""
    part: bool = False
    """Whether it, or another case's file with the same `rest`, is one of several, and so no whole label map."""


@dataclass
class Task:
    scan: Source | None
    """None to label or describe a case that the project has."""
    row: Row = field(default_factory=Row)
    provenance: Provenance | None = None
    name: str = ""
    patient: str = ""
    role: Role | None = None
    case: Case | None = None
    masks: list[MaskFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str | None = None

    @property
    def folder(self) -> Path | None:
        return Path(self.provenance.source) if self.scan and self.provenance else None


def mark(fingerprint: str) -> int:
    """A fingerprint's first 60 bits."""
    return int(fingerprint[:15], 16)


class Past(NamedTuple):
    """What the ledger has on a case."""

    history: list[Revision]
    imported: dict[int, str]
    exports: list[Export]


@dataclass(frozen=True)
class Errand:
    """All that a reading process is given. It cannot reach the ledger."""

    task: Task
    past: Past
    fingerprint: str | None
    """Of the scan that the project has under this name."""
    taken: np.ndarray
    """The `mark` of each scan that the project has, so that one that will be refused is not stored."""
    options: ImportOptions
    store: str
    structures: dict[int, str]
    late: set[int]
    can_ask: bool
