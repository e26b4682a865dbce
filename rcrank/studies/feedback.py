"""The feedback loop: what each policy does to a marketplace that learns from its own clicks."""

import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone

from rcrank.data.marketplace import Market, World
from rcrank.data.marketplace.world import WARM_UP_WEEKS
from rcrank.errors import InputError, check_number
from rcrank.evaluation.intervals import MIN_UNITS, holm
from rcrank.methods import METHODS
from rcrank.parameters import stored
from rcrank.progress import progress_bar
from rcrank.ranker import CurriculumRanker
from rcrank.report import feedback as report
from rcrank.studies import deployment
from rcrank.studies.candidates import ranker_settings
from rcrank.studies.deployment import Outcome, Schedule, deploy
from rcrank.studies.seeds import over_runs
from rcrank.studies.study import Study, manifest
from rcrank.threads import thread_count

_SIZE: dict[str, Any] = {"traffic": 500, "weeks": 20}
MARKETS = {
    "busy": Market(**_SIZE),
    # Models learn from a log with almost no cold row, and then meet many.
    "opening": Market(arrival_rate=0.01, late_arrival_rate=0.2, rise_at=0.2, **_SIZE),
    # Content says next to nothing of merit and little is new, so a curriculum should not help.
    "settled": Market(arrival_rate=0.03, content_noise=10.0, drift=0.0, **_SIZE),
}
_TRIED = {name: ranker_settings(method.tried[0]) for name, method in METHODS.items()}
POLICIES = {
    name: {"curriculum_depth": 0} | changes
    for name, changes in ({"plain": {}, "boost": {"cold_boost": 0.5}} | _TRIED).items()
}
# Small, since a few thousand clicks are all there is to learn from.
SMALL_RANKER = CurriculumRanker(
    n_estimators=60, learning_rate=0.1, num_leaves=8, min_child_samples=100, max_bin=63
)


@dataclass(eq=False, repr=False)
class FeedbackStudy(Study):
    """What `feedback_loop` found.

    Attributes
    ----------
    summary : by market, policy and metric: the mean over seeds, and its change from plain.
    curves : the figures' lines with their intervals: market, policy, curve, week, value...
    runs : each metric for each seed.
    """

    curves: pd.DataFrame
    runs: pd.DataFrame

    def sentences(self) -> list[str]:
        return report.findings(self.summary)

    def plot(self) -> dict[str, Figure]:
        return report.figures(self.curves)

    def _write(self, folder: Path) -> None:
        report.write_report(folder, self.summary, self.curves, self.manifest)


