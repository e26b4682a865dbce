"""`rcrank compare`: which model to ship."""

from typing import Annotated

import typer

from rcrank.cli.data_options import DataPath, TrainingColumns
from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.cli.ranker_options import TdroOptions, TreeOptions
from rcrank.cli.study_options import (
    OutFolder,
    Scheduler,
    TestPath,
    dask_client,
    print_findings,
    read_study_data,
)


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
        typer.Option(help="Try only these, such as gate,recency.", show_default="all that apply"),
    ] = None,
    test: TestPath = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Find and save the model that treats new items best within a budget of overall loss."""
    from rcrank.ranker import CurriculumRanker
    from rcrank.studies.comparison import compare

    source, held, features = read_study_data(data, test, columns, trees.preset)
    with dask_client(scheduler) as client:
        study = compare(
            CurriculumRanker(**trees.settings(features) | reweighting.settings(features)),
            source,
            budget,
            test=held,
            view=view,
            methods=[name.strip() for name in methods.lower().split(",")] if methods else None,
            out=out,
            overwrite=overwrite,
            client=client,
            title=data.resolve().name,
        )
    print_findings(study, out)
    typer.echo(f"Model: {out / 'model.json'}")
