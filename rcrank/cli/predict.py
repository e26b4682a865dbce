"""`rcrank predict`: score every row of a file."""

import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from rcrank.cli.data_options import DataPath
from rcrank.cli.groups import Jobs, Overwrite, with_option_groups
from rcrank.cli.model_options import ModelPath, ScoredRows


class Format(StrEnum):
    csv = "csv"
    trec = "trec"


class Stage(StrEnum):
    full = "full"
    content = "content"


@with_option_groups
def command(
    model: ModelPath,
    data: DataPath,
    rows: ScoredRows,
    out: Annotated[
        Path | None,
        typer.Option(help="The file to write.", metavar="FILE", show_default="standard output"),
    ] = None,
    format: Annotated[
        Format,
        typer.Option(help="csv: qid,score in the data's row order. trec: a run for trec_eval."),
    ] = Format.csv,
    stage: Annotated[Stage, typer.Option(help="content scores with stage 1 alone.")] = Stage.full,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Score every row of DATA, which needs no labels."""
    import pandas as pd

    from rcrank.evaluation.fitted import load_fitted
    from rcrank.files import check_new_file
    from rcrank.report.csv import write_csv
    from rcrank.report.trec import write_run
    from rcrank.report.wording import counted

    if out is not None:
        check_new_file(out, overwrite=overwrite)
    ranker = load_fitted(model, jobs)
    found = rows.read(data, ranker.model.schema, need_labels=False, n_jobs=jobs)
    if rows.qid is None and (found.qid == 0).all():
        warnings.warn(
            f"Every row of {data} gets the query id 0. If a column holds the queries, name it "
            "with --qid.",
            stacklevel=1,
        )
    scores = ranker.model.score(ranker.model.schema.encode(found.X), stage.value, ranker.threads)
    with _printed_file() if out is None else nullcontext(out) as path:
        if format == Format.trec:
            write_run(found.qid, found.item, scores, path)
        else:
            write_csv(pd.DataFrame({"qid": found.qid, "score": scores}), path)
    if out is not None:
        typer.echo(f"Wrote {counted(len(scores), 'score')} to {out}.", err=True)


@contextmanager
def _printed_file() -> Iterator[Path]:
    """A path to write, whose bytes go to standard output only if the block ends well."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "scores")
        yield path
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.flush()
