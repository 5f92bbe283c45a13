"""The `antrum` command. Commands import their work when they run, so that `--help` is quick."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from antrum.cli import cases, demo, experiments, files, labels, models, users
from antrum.errors import AntrumError

INTERRUPTED = 130

app = typer.Typer(
    help="Active learning for segmenting CT: import, train, review, repeat. Research software, not a medical device.",
    epilog="Example: antrum demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in (files, models, labels, experiments, cases, users, demo):
    app.add_typer(commands.app)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("antrum"))
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Option("-C", metavar="DIR", help="The project. Other paths still count from where you are.")
    ] = Path(),
    version: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True, help="Show it.")] = False,
) -> None:
    context.obj = folder


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # stop as on Ctrl-C, unless nohup says otherwise
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        status = app(prog_name="antrum", standalone_mode=False)
    except AntrumError as error:
        status = _fail(str(error))
    except OSError as error:
        status = _fail(f"{error.filename}: {error.strerror}." if error.filename and error.strerror else str(error))
    except MemoryError:
        status = _fail("there is not enough memory.")
    except typer.Abort:
        status = INTERRUPTED
    except typer.TyperException as error:
        if len(sys.argv) == 1:
            typer.echo(error.format_message())
            sys.exit(0)
        status = _fail(f"{error.format_message().rstrip('.')}. See --help.", 2)
    if status == INTERRUPTED:
        _fail("stopped.")
    sys.exit(status if isinstance(status, int) else 0)


def _fail(message: str, status: int = 1) -> int:
    from antrum.cli.output import printable

    if os.environ.get("ANTRUM_DEBUG") and (error := sys.exception()):
        raise error
    typer.echo(f"antrum: {printable(message)}", err=True)
    return status
