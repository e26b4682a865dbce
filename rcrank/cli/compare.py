"""`rcrank compare`: which model to ship."""

import os
from typing import Annotated

import typer

from rcrank.cli.data_options import DataPath, TrainingColumns
from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.cli.ranker_options import TdroOptions, TreeOptions
from rcrank.cli.study_options import (
    OutFolder,
    Scheduler,
    TestPath,
    Titles,
    dask_client,
    print_findings,
    read_study_data,
)
from rcrank.methods import METHODS


@with_option_groups
def command(
    data: DataPath,
    out: OutFolder,
    trees: TreeOptions,
    reweighting: TdroOptions,
    columns: TrainingColumns,
    budget: Annotated[
        float, typer.Option(help="The share of overall NDCG@10 that may be lost; 0.01 is 1%.")
    ] = 0.01,
    view: Annotated[
        str, typer.Option(help="What to raise: mixed, cold, hidden, warm or overall.")
    ] = "mixed",
    methods: Annotated[
        str | None,
        typer.Option(
            help=f"Some of {', '.join(METHODS)}, with commas.", show_default="all that apply"
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="The model in production, to set the budget against: an rcrank, LightGBM or "
            "XGBoost file, or DATA's column of scores.",
        ),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="Report each value of this column.")
    ] = None,
    seeds: Annotated[
        int, typer.Option(help="Retrainings of each finalist; 1 ignores training noise.")
    ] = 5,
    finalists: Annotated[int, typer.Option(help="How many methods are retrained.")] = 2,
    test: TestPath = None,
    titles: Titles = True,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Find and save the model that treats new items best within a budget of overall loss."""
    from rcrank.evaluation.any_model import as_predictor
    from rcrank.ranker import CurriculumRanker
    from rcrank.report.comparison import next_steps
    from rcrank.studies.baseline import columns_to_read
    from rcrank.studies.comparison import compare

    production = None if baseline is None else as_predictor(baseline)
    more = columns_to_read(production, by)
    source, held, features = read_study_data(data, test, columns, trees.preset, **more)
    with dask_client(scheduler) as client:
        study = compare(
            CurriculumRanker(**trees.settings(features) | reweighting.settings(features)),
            source,
            budget,
            test=held,
            view=view,
            methods=[name.strip() for name in methods.lower().split(",")] if methods else None,
            baseline=production,
            by=by,
            seeds=seeds,
            finalists=finalists,
            out=out,
            overwrite=overwrite,
            client=client,
            titles=titles,
            title=data.resolve().name,
        )
    if study.segments is not None:
        typer.echo(study.segments.to_string(index=False, float_format="{:z.4f}".format) + "\n")
    print_findings(study, out, *next_steps(study.verdict, f"{out}{os.sep}"))
