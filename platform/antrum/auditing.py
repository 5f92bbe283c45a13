"""`audit`: sending people's most disputed slices to a second look."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import Connection

from antrum import weights
from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import jobs, queue, revisions, snapshots
from antrum.ledger.masks import slice_makers
from antrum.ledger.records import Case, Revision, Snapshot, SnapshotCase
from antrum.overview import place
from antrum.recipes import Recipe
from antrum.selection.disputes import ranked
from antrum.selection.ranges import region
from antrum.services import Services
from antrum.submitting import Progress, submitted
from antrum.training import DEFAULT_MINUTES

if TYPE_CHECKING:
    from antrum.project import Project

MOST_FOLDS = 20
PATIENTS_A_FOLD = 2
"""With fewer, slices are dealt into the folds in place of patients."""
REASON = "A model that never saw this mask disputes {:.0%} of it. Accept it if it is right, or mend it."


@dataclass(frozen=True)
class Suspect:
    case: str
    box: Box
    where: str
    """As in `axial 12`."""
    revision: int
    author: str | None
    disputed: float
    """The share that differs, of all that the person or the model marked."""


@dataclass(frozen=True)
class Audited:
    slices: int
    """How many were checked."""
    queued: list[Suspect]
    """The most disputed first."""


class Tallied(NamedTuple):
    """See `antrum.selection.disputes.tallies`."""

    case: int
    axis: int
    areas: np.ndarray


def run(
    project: "Project", recipe: Recipe, folds: int, address: str | None, progress: Callable[[Progress], None]
) -> Audited:
    if not 2 <= folds <= MOST_FOLDS:
        raise AntrumError(f"an audit takes 2 to {MOST_FOLDS} folds, not {folds}.")
    recipe = recipe if recipe.has_budget else recipe.changed({"minutes": DEFAULT_MINUTES})
    recipe.refuse_for(project.settings.modality, "an audit")
    encoders = weights.encoders(project.store, [recipe])

    def prepare(db: Connection) -> tuple[jobs.Request, Snapshot]:
        whole = snapshots.for_study(db, project.settings)
        whole = replace(whole, cases=tuple(entry for entry in whole.cases if entry.revisions))
        enough = sum(len(drawn_slices(entry.revisions, entry.case)) for entry in whole.cases) >= 2 * folds
        if not (enough and all(snapshots.with_drawn(project.store, own).drawn for own, _ in dealt(whole, folds))):
            raise AntrumError(
                "there are too few masks to audit: each fold needs two slices, and a structure to learn from."
            )
        return jobs.Request(recipe=recipe, folds=folds, weights=encoders), whole

    return TypeAdapter(Audited).validate_python(submitted(project, "audit", prepare, address, progress))


def drawn_slices(history: Sequence[Revision], case: Case) -> dict[tuple[int, int], tuple[Box, Revision]]:
    """By axis and index, each slice that people drew on, with the last revision that did."""
    slices = {}
    for axis, makers in enumerate(slice_makers(history, case.shape)):
        for index in np.flatnonzero(makers >= 0).tolist():
            boxes = (part.box for part in history[makers[index]].parts if part.box.axis == axis)
            box = next(box for box in boxes if box.start[axis] <= index < box.stop[axis])
            slices[axis, index] = box.cut(axis, index), history[makers[index]]
    return slices


def dealt(whole: Snapshot, folds: int) -> Iterator[tuple[Snapshot, Snapshot]]:
    """For each fold, what it trains on and what it checks."""
    entries = [replace(entry, case=replace(entry.case, role="train")) for entry in whole.cases]
    patients = sorted({entry.case.patient for entry in entries})
    for fold in range(folds):
        if len(patients) >= PATIENTS_A_FOLD * folds:
            own = set(patients[fold::folds])
            training, checked = ([e for e in entries if (e.case.patient in own) == held] for held in (False, True))
        else:
            boxes = ([box for box, _ in drawn_slices(e.revisions, e.case).values()] for e in entries)
            turns = (tuple(own[(fold + n) % folds :: folds]) for n, own in enumerate(boxes))
            training = [SnapshotCase(e.case, e.revisions, held) for e, held in zip(entries, turns, strict=True)]
            checked = [entry for entry in training if entry.held_out]
        yield replace(whole, cases=tuple(training)), replace(whole, cases=tuple(checked))


def conclude(services: Services, job: jobs.Job, tallied: Iterable[Tallied]) -> Audited:
    """Queue the most disputed slices, but none that has been saved since, or that has had its second look."""
    merged: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.full(1, np.nan))
    for case_id, axis, areas in tallied:
        merged[case_id, axis] = np.fmax(merged[case_id, axis], areas)
    entries = {entry.case.id: entry for entry in snapshots.load(services.store, job.snapshot).cases}
    scores = zip(merged, ranked(list(merged.values())), strict=True)
    order = sorted(
        (-score, *key, index) for key, own in scores for index, score in enumerate(own.tolist()) if score > 0
    )
    with services.ledger.read() as db:
        today, settled = revisions.by_people(db), queue.audited(db)
    suspects, picks = [], list[tuple[queue.Pick, int]]()
    for _, case_id, axis, index in order:
        if len(picks) == job.request.recipe.queue_size:
            break
        case = entries[case_id].case
        box, revision = drawn_slices(entries[case_id].revisions, case)[axis, index]
        unchanged = drawn_slices(today.get(case_id, []), case).get((axis, index)) == (box, revision)
        geometry = services.store.get_geometry(case.scan)
        inside = region(geometry, job.request.recipe.within)
        if unchanged and inside and inside.overlap(box) and (revision.id, box) not in settled:
            _, marked, differs = merged[case_id, axis][index].tolist()
            where = place(geometry, box)
            suspects.append(Suspect(case.name, box, where, revision.id, revision.author, differs / marked))
            picks.append((queue.Pick(case, box, REASON.format(differs / marked)), revision.id))
    with services.ledger.write() as db:
        queue.refill_audits(db, picks, job.id)
    return Audited(sum(int(np.isfinite(areas[:, 0]).sum()) for areas in merged.values()), suspects)
