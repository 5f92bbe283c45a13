"""Scores and training progress, as the terminal shows them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import typer

from antrum.cli import output
from antrum.reports import METRICS, count

if TYPE_CHECKING:
    from antrum.evaluation import Evaluation, Group
    from antrum.metrics.scores import Scores
    from antrum.submitting import Progress
    from antrum.training import Outcome

LOG_SECONDS = 15
"""Without a terminal, how often a line of progress is written within one phase."""


def _cells(scores: "Scores") -> list[str]:
    return [f"{value:.2f}" if name.endswith("_mm") else f"{value:.3f}" for name, value in scores._asdict().items()]


def _groups(title: str, groups: dict[str, "Group"]) -> None:
    rows = []
    for name, group in groups.items():
        dice, *others = _cells(group.mean)
        interval = f"{group.low.dice:.3f}-{group.high.dice:.3f}" if group.low and group.high else ""
        rows.append([name, group.cases, group.missed, dice, interval, *others])
    output.say("")
    output.table([title, "cases", "missed", METRICS[0], "95% interval", *METRICS[1:]], rows)


def show_scores(scores: "Evaluation", title: str, *, breakdown: bool = False, cases: bool = False) -> None:
    if scores.overall is None:
        output.say(f"{title}: none, since no reserved patient or slice has a mask yet.")
        return
    output.say(
        f"{title} on {scores.basis} ({count(scores.slices_from_scratch, 'slice')} drawn from scratch, "
        f"{scores.slices_corrected:,} corrected from a model's):"
    )
    _groups("structure", scores.structures | ({"(all)": scores.overall} if len(scores.structures) > 1 else {}))
    for name, groups in scores.breakdown.items() if breakdown else ():
        _groups(name, groups)
    if cases:
        output.say("")
        output.table(["case", "structure", *METRICS], ([r.case, r.structure, *_cells(r.scores)] for r in scores.rows))


def show_unaligned(faults: dict[str, str], consequence: str) -> None:
    if faults:
        output.say("", f"Could not be aligned to the template, and so {consequence}:")
        output.say(*(f"  {case}: {fault}" for case, fault in sorted(faults.items())))


def show_outcome(outcome: "Outcome", *, title: str = "Scores") -> None:
    start = f", starting from version {outcome.parent}" if outcome.parent else ""
    output.say(f"Trained {outcome.model_uri} in {count(outcome.steps, 'step')}{start}.")
    if outcome.unknown_ancestry:
        output.say(
            "It descends from outside weights. If those saw your validation or test patients, its scores flatter."
        )
    if outcome.too_short:
        output.say("People's masks needed the whole budget. A longer round would learn from pseudo masks too.")
    if aligned := outcome.aligned:
        folding = "" if aligned.folding is None else f" Its warps fold {aligned.folding:.2%} of the voxels."
        output.say(f"Aligned {count(aligned.scans, 'training scan')} to {aligned.template}.{folding}")
    show_unaligned(outcome.unaligned, "left out of training and pseudo-labelling, or scored as a miss")
    if outcome.not_learnt:
        output.say(f"No training mask holds {', '.join(outcome.not_learnt)}, so the model finds none.")
    show_scores(outcome.validation, title)
    state = "is now the champion" if outcome.champion == outcome.version else "stays the champion"
    output.say("", f"Version {outcome.champion} {state}: {outcome.verdict}.")
    if outcome.gain and outcome.gain.slices > 0:
        output.say(str(outcome.gain))
    if outcome.pseudo_labelled or outcome.queued:
        left, reserved = outcome.pool - outcome.pseudo_labelled, outcome.queued_reserved
        output.say(
            f"Pseudo-labelled {count(outcome.pseudo_labelled, 'scan')}."
            + (f" There was no time for {left:,} more, which come first in the next round." if left else ""),
            f"Queued {count(outcome.queued, 'slice')} for `antrum review`."
            + (f" Reserved patients have {reserved} of them, chosen without the model." if reserved else ""),
        )
    if outcome.shortfall:
        output.say(outcome.shortfall)


@contextmanager
def following() -> Iterator[Callable[["Progress"], None]]:
    """A live bar on a terminal, and now and then a line anywhere else."""
    from rich.progress import TextColumn

    bar = output.live(TextColumn("{task.fields[figures]}")) if sys.stderr.isatty() else None
    task = bar.add_task("starting", total=1, figures="") if bar else None
    said: dict[str | None, float] = {}

    def follow(progress: "Progress") -> None:
        if progress.plan and progress.plan not in said:
            said[progress.plan] = 0
            typer.echo(f"Plan: {progress.plan}.", file=sys.stderr)
        if bar and task is not None:
            bar.update(task, description=progress.phase, completed=min(progress.done, 0.999), figures=progress.figures)
        elif progress.phase not in said or (progress.done and time.monotonic() - said[progress.phase] >= LOG_SECONDS):
            said[progress.phase] = time.monotonic()
            typer.echo(str(progress), err=True)

    with bar or nullcontext():
        yield follow
