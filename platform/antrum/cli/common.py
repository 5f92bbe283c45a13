"""Options that several commands share, and opening the project."""

from typing import TYPE_CHECKING, Annotated

import typer

from antrum.errors import AntrumError

if TYPE_CHECKING:
    from antrum.project import Project

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Case = Annotated[str, typer.Argument(metavar="CASE", help="A case's name, as in `antrum status --cases`.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that are there already and differ.")]
Address = Annotated[str | None, typer.Option(metavar="URL", help="A Ray cluster's Jobs API, as http://HEAD:8265.")]
Spacing = Annotated[str | None, typer.Option(metavar="X,Y,Z", help="The voxel size of PNG scans, in mm.")]
FORMATS = "nifti, slicer (.seg.nrrd), dicom-seg, stl, png or nnunet."


def project(context: typer.Context) -> "Project":
    from antrum.project import Project

    return Project(context.obj)


def items(texts: list[str] | None) -> list[str]:
    """Those of an option that may be repeated, or hold several with commas between."""
    return [item.strip() for text in texts or [] for item in text.split(",") if item.strip()]


def pairs(texts: list[str], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        left, _, right = (part.strip() for part in text.rpartition("="))
        if not (left and right):
            raise AntrumError(f"{text!r} is not of the form {example}.")
        if found.setdefault(left, right) != right:
            raise AntrumError(f"{left!r} is given twice, as {found[left]!r} and {right!r}. Keep one.")
    return found


def spacing(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        across, down, step = map(float, text.replace("x", ",").split(","))
    except ValueError:
        raise AntrumError(f"a spacing is three lengths in mm, as in 0.5,0.5,1, and not {text!r}.") from None
    return across, down, step
