"""What a boost buys and costs for one model, and how that compares with boosting plain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats
from rcrank.evaluation.intervals import Bootstrap, Estimate
from rcrank.studies.inputs import EvalSet
from rcrank.studies.seeds import over_runs
from rcrank.studies.store import Measures

# In standard deviations of the scores within a query. A negative boost can buy overall NDCG back.
_STEPS = np.concatenate([[-0.5, -0.25, -0.1], 3 * np.linspace(0, 1, 16) ** 2, [4, 6, 12]])
_REFINEMENTS = 4
# Bounds are one-sided at 95%, which is either end of a 90% interval.
_BOUND = 0.90
_PERIODS = 6
NO_BOOST = np.zeros(1)


class Frontier(NamedTuple):
    """Per-query NDCG@10, overall and in the chosen view: a row for each boost, ascending."""

    boosts: Floats
    overall: Floats
    view: Floats

    def point(self, index: int | np.integer) -> Frontier:
        return Frontier(*(part[[int(index)]] for part in self))

    @property
    def unboosted(self) -> Frontier:
        return self.point(np.argmin(np.abs(self.boosts)))


class BoostSearch:
    """Measures boosted models on one held-out set, overall and in one other view."""

    def __init__(self, held: EvalSet, boostable: bool) -> None:
        self._evaluator, self._cold, self._boostable = held.evaluator, held.cold.rows, boostable
        self.bootstrap = Bootstrap(held.evaluator.units)
        self._periods = None
        if held.time is not None:
            queries = held.evaluator.queries
            order = pd.Series(held.time[queries.order[queries.starts[:-1]]]).rank(method="first")
            self._periods = (order.to_numpy() - 1) * _PERIODS // len(order)

    def frontier(self, scores: Measures, boosts: Floats | None = None) -> Frontier:
        full, hidden = scores["full"], scores.get("hidden")
        if boosts is None:
            queries = self._evaluator.queries
            means = np.bincount(queries.codes, full) / queries.sizes
            spread = np.std(full - means[queries.codes]) or 1.0
            boosts = _STEPS * spread if self._boostable else NO_BOOST
        values = [self._evaluator.per_query(full + boost * self._cold, hidden) for boost in boosts]
        overall, view = np.array(values)[:, :, 0].swapaxes(0, 1)
        return Frontier(boosts, overall, view)

    def best_boost(
        self, scores: Measures, frontier: Frontier, base: Frontier, budget: float, luck: float = 0
    ) -> Frontier | None:
        """The best point in the view that loses at most `budget` of `base`'s overall NDCG.

        `luck` is the part of the model's own overall NDCG that is not believed.
        """
        own = frontier.unboosted.overall
        floors = [(1 - budget) * base.overall + luck]
        lead = np.nanmean(own - base.overall) - luck
        if self._periods is not None and lead > 0:
            # A lead can fade, as when a model has memorised the latest items: spend only half.
            floors.append((1 - budget) * own - lead / 2)
        best = self._best(frontier, floors)
        if best is not None and best + 1 < len(frontier.boosts):
            low, high = frontier.boosts[best : best + 2]
            finer = np.linspace(low, high, _REFINEMENTS + 1, endpoint=False)
            frontier = self.frontier(scores, finer)
            best = self._best(frontier, floors)
        return None if best is None else frontier.point(best)

    def bound(self, values: Floats) -> Floats:
        """What each row's mean over queries stays under on the next data, with 95% confidence."""
        found = self.bootstrap.estimate(values, _BOUND)
        reach = found.high - found.mean
        if self._periods is not None:
            # The queries of one period share its new items, so periods differ by more than chance.
            means = pd.DataFrame(values.T).groupby(self._periods).mean().to_numpy().T
            by_period = over_runs(means, _BOUND, least=_PERIODS)
            reach = np.fmax(reach, by_period.high - by_period.mean)
        # The next data has as much luck of its own as this has, which doubles the variance.
        return found.mean + np.sqrt(2) * reach

    def edge(self, models: Sequence[Frontier], plains: Sequence[Frontier]) -> Estimate:
        """A method's mean lead in the view over plain, boosted to the same overall NDCG.

        There is a point and a plain frontier for each seed. The boost is matched anew in each
        resample of the queries, so the interval covers that step, the queries and the seeds.
        """
        pairs = list(zip(models, plains, strict=True))
        gains = np.array([model.view[0] - plain.unboosted.view[0] for model, plain in pairs])
        gain = self.bootstrap.estimate(gains, seeds=True)
        if not self._boostable or np.isnan(gain.low):
            return gain
        leads, drawn = [], []
        for model, plain in pairs:
            values = np.concatenate([model[1:], plain[1:]], axis=1)
            leads.append(_lead(*np.nanmean(values, axis=2, keepdims=True))[0])
            drawn.append(_lead(*self.bootstrap.resample(values)))
        draws = pd.Series(np.mean(drawn, axis=0)).dropna().to_numpy()
        # Plain's curve bends, so noise alone moves the draws. Centre them on what was measured.
        draws = draws - draws.mean() + np.mean(leads)
        if (seeds := len(leads)) > 1:
            noise = np.random.default_rng(0).standard_t(seeds - 1, len(draws))
            draws += noise * np.std(leads, ddof=1) / np.sqrt(seeds)
        tail = (1 + min((draws <= 0).sum(), (draws >= 0).sum())) / (1 + len(draws))
        p_value = np.where(np.isnan(gain.p_value), np.nan, min(1.0, 2 * tail))
        low, high = np.quantile(draws, [0.025, 0.975])
        return Estimate(np.mean(leads, axis=0), low, high, p_value, gain.queries)

    def _best(self, frontier: Frontier, floors: list[Floats]) -> int | None:
        # Ranking just as the base does is safe, however few the queries are.
        excess = [floor - frontier.overall for floor in floors]
        safe = [(self.bound(one) <= 0) | (np.nanmax(one, axis=1) <= 0) for one in excess]
        allowed = np.flatnonzero(np.all(safe, axis=0))
        if not len(allowed):
            return None
        allowed = allowed[np.argsort(np.abs(frontier.boosts[allowed]))]  # A tie takes the least.
        return int(allowed[np.argmax(np.nansum(frontier.view[allowed], axis=1))])


def _lead(overall: Floats, view: Floats) -> Floats:
    """By column, the first row's lead over what the others, plain's boosts, give at its cost."""
    # From the largest boost down to the one that is best overall, skipping any that do worse.
    ceiling, values = np.maximum.accumulate(overall[:0:-1]), view[:0:-1]
    target, each = overall[0].clip(ceiling[0], ceiling[-1]), np.arange(overall.shape[1])
    right = (ceiling < target).sum(axis=0)
    left = np.maximum(right - 1, 0)
    width = ceiling[right, each] - ceiling[left, each]
    part = (target - ceiling[left, each]) / np.where(width > 0, width, 1)
    return view[0] - (1 - part) * values[left, each] - part * values[right, each]
