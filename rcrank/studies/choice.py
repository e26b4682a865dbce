"""Choose a model and a boost on validation data."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rcrank.studies.candidates import Candidate
from rcrank.studies.frontier import LEVEL, BoostSearch, Frontier, point
from rcrank.studies.store import Measures

# With fewer queries in the view than this, a bootstrap's bounds cannot be trusted.
ENOUGH_QUERIES = 50
# Advice on how many queries to collect aims to detect this lead in NDCG@10, 4 times in 5.
DETECTABLE_LEAD = 0.01
_Z_SUM = 1.96 + 0.84
_USUAL_SPREAD = 0.15


class Entry(NamedTuple):
    """A candidate's frontier on validation data, and its best point within the budget, if any."""

    number: int
    candidate: Candidate
    frontier: Frontier
    best: Frontier | None

    @property
    def shown(self) -> Frontier:
        """The best point, or else the one that loses least overall."""
        least_loss = int(np.argmax(np.nansum(self.frontier.overall, axis=1)))
        return self.best or point(self.frontier, least_loss)

    @property
    def boost(self) -> float:
        return float(self.shown.boosts[0])

    @property
    def standing(self) -> tuple[bool, float]:
        merit = self.shown.view if self.best else self.shown.overall
        return self.best is not None, float(np.nansum(merit))


def weigh(
    candidates: Sequence[Candidate],
    scores: Sequence[Measures],
    search: BoostSearch,
    budget: float,
    timed: bool,
) -> list[Entry]:
    """An entry for each candidate, the first of which is plain LambdaMART.

    A lead over plain in one period may be gone in the next, as when a model has memorised the
    latest items. So on `timed` data a boost may not spend it, and must fit the budget by itself.
    """
    entries: list[Entry] = []
    for number, (candidate, own) in enumerate(zip(candidates, scores, strict=True)):
        line = search.frontier(own["full"], own["hidden"])
        plain = entries[0].frontier if entries else line
        bases = [one.overall[one.unboosted] for one in ([plain, line] if timed else [plain])]
        best = search.best_boost(own["full"], own["hidden"], line, bases, budget)
        entries.append(Entry(number, candidate, line, best))
    return entries


def choose(entries: Sequence[Entry], search: BoostSearch) -> Entry | None:
    """The best entry that earns its place, or None for plain LambdaMART with no boost.

    Out of many candidates some look best by luck. So each must gain on plain with confidence,
    and any other model must also lead plain with a boost at the same overall NDCG, at a level that
    is corrected for their number.
    """
    plain, level = entries[0].frontier, 1 - (1 - LEVEL) / max(1, len(entries) - 1)
    for entry in sorted(entries, key=lambda entry: entry.standing, reverse=True):
        if entry.best is None or not search.gain(entry.best, plain).low > 0:
            continue
        if entry.number == 0 or search.edge(entry.best, plain, level).low > 0:
            return entry
    return None


def queries_needed(entries: Sequence[Entry]) -> int:
    """About how many queries in the view would tell these models apart."""
    plain, *others = (entry.frontier.view[entry.frontier.unboosted] for entry in entries)
    enough = np.count_nonzero(~np.isnan(plain)) >= 5 and others
    spread = np.median([np.nanstd(other - plain, ddof=1) for other in others]) if enough else 0
    needed = (_Z_SUM * (spread or _USUAL_SPREAD) / DETECTABLE_LEAD) ** 2
    return max(2 * ENOUGH_QUERIES, 100 * math.ceil(needed / 100))
