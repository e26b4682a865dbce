"""The `rcrank` command. Commands import their heavy modules only when they run."""

import io
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from rcrank import InputError, __version__

COMMANDS = [
    *("demo", "prepare", "recommend", "audit", "compare", "train", "evaluate", "predict"),
    *("explain", "export", "position-bias", "sweep", "simulate", "feedback", "theory"),
]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"rcrank {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Train a LambdaMART ranker that treats new items well, see what that costs, and ship it."""


for _name in COMMANDS:
    _command = import_module(f"rcrank.cli.{_name.replace('-', '_')}").command
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name)(_command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command; a refusal is one message and exit status 2."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows pipe cannot spell every character.
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="rcrank")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
