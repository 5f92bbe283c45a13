"""Commands that train a model and use one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from antrum.cli import common, output, scores
from antrum.cli.common import Address, Json, Overwrite, Spacing
from antrum.errors import AntrumError
from antrum.reports import Report, Tell

app = typer.Typer()

Minutes = Annotated[float | None, Option(help="All the training time. By default 10.")]
Steps = Annotated[int | None, Option(help="A repeatable budget, in place of --minutes.")]
Seed = Annotated[int | None, Option(help="Of the weights and the patches. By default 0.")]
RecipeName = Annotated[str | None, Option(metavar="NAME_OR_FILE", help="Settings to use in place of the planned ones.")]
Workers = Annotated[int, Option(help="Data-parallel workers, each with a GPU if Ray has any.")]
Start = Annotated[
    str | None,
    Option("--from", metavar="MODEL", help="Start from a version, another project's folder, or a .safetensors file."),
]
ModelName = Annotated[
    str | None,
    Option(metavar="URI", help="A version, models:/NAME@ALIAS or a model's folder or file. By default the champion."),
]
By = Annotated[
    str | None, Option(metavar="WAY", help="For a deepatlas model: network (the default), propagation or alignment.")
]
Atlases = Annotated[int | None, Option(help="Use this many of its atlases. It implies --by propagation.")]


def _job(run: Callable[..., Any], json: bool, **options: Any) -> None:
    with scores.following() as follow:
        outcome = run(progress=follow, **options)
    (output.as_json if json else scores.show_outcome)(outcome)


@app.command(epilog="Example: antrum train --minutes 5")
def train(
    context: typer.Context,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = None,
    recipe: RecipeName = None,
    workers: Workers = 1,
    address: Address = None,
    start: Start = None,
    json: Json = False,
) -> None:
    """Train a new model on people's masks, score it and register it."""
    run = partial(common.project(context).train, start=start)
    _job(run, json, minutes=minutes, steps=steps, seed=seed, recipe=recipe, workers=workers, address=address)


@app.command("round", epilog="Example: antrum round --minutes 10 --workers 2")
def round_(
    context: typer.Context,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = None,
    recipe: RecipeName = None,
    workers: Workers = 1,
    address: Address = None,
    fresh: Annotated[bool, Option("--fresh", help="Plan and start anew, and not from the last model.")] = False,
    start: Start = None,
    watch: Annotated[bool, Option("--watch", help="Run one whenever enough slices are new, until Ctrl-C.")] = False,
    every: Annotated[int | None, Option(metavar="SLICES", help="How many are enough. By default 10.")] = None,
    json: Json = False,
) -> None:
    """Train, pseudo-label, train again, and fill the review queue."""
    if every is not None and not watch:
        raise AntrumError("--every goes with --watch.")
    options: dict[str, Any] = {"minutes": minutes, "steps": steps, "seed": seed, "recipe": recipe, "start": start}
    options |= {"workers": workers, "address": address, "fresh": fresh}
    project, shown = common.project(context), list[Callable[..., None]]()
    if not watch:
        return _job(project.round, json, **options)
    outcomes = project.watch(every, progress=lambda now: shown[-1](now), **options)

    def next_round(progress: Callable[..., None]) -> object:
        shown[:] = [progress]  # each round has a bar of its own, and its outcome is printed between them
        return next(outcomes)

    while True:
        _job(next_round, json)


@app.command(epilog="Example: antrum review --reviewer ana")
def review(
    context: typer.Context,
    port: Annotated[int | None, Option(help="On this machine alone. By default the last one, or 8501.")] = None,
    reviewer: Annotated[
        str | None, Option(metavar="NAME", help="Your name in the ledger. By default your login.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the link.")] = True,
) -> None:
    """Open the dashboard: review, cases, models and jobs."""
    serve(common.project(context).folder, port, reviewer, browser)


def serve(folder: Path, port: int | None, reviewer: str | None, browser: bool) -> None:
    from importlib import import_module

    from antrum.identity import default_author

    import_module("antrum_dashboard.server").serve(
        folder,
        port=port,
        reviewer=reviewer or default_author(),
        open_browser=browser,
        announce=lambda link: output.say(f"Review at {link}", "The link is your key. Ctrl-C stops the dashboard."),
    )


@app.command(epilog="Example: antrum segment scans/ masks/ --format slicer --volumes volumes.csv")
def segment(
    context: typer.Context,
    path: Annotated[Path, Argument(metavar="INPUT", help="A file, a DICOM series, a zip, or a folder of them.")],
    to: Annotated[Path, Argument(metavar="OUTPUT", help="A folder, or for one scan a file.")],
    model: ModelName = None,
    format: Annotated[str | None, Option(help=f"{common.FORMATS} By default nifti.")] = None,
    volumes: Annotated[Path | None, Option(metavar="CSV", help="Also write each structure's volume in ml.")] = None,
    spacing: Spacing = None,
    by: By = None,
    atlases: Atlases = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Segment scans with a model. With --model, no project is needed."""
    options: dict[str, Any] = {
        "format": format,
        "volumes": volumes,
        "spacing": common.spacing(spacing),
        "overwrite": overwrite,
        "by": by,
        "atlases": atlases,
    }

    def work(tell: Tell) -> Report:
        from antrum.services import find_project

        if model is None or context.obj != Path() or find_project(context.obj):
            return common.project(context).segment(path, to, model=model, progress=tell, **options)
        from antrum.registry import Registry
        from antrum.segmenting import SegmentOptions, run

        return run(Registry(None, None).load(model), path, to, SegmentOptions(**options), tell)

    output.reported(work, output.Counting("segmenting"), json=json, table_is="Volumes")


@app.command(epilog="Example: antrum evaluate --model 2 --cases")
def evaluate(
    context: typer.Context,
    model: ModelName = None,
    split: Annotated[str | None, Option(help="validation or test. By default test, if it has masks.")] = None,
    cases: Annotated[bool, Option("--cases", help="List every case's scores too.")] = False,
    by: By = None,
    atlases: Atlases = None,
    heat_maps: Annotated[Path | None, Option(metavar="DIR", help="Write meshes coloured by surface error.")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Score a model against people's masks.

    The scores are broken down by structure, scanner and the patients table's columns.
    """
    project = common.project(context)
    with output.Counting("scoring").shown() as tell:
        scored = project.evaluate(
            model, split=split, by=by, atlases=atlases, heat_maps=heat_maps, overwrite=overwrite, progress=tell
        )
    if json:
        output.as_json(scored)
        return
    name = f"version {scored.version}" if scored.version else model
    name = name if scored.by == "network" else f"{name} by {scored.by}"
    name = f"{name}, which may have seen these patients," if scored.unknown_ancestry else name
    scores.show_scores(scored.scores, f"Scores of {name}", breakdown=True, cases=cases)
    scores.show_unaligned(scored.unaligned, "scored as a miss")
