import pytest

import making
from antrum import AntrumError, watching
from antrum.errors import Busy
from antrum.ledger import jobs, queue, snapshots
from antrum.submitting import Cancelled


class Watched:
    """A project whose rounds only take their snapshot, and in which one slice is saved at each look."""

    def __init__(self, project, monkeypatch, faults=()):
        self.case, self.saved, self.rounds, faults = making.case(project, role="train"), 0, [], list(faults)
        with project.ledger.write() as db:
            queue.refill(db, [queue.Pick(self.case, making.cut(n), "") for n in range(8)])

        def save(_):
            making.draw(project, self.case, 1, box=making.cut(self.saved))
            self.saved += 1

        def round_(progress, **options):
            if faults:
                raise faults.pop()
            with project.ledger.write() as db:
                snapshot = snapshots.save(project.store, snapshots.current(db, project.settings))
                jobs.end(db, jobs.add(db, "round", jobs.Request(), snapshot).id, "finished")
            return self.saved, options.get("fresh")

        monkeypatch.setattr(watching.time, "sleep", save)
        monkeypatch.setattr(project, "round", round_)


def test_a_round_starts_at_every_few_slices_and_when_the_queue_runs_out(project, monkeypatch):
    Watched(project, monkeypatch)
    rounds = project.watch(3, fresh=True)
    assert [next(rounds) for _ in range(3)] == [(3, True), (6, False), (8, False)]


def test_it_outlasts_another_job_and_a_cancelled_round_but_not_a_failure(project, monkeypatch):
    Watched(project, monkeypatch, [AntrumError("diverged"), Busy(), Cancelled()])
    with pytest.raises(AntrumError, match="diverged"):
        next(project.watch(3))
    assert next(project.watch(3))[0] == 5


@pytest.mark.parametrize(
    "arguments", ["--every 3", "--watch --every 0", "--watch --recipe nothing", "--watch --steps 0"]
)
def test_a_bad_option_is_refused_before_any_waiting(antrum, arguments):
    assert antrum("round", *arguments.split()).status == 1
