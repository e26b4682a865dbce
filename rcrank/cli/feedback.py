"""`rcrank feedback`: run ranking policies in the simulated marketplace."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rcrank.cli.groups import Overwrite
from rcrank.cli.study_options import Titles
from rcrank.errors import InputError, suggest
from rcrank.methods import METHODS


def command(
    out: Annotated[Path, typer.Option(help="The folder to write.", metavar="DIR")],
    markets: Annotated[
        str | None,
        typer.Option(help="Some of busy, opening, settled, with commas.", show_default="all"),
    ] = None,
    policies: Annotated[
        str | None,
        typer.Option(
            help=f"Some of boost, {', '.join(METHODS)}, with commas. Plain is always run.",
            show_default="all",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(help="Worlds of each market. Intervals need 5.")] = 10,
    weeks: Annotated[int, typer.Option(help="How long each policy runs.")] = 20,
    traffic: Annotated[int, typer.Option(help="Searches a week.")] = 500,
    retrain_every: Annotated[int, typer.Option(help="Weeks between two trainings.")] = 4,
    window: Annotated[int, typer.Option(help="Weeks of clicks that a training sees.")] = 8,
    jobs: Annotated[
        int | None, typer.Option(help="Runs at once.", show_default="every core")
    ] = None,
    titles: Titles = True,
    overwrite: Overwrite = False,
) -> None:
    """Simulate an online test: each policy ranks, gathers clicks and is retrained on them."""
    from rcrank.files import check_new_folder
    from rcrank.studies.feedback import MARKETS, POLICIES, feedback_loop

    check_new_folder(out, overwrite=overwrite)
    chosen = _choose("--markets", markets, MARKETS)
    study = feedback_loop(
        markets={name: replace(one, weeks=weeks, traffic=traffic) for name, one in chosen.items()},
        policies=_choose("--policies", policies, POLICIES),
        seeds=seeds,
        retrain_every=retrain_every,
        window=window,
        n_jobs=jobs,
        progress=True,
    )
    study.save(out, overwrite=overwrite, titles=titles)
    typer.echo(f"{study}\nReport (simulated data): {out / 'report.html'}")


def _choose[T](option: str, asked: str | None, known: Mapping[str, T]) -> Mapping[str, T]:
    if asked is None:
        return known
    names = [name.strip() for name in asked.casefold().split(",")]
    for name in names:
        if name not in known:
            raise InputError(f"{option} has no {name!r}. {suggest(name, known)}")
    return {name: known[name] for name in names}
