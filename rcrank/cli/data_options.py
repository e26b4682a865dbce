"""The options of every command that reads ranking data."""

import re
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from rcrank.data.reading import Reading
from rcrank.errors import InputError

DataPath = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="LETOR text; a CSV, JSON Lines or Parquet table, or a folder or glob of its pieces; "
        "a prepared folder; or MSLR's zip or folder.",
    ),
]
_MOST_IN_A_RANGE = 100_000


def _option(text: str, metavar: str = "COL") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading a table")


@dataclass(frozen=True)
class Spelling:
    """How a text file spells things, where that is not evident."""

    time_format: Annotated[
        str | None, _option("A pattern such as %d/%m/%Y, or s, ms, us, ns, days, excel.", "TEXT")
    ] = None
    decimal: Annotated[str | None, _option("The decimal mark: . or ,", "MARK")] = None
    encoding: Annotated[str, _option("The text encoding.", "NAME")] = "utf-8"


@dataclass(frozen=True)
class Roles(Spelling):
    """Which column is what. By default they are found by their usual names."""

    label: Annotated[str | None, _option("The relevance grade or click.")] = None
    qid: Annotated[str | None, _option("The query id.")] = None
    item: Annotated[str | None, _option("The item id.")] = None
    user: Annotated[str | None, _option("The user id; intervals then resample users.")] = None
    time: Annotated[str | None, _option("The time; splits then follow it.")] = None
    position: Annotated[str | None, _option("Where the row was shown; undoes click bias.")] = None
    position_base: Annotated[int | None, _option("The number of the top position.", "0|1")] = None
    propensity: Annotated[str | None, _option("The chance that the row was looked at.")] = None
    drop: Annotated[list[str] | None, _option("Columns to ignore.", "COLS")] = None

    def keywords(self) -> dict[str, Any]:
        """The arguments for `rcrank.read`."""
        given = asdict(self) | {"on_read": show_reading}
        return {name: column_list(v) if isinstance(v, list) else v for name, v in given.items()}


@dataclass(frozen=True)
class TrainingColumns(Roles):
    weight: Annotated[str | None, _option("A weight on the pairs that the row should win.")] = None
    features: Annotated[list[str] | None, _option("Use exactly these features.", "COLS")] = None
    keep: Annotated[
        list[str] | None, _option("Use these although they look like ids or leaks.", "COLS")
    ] = None
    categorical: Annotated[list[str] | None, _option("Read these as categories.", "COLS")] = None


def show_reading(source: str, reading: Reading) -> None:
    """Say how a table was read, on stderr, so that a command's own output stays clean."""
    typer.echo(f"Read {source}\n{textwrap.indent(str(reading), '  ')}", err=True)


def column_list(given: list[str] | None, known: tuple[str, ...] = ()) -> list[str]:
    """The names in repeated options, split at commas, with 3-5 spelled out as 3, 4, 5.

    A name that holds a comma is taken whole if it is `known`, or is in double quotes.
    """
    names: list[str] = []
    for value in given or ():
        for part in [f'"{value}"'] if value in known else re.findall(r'\s*("[^"]*"|[^,]+)', value):
            span = re.fullmatch(r"(f?)(\d+) *- *f?(\d+)", part.strip())
            if span is None or part in known:
                names.append(part[1:-1] if part[0] == part[-1] == '"' else part.strip())
            elif 0 <= int(span[3]) - int(span[2]) < _MOST_IN_A_RANGE:
                names += [f"{span[1]}{n}" for n in range(int(span[2]), int(span[3]) + 1)]
            else:
                raise InputError(f"{part} is not a usable range. Write it as in 134-136.")
    return names
