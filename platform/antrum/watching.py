"""`round --watch`: a round whenever enough new corrections have come in."""

import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from antrum.errors import AntrumError, Busy
from antrum.ledger import cases, jobs, queue, revisions, snapshots
from antrum.recipes import Recipe
from antrum.submitting import Cancelled, Progress
from antrum.training import Outcome

if TYPE_CHECKING:
    from antrum.project import Project

EVERY = 10
POLL_SECONDS = 2.0


def rounds(
    project: "Project", every: int | None, progress: Callable[[Progress], None] = lambda _: None, **options: Any
) -> Iterator[Outcome]:
    """Fewer than `every` new slices will do once the queue is empty. `fresh` and `start` hold for the first round."""
    if (every := EVERY if every is None else every) < 1:
        raise AntrumError(f"a round needs at least one new slice to wait for, not {every}.")
    Recipe.load(options.get("recipe"), **{name: options.get(name) for name in ("minutes", "steps", "seed")})

    @lru_cache(1)
    def new_slices(snapshot: str | None, *_: int) -> int:
        """Counted anew only when one of the arguments changes."""
        before = snapshots.load(project.store, snapshot).cases if snapshot else ()
        known = {revision.id for entry in before for revision in entry.revisions}
        with project.ledger.read() as db:
            masks, training = snapshots.trusted(db, project.settings), cases.listed(db)
        new = (
            (c.id, r) for c in training if c.role in (None, "train") for r in masks.get(c.id, []) if r.id not in known
        )
        return len({(case, box) for case, revision in new for part in revision.parts for box in part.box.cuts()})

    def watch() -> Iterator[Outcome]:
        cancelled = None
        while True:
            with project.ledger.read() as db:
                done = [job for job in jobs.listed(db) if job.kind == "round" and job.state == "finished"]
                state = revisions.last_id(db), queue.count(db, ["second"])
                waiting = queue.count(db, queue.due(project.settings.require_second_reader))
            new = new_slices(done[-1].snapshot if done else None, *state)
            if state != cancelled and (new >= every or (new and not waiting)):
                try:
                    yield project.round(progress=progress, **options)
                    options.update(fresh=False, start=None)
                    continue
                except Cancelled:
                    cancelled = state
                except Busy:
                    progress(Progress("waiting for another job to end"))
            else:
                progress(Progress(f"watching: {new} of {every} new slices"))
            time.sleep(POLL_SECONDS)

    return watch()
