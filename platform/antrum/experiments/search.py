"""Running a search, and what it found."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import TypeAdapter

from antrum import evaluation, weights
from antrum.errors import AntrumError
from antrum.experiments.space import MOST_TRIALS, Point, Search
from antrum.ledger import jobs, snapshots
from antrum.ledger.records import Snapshot
from antrum.store import Store
from antrum.submitting import Progress, submitted

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from antrum.project import Project

WINNER = "# The best of"
USUAL_TRIALS = 30
"""Where neither a number nor a time is given."""


@dataclass(frozen=True)
class Trial:
    settings: Point
    state: Literal["finished", "stopped early", "failed"]
    dice: float | None
    """Of a finished trial, on the whole validation masks."""
    checks: list[tuple[int, float]]
    """Tenths of its budget, and its Dice on validation patches by then."""
    steps: int | None
    seconds: float
    error: str | None
    run: str
    """Its id in MLflow."""


@dataclass(frozen=True)
class Found:
    trials: list[Trial]
    """The best first."""
    resumed: int
    """How many of them an earlier run had recorded."""
    left: int
    """How many more there was no time for."""
    seconds: float
    basis: str
    recipe: Path | None = None
    """The file that holds the winner's."""


TRIALS = TypeAdapter(list[Trial])


def wanted(search: Search) -> int:
    most = MOST_TRIALS if search.minutes or search.method == "grid" else USUAL_TRIALS
    return min(search.trials or most, search.size or MOST_TRIALS)


def record_key(store: Store, search: Search, snapshot: str) -> str:
    """Names all that decides a trial's score, so that a search given more time or trials goes on where it was."""
    deciding = search.model_dump(mode="json", exclude={"minutes", "trials", "cores", "gpus"})
    return store.put_json([deciding, snapshot])


def run(
    project: "Project",
    search: Search,
    output: Path,
    *,
    address: str | None,
    fresh: bool,
    progress: Callable[[Progress], None],
) -> Found:
    if output.is_dir() or (output.exists() and not output.read_bytes().startswith(WINNER.encode())):
        raise AntrumError(f"{output} is there already, and is no search's winner. Name another file with --output.")
    for recipe in search.recipes():
        recipe.refuse_for(project.settings.modality, "a search")
    output.parent.mkdir(parents=True, exist_ok=True)
    request = jobs.Request(search=search, weights=weights.encoders(project.store, search.recipes()))

    def prepare(db: "Connection") -> tuple[jobs.Request, Snapshot]:
        snapshot = snapshots.take(db, project.store, project.settings)
        if not evaluation.validation_cases(snapshot):
            raise AntrumError("there is nothing to score trials on. Import a mask with --split validation.")
        return request, snapshot

    found = TypeAdapter(Found).validate_python(
        submitted(project, "search", prepare, address, progress, resume=not fresh)
    )
    if not (found.trials and (best := found.trials[0]).dice is not None):
        return found
    about = f"{WINNER} {len(found.trials)} trials, with validation Dice {best.dice:.4f}.\n"
    output.write_text(about + search.recipe.changed(best.settings).to_yaml())
    return replace(found, recipe=output)
