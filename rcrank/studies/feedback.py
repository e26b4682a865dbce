"""The feedback loop: what each policy does to a marketplace that learns from its own clicks."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone

from rcrank.data.marketplace import Market, World
from rcrank.data.marketplace.world import WARM_UP_WEEKS
from rcrank.errors import InputError, check_number
from rcrank.evaluation.intervals import Bootstrap, holm
from rcrank.files import PathLike, atomic_folder
from rcrank.progress import progress_bar
from rcrank.ranker import CurriculumRanker
from rcrank.report import feedback as report
from rcrank.report.csv import write_csv
from rcrank.studies import deployment
from rcrank.studies.deployment import Outcome, Schedule, deploy
from rcrank.threads import thread_count
from rcrank.training.stored_settings import to_json
from rcrank.training.tdro import TDRO

_SIZE: dict[str, Any] = {"traffic": 500, "weeks": 20}
MARKETS = {
    "busy": Market(**_SIZE),
    # Models learn from a log with almost no cold row, and then meet many.
    "opening": Market(arrival_rate=0.01, late_arrival_rate=0.2, rise_at=0.2, **_SIZE),
    # Content says next to nothing of merit and little is new, so a curriculum should not help.
    "settled": Market(arrival_rate=0.03, content_noise=10.0, drift=0.0, **_SIZE),
}
POLICIES: dict[str, dict[str, Any]] = {
    "plain": {"curriculum_depth": 0},
    "boost": {"curriculum_depth": 0, "cold_boost": 0.5},
    "content-only": {"curriculum_depth": 1.0},
    "dropout": {"curriculum_depth": 0, "exposure_dropout": 0.2},
    "curriculum": {"curriculum_depth": None},
    "gate": {"curriculum_depth": None, "anchor": "gate"},
    "recency": {"curriculum_depth": 0, "recency_half_life": 0.5},
    "s-dro": {"curriculum_depth": 0, "reweighting": TDRO(shift_strength=0)},
}
# Small, since a few thousand clicks are all there is to learn from.
SMALL_RANKER = CurriculumRanker(
    n_estimators=60, learning_rate=0.1, num_leaves=8, min_child_samples=100, max_bin=63
)


@dataclass(frozen=True, eq=False, repr=False)
class FeedbackStudy:
    """What `feedback_loop` found.

    Attributes
    ----------
    summary : by market, policy and metric: the mean over seeds, and its change from plain.
    curves : the figures' lines with their intervals: market, policy, curve, week, value...
    runs : each metric for each seed.
    manifest : the settings and versions.
    """

    summary: pd.DataFrame
    curves: pd.DataFrame
    runs: pd.DataFrame
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        return "\n".join(report.findings(self.summary))

    def plot(self) -> dict[str, Figure]:
        """The figures by name: utility, discovery and concentration."""
        return report.figures(self.curves)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write the tables, the figures, `manifest.json` and `report.html`."""
        with atomic_folder(folder, overwrite=overwrite) as scratch:
            for name in ("summary", "curves", "runs"):
                write_csv(getattr(self, name), scratch / f"{name}.csv")
            (scratch / "manifest.json").write_text(json.dumps(self.manifest, indent=2) + "\n")
            report.write_report(scratch, self.summary, self.curves, self.manifest)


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
    ranker : the settings that all policies share.
    markets : markets by name.
    policies : each policy's changes to `ranker`, by name. Plain LambdaMART is always run.
    seeds : how many worlds of each market. Intervals need 5, and a verdict on seven rivals 10.
    retrain_every, window : retrain this often, on this many weeks of the policy's own clicks.
    n_jobs : runs at once. The results do not depend on it.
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
        ThreadPoolExecutor(thread_count(n_jobs)) as pool,
    ):
        for job, outcome in zip(jobs, pool.map(run, jobs), strict=True):
            outcomes[job] = outcome
            advance(1)

    tables = []
    for market in markets:
        grid = [[outcomes[market, seed, policy] for seed in range(seeds)] for policy in rankers]
        fields = (np.array([[one[at] for one in row] for row in grid]) for at in range(4))
        tables.append(_tables(market, list(rankers), Outcome(*fields)))
    manifest = {
        "simulated": True,
        "seeds": seeds,
        **asdict(schedule),
        "good_share": deployment.GOOD_SHARE,
        "discovery_clicks": deployment.DISCOVERY_CLICKS,
        "markets": {name: _plain(asdict(market)) for name, market in markets.items()},
        "ranker": _plain(ranker.get_params(deep=False)),
        "policies": {name: _plain(changes) for name, changes in policies.items()},
        "versions": {name: version(name) for name in ("rcrank", "lightgbm", "numpy")},
    }
    summary, curves, runs = (
        pd.concat(part, ignore_index=True) for part in zip(*tables, strict=True)
    )
    return FeedbackStudy(summary, curves, runs, manifest)


def _tables(market: str, policies: list[str], outcome: Outcome) -> tuple[pd.DataFrame, ...]:
    """One market's summary, curves and runs, from arrays of shape (policies, seeds, weeks)."""
    seeds = np.arange(outcome.utility.shape[1])
    bootstrap = Bootstrap(seeds)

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
    level, change = bootstrap.estimate(values), bootstrap.estimate(values - values[0])
    change.p_value[0] = np.nan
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
        mean, low, high, *_ = bootstrap.estimate(line.transpose(0, 2, 1))
        axes = {"policy": policies, "curve": [name], "week": range(1, line.shape[2] + 1)}
        curves.append(table(axes, value=mean, low=low, high=high))
    runs = table({"policy": policies, "metric": metrics, "seed": seeds}, value=values)
    return summary, pd.concat(curves), runs


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: to_json(value) for name, value in settings.items()}
