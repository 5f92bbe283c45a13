"""Commands that make a project and move files in and out of it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from antrum.cli import common, output
from antrum.cli.common import Address, Json, Overwrite, Spacing
from antrum.errors import AntrumError

if TYPE_CHECKING:
    from antrum.importing.options import Question

app = typer.Typer()

PROMPTS = {
    "coverage": "Are slices with nothing drawn unlabelled (sparse) or empty (dense)? Add 'all' to answer for all",
    "scan": "Which scan is it of? Give its path as shown, or Enter to skip the mask",
    "patient": "Whose scan is it? Give a name to store, or Enter to skip the case",
    "confirm": "Which slices do you confirm: changed, all, none, or as in 3,5-9?",
}


def _answer(option: str, standing: dict[str, str]) -> str:
    """Empty to skip. An answer that is meant for all cases is also put in `standing`."""
    default = "changed" if option == "confirm" else ""
    while True:
        answer = typer.prompt(PROMPTS[option], default, show_default=bool(default), err=True).strip()
        if option != "coverage" or not answer:
            return answer
        if (said := set(answer.lower().split())) - {"all"} in ({"sparse"}, {"dense"}):
            answer = (said - {"all"}).pop()
            standing.update({option: answer} if "all" in said else {})
            return answer


@app.command(epilog="Example: antrum init sinus --structures 1=bone,2=septum")
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to make it. The model is registered under its name.")],
    structures: Annotated[
        list[str] | None, Option(metavar="1=NAME,...", help="Each label value with its structure.")
    ] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="In their place: sinus-bone or sinonasal.")] = None,
    modality: Annotated[str, Option(help="ct or mr.")] = "ct",
) -> None:
    """Make a project."""
    from antrum.project import Project

    if not (structures or preset):
        raise AntrumError("say what to segment: --structures 1=bone,2=septum, or --preset sinus-bone or sinonasal.")
    given = common.pairs(common.items(structures), "1=bone")
    if odd := [value for value in given if not value.isdecimal()]:
        raise AntrumError(f"a structure is its value and its name, as in 1=bone, and {odd[0]!r} is no value.")
    if len(by_value := {int(value): name for value, name in given.items()}) < len(given):
        raise AntrumError("two structures have the same value.")
    project = Project.init(folder, by_value, modality, preset=preset)
    output.say(
        f"Made the project {project.settings.name} in {project.folder}. Next: `antrum import PATH --labels PATH` there."
    )


@app.command("import", epilog="Example: antrum import scans/ --labels masks/ --patients cases.csv --sparse")
def import_(
    context: typer.Context,
    path: Annotated[Path | None, Argument(metavar="[PATH]", help="A file, a folder, a zip or a DICOMDIR.")] = None,
    labels: Annotated[Path | None, Option(help="The masks. Without PATH, for cases that the project has.")] = None,
    patients: Annotated[Path | None, Option(help="A table of cases and patients. By default PATH/cases.csv.")] = None,
    patient: Annotated[str | None, Option(metavar="NAME", help="The one patient whose scans these are.")] = None,
    split: Annotated[str | None, Option(help="Put these patients in train, validation or test, for good.")] = None,
    sparse: Annotated[bool, Option("--sparse", help="Slices with nothing drawn are not labelled.")] = False,
    dense: Annotated[bool, Option("--dense", help="Slices with nothing drawn are background.")] = False,
    plane: Annotated[str | None, Option(help="axial, coronal or sagittal, if not the one inferred.")] = None,
    map_: Annotated[
        list[str] | None,
        Option("--map", metavar="FROM=TO", help="A file's value or name, and its structure or 'drop'."),
    ] = None,
    priority: Annotated[list[str] | None, Option(metavar="A,B", help="Which overlapping structures win.")] = None,
    only: Annotated[list[str] | None, Option(metavar="A,B", help="The masks label these structures alone.")] = None,
    confirm: Annotated[
        str | None, Option(metavar="SLICES", help="Of an edited export: changed (the default), all, or as in 3,5-9.")
    ] = None,
    ignore_label_geometry: Annotated[
        bool, Option("--ignore-label-geometry", help="Take a mask of the scan's shape whose header is wrong.")
    ] = False,
    spacing: Spacing = None,
    png_order: Annotated[str | None, Option(help="How PNG masks are numbered: 0-up, 1-up, 0-down or 1-down.")] = None,
    author: Annotated[str | None, Option(metavar="NAME", help="Who drew the masks. By default you.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Import nothing, and write a table for --patients.")] = False,
    table: Annotated[Path | None, Option(help="Where a dry run writes. By default in your own data folder.")] = None,
    address: Address = None,
    json: Json = False,
) -> None:
    """Add scans and masks. Importing the same thing twice changes nothing."""
    if sparse and dense:
        raise AntrumError("give --sparse or --dense, not both.")
    project, bar = common.project(context), output.Counting("importing")

    standing: dict[str, str] = {}

    def ask(case: str, question: "Question") -> str | None:
        with bar.shown(False):
            typer.echo(output.printable(f"{case}: {question.text}"), err=True)
            return standing.get(question.option) or _answer(question.option, standing)

    # A segment's name may hold a comma, so a --map is split only where it plainly holds several.
    mapping = [part for text in map_ or [] for part in (common.items([text]) if text.count("=") > 1 else [text])]
    options = {
        **{
            "labels": labels,
            "patients": patients,
            "patient": patient,
            "split": split,
            "plane": plane and plane.lower(),
        },
        **{"map": common.pairs(mapping, "255=bone"), "priority": common.items(priority), "only": common.items(only)},
        **{"confirm": confirm, "ignore_label_geometry": ignore_label_geometry, "spacing": common.spacing(spacing)},
        **{"png_order": png_order, "author": author, "dry_run": dry_run, "table": table, "address": address},
        "coverage": "sparse" if sparse else "dense" if dense else None,
    }
    asking = ask if sys.stdin.isatty() and sys.stderr.isatty() and not json else None
    output.reported(
        lambda tell: project.import_files(path, ask=asking, progress=tell, **options),
        bar,
        json=json,
        table_is="Nothing was imported. Edit this table, then give it as --patients in place of --dry-run",
    )


@app.command(epilog="Example: antrum export for-slicer --format slicer --pseudo --images")
def export(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="OUTPUT", help="Gets labels/, images/ and manifest.csv.")],
    format: Annotated[str, Option(help=common.FORMATS)] = "nifti",
    images: Annotated[bool, Option("--images", help="Write the scans too, as NIfTI.")] = False,
    deface: Annotated[bool, Option("--deface", help="Write the scans, without the face's soft tissue.")] = False,
    pseudo: Annotated[bool, Option("--pseudo", help="Fill what people have not drawn with the model's masks.")] = False,
    case: Annotated[list[str] | None, Option(metavar="NAME", help="Only this case. May be repeated.")] = None,
    split: Annotated[str | None, Option(help="Only train, validation or test.")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write people's masks to files."""
    project = common.project(context)
    output.reported(
        lambda tell: project.export(
            folder,
            format=format,
            images=images,
            deface=deface,
            pseudo=pseudo,
            cases=case or (),
            split=split,
            overwrite=overwrite,
            progress=tell,
        ),
        output.Counting("exporting"),
        json=json,
        table_is="Which slice is which",
    )
