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
from rcrank.errors import DataWarning, InputError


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
        typer.Option(
            help="csv: qid,score and any item id, in row order. trec: a run for trec_eval."
        ),
    ] = Format.csv,
    stage: Annotated[Stage, typer.Option(help="content scores with stage 1 alone.")] = Stage.full,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Score every row of DATA, which needs no labels."""
    import pandas as pd

    from rcrank.evaluation.any_model import as_predictor
    from rcrank.evaluation.predictors import RcrankPredictor
    from rcrank.files import check_new_file
    from rcrank.report.csv import write_csv
    from rcrank.report.trec import write_run
    from rcrank.report.wording import counted

    if out is not None:
        check_new_file(out, overwrite=overwrite)
    predictor = as_predictor(model, jobs)
    found = rows.read(data, [predictor], need_labels=False, n_jobs=jobs)
    if rows.qid is None and (found.qid == 0).all():
        warnings.warn(
            f"Every row of {data} gets the query id 0. If a column holds the queries, name it "
            "with --qid.",
            DataWarning,
            stacklevel=1,
        )
    if stage == Stage.full:
        scores = predictor.score(found)
    elif isinstance(predictor, RcrankPredictor):
        scores = predictor.predict(found.X, stage.value)
    else:
        raise InputError(f"--stage is for rcrank models, and this is a {predictor.kind}.")
    with printed_file() if out is None else nullcontext(out) as path:
        if format == Format.trec:
            write_run(found.qid, found.item, scores, path)
        else:
            items = {} if found.item is None else {"item": found.item}
            write_csv(pd.DataFrame({"qid": found.qid, "score": scores, **items}), path)
    if out is not None:
        typer.echo(f"Wrote {counted(len(scores), 'score')} to {out}.", err=True)


@contextmanager
def printed_file() -> Iterator[Path]:
    """A path to write, whose bytes go to standard output only if the block ends well."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "scores")
        yield path
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.flush()
