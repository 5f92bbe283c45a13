"""The whole loop on phantoms."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from antrum.cli import models, output, scores
from antrum.errors import AntrumError

app = typer.Typer()

SEEDS = {"train": range(12), "validation": range(100, 103), "test": range(200, 204)}
LABELLED_FOR_TRAINING = 5
MINUTES = 2.0


@app.command(epilog="Example: antrum demo --minutes 1")
def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to make its project.")] = Path("antrum-demo"),
    minutes: Annotated[float | None, Option(help=f"All the training time. By default {MINUTES:g}.")] = None,
    steps: models.Steps = None,
    review: Annotated[bool, Option(help="End by opening the dashboard.")] = True,
    port: Annotated[int | None, Option(help="The dashboard's. By default 8501, or the next free one.")] = None,
) -> None:
    """Try the whole loop on synthetic sinus CT.

    It runs a round, scores it, and opens the dashboard. Run again, it goes on where it was.
    """
    from antrum.config import SETTINGS_FILE
    from antrum.phantoms import STRUCTURES, write_phantoms
    from antrum.project import Project
    from antrum.recipes import Recipe

    budget = Recipe.load(None, minutes=minutes or (None if steps else MINUTES), steps=steps)
    if folder.exists() and any(folder.iterdir()) and not (folder / "phantoms").is_dir():
        raise AntrumError(f"{folder} holds something other than the demo. Name another folder.")
    (folder / "phantoms").mkdir(parents=True, exist_ok=True)
    project = Project(folder) if (folder / SETTINGS_FILE).is_file() else Project.init(folder, STRUCTURES)
    if not project.status().models:
        output.say(f"Drawing {sum(map(len, SEEDS.values()))} phantoms as DICOM, and importing them into {folder}.")
        for split, seeds in SEEDS.items():
            source = folder / "phantoms" / split
            for name in write_phantoms(source, seeds)[LABELLED_FOR_TRAINING:]:
                (source / "labels" / f"{name}.nii.gz").unlink()
            project.import_files(source, split=split, coverage="dense", author="phantom generator")
        with scores.following() as follow:
            outcome = project.round(minutes=budget.minutes, steps=budget.steps, progress=follow)
        scores.show_outcome(outcome, title="Phantom scores")
        output.say("")
    scores.show_scores(project.evaluate().scores, "Phantom scores")
    output.say("", "Phantom scores show that the software works, and say nothing of patients.")
    if review:
        models.serve(project.folder, port, None, browser=True)
