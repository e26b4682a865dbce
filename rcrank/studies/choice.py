"""Choose a model and a boost on validation data. Nothing here sees the test data."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rcrank.studies.candidates import Candidate
from rcrank.studies.frontier import NO_BOOST, BoostSearch, Frontier
from rcrank.studies.store import Measures

# With fewer queries in the view than this, a bootstrap's bounds cannot be trusted.
ENOUGH_QUERIES = 50
# Advice on how many queries to collect aims to detect this lead in NDCG@10, 4 times in 5.
DETECTABLE_LEAD = 0.01
_Z_SUM = 1.96 + 0.84
_USUAL_SPREAD = 0.15
_ONE_STANDARD_ERROR = 0.68
# A rival must add this share to what a boost alone gains, or the simpler model is kept.
_WORTH_A_CHANGE = 0.1


class Entry(NamedTuple):
    """A model's frontier, its best point within the budget if any, and what that is set against."""

    frontier: Frontier
    best: Frontier | None
    base: Frontier

    @property
    def shown(self) -> Frontier:
        """The best point, or else the one that loses least overall."""
        return self.best or self.frontier.point(np.nansum(self.frontier.overall, axis=1).argmax())

    @property
    def boost(self) -> float:
        return float(self.shown.boosts[0])

    @property
    def standing(self) -> tuple[bool, float]:
        merit = self.shown.view if self.best else self.shown.overall
        return self.best is not None, float(np.nansum(merit))

    @property
    def overall_lead(self) -> float:
        return float(np.nanmean(self.frontier.unboosted.overall - self.base.overall))


# The models of one seed, by candidate number. Number 0 is plain LambdaMART.
Entries = dict[int, Entry]


class Chooser:
    """The budget is set against the scores of `baseline`, or else against plain LambdaMART."""

    def __init__(self, search: BoostSearch, budget: float, baseline: Measures | None) -> None:
        self._search, self._budget = search, budget
        self._base = search.frontier(baseline, NO_BOOST) if baseline else None

    def entries(self, scores: Mapping[int, Measures]) -> Entries:
        """Each model of one seed, with the boost that it can afford."""
        base, found = self._base or self._search.frontier(scores[0], NO_BOOST), {}
        for number, own in scores.items():
            line = self._search.frontier(own)
            found[number] = Entry(
                line, self._search.best_boost(own, line, base, self._budget), base
            )
        return found

    def without_luck(self, entry: Entry, scores: Measures, repeats: Sequence[Entry]) -> Entry:
        """The best of many models looks better than it is, so believe no more than repeats show."""
        luck = entry.overall_lead - float(np.mean([one.overall_lead for one in repeats]))
        if luck <= 0:
            return entry
        best = self._search.best_boost(scores, entry.frontier, entry.base, self._budget, luck)
        return entry._replace(best=best)

    def choose(self, seeds: Sequence[Entries]) -> int | None:
        """The finalist that is expected to be best, or None if none improves on the base.

        Most rivals are no better than plain with a boost. So one must lead that by a standard
        error and by enough to matter, and its repeats must not say otherwise. Whether it has been
        shown to win is for the test data to say.
        """
        first, estimate = seeds[0], self._search.bootstrap.estimate
        by_boost = np.nanmean(first[0].shown.view - first[0].frontier.unboosted.view)

        def gains(number: int) -> np.ndarray:
            entries = [one[number] for one in seeds]
            return np.array([(e.best or e.base).view[0] - e.base.view[0] for e in entries])

        def leads(number: int) -> bool:
            lead = gains(number) - gains(0)
            own = estimate(lead[0], _ONE_STANDARD_ERROR)
            upheld = estimate(lead, _ONE_STANDARD_ERROR, seeds=True).high > 0
            return bool(own.low > 0 and own.mean > _WORTH_A_CHANGE * by_boost and upheld)

        able = [n for n in seeds[-1] if first[n].best and (n == 0 or leads(n))]
        best = max(able, key=lambda number: first[number].standing, default=None)
        return best if best is not None and np.nansum(gains(best)[0]) > 0 else None


def leaders(entries: Entries, tried: Sequence[Candidate]) -> list[int]:
    """The best setting of each method but plain, from the best method to the worst."""
    best: dict[str, int] = {}
    for number in sorted(set(entries) - {0}, key=lambda n: entries[n].standing, reverse=True):
        best.setdefault(tried[number].method, number)
    return list(best.values())


def queries_needed(entries: Entries) -> int:
    """About how many queries in the view would tell these models apart."""
    plain, *others = (entry.frontier.unboosted.view[0] for entry in entries.values())
    enough = np.count_nonzero(~np.isnan(plain)) >= 5 and others
    spread = np.median([np.nanstd(other - plain, ddof=1) for other in others]) if enough else 0
    needed = (_Z_SUM * (spread or _USUAL_SPREAD) / DETECTABLE_LEAD) ** 2
    return max(2 * ENOUGH_QUERIES, 100 * math.ceil(needed / 100))


def frontier_table(entries: Entries, tried: Sequence[Candidate]) -> pd.DataFrame:
    """Each model and boost: its relative overall loss, and its NDCG@10 in the view."""
    parts = [
        pd.DataFrame(
            {
                "method": tried[number].method,
                "setting": tried[number].setting,
                "boost": line.boosts,
                "loss": 1 - np.nanmean(line.overall, axis=1) / np.nanmean(entry.base.overall),
                "value": pd.DataFrame(line.view.T).mean(),
            }
        )
        for number, entry in entries.items()
        for line in (entry.frontier, entry.shown)
    ]
    table = pd.concat(parts).drop_duplicates(["method", "setting", "boost"])
    return table.reset_index(drop=True)
