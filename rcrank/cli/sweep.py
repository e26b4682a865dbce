"""`rcrank sweep`: the depth study."""

from typing import Annotated

import typer

from rcrank.cli.data_options import DataPath, TrainingColumns
from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.cli.ranker_options import MethodOptions, TdroOptions, TreeOptions, parse_depth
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
    method: MethodOptions,
    reweighting: TdroOptions,
    columns: TrainingColumns,
    depths: Annotated[
        str, typer.Option(help="Counts of content-only trees, or shares of all, with commas.")
    ] = "0,0.1,0.25,0.5,0.75,1.0",
    test: TestPath = None,
    folds: Annotated[
        int | None, typer.Option(help="Cross-validate: by time if there is one, else by query.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="Repeat with this many seeds.")] = 1,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Train at each curriculum depth, and report what it buys new items and costs overall."""
    asked = [parse_depth(depth) for depth in depths.replace(",", " ").split() or [depths]]
    from rcrank.ranker import CurriculumRanker
    from rcrank.studies.depth import sweep

    source, held, features = read_study_data(data, test, columns, trees.preset)
    settings = trees.settings(features) | method.settings() | reweighting.settings(features)
    with dask_client(scheduler) as client:
        study = sweep(
            CurriculumRanker(**settings),
            source,
            held,
            asked,
            folds=folds,
            seeds=seeds,
            out=out,
            overwrite=overwrite,
            client=client,
            title=data.resolve().name,
        )
    print_findings(study, out)
