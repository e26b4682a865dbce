"""What `sweep` and `compare` share: their data, their cluster and their last words."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcrank.cli.data_options import TrainingColumns
from rcrank.errors import InputError

if TYPE_CHECKING:
    from rcrank.data.ranking_data import RankingData
    from rcrank.studies.inputs import Source
    from rcrank.studies.study import Study

OutFolder = Annotated[
    Path,
    typer.Option(metavar="DIR", help="The folder to write. A stopped run goes on from it."),
]
TestPath = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Test data; else it is split off DATA.")
]
Titles = Annotated[bool, typer.Option(help="--no-titles leaves them out of the figure files.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
]


def read_study_data(
    path: Path,
    test: Path | None,
    columns: TrainingColumns,
    preset: str | None,
    **options: Any,
) -> tuple[Source, RankingData | None, tuple[str, ...]]:
    """The data or its own splits, the test data if any, and the names of the features."""
    from rcrank.data.ranking_data import RankingData
    from rcrank.io.mslr import FEATURE_NAMES
    from rcrank.studies.inputs import loaded

    source, held = loaded(path, test, **columns.keywords(), **options)
    if not isinstance(source, RankingData):
        return source, held, tuple(source[0].train.X)
    named = replace(source, descriptions=FEATURE_NAMES) if preset == "mslr" else source
    return named, held, tuple(source.X)


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install rcrank with its extra `dask`.") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    with client:
        yield client


def print_findings(study: Study, out: Path, *next_steps: str) -> None:
    typer.echo("\n".join([f"{study}\n", f"Report: {out / 'report.html'}", *next_steps]))
