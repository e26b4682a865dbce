"""`rcrank simulate`: write data from the simulated marketplace."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

_MARKET = "The market"


class Kind(StrEnum):
    grades = "grades"
    clicks = "clicks"
    events = "events"
    impressions = "impressions"


def command(
    out: Annotated[Path, typer.Option(help="The folder to write.", metavar="DIR")],
    kind: Annotated[
        Kind,
        typer.Option(
            help="grades: lists with true relevance. clicks: lists with clicks and positions. "
            "events, impressions: a raw log and a catalogue, for `rcrank prepare`."
        ),
    ] = Kind.grades,
    queries: Annotated[
        int | None, typer.Option(help="Searches.", show_default="3000; 5000 for impressions")
    ] = None,
    events: Annotated[
        int | None, typer.Option(help="Events, for --kind events.", show_default="20000")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same world.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files in DIR.")] = False,
    drift: Annotated[
        float,
        typer.Option(
            help="How far tastes turn: 0 not at all, 1 to unrelated ones, 2 to their opposite.",
            rich_help_panel=_MARKET,
        ),
    ] = 1.0,
    arrival_rate: Annotated[
        float,
        typer.Option(help="The share of items that are new each week.", rich_help_panel=_MARKET),
    ] = 0.15,
    late_arrival_rate: Annotated[
        float | None,
        typer.Option(help="That share once the training period ends.", rich_help_panel=_MARKET),
    ] = None,
    content_noise: Annotated[
        float,
        typer.Option(help="Noise on content's signs of merit; 0 is none.", rich_help_panel=_MARKET),
    ] = 1.5,
    history_signal: Annotated[
        float,
        typer.Option(help="1: history follows relevance. 0: it is noise.", rich_help_panel=_MARKET),
    ] = 1.0,
    items: Annotated[
        int, typer.Option(help="Items on sale at any time.", rich_help_panel=_MARKET)
    ] = 500,
    list_size: Annotated[
        int, typer.Option(help="Candidates in each search.", rich_help_panel=_MARKET)
    ] = 20,
) -> None:
    """Write simulated marketplace data: ranked lists, clicks or a raw log."""
    import shlex

    from rcrank.data.marketplace import simulate, simulate_events, simulate_impressions
    from rcrank.data.splits import make_splits
    from rcrank.errors import InputError
    from rcrank.files import atomic_folder, check_new_folder
    from rcrank.io.folder import write_split

    check_new_folder(out, overwrite=overwrite)
    size, unused = (events, queries) if kind == Kind.events else (queries, events)
    if unused is not None:
        raise InputError(
            "--events sizes an event log (--kind events), and --queries the other kinds. "
            f"This run is --kind {kind}: use the other option, or change the kind."
        )
    sizes = [] if size is None else [size]
    market: dict = {
        "seed": seed,
        "drift": drift,
        "arrival_rate": arrival_rate,
        "late_arrival_rate": late_arrival_rate,
        "content_noise": content_noise,
        "history_signal": history_signal,
        "n_items": items,
        "list_size": list_size,
    }
    if kind in (Kind.events, Kind.impressions):
        make = simulate_events if kind == Kind.events else simulate_impressions
        log, catalogue = make(*sizes, **market)
        with atomic_folder(out, overwrite=overwrite) as folder:
            log.to_csv(folder / f"{kind}.csv", index=False)
            catalogue.to_csv(folder / "items.csv", index=False)
        wrote = f"{len(log):,} simulated {kind} and {len(catalogue):,} items"
        step = ["prepare", str(out / f"{kind}.csv"), "--items", str(out / "items.csv")]
        step += ["--delay", "1h"] * (kind == Kind.impressions) + ["--out", "prepared"]
    else:
        data = simulate(*sizes, labels=kind.value, **market)
        split = make_splits(data, validation=True)[0]
        with atomic_folder(out, overwrite=overwrite) as folder:
            write_split(split, folder)
        cold = (data.X["impressions"] == 0).mean()
        wrote = f"{data.qid[-1] + 1:,} simulated searches ({len(data):,} rows, {cold:.0%} cold)"
        step = ["train", str(out), "--out", "model.json"]
    typer.echo(f"Wrote {wrote} to {out}.\nNext: rcrank {shlex.join(step)}")
