"""Where a project stands, and what has happened to one case. Neither reads an array."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from antrum.ledger import cases, exclusions, jobs, models, queue, revisions, structures
from antrum.ledger.exclusions import Exclusion
from antrum.ledger.masks import slice_makers
from antrum.ledger.records import Revision, Source
from antrum.reports import ranges
from antrum.services import Services

SPLITS = ("train", "validation", "test", "unassigned")
SOURCES = ("manual", "corrected", "pseudo", "unlabelled")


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


@dataclass(frozen=True)
class ModelSummary:
    version: int
    parent: int | None
    kind: str
    validation_dice: float | None
    """When it was trained, on the masks of that day."""
    snapshot: str
    unknown_ancestry: bool


@dataclass(frozen=True)
class Status:
    name: str
    modality: str
    structures: dict[int, str]
    splits: dict[str, SplitCount]
    slices: dict[str, int]
    queued: int
    models: list[ModelSummary]
    champion: int | None
    job_running: bool
    cases: list[CaseSummary]


@dataclass(frozen=True)
class Entry:
    """One revision."""

    id: int
    source: Source
    parent: int | None
    author: str | None
    model: int | None
    created: datetime | None
    slices: dict[str, str]
    """By plane, as in `3, 5-9`."""
    structures: list[str]
    changed: int
    seconds: float | None
    note: str
    excluded: bool


@dataclass(frozen=True)
class History:
    case: str
    patient: str
    split: str
    grid: str
    attributes: dict[str, str]
    excluded: bool
    revisions: list[Entry]
    exclusions: list[Exclusion]


def status(services: Services, *, job_running: bool) -> Status:
    with services.ledger.read() as db:
        known, masks, guessed = (
            cases.listed(db, with_excluded=True),
            revisions.by_people(db),
            revisions.pseudo_labelled(db),
        )
        names, queued = structures.listed(db), len(queue.open_items(db))
        trained, done = models.listed(db), {job.id: job for job in jobs.listed(db)}
    summaries = []
    for case in known:
        own = masks.get(case.id, [])
        makers = slice_makers(own, case.shape)
        slices = Counter(own[index].source for index in np.concatenate(makers).tolist() if index >= 0)
        counts = {source: slices[source] for source in SOURCES}
        counts["pseudo" if case.id in guessed else "unlabelled"] = int((makers[0] < 0).sum())
        summaries.append(
            CaseSummary(case.name, case.patient, case.role or "unassigned", case.excluded, counts, case.attributes)
        )
    active, splits = [case for case in summaries if not case.excluded], {}
    for split in SPLITS:
        if members := [case for case in active if case.split == split]:
            labelled = sum(case.slices["manual"] + case.slices["corrected"] > 0 for case in members)
            splits[split] = SplitCount(len({case.patient for case in members}), len(members), labelled)
    versions = []
    for model in trained.values():
        result = done[model.job].result or {}
        overall, unknown = result.get("validation", {}).get("overall"), result.get("unknown_ancestry", False)
        dice = overall["mean"][0] if overall else None
        versions.append(ModelSummary(model.version, model.parent, done[model.job].kind, dice, model.snapshot, unknown))
    totals = {source: sum(case.slices[source] for case in active) for source in SOURCES}
    champion, settings = services.registry.champion() if trained else None, services.settings
    return Status(
        settings.name, settings.modality, names, splits, totals, queued, versions, champion, job_running, summaries
    )


def history(services: Services, name: str) -> History:
    with services.ledger.read() as db:
        case, names = cases.get(db, name), structures.listed(db)
        own, set_aside = revisions.of_case(db, case), exclusions.of_case(db, case.id)
    geometry = services.store.get_geometry(case.scan)

    def entry(revision: Revision) -> Entry:
        drawn: dict[str, set[int]] = {}
        for box in (part.box for part in revision.parts):
            drawn.setdefault(geometry.plane(box.axis), set()).update(range(box.start[box.axis], box.stop[box.axis]))
        same = {
            field: getattr(revision, field) for field in Entry.__annotations__ if field not in ("slices", "structures")
        }
        slices = {plane: ranges(indices) for plane, indices in drawn.items()}
        return Entry(slices=slices, structures=[names[value] for value in revision.structures], **same)

    grid, split = "; ".join([str(geometry), *geometry.quirks()]), case.role or "unassigned"
    return History(
        case.name, case.patient, split, grid, case.attributes, case.excluded, list(map(entry, own)), set_aside
    )
