"""`rcrank prepare`: from a log of events or of impressions to ranking data."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from rcrank.cli.data_options import column_list
from rcrank.cli.groups import Jobs, Overwrite, with_option_groups
from rcrank.cli.log_options import LogColumns


def _shown(text: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="An impression log", **more)


def _events(text: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="An event log", **more)


@dataclass(frozen=True)
class _Impressions:
    qid: Annotated[str | None, _shown("The id of each list that was shown.", metavar="COL")] = None
    delay: Annotated[
        str | None,
        _shown("How long a click takes to reach your features.", metavar="1h", show_default="0"),
    ] = None
    clicks: Annotated[Path | None, _shown("The clicks, if they are in a second table.")] = None
    query: Annotated[str | None, _shown("What was searched for.", metavar="COL")] = None
    position: Annotated[str | None, _shown("Where the row was shown.", metavar="COL")] = None
    exposure: Annotated[
        list[str] | None, _shown("Your own features that come from history.", metavar="COLS")
    ] = None
    ranks: Annotated[bool, _shown("Add features' ranks within their list.")] = True
    signals: Annotated[bool, _shown("Add collaborative and content scores.")] = True


@dataclass(frozen=True)
class _Events:
    holdout: Annotated[
        float | None,
        _events("The share of items made cold in training.", show_default="0, or 0.15 if untimed"),
    ] = None
    repeats: Annotated[bool, _events("Let a user's own items be listed again.", "--repeats")] = (
        False
    )
    negatives: Annotated[int, _events("Random items that join each retrieved list.")] = 0
    max_queries: Annotated[
        int | None, _events("The most lists in each part.", show_default="10000")
    ] = None


@with_option_groups
def command(
    log: Annotated[
        Path, typer.Argument(help="Events or impressions: a table, or a folder or glob of pieces.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    columns: LogColumns,
    impressions: _Impressions,
    events: _Events,
    items: Annotated[Path | None, typer.Option(help="The catalogue: a row for each item.")] = None,
    kind: Annotated[
        str | None,
        typer.Option(metavar="events|impressions", help="What LOG holds.", show_default="found"),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="TIME,TIME", help="When validation and test begin.", show_default="8:1:1"
        ),
    ] = None,
    windows: Annotated[
        str | None,
        typer.Option(
            help="The spans of recent counts; a bare number is days.",
            show_default="1,7,30 for events, 1h,1d,7d for impressions",
        ),
    ] = None,
    text_model: Annotated[
        str | None, typer.Option(help="A sentence-transformers model: its name or folder.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the sampling.")] = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a log of events or of impressions into training, validation and test data."""
    from rcrank.logs.prepare import prepare

    given: dict[str, Any] = asdict(impressions) | asdict(events)
    given["exposure"] = column_list(impressions.exposure)
    prepared = prepare(
        log,
        items,
        kind=kind,
        split=None if split is None else split.split(","),
        windows=None if windows is None else [_span(one) for one in windows.split(",")],
        text_model=text_model,
        seed=seed,
        n_jobs=jobs,
        out=out,
        overwrite=overwrite,
        progress=True,
        **{name: value for name, value in given.items() if value is not None},
        **columns.keywords(),
    )
    typer.echo(f"{prepared}\nData: {out}")


def _span(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
