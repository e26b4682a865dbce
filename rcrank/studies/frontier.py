"""What a boost buys and costs for one model, and how that compares with boosting plain."""

from typing import NamedTuple

import numpy as np

from rcrank.data.ranking_data import Floats, Mask
from rcrank.evaluation.intervals import Bootstrap, Estimate
from rcrank.evaluation.views import Evaluator

# In standard deviations of the scores within a query. A negative boost can buy overall NDCG back.
_STEPS = np.concatenate([[-0.5, -0.25, -0.1], 3 * np.linspace(0, 1, 16) ** 2, [4, 6, 12]])
_REFINEMENTS = 4
# Bounds are one-sided at 95%, which is either end of a 90% interval.
LEVEL = 0.90


class Frontier(NamedTuple):
    """Per-query NDCG@10, overall and in the chosen view: a row for each boost, ascending."""

    boosts: Floats
    overall: Floats
    view: Floats

    @property
    def unboosted(self) -> int:
        return int(np.argmin(np.abs(self.boosts)))


class BoostSearch:
    """Measures boosted models on one held-out set, overall and in one other view."""

    def __init__(self, evaluator: Evaluator, cold_rows: Mask, boostable: bool) -> None:
        self._judge, self._cold, self._boostable = evaluator, cold_rows, boostable
        self.bootstrap = Bootstrap(evaluator.units)

    def frontier(self, scores: Floats, hidden: Floats, boosts: Floats | None = None) -> Frontier:
        if boosts is None:
            queries = self._judge.queries
            means = np.bincount(queries.codes, scores) / queries.sizes
            spread = np.std(scores - means[queries.codes]) or 1.0
            boosts = _STEPS * spread if self._boostable else np.zeros(1)
        values = [self._judge.per_query(scores + boost * self._cold, hidden) for boost in boosts]
        overall, view = np.array(values)[:, :, 0].swapaxes(0, 1)
        return Frontier(boosts, overall, view)

    def affordable(self, frontier: Frontier, plain: Floats, budget: float) -> Mask:
        """For each boost, whether its overall loss is within the budget with 95% confidence."""
        excess = self.bootstrap.estimate((1 - budget) * plain - frontier.overall, LEVEL)
        unchanged = ~np.nan_to_num(plain - frontier.overall).any(axis=1)
        return (excess.high <= 0) | unchanged

    def best_boost(
        self, scores: Floats, hidden: Floats, frontier: Frontier, bases: list[Floats], budget: float
    ) -> Frontier | None:
        """The best point in the view that is affordable against all `bases`, between the steps."""
        best = self._best(frontier, bases, budget)
        if best is not None and best + 1 < len(frontier.boosts):
            low, high = frontier.boosts[best : best + 2]
            finer = np.linspace(low, high, _REFINEMENTS + 1, endpoint=False)
            frontier = self.frontier(scores, hidden, finer)
            best = self._best(frontier, bases, budget)
        return None if best is None else point(frontier, best)

    def gain(self, model: Frontier, plain: Frontier, level: float = LEVEL) -> Estimate:
        """One point's lead in the view over plain with no boost."""
        return self.bootstrap.estimate(model.view[0] - plain.view[plain.unboosted], level)

    def edge(self, model: Frontier, plain: Frontier, level: float = LEVEL) -> Estimate:
        """One point's lead in the view over plain, boosted to the same overall NDCG.

        The boost is matched anew in each resample, so the interval covers that step too.
        """
        if len(plain.boosts) == 1:
            return self.gain(model, plain, level)
        values = np.array(
            [np.vstack([model.overall, plain.overall]), np.vstack([model.view, plain.view])]
        )
        drawn = self.bootstrap.resample(values).transpose(2, 0, 1)
        leads = np.array([_lead(*means) for means in drawn if not np.isnan(means).any()])
        if not len(leads):
            return Estimate(*np.full(5, np.nan))
        low, high = np.quantile(leads, [(1 - level) / 2, (1 + level) / 2])
        tail = (1 + min((leads <= 0).sum(), (leads >= 0).sum())) / (1 + len(leads))
        return Estimate(_lead(*np.nanmean(values, axis=2)), low, high, min(1.0, 2 * tail), 0)

    def _best(self, frontier: Frontier, bases: list[Floats], budget: float) -> int | None:
        allowed = np.flatnonzero(np.all([self.affordable(frontier, b, budget) for b in bases], 0))
        if not len(allowed):
            return None
        allowed = allowed[np.argsort(np.abs(frontier.boosts[allowed]))]  # A tie takes the least.
        return int(allowed[np.argmax(np.nansum(frontier.view[allowed], axis=1))])


def point(frontier: Frontier, index: int) -> Frontier:
    return Frontier(frontier.boosts[[index]], frontier.overall[[index]], frontier.view[[index]])


def _lead(overall: Floats, view: Floats) -> float:
    """The first entry's lead over the most that the others, plain's boosts, give at its cost."""
    # From the largest boost down to the one that is best overall, skipping any that do worse.
    ceiling = np.maximum.accumulate(overall[:0:-1])
    end = np.argmax(ceiling) + 1
    return float(view[0] - np.interp(overall[0], ceiling[:end], view[:0:-1][:end]))
