"""The options of every command that reads a log and a catalogue."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from rcrank.cli.data_options import Spelling, column_list
from rcrank.errors import InputError


def _log(text: str, metavar: str = "COL") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="The log")


def _catalogue(text: str, metavar: str = "COLS") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="The catalogue")


@dataclass(frozen=True)
class LogColumns(Spelling):
    """Which column is what. By default they are found by their usual names."""

    user: Annotated[str | None, _log("Who. A name, or a number from 1.")] = None
    item: Annotated[str | None, _log("What.")] = None
    time: Annotated[str | None, _log("When.")] = None
    order: Annotated[str | None, _log("With no time: the place among the user's events.")] = None
    rating: Annotated[str | None, _log("A rating, if there is one.")] = None
    min_rating: Annotated[float | None, _log("The least rating of a positive.", "NUMBER")] = None
    label: Annotated[str | None, _log("A click or a grade; 0 where nothing happened.")] = None
    event_type: Annotated[str | None, _log("The kind of event, such as view or purchase.")] = None
    grades: Annotated[
        str | None, _log("The grade of each event type or outcome column.", "view=0,cart=1")
    ] = None
    item_key: Annotated[str | None, _catalogue("The item id.", "COL")] = None
    listed: Annotated[str | None, _catalogue("When the item came to exist.", "COL")] = None
    listed_format: Annotated[str | None, _catalogue("Its format, if not the log's.", "TEXT")] = None
    numbers: Annotated[list[str] | None, _catalogue("Read these as numbers.")] = None
    categories: Annotated[list[str] | None, _catalogue("Read these as categories.")] = None
    tags: Annotated[list[str] | None, _catalogue("Read these as tags, such as a|b.")] = None
    text: Annotated[list[str] | None, _catalogue("Read these as text.")] = None
    embeddings: Annotated[
        list[str] | None, _catalogue("Columns of vectors, or the stem of emb_0, emb_1, ...")
    ] = None
    drop: Annotated[list[str] | None, _catalogue("Ignore these, here or in the log.")] = None
    keep: Annotated[
        list[str] | None, _catalogue("Use these, though they look like ids or leaks.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """The arguments for `rcrank.prepare` and `Recommender.fit`."""
        given = asdict(self) | {"grades": None if self.grades is None else _grades(self.grades)}
        return {
            name: column_list(value) if isinstance(value, list) else value
            for name, value in given.items()
            if value is not None
        }


def _grades(text: str) -> dict[str, float]:
    """From "view=0,cart=1". A name alone has the grade 1."""
    pairs = [(*part.split("=", 1), "1")[:2] for part in text.split(",") if part.strip()]
    try:
        return {name.strip(): float(grade) for name, grade in pairs}
    except ValueError:
        raise InputError(f"--grades takes a list such as view=0,cart=1; got {text!r}.") from None
