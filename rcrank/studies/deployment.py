"""One ranker deployed in the simulated marketplace, and retrained on the clicks that it causes."""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone

from rcrank.data.marketplace.world import ATTRACTION, WARM_UP_WEEKS, World, positions
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.evaluation.diagnostics import gini
from rcrank.ranker import CurriculumRanker
from rcrank.studies.inputs import joined

# A good item is in this top share by true merit. It is discovered once it has this many clicks.
GOOD_SHARE = 0.1
DISCOVERY_CLICKS = 5
DISCOVERY_WEEKS = 8


class Outcome(NamedTuple):
    """What a deployment did, week by week.

    utility : expected clicks per search, by the true grades.
    gini : the concentration of users' attention over the shelf.
    cold_attention : the share of that attention which went to items with no history.
    discovered : the share of good new items that are discovered, by weeks since their listing.
    """

    utility: Floats
    gini: Floats
    cold_attention: Floats
    discovered: Floats


class Schedule(NamedTuple):
    """Retrain every `retrain_every` weeks, on the clicks of the last `window` weeks."""

    retrain_every: int
    window: int


def deploy(policy: CurriculumRanker, world: World, schedule: Schedule) -> Outcome:
    """Take over from the incumbent in week 0, with its log and the history that it left."""
    log: deque[RankingData] = deque(maxlen=schedule.window)
    for week, history, searches, position in world.incumbent_weeks():
        if week == 0:
            break
        if week >= -schedule.window:
            log.append(world.rows(searches, history[searches.slot], position))

    ranker, discovery, weekly = clone(policy), _Discovery(world), []
    for week in range(world.market.weeks):
        if week % schedule.retrain_every == 0:
            ranker.fit(joined(list(log)))
        searches = world.traffic(week)
        past = history[searches.slot]
        scores = ranker.predict(world.rows(searches, past)).reshape(searches.slot.shape)
        position = positions(scores + 1e-9 * searches.shuffle)  # Ties fall at random.
        log.append(world.rows(searches, past, position))

        looks = world.propensity(position)
        attention = np.bincount(searches.slot.ravel(), looks.ravel(), len(history))
        utility = (looks * ATTRACTION[searches.grade]).sum(axis=1).mean()
        cold_attention = attention[history[:, 0] == 0].sum() / attention.sum()
        weekly.append((utility, gini(attention), cold_attention))
        discovery.record(week, searches.item[world.clicks(searches, position)])
        history = world.advance(history, week, searches, position)
    utilities, ginis, cold_shares = np.transpose(weekly)
    return Outcome(utilities, ginis, cold_shares, discovery.curve())


class _Discovery:
    """Kaplan and Meier's estimate, since items may leave, or the run end, before a discovery."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._good = (world.listed >= 0) & (world.merit > ndtri(1 - GOOD_SHARE))
        self._clicks = np.zeros(len(world.merit), np.int64)
        self._waiting, self._found = np.zeros((2, world.market.weeks))

    def record(self, week: int, clicked: np.ndarray) -> None:
        shelf = self._world.shelves[week + WARM_UP_WEEKS]
        waiting = shelf[self._good[shelf] & (self._clicks[shelf] < DISCOVERY_CLICKS)]
        np.add.at(self._clicks, clicked, 1)
        age = week - self._world.listed[waiting]
        np.add.at(self._waiting, age, 1)
        np.add.at(self._found, age, self._clicks[waiting] >= DISCOVERY_CLICKS)

    def curve(self) -> Floats:
        hazard = (self._found / np.maximum(self._waiting, 1))[:DISCOVERY_WEEKS]
        return 1 - np.cumprod(1 - hazard) if self._good.any() else np.full(len(hazard), np.nan)
