"""The depth study: what each curriculum depth buys for cold rows, and costs overall."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import theory
from rcrank.data.ranking_data import RankingData
from rcrank.errors import InputError, check_number
from rcrank.evaluation.reliance import summarize_reliance
from rcrank.evaluation.summary import summarize
from rcrank.files import PathLike
from rcrank.parameters import stored
from rcrank.progress import progress_bar
from rcrank.ranker import CurriculumRanker
from rcrank.report.depth import findings, write_depth_report
from rcrank.report.depth_figures import depth_figures
from rcrank.report.grid import grid_figures, grid_findings
from rcrank.studies.grid import Grid
from rcrank.studies.inputs import (
    Data,
    Source,
    measured_facts,
    parameters_of,
    per_query_table,
    source_facts,
    splits_of,
)
from rcrank.studies.runner import Runner, trees_to_grow
from rcrank.studies.store import Store, study_store
from rcrank.studies.study import Study, manifest
from rcrank.studies.theory_input import problem_from_data
from rcrank.training import TrainingSet

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_DEPTHS = (0, 0.1, 0.25, 0.5, 0.75, 1.0)
_ROWS_FOR_THEORY = 100_000


@dataclass(eq=False, repr=False)
class DepthStudy(Study):
    """What `sweep` found.

    Attributes
    ----------
    summary : each model's value in every view and metric, and its change from plain LambdaMART.
    per_query : the values behind `summary`, by fold, seed and query.
    reliance : each depth's reliance on content and on exposure.
    theory : with several anchors, the ridge theory's two risks along its own anchor.
    model : `model(depth, fold=0, seed=None, anchor_strength=None, cold_kept=None)` gives the
        ranker that was measured there.
    """

    per_query: pd.DataFrame
    reliance: pd.DataFrame
    theory: pd.DataFrame | None
    facts: dict[str, Any]
    model: Callable[..., CurriculumRanker]

    def sentences(self) -> list[str]:
        return [*findings(self.summary), *grid_findings(self.summary)]

    def plot(self) -> dict[str, Figure]:
        more = grid_figures(self.summary, self.theory, self.facts["simulated"])
        return depth_figures(self.summary, self.reliance, self.facts) | more

    def _write(self, folder: Path) -> None:
        write_depth_report(folder, self.summary, self.reliance, self.facts, self.plot())


def sweep(
    ranker: CurriculumRanker,
    train: Source,
    test: Data | None = None,
    depths: Sequence[int | float] = DEFAULT_DEPTHS,
    *,
    anchors: Sequence[float] | None = None,
    cold_kept: Sequence[float] = (1.0,),
    folds: int | None = None,
    seeds: int | Sequence[int] = 5,
    out: PathLike | None = None,
    overwrite: bool = False,
    client: "Client | None" = None,
    progress: bool = True,
    title: str = "",
    titles: bool = True,
) -> DepthStudy:
    """Train `ranker` at each depth, and measure it against plain LambdaMART on held-out queries.

    Parameters
    ----------
    ranker : CurriculumRanker
        Gives every setting but the depth.
    train : RankingData, splits, path or frame
        Anything that `read` takes, or what `read` or `read_splits` returned.
    test : RankingData, path or frame, optional
        Test data. Without it, `train` is cut into `folds`.
    depths : list of int or float
        Counts of content-only trees, or float shares of all the trees.
    anchors : list of float, optional
        Values of `anchor_strength` to try at each depth. By default, the ranker's own.
    cold_kept : list of float
        Shares of the cold training rows to keep. The test rows are never thinned.
    folds : int, optional
        Cross-validate: by time if the data has one, and otherwise by query.
    seeds : int or list of int
        The seeds, or their number, counted up from the ranker's. The first trains on all the
        training queries and each other on a random 80%, so that intervals cover training noise.
    out : path, optional
        A folder for the results. A stopped run goes on from it, and a later run trains only what
        is new.
    overwrite : bool
        Replace the results of another study in `out`.
    client : distributed.Client, optional
        A Dask cluster to train on.
    progress : bool
        Show a progress bar.
    title : str
        The data's name in the report.
    titles : bool
        False leaves the titles out of the figure files, as a paper needs.

    Returns
    -------
    DepthStudy
        Print it for the findings.

    Examples
    --------
    >>> import rcrank
    >>> ranker = rcrank.CurriculumRanker(n_estimators=10, num_leaves=4)
    >>> study = sweep(ranker, rcrank.simulate(200), depths=[0, 0.5], progress=False)
    >>> study.summary["depth"].unique().tolist()
    [0, 5]
    """
    own = parameters_of(ranker)
    if own["cold_boost"]:
        raise InputError("A depth study takes no cold_boost. Use compare, which searches it.")
    strengths = _numbers(
        "anchors", [own["anchor_strength"]] if anchors is None else anchors, np.inf
    )
    kept = _numbers("cold_kept", cold_kept, 1)[::-1]
    splits = splits_of(train, test, folds, own["random_state"], validation=False)
    grid = Grid(own, splits, depths, strengths, kept, _seed_list(seeds, own["random_state"]))
    if len(strengths) > 1 and not any(label.anchor_strength for label in grid.labels):
        raise InputError("An anchor needs both stages. Add a depth between 0 and all the trees.")
    assert grid.first
    data, rows = grid.first[0].train, grid.first[1].rows
    facts = source_facts(data, rows, grid.plain.rounds, title)
    curve = _theory_curve(data, rows) if len(strengths) > 1 else None
    del data, rows

    with study_store(out, grid.identity, overwrite) as store:
        work = len(splits) * len(kept) * sum(map(trees_to_grow, grid.settings.values()))
        with progress_bar("Sweeping", work, show=progress) as advance:
            Runner(store, grid.plain.threads, client, advance).run(grid.batches)
        held = list(grid.folds.values())
        units = np.concatenate([fold.evaluator.units for fold in held])
        facts |= measured_facts([fold[1:] for fold in held])
        about = {
            "study": "sweep",
            "depths": sorted({label.depth for label in grid.labels}),
            "anchors": strengths,
            "cold_kept": kept,
            "seeds": grid.seeds,
            "data": [fold.key for fold in held],
        }
        summary, per_query = _tables(grid, store, units)
        study = DepthStudy(
            summary,
            manifest(identity=grid.identity, **about, settings=stored(own)),
            per_query,
            _reliance(grid, store, units),
            curve,
            facts | {"folds": len(held), "seeds": len(grid.seeds)},
            partial(grid.ranker, store),
        )
        if out is not None:
            study.save(out, overwrite=True, titles=titles)
    return study


def _tables(grid: Grid, store: Store, units: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The summary and the per-query values. Each thinning is set against its own plain model."""
    summaries, per_query = [], []
    for kept in grid.cold_kept:
        by_fold = []
        for number, fold in grid.folds.items():
            found = [grid.measures(store, number, kept, seed) for seed in grid.seeds]
            by_fold.append(np.array([[one["values"] for one in own] for own in found]))
            named = [
                {"fold": number, "seed": seed, **label._asdict(), "cold_kept": kept}
                for seed in grid.seeds
                for label in grid.labels
            ]
            per_query.append(per_query_table(fold.evaluator, named, np.concatenate(by_fold[-1])))
        table = summarize(
            [label[:2] for label in grid.labels], np.concatenate(by_fold, -1), 0, units
        )
        strengths = [label.anchor_strength for label in grid.labels]
        # Every thinning is another chance to find a change.
        table["p_holm"] = (table["p_holm"] * len(grid.cold_kept)).clip(upper=1)
        table["anchor_strength"] = np.repeat(strengths, len(table) // len(strengths))
        summaries.append(table.assign(cold_kept=kept))
    return pd.concat(summaries, ignore_index=True), pd.concat(per_query, ignore_index=True)


def _reliance(grid: Grid, store: Store, units: np.ndarray) -> pd.DataFrame:
    """By depth, at the weakest anchor and with the most cold rows kept."""
    kept, seeds = grid.cold_kept[0], grid.seeds
    found = [grid.measures(store, fold, kept, seed) for seed in seeds for fold in grid.folds]
    places = {label.depth: place for place, label in reversed(list(enumerate(grid.labels)))}
    tables = [
        summarize_reliance([one[place] for one in found], units, len(seeds)).assign(depth=depth)
        for depth, place in sorted(places.items())
    ]
    return pd.concat(tables, ignore_index=True)


def _theory_curve(data: RankingData, rows: TrainingSet) -> pd.DataFrame | None:
    """The ridge theory's tradeoff on the same training rows, if it can be fitted to them."""
    shuffled = np.random.default_rng(0).permutation(len(rows.queries))[rows.queries.codes]
    sample = data.take(shuffled < len(rows.queries) * _ROWS_FOR_THEORY / len(data))
    try:
        problem = problem_from_data(
            sample, [rows.schema.names[c] for c in rows.no_history.features]
        )
    except InputError:
        return None
    curve = theory.pareto_curve(problem, space="prediction")
    return pd.DataFrame(dict(zip(curve._fields[:3], curve, strict=False)))


def _numbers(name: str, values: Sequence[float], most: float) -> list[float]:
    if np.ndim(values) != 1 or not len(values):
        raise InputError(f"{name} must be a list of numbers, such as [0, 0.1, 1]; got {values!r}.")
    for value in values:
        check_number(f"Each of {name}", value, 0, most)
    return sorted(set(map(float, values)))


def _seed_list(seeds: int | Sequence[int], first: int) -> list[int]:
    if np.ndim(seeds) and np.size(seeds):
        return list(dict.fromkeys(np.asarray(seeds).tolist()))
    check_number("seeds", seeds, 1, 1000, whole=True)
    return (first + np.arange(seeds)).tolist()  # type: ignore[arg-type]
