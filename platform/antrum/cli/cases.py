"""Commands that look into a project's ledger, and amend it."""

from typing import Annotated

import typer
from typer import Argument, Option

from antrum.cli import common, output
from antrum.cli.common import Case, Json
from antrum.cli.output import say, table
from antrum.reports import count

app = typer.Typer()
structures = typer.Typer(epilog="Example: antrum structures add 'optic nerve'")
app.add_typer(structures, name="structures")

LISTED_MODELS = 5


@app.command(epilog="Example: antrum status --cases")
def status(
    context: typer.Context,
    cases: Annotated[bool, Option("--cases", help="List every case too.")] = False,
    json: Json = False,
) -> None:
    """Count cases, slices and models, and say what to do next."""
    state = common.project(context).status()
    if json:
        output.as_json(state)
        return
    say(f"{state.name} ({state.modality.upper()}): {', '.join(f'{v}={name}' for v, name in state.structures.items())}")
    if state.splits:
        say("")
        table(
            ("split", "patients", "cases", "with masks"),
            ((name, *vars(n).values()) for name, n in state.splits.items()),
        )
        say("", f"Slices: {', '.join(f'{number:,} {source}' for source, number in state.slices.items())}.")
    if excluded := sum(case.excluded for case in state.cases):
        say(f"Excluded: {count(excluded, 'case')}.")
    if state.models:
        say("")
        rows = (
            (
                m.version,
                m.kind,
                f"{m.parent or 'outside'} (unknown ancestry)" if m.unknown_ancestry else m.parent,
                None if m.validation_dice is None else f"{m.validation_dice:.3f}",
                f"{m.slices:,}",
                m.gain and f"{m.gain.dice:+.3f} over {m.gain.over}",
                "champion" * (m.version == state.champion),
            )
            for m in state.models
            if m in state.models[-LISTED_MODELS:] or m.version == state.champion
        )
        table(("model", "made by", "from", "validation Dice then", "labelled slices", "gain", ""), rows)
    if said := [*filter(None, (state.bought, state.plateau))]:
        say("", *said)
    if cases and state.cases:
        say("")
        listed = ((c.name, c.patient, c.split, *c.slices.values(), "excluded" * c.excluded) for c in state.cases)
        table(("case", "patient", "split", *state.slices, ""), listed)
    if state.flagged:
        say("", f"Flagged: {count(state.flagged, 'slice')}. The dashboard's overview has the comments.")
    say("", state.next.text)


@app.command(epilog="Example: antrum history P001")
def history(context: typer.Context, case: Case, json: Json = False) -> None:
    """List a case's revisions, oldest first."""
    past = common.project(context).history(case)
    if json:
        output.as_json(past)
        return
    say(f"{past.case}: patient {past.patient}, {past.split}{', excluded' * past.excluded}", past.grid)
    say(*(f"{name}: {value}" for name, value in past.attributes.items()), "")
    rows = [
        (
            entry.id,
            entry.source,
            entry.maker,
            entry.created and f"{entry.created.astimezone():%Y-%m-%d %H:%M}",
            entry.parent,
            "; ".join(f"{plane} {slices}" for plane, slices in entry.slices.items()),
            "" if entry.source == "pseudo" else f"{entry.changed:,}",
            entry.remark,
        )
        for entry in past.revisions
    ]
    if rows:
        table(("revision", "source", "by", "when", "parent", "slices", "voxels changed", "note"), rows)
    else:
        say("No masks yet.")
    for flag in past.flags:
        state = f" (resolved by {flag.resolved_by})" if flag.resolved_by else ""
        say(f"{flag.created.astimezone():%Y-%m-%d %H:%M} {flag.author} flagged {flag.where}{state}: {flag.comment}")
    say(*map(str, past.exclusions))


@app.command(epilog="Example: antrum whois case-3f09a1c2d4")
def whois(context: typer.Context, case: Case, json: Json = False) -> None:
    """Say where a case came from.

    The map back to the sources is in your own data folder, and not in the project.
    """
    known = common.project(context).whois(case)
    if json:
        output.as_json(known)
        return
    about = {"source": known.source, "patient ID": known.patient_id, "study": known.study, "series": known.series}
    say(*(f"{name}: {value}" for name, value in about.items() if value))


@app.command(epilog="Example: antrum exclude P001 --revision 12 --reason 'wrong side'")
def exclude(
    context: typer.Context,
    case: Case,
    revision: Annotated[int | None, Option(help="Only this revision of it.")] = None,
    undo: Annotated[bool, Option("--undo", help="Bring it back.")] = False,
    reason: Annotated[str, Option(help="To keep on record.")] = "",
) -> None:
    """Set a case or a revision aside. Nothing is deleted."""
    changed = common.project(context).exclude(case, revision, undo=undo, reason=reason)
    what = f"Case {case}" if revision is None else f"Revision {revision} of {case}"
    say(f"{what} {'is now' if changed else 'was already'} {'in use' if undo else 'excluded'}.")


@structures.callback(invoke_without_command=True)
def _structures(context: typer.Context, json: Json = False) -> None:
    """List, add or rename structures."""
    if context.invoked_subcommand is None:
        known = common.project(context).structures()
        output.as_json(known) if json else table(("value", "name"), known.items())


@structures.command(epilog="Example: antrum structures add 3=turbinate")
def add(context: typer.Context, name: Annotated[str, Argument(metavar="[VALUE=]NAME")]) -> None:
    """Add a structure. Masks saved so far do not count as labelling it."""
    given, _, rest = name.partition("=")
    name, wanted = (rest, int(given)) if given.strip().isdecimal() and rest else (name, None)
    say(f"Added {common.project(context).add_structure(name, wanted)}={name.strip()}.")


@structures.command(epilog="Example: antrum structures rename bone 'sinus bone'")
def rename(
    context: typer.Context,
    structure: Annotated[str, Argument(metavar="OLD")],
    name: Annotated[str, Argument(metavar="NEW")],
) -> None:
    """Rename a structure, given by name or value. Its value and its masks stay."""
    common.project(context).rename_structure(structure, name)
    say(f"Renamed {structure} to {name.strip()}.")
