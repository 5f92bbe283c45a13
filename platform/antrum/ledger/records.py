"""What the ledger holds, as plain values that workers can be handed."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from antrum.imaging.box import Box, Index

Source = Literal["manual", "pseudo", "corrected"]
Role = Literal["train", "validation", "test"]
ItemKind = Literal["label", "dispute", "second", "audit"]


@dataclass(frozen=True)
class Case:
    """One scan of one patient."""

    id: int
    name: str
    patient: str
    scan: str
    """The scan's digest in the store."""
    shape: Index
    attributes: dict[str, str]
    """The scanner's maker and kernel, and the columns of the patients table."""
    role: Role | None = None
    """None until the user or the first training assigns the patient."""
    excluded: bool = False


@dataclass(frozen=True)
class Part:
    """One box of a revision."""

    box: Box
    labels: str
    """The digest of the box's labels, exactly as they were sent."""
    edits: str | None = None
    """The digest of which voxels the author changed or drew afresh. None: all of them."""
    present: tuple[int, ...] | None = None
    """The structures that its labels hold, so that looking for one reads few arrays. None: not recorded."""
    doubt: str | None = None
    """Of a model's mask, the digest of each voxel's entropy, from 0 to 255."""


@dataclass(frozen=True)
class Revision:
    """One save: what a person or a model said of `structures` inside the boxes of `parts`."""

    id: int
    source: Source
    parts: tuple[Part, ...]
    structures: tuple[int, ...]
    parent: int | None = None
    """The case's newest revision when the author began. They saw nothing that came later."""
    author: str | None = None
    model: int | None = None
    """The model version that made this mask, or that made the mask it was corrected from."""
    changed: int = 0
    """How many voxels differ from what the author was shown."""
    note: str = ""
    seconds: float | None = None
    created: datetime | None = None
    excluded: bool = False

    def touches(self, box: Box) -> bool:
        return any(part.box.overlap(box) for part in self.parts)


@dataclass(frozen=True)
class QueueItem:
    id: int
    case: str
    box: Box
    reason: str
    blind: bool
    """To be drawn without sight of any model's mask."""
    kind: ItemKind = "label"
    """Whether it wants a label, a dispute settled, a second reader, or a second look at what an audit doubts."""
    cause: int | None = None
    """The revision that is disputed, or to be read."""


@dataclass(frozen=True)
class SnapshotCase:
    case: Case
    revisions: tuple[Revision, ...]
    held_out: tuple[Box, ...] = ()
    """Slices of a training patient that validate, and do not train."""


@dataclass(frozen=True)
class Snapshot:
    """Everything that a training job may read, fixed at one moment. It holds no mask of a test patient."""

    structures: dict[int, str]
    modality: str
    cases: tuple[SnapshotCase, ...] = field(repr=False)
    drawn: tuple[int, ...] = ()
    """The structures that training masks hold. A model is not asked to find the others."""

    def with_role(self, role: Role) -> list[SnapshotCase]:
        return [entry for entry in self.cases if entry.case.role == role]
