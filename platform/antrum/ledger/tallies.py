"""How many slices of each case come from each source."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, distinct, func, insert, select, update

from antrum.ledger.masks import latest_pseudo, slice_makers
from antrum.ledger.records import Case, Revision
from antrum.ledger.schema import CASE_EXCLUDED, CASES_WITH_ROLES, assignments, cases, flags, skips, tallies

SPLITS = ("train", "validation", "test", "unassigned")
SOURCES = ("manual", "corrected", "pseudo", "unlabelled")

_JOINED = CASES_WITH_ROLES.join(tallies, tallies.c.case_id == cases.c.id)
_SPLIT = func.coalesce(assignments.c.role, "unassigned")
_DRAWN = tallies.c.manual + tallies.c.corrected

FILTERS: dict[str, ColumnElement[bool]] = {
    "labelled by people": _DRAWN > 0,
    "manual": tallies.c.manual > 0,
    "corrected": tallies.c.corrected > 0,
    "pseudo": tallies.c.pseudo > 0,
    "no mask": _DRAWN + tallies.c.pseudo == 0,
    "flagged": cases.c.id.in_(select(flags.c.case_id).where(flags.c.resolved_by.is_(None))),
    "excluded": CASE_EXCLUDED == True,  # noqa: E712
}


@dataclass(frozen=True)
class SplitCount:
    patients: int
    cases: int
    labelled: int
    """Cases with a person's mask on at least one slice."""


@dataclass(frozen=True)
class CaseSummary:
    name: str
    patient: str
    split: str
    excluded: bool
    slices: dict[str, int]
    """By source: each of the scan's own slices, and those that people drew in another plane."""
    attributes: dict[str, str]


def sources(history: Sequence[Revision], shape: Sequence[int], *, pseudo: bool = True) -> list[list[str]]:
    """For each axis, the source of each slice on it. See `slice_makers`."""
    named = [*(revision.source for revision in history), SOURCES[2 if pseudo and latest_pseudo(history) else 3]]
    return [[named[index] for index in makers.tolist()] for makers in slice_makers(history, shape)]


def add(db: Connection, of: Case) -> None:
    db.execute(insert(tallies).values(case_id=of.id, **_counted(of, [])))


def update_from(db: Connection, of: Case, history: Sequence[Revision]) -> None:
    db.execute(update(tallies).where(tallies.c.case_id == of.id).values(_counted(of, history)))


def _counted(of: Case, history: Sequence[Revision]) -> dict[str, float]:
    own, *others = sources(history, of.shape)
    counts = Counter([*own, *(source for axis in others for source in axis if source in SOURCES[:2])])
    seconds = sum(revision.seconds or 0 for revision in history if not revision.excluded)
    return {source: counts[source] for source in SOURCES} | {"seconds": seconds}


def by_split(db: Connection) -> tuple[dict[str, SplitCount], dict[str, int]]:
    """The cases in use, and all their slices by source."""
    counts = func.count(distinct(cases.c.patient)), func.count(), func.sum(case((_DRAWN > 0, 1), else_=0))
    columns = _SPLIT, *counts, *(func.sum(tallies.c[source]) for source in SOURCES)
    grouped = select(*columns).select_from(_JOINED).where(~CASE_EXCLUDED).group_by(assignments.c.role)
    rows = {split: numbers for split, *numbers in db.execute(grouped)}
    totals = {source: sum(numbers[3 + n] for numbers in rows.values()) for n, source in enumerate(SOURCES)}
    return {split: SplitCount(*rows[split][:3]) for split in SPLITS if split in rows}, totals


def effort(db: Connection) -> dict[str, Any]:
    """The `slices` that people have labelled to train on, and all the `seconds` that they have spent in the editor."""
    trains = _SPLIT.in_(["train", "unassigned"]), ~CASE_EXCLUDED
    slices = db.scalar(select(func.sum(_DRAWN)).select_from(_JOINED).where(*trains))
    return {
        "slices": slices or 0,
        "seconds": sum(db.scalar(select(func.sum(t.c.seconds))) or 0 for t in (tallies, skips)),
    }


def summaries(
    db: Connection,
    *,
    text: str = "",
    split: str | None = None,
    having: str | None = None,
    first: int = 0,
    limit: int | None = None,
) -> tuple[list[CaseSummary], int]:
    """Some of the cases whose name or patient holds `text` and that pass one of `FILTERS`, and how many do in all."""
    named = cases.c.folded.contains(text.casefold(), autoescape=True) | cases.c.patient.icontains(text, autoescape=True)
    wanted = [named] * bool(text) + [_SPLIT == split] * bool(split) + ([FILTERS[having]] if having else [])  # noqa: SIM300
    about = cases.c.name, cases.c.patient, _SPLIT, CASE_EXCLUDED, cases.c.attributes
    found = select(*about, *(tallies.c[source] for source in SOURCES)).select_from(_JOINED).where(*wanted)
    listed = [
        CaseSummary(name, patient, role, bool(excluded), dict(zip(SOURCES, counts, strict=True)), attributes)
        for name, patient, role, excluded, attributes, *counts in db.execute(
            found.order_by(cases.c.id).offset(first).limit(limit)
        )
    ]
    return listed, db.scalar(select(func.count()).select_from(_JOINED).where(*wanted)) or 0
