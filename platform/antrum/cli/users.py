"""Commands that give and take away access to the dashboard."""

from typing import Annotated

import typer
from typer import Argument, Option

from antrum.cli import common, output
from antrum.cli.common import Json

app = typer.Typer()
user = typer.Typer(epilog="Example: antrum user add ana")
app.add_typer(user, name="user")

Name = Annotated[str, Argument(metavar="NAME", help="As their saves name them.")]


@user.callback(invoke_without_command=True)
def _users(context: typer.Context, json: Json = False) -> None:
    """List, add or revoke the people who may open the dashboard."""
    if context.invoked_subcommand is not None:
        return
    known = common.project(context).users()
    if json:
        output.as_json(known)
    elif known:
        output.table(("name", "role", ""), ((one.name, one.role, "revoked" * one.revoked) for one in known))
    else:
        output.say("No users yet. Add one with `antrum user add NAME`.")


@user.command(epilog="Example: antrum user add ana --role admin")
def add(
    context: typer.Context,
    name: Name,
    role: Annotated[str, Option(help="reviewer, or admin, who may also run jobs, promote and revert.")] = "reviewer",
    port: Annotated[int | None, Option(help="For the link. By default that of the last `antrum review`.")] = None,
    json: Json = False,
) -> None:
    """Print a personal link to the dashboard. It is shown this once."""
    invited = common.project(context).add_user(name, role, port=port)
    if json:
        output.as_json(invited)
        return
    output.say(
        f"{invited.name} ({invited.role}): {invited.link}",
        "The link is their key, and works while `antrum review` runs. `antrum user revoke` ends it.",
    )


@user.command(epilog="Example: antrum user revoke ana")
def revoke(context: typer.Context, name: Name) -> None:
    """End someone's access, at once. Their saves stay."""
    output.say(f"The link of {common.project(context).revoke_user(name).name} no longer works.")
