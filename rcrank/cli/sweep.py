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
    Titles,
    dask_client,
    print_findings,
    read_study_data,
)
from rcrank.errors import InputError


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
    anchors: Annotated[
        str | None, typer.Option(help="Anchor strengths to try at each depth, as in 0,0.1,1.")
    ] = None,
    cold_kept: Annotated[
        str, typer.Option(help="Shares of the cold training rows to keep, as in 1,0.1,0.")
    ] = "1",
    test: TestPath = None,
    folds: Annotated[
        int | None, typer.Option(help="Cross-validate: by time if there is one, else by query.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="Trainings of each model; 1 ignores their noise.")] = 5,
    titles: Titles = True,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Train at each curriculum depth, and report what it buys new items and costs overall."""
    asked = [parse_depth(depth) for depth in depths.replace(",", " ").split() or [depths]]
    strengths = None if anchors is None else _numbers("--anchors", anchors)
    kept = _numbers("--cold-kept", cold_kept)
    from rcrank.ranker import CurriculumRanker
    from rcrank.report.depth import NEXT_STEP
    from rcrank.studies.depth import sweep

    source, held, features = read_study_data(data, test, columns, trees.preset)
    settings = trees.settings(features) | method.settings() | reweighting.settings(features)
    with dask_client(scheduler) as client:
        study = sweep(
            CurriculumRanker(**settings),
            source,
            held,
            asked,
            anchors=strengths,
            cold_kept=kept,
            folds=folds,
            seeds=seeds,
            out=out,
            overwrite=overwrite,
            client=client,
            titles=titles,
            title=data.resolve().name,
        )
    print_findings(study, out, NEXT_STEP)


def _numbers(option: str, text: str) -> list[float]:
    try:
        parts = text.replace(",", " ").split()
        return [float(one[:-1]) / 100 if one.endswith("%") else float(one) for one in parts]
    except ValueError:
        raise InputError(
            f"{option} takes numbers with commas, as in 1,0.1,0; got {text!r}."
        ) from None