def feedback_loop(
    ranker: CurriculumRanker = SMALL_RANKER,
    *,
    markets: Mapping[str, Market] = MARKETS,
    policies: Mapping[str, Mapping[str, Any]] = POLICIES,
    seeds: int = 10,
    retrain_every: int = 4,
    window: int = 8,
    n_jobs: int | None = None,
    progress: bool = False,
) -> FeedbackStudy:
    """Let each policy run each market, on the same searches and the same luck.

    Parameters
    ----------
    ranker : CurriculumRanker
        The settings that all policies share.
    markets : dict of Market
        The markets, by name.
    policies : dict of dict
        Each policy's changes to `ranker`, by name. Plain LambdaMART is always run.
    seeds : int
        How many worlds of each market to run. Intervals need 5.
    retrain_every, window : int
        Retrain after this many weeks, on this many weeks of the policy's own clicks.
    n_jobs : int, optional
        Runs at once. The results do not depend on it.
    progress : bool
        Show a progress bar.

    Returns
    -------
    FeedbackStudy
        Print it for the findings.

    Examples
    --------
    >>> small = {"small": Market(n_items=60, list_size=10, traffic=100, weeks=2)}
    >>> study = feedback_loop(markets=small, policies={"boost": {"cold_boost": 1.0}}, seeds=1)
    >>> study.summary["policy"].unique().tolist()
    ['plain', 'boost']
    """
    check_number("seeds", seeds, 1, 1000, whole=True)
    check_number("retrain_every", retrain_every, 1, whole=True)
    check_number("window", window, 1, WARM_UP_WEEKS, whole=True)
    if not isinstance(markets, Mapping) or {type(one) for one in markets.values()} != {Market}:
        raise InputError(
            "markets must name one or more markets, such as {'calm': Market(drift=0)}."
        )
    policies = {"plain": POLICIES["plain"], **policies}
    rankers = {name: clone(ranker).set_params(**changes) for name, changes in policies.items()}
    schedule = Schedule(retrain_every, window)

    def run(job: tuple[str, int, str]) -> Outcome:
        market, seed, policy = job
        seeded = clone(rankers[policy]).set_params(random_state=seed, n_jobs=1, progress=False)
        return deploy(seeded, World(markets[market], seed), schedule)

    jobs = list(product(markets, range(seeds), rankers))
    outcomes = {}
    with (
        progress_bar("Feedback loop", len(jobs), show=progress) as advance,
        warnings.catch_warnings(),
        ThreadPoolExecutor(thread_count(n_jobs)) as pool,
    ):
        warnings.filterwarnings("ignore", "No row is cold")  # Some markets are meant to have none.
        for job, outcome in zip(jobs, pool.map(run, jobs), strict=True):
            outcomes[job] = outcome
            advance(1)

    tables = []
    for market in markets:
        grid = [[outcomes[market, seed, policy] for seed in range(seeds)] for policy in rankers]
        fields = (np.array([[one[at] for one in row] for row in grid]) for at in range(4))
        tables.append(_tables(market, list(rankers), Outcome(*fields)))
    about = {
        "simulated": True,
        "seeds": seeds,
        **schedule._asdict(),
        "good_share": deployment.GOOD_SHARE,
        "discovery_clicks": deployment.DISCOVERY_CLICKS,
        "markets": {name: stored(asdict(market)) for name, market in markets.items()},
        "ranker": stored(ranker.get_params(deep=False)),
        "policies": {name: stored(changes) for name, changes in policies.items()},
    }
    summary, curves, runs = (
        pd.concat(part, ignore_index=True) for part in zip(*tables, strict=True)
    )
    return FeedbackStudy(summary, manifest(**about), curves, runs)


def _tables(market: str, policies: list[str], outcome: Outcome) -> tuple[pd.DataFrame, ...]:
    """One market's summary, curves and runs, from arrays of shape (policies, seeds, weeks)."""
    seeds = np.arange(outcome.utility.shape[1])

    def table(axes: dict[str, Any], **columns: np.ndarray) -> pd.DataFrame:
        keys = pd.DataFrame(product([market], *axes.values()), columns=["market", *axes])
        return keys.assign(**{name: column.ravel() for name, column in columns.items()})

    metrics = {
        "utility": 100 * outcome.utility.mean(axis=2),
        # The week of a discovery counts as waited, and no wait counts past the curve's end.
        "discovery_weeks": (1 - outcome.discovered).sum(axis=2) + outcome.discovered[..., -1],
        "gini": outcome.gini.mean(axis=2),
        "cold_attention": outcome.cold_attention.mean(axis=2),
    }
    values = np.stack(list(metrics.values()), axis=1)
    level, change = (over_runs(one, least=MIN_UNITS) for one in (values, values - values[0]))
    summary = table(
        {"policy": policies, "metric": metrics},
        value=level.mean,
        low=level.low,
        high=level.high,
        delta=change.mean,
        delta_low=change.low,
        delta_high=change.high,
        p_holm=holm(change.p_value),
    )

    lines = {
        "utility": 100 * (outcome.utility - outcome.utility[0]).cumsum(axis=2),
        "discovery": outcome.discovered,
        "concentration": outcome.gini,
    }
    curves = []
    for name, line in lines.items():
        mean, low, high, *_ = over_runs(line.transpose(0, 2, 1), least=MIN_UNITS)
        axes = {"policy": policies, "curve": [name], "week": range(1, line.shape[2] + 1)}
        curves.append(table(axes, value=mean, low=low, high=high))
    runs = table({"policy": policies, "metric": metrics, "seed": seeds}, value=values)
    return summary, pd.concat(curves), runs
