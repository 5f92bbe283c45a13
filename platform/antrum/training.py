"""`train` and `round`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter
from sqlalchemy import Connection

from antrum import weights
from antrum.errors import AntrumError
from antrum.evaluation import Evaluation
from antrum.gains import Gain
from antrum.ledger import cases, jobs, models, snapshots
from antrum.ledger.records import Snapshot
from antrum.queueing import refuse_range
from antrum.recipes import Recipe
from antrum.submitting import Progress, submitted

if TYPE_CHECKING:
    from antrum.project import Project

DEFAULT_MINUTES = 10.0


@dataclass(frozen=True)
class Aligned:
    """Of a job that trained an atlas model."""

    template: str
    """The case that it was made from."""
    scans: int
    """How many training scans were aligned to it."""
    folding: float | None
    """The share of voxels with a Jacobian that is not positive, from the first atlas to some training scans."""


@dataclass(frozen=True)
class Outcome:
    """What a finished job did."""

    version: int
    model_uri: str
    parent: int | None
    snapshot: str
    plan: str
    steps: int
    workers: int
    not_learnt: list[str]
    """The structures that no training mask holds, and that the model therefore does not find."""
    validation: Evaluation
    champion: int | None
    """The version that holds the alias now."""
    verdict: str
    """Why the alias moved or stayed."""
    pool: int
    """How many scans wanted a pseudo mask. Those that there was no time for come first in the next round."""
    pseudo_labelled: int
    queued: int
    queued_reserved: int
    """How many of the queued slices belong to validation and test patients."""
    unknown_ancestry: bool = False
    """It descends from outside weights, which may have seen the patients that score it."""
    too_short: bool = False
    """The round learnt from no pseudo mask, since people's masks needed all of its budget."""
    shortfall: str | None = None
    """Why the queue is shorter than was asked."""
    gain: Gain | None = None
    """Over the version that was the champion."""
    aligned: Aligned | None = None
    unaligned: dict[str, str] = field(default_factory=dict)
    """By case, why it could not be aligned. It trained nothing, got no pseudo mask, and scored as a miss."""


def run(
    project: "Project",
    kind: jobs.Kind,
    recipe: Recipe,
    *,
    workers: int,
    address: str | None,
    fresh: bool,
    start: str | int | Path | None,
    progress: Callable[[Progress], None],
) -> Outcome:
    if workers < 1:
        raise AntrumError(f"a job needs at least one worker, not {workers}.")
    if fresh and start is not None:
        raise AntrumError("give --fresh or --from, not both.")
    recipe = recipe if recipe.has_budget else recipe.changed({"minutes": DEFAULT_MINUTES})
    given = None if start is None else weights.start(project, start)
    recipe.refuse_for(project.settings.modality)
    if given:
        weights.refuse_misfit(project.store.get_bytes(given.content), recipe, project.settings.modality)
    encoders = {} if given else weights.encoders(project.store, [recipe])

    def prepare(db: Connection) -> tuple[jobs.Request, Snapshot]:
        snapshot = snapshots.take(db, project.store, project.settings)
        if kind == "round":
            refuse_range(project, (entry.case for entry in snapshot.cases), recipe)
        last = models.to_continue(db) if kind == "round" and not fresh else None
        reserved = {case.patient for case in cases.listed(db) if case.role != "train"}
        reserved_in_part = {entry.case.patient for entry in snapshot.cases if entry.held_out}
        if parent := given.version if given else last:
            models.refuse_seen(db, parent, reserved)
        elif given and (seen := (reserved | reserved_in_part).intersection(given.patients)):
            raise AntrumError(
                f"{start} has seen the patient {min(seen)!r}, whose masks this training would keep back to score its "
                "model. Train anew with that model's recipe, or use it as it is with `antrum segment --model`."
            )
        return jobs.Request(recipe=recipe, workers=workers, parent=parent, start=given, weights=encoders), snapshot

    return TypeAdapter(Outcome).validate_python(submitted(project, kind, prepare, address, progress))
