"""Commands that fill the queue without a round."""

from typing import Annotated

import typer
from typer import Option

from antrum.cli import common, models, output, scores
from antrum.cli.common import Address, Json
from antrum.reports import count

app = typer.Typer()

LISTED_SUSPECTS = 20
Slices = Annotated[int | None, Option(help="How many to queue. By default 20.")]


@app.command(epilog="Example: antrum suggest --slices 8 --within 'axial 30%-70%'")
def suggest(
    context: typer.Context,
    slices: Slices = None,
    planes: Annotated[str | None, Option(help="axial, coronal, sagittal. By default the scans' own.")] = None,
    within: Annotated[str | None, Option(metavar="RANGE", help="A plane with shares, or slice numbers.")] = None,
    recipe: models.RecipeName = None,
    json: Json = False,
) -> None:
    """Queue first slices to draw, before there is a model."""
    project = common.project(context)
    with output.Counting("comparing scans").shown() as tell:
        items = project.suggest(slices, recipe=recipe, planes=planes, within=within, progress=tell)
    if json:
        output.as_json(items)
        return
    scans = count(len({item.case for item in items}), "scan")
    output.say(
        f"The queue has {count(len(items), 'slice')} of {scans}. Draw them in `antrum review`, then run a round."
    )


@app.command(epilog="Example: antrum audit --minutes 5 --slices 30")
def audit(
    context: typer.Context,
    minutes: models.Minutes = None,
    steps: Annotated[int | None, Option(help="For each fold, in place of --minutes.")] = None,
    folds: Annotated[int, Option(help="How many models check each other's masks.")] = 2,
    slices: Slices = None,
    recipe: models.RecipeName = None,
    address: Address = None,
    json: Json = False,
) -> None:
    """Queue people's most doubtful masks for a second look.

    Each is checked by a model that did not train on it. No mask changes, and no model is kept.
    """
    project = common.project(context)
    with scores.following() as follow:
        audited = project.audit(
            minutes=minutes, steps=steps, folds=folds, slices=slices, recipe=recipe, address=address, progress=follow
        )
    if json:
        output.as_json(audited)
        return
    if audited.queued:
        rows = ((s.case, s.where, s.revision, s.author, f"{s.disputed:.0%}") for s in audited.queued[:LISTED_SUSPECTS])
        output.table(("case", "slice", "revision", "by", "disputed"), rows)
    output.say("", f"Checked {count(audited.slices, 'slice')}, and queued {len(audited.queued):,} for `antrum review`.")
