"""Commands that compare ways to train."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from antrum.cli import common, output, scores
from antrum.cli.common import Address, Json
from antrum.reports import count, ranges

if TYPE_CHECKING:
    from antrum.experiments.report import Spread
    from antrum.experiments.search import Found
    from antrum.experiments.simulating import Simulated
    from antrum.experiments.study import Studied

app = typer.Typer()

LISTED_TRIALS = 30
Fresh = Annotated[bool, Option("--fresh", help="After an interruption, take today's masks and not those of then.")]


@app.command(epilog="Example: antrum search networks --minutes 60")
def search(
    context: typer.Context,
    recipe: Annotated[str, Argument(metavar="RECIPE", help="A search's YAML file, or networks, or tuning.")],
    minutes: Annotated[float | None, Option(help="For the whole search.")] = None,
    trials: Annotated[int | None, Option(help="The most to try.")] = None,
    method: Annotated[str | None, Option(help="asha, with Optuna, or grid.")] = None,
    to: Annotated[Path | None, Option("--output", metavar="FILE", help="For the winner's recipe.")] = None,
    address: Address = None,
    fresh: Fresh = False,
    json: Json = False,
) -> None:
    """Find the best settings on validation, with Ray Tune.

    Run it again to go on where it stopped.
    """
    project = common.project(context)
    with scores.following() as follow:
        found = project.search(
            recipe,
            output=to,
            minutes=minutes,
            trials=trials,
            method=method,
            address=address,
            fresh=fresh,
            progress=follow,
        )
    (output.as_json if json else _show_found)(found)
    if found.recipe is None:
        typer.echo("antrum: no trial finished, so there is no winner.", err=True)
        raise typer.Exit(1)


def _show_found(found: "Found") -> None:
    from antrum.recipes import value_worded, worded

    rows = []
    for trial in found.trials[:LISTED_TRIALS]:
        state = (
            f"stopped at {trial.checks[-1][0]}0%" if trial.state == "stopped early" and trial.checks else trial.state
        )
        dice = "" if trial.dice is None else f"{trial.dice:.4f}"
        rows.append([*map(value_worded, trial.settings.values()), dice, state, f"{trial.seconds:.0f}"])
    output.table([*found.trials[0].settings, "Dice", "trial", "seconds"], rows)
    output.say("", *(f"Failed: {worded(trial.settings)}: {trial.error}" for trial in found.trials if trial.error))
    output.say(
        f"{count(len(found.trials), 'trial')}, scored on {found.basis}. Each is a run in MLflow."
        + (f" {found.resumed} were recorded before." if found.resumed else "")
        + (f" There was no time for {found.left} more: run it again to go on." if found.left else "")
    )
    if found.recipe:
        output.say(f"Train the winner with: antrum train --recipe {shlex.quote(str(found.recipe))}")


@app.command(epilog="Example: antrum study sinus-bone-small --only E3,E4")
def study(
    context: typer.Context,
    recipe: Annotated[
        str,
        Argument(
            metavar="RECIPE", help="A study's YAML file, sinus-bone, E0 to E5, or sinonasal. Add -small for a CPU."
        ),
    ],
    only: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Just these experiments, and their teachers.")
    ] = None,
    minutes: Annotated[float | None, Option(help="For each fit, in place of the file's budget.")] = None,
    steps: Annotated[int | None, Option(help="The same, repeatably.")] = None,
    to: Annotated[Path | None, Option("--output", metavar="DIR", help="For the report and the models.")] = None,
    address: Address = None,
    fresh: Fresh = False,
    json: Json = False,
) -> None:
    """Run cross-validated experiments, and write their report.

    Run it again to go on where it stopped.
    """
    project = common.project(context)
    with scores.following() as follow:
        studied = project.study(
            recipe,
            output=to,
            only=common.items(only),
            minutes=minutes,
            steps=steps,
            address=address,
            fresh=fresh,
            progress=follow,
        )
    (output.as_json if json else _show_studied)(studied)
    if studied.failed:
        typer.echo(f"antrum: {count(studied.failed, 'fit')} failed. Running it again repeats only those.", err=True)
        raise typer.Exit(1)


@app.command(epilog="Example: antrum simulate loop --seeds 0 --steps 300")
def simulate(
    context: typer.Context,
    recipe: Annotated[str, Argument(metavar="RECIPE", help="A simulation's YAML file, or loop, or strategies.")],
    only: Annotated[list[str] | None, Option(metavar="NAMES", help="Just these arms.")] = None,
    steps: Annotated[int | None, Option(help="For each round, in place of the file's budget.")] = None,
    budgets: Annotated[list[str] | None, Option(metavar="8,16,32", help="In place of the file's.")] = None,
    seeds: Annotated[list[str] | None, Option(metavar="0,1,2", help="In place of the file's.")] = None,
    score_on: Annotated[str | None, Option(metavar="SPLIT", help="validation, or for a last word test.")] = None,
    to: Annotated[Path | None, Option("--output", metavar="DIR", help="For the report.")] = None,
    address: Address = None,
    json: Json = False,
) -> None:
    """Replay the loop with hidden labels as its reviewer.

    It shows what each way to select and to train makes of few labels. Run it again to go on where it stopped.
    """
    project = common.project(context)
    given = {"only": common.items(only), "budgets": common.items(budgets), "seeds": common.items(seeds)}
    with scores.following() as follow:
        simulated = project.simulate(
            recipe, output=to, steps=steps, score_on=score_on, address=address, progress=follow, **given
        )
    (output.as_json if json else _show_simulated)(simulated)
    if simulated.failed:
        typer.echo(f"antrum: {count(simulated.failed, 'run')} failed. Running it again repeats only those.", err=True)
        raise typer.Exit(1)


def _show_simulated(simulated: "Simulated") -> None:
    output.say(f"With {simulated.basis}:", "")
    rows = (
        [
            curve.name * (n == 0),
            f"{p.slices:.0f}",
            f"{p.minutes:,.0f}",
            _spread(p.dice),
            f"{p.asd_mm.mean:.2f}",
            _spread(curve.area) * (n == 0),
        ]
        for curve in simulated.curves
        for n, p in enumerate(curve.points)
    )
    output.table(["arm", "slices", "estimated minutes", "Dice", "median ASD mm", "area under the curve"], rows)
    output.say("", *simulated.notes)
    for curve in simulated.curves:
        output.say(*(f"Failed: {curve.name}, seed {seed}: {error}" for seed, error in curve.errors.items()))
    if simulated.resumed:
        output.say(f"Taken from an earlier run: {count(simulated.resumed, 'round')}.")
    output.say(f"Report: {simulated.folder / 'report.html'}")


def _spread(spread: "Spread") -> str:
    return " +- ".join(f"{value:.4f}" for value in (spread.mean, spread.deviation) if value is not None)


def _show_studied(studied: "Studied") -> None:
    arms = [(experiment, arm) for experiment in studied.report.experiments for arm in experiment.arms]
    rows = (
        [
            e.name,
            arm.name,
            len(e.folds),
            _spread(arm.final["slice_dice"]),
            _spread(arm.final["dice"]),
            _spread(arm.raw["slice_dice"]),
        ]
        for e, arm in arms
    )
    output.table(["experiment", "arm", "folds", "Dice per slice", "per volume", "per slice, not post-processed"], rows)
    for experiment in studied.report.experiments:
        for series in experiment.by_labels:
            fewest = "; ".join(f"{name} {number or 'not reached'}" for name, number in series.fewest.items())
            output.say(
                f"Fewest labels for a median under 1 mm, {experiment.name} {series.name}".strip() + f": {fewest}."
            )
    output.say("", *studied.report.notes)
    for experiment, arm in arms:
        for error in dict.fromkeys(arm.errors.values()):
            folds = ranges(fold for fold, own in arm.errors.items() if own == error)
            output.say(f"Failed: {experiment.name} {arm.name}".strip() + f", fold {folds}: {error}")
    if studied.resumed:
        output.say(f"Taken from an earlier run: {count(studied.resumed, 'fit')}.")
    output.say(f"Report: {studied.folder / 'report.html'}")
