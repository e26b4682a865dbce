"""`rcrank prepare`: from an event log to ranking data."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from rcrank.cli.data_options import Spelling, column_list
from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.errors import InputError


def _log(text: str) -> Any:
    return typer.Option(help=text, metavar="COL", rich_help_panel="The event log")


def _catalogue(text: str, metavar: str = "COLS") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="The catalogue")


@dataclass(frozen=True)
class _Columns:
    user: Annotated[str | None, _log("Who. A name, or a number from 1.")] = None
    item: Annotated[str | None, _log("What.")] = None
    time: Annotated[str | None, _log("When.")] = None
    rating: Annotated[str | None, _log("A rating or a click, if there is one.")] = None
    item_key: Annotated[str | None, _catalogue("The item id.", "COL")] = None
    listed: Annotated[str | None, _catalogue("When the item came to exist.", "COL")] = None
    numbers: Annotated[list[str] | None, _catalogue("Read these as numbers.")] = None
    categories: Annotated[list[str] | None, _catalogue("Read these as categories.")] = None
    tags: Annotated[list[str] | None, _catalogue("Read these as tags, such as a|b.")] = None
    text: Annotated[list[str] | None, _catalogue("Read these as text, by TF-IDF and SVD.")] = None
    embeddings: Annotated[
        list[str] | None, _catalogue("Columns of vectors, or the stem of emb_0, emb_1, ...")
    ] = None
    drop: Annotated[list[str] | None, _catalogue("Ignore these.")] = None


@with_option_groups
def command(
    events: Annotated[Path, typer.Argument(help="Who did what, and when: CSV, :: or Parquet.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    columns: _Columns,
    spelling: Spelling,
    items: Annotated[Path | None, typer.Option(help="The catalogue: a row for each item.")] = None,
    min_rating: Annotated[
        float | None, typer.Option(help="The least rating of a positive.", show_default="any")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="TIME,TIME", help="When validation and test begin.", show_default="8:1:1"
        ),
    ] = None,
    negatives: Annotated[int, typer.Option(help="Sampled items in each query.")] = 20,
    max_queries: Annotated[int, typer.Option(help="The most queries in each part.")] = 50_000,
    windows: Annotated[str, typer.Option(help="The spans of recent counts, in days.")] = "1,7,30",
    seed: Annotated[int, typer.Option(help="Fixes the sampling.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Turn an event log and a catalogue into training, validation and test data, without leaks."""
    from rcrank.logs.prepare import prepare

    try:
        days = [float(window) for window in windows.split(",")]
    except ValueError:
        raise InputError(f"--windows takes days with commas, as in 1,7; got {windows!r}.") from None
    named = {
        name: column_list(value) if isinstance(value, list) else value
        for name, value in (asdict(columns) | asdict(spelling)).items()
        if value is not None
    }
    prepared = prepare(
        events,
        items,
        min_rating=min_rating,
        split=None if split is None else split.split(","),
        negatives=negatives,
        max_queries=max_queries,
        windows=days,
        seed=seed,
        out=out,
        overwrite=overwrite,
        progress=True,
        **named,
    )
    typer.echo(f"{prepared}\nData: {out}")
