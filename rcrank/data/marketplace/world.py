"""The market mechanism: items arrive, users search, and what they are shown becomes history."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from rcrank.data.marketplace.settings import Market
from rcrank.data.propensity import examination
from rcrank.data.ranking_data import Floats, Ints, Mask, RankingData
from rcrank.errors import check_number

START = 1_704_067_200  # 2024-01-01, in seconds since the epoch.
WEEK = 7 * 24 * 3600
WARM_UP_WEEKS = 15

KINDS = ("books", "clothes", "games", "garden", "music", "tools")
KIND_SHARES = (0.3, 0.22, 0.17, 0.13, 0.1, 0.08)
_KIND_CENTRES = 1.6 * np.vstack([np.eye(3), -np.eye(3)])
_KIND_SPREAD = 0.4  # With the centres, this gives each style a variance of about 1.

# Merit has variance 1: as much as personal taste and fashion together.
_TASTE, _WHIM, _MATCH_NOISE = 0.7, 0.5, 0.5
GRADE_SHARES = np.array([0.55, 0.25, 0.12, 0.055, 0.025])
_GRADE_CUTS = ndtri(GRADE_SHARES.cumsum()[:-1]) * np.sqrt(1 + 2 * _TASTE**2 + _WHIM**2)
# The chance of a click on a row that is looked at, by grade. It is linear in NDCG's gain.
ATTRACTION = 0.05 + 0.9 * (2.0 ** np.arange(5) - 1) / 15
# A row loads, and counts as an impression, up to this many times as often as it is looked at.
_LOADS_PER_LOOK = 3

CONTENT = {
    "match": "fit to the user's standing taste",
    "photo_score": "photo quality",
    "text_score": "description quality",
    "seller_score": "seller rating",
    "style_1": "style, first axis",
    "style_2": "style, second axis",
    "style_3": "style, third axis",
}
EXPOSURE = {
    "impressions": "impressions so far",
    "clicks": "clicks so far",
    "recent_clicks": "clicks last week",
    "click_rate": "clicks per impression",
}


@dataclass(frozen=True, eq=False)
class Searches:
    """Searches (rows) and their candidates (columns).

    All chance is drawn here, before any ranking, so every policy meets the same luck.
    """

    when: Floats  # In weeks since the log began.
    user: Ints
    slot: Ints  # The candidate's place on the shelf.
    item: Ints
    match: Floats
    grade: Ints
    shuffle: Floats  # Uniform draws: for the ranking's own noise, for looking, for clicking.
    look: Floats
    click: Floats


class World:
    """One draw of a market: its items, users and fashion.

    A history is an array of impressions, clicks and recent clicks for each slot of the shelf.

    Attributes
    ----------
    shelves : the item in each slot, for each week from the start of the warm-up.
    merit, kind, listed : each item's true merit, its index in `KINDS`, and its first week.
    content : each item's content features.
    """

    def __init__(self, market: Market, seed: int = 0) -> None:
        check_number("seed", seed, 0, whole=True)
        self.market, self.seed = market, seed
        rng = np.random.default_rng([seed, 0])
        self._fashions = np.linalg.qr(rng.normal(size=(3, 2)))[0].T
        tastes = rng.normal(size=(market.n_users, 3))
        self._tastes = tastes / np.linalg.norm(tastes, axis=1, keepdims=True)

        weeks = np.arange(-WARM_UP_WEEKS, market.weeks)
        rate = np.full(len(weeks), float(market.arrival_rate))
        if market.late_arrival_rate is not None:
            rate[weeks >= market.rise_at * market.weeks] = market.late_arrival_rate
        rate[0] = 1
        # Items leave at random, so neither age nor coldness says anything about merit.
        self._is_new = rng.random((len(weeks), market.n_items)) < rate[:, None]
        numbered = (self._is_new.cumsum() - 1).reshape(self._is_new.shape)
        self.shelves = np.maximum.accumulate(numbered * self._is_new)
        self.listed = np.repeat(weeks, self._is_new.sum(axis=1))

        count = len(self.listed)
        self.merit = rng.normal(size=count)
        self.kind = rng.choice(len(KINDS), count, p=KIND_SHARES)
        self._style = _KIND_CENTRES[self.kind] + _KIND_SPREAD * rng.normal(size=(count, 3))
        signs = self.merit[:, None] + market.content_noise * rng.normal(size=(count, 3))
        self.content = np.hstack([signs, self._style])

    def fashion(self, when: Floats) -> Floats:
        """The style that everyone likes at these times. It turns, and keeps its strength."""
        angle = self.market.drift * np.pi / 2 * np.maximum(when, 0) / self.market.weeks
        return np.column_stack([np.cos(angle), np.sin(angle)]) @ self._fashions

    def search(self, when: Floats, rng: np.random.Generator) -> Searches:
        """A search by a random user at each of these times, with candidates drawn at random."""
        market = self.market
        shape = (len(when), market.list_size)
        # One candidate from each stretch of the shelf, so that no item comes twice.
        edges = np.arange(market.list_size + 1) * market.n_items // market.list_size
        slot = edges[:-1] + (rng.random(shape) * np.diff(edges)).astype(np.int64)
        item = self.shelves[_weeks(when)[:, None] + WARM_UP_WEEKS, slot]
        user = rng.integers(market.n_users, size=len(when))
        style = self._style.take(item, axis=0)
        fit = np.einsum("qis,qs->qi", style, self._tastes[user])
        vogue = np.einsum("qis,qs->qi", style, self.fashion(when))
        utility = self.merit[item] + _TASTE * (fit + vogue) + _WHIM * rng.normal(size=shape)
        match = fit + _MATCH_NOISE * rng.normal(size=shape)
        grade = np.searchsorted(_GRADE_CUTS, utility)
        return Searches(when, user, slot, item, match, grade, *rng.random((3, *shape)))

    def traffic(self, week: int) -> Searches:
        """The searches that build this week's history."""
        rng = np.random.default_rng([self.seed, 1, week + WARM_UP_WEEKS])
        return self.search(week + np.sort(rng.random(self.market.traffic)), rng)

    def propensity(self, position: Ints) -> Floats:
        places = np.arange(1, self.market.list_size + 1)
        return examination(places, self.market.position_decay)[position - 1]

    def clicks(self, searches: Searches, position: Ints, signal: float = 1.0) -> Mask:
        """The rows that are looked at and liked; all but `signal` of the liking is at random."""
        attraction = signal * ATTRACTION + (1 - signal) * (ATTRACTION @ GRADE_SHARES)
        looked = searches.look < self.propensity(position)
        return looked & (searches.click < attraction[searches.grade])

    def advance(self, history: Floats, week: int, searches: Searches, position: Ints) -> Floats:
        """Next week's history, after this week's searches were shown at these positions."""
        loaded = searches.look < _LOADS_PER_LOOK * self.propensity(position)
        clicked = self.clicks(searches, position, self.market.history_signal)
        impressions, clicks = (
            np.bincount(searches.slot[rows], minlength=len(history)) for rows in (loaded, clicked)
        )
        updated = np.column_stack([history[:, 0] + impressions, history[:, 1] + clicks, clicks])
        if week + 1 < self.market.weeks:
            updated[self._is_new[week + 1 + WARM_UP_WEEKS]] = 0
        return updated

    def incumbent_weeks(self) -> Iterator[tuple[int, Floats, Searches, Ints]]:
        """Each week under the incumbent, warm-up first: opening history, searches, positions."""
        history = np.zeros((self.market.n_items, 3))
        for week in range(-WARM_UP_WEEKS, self.market.weeks):
            searches = self.traffic(week)
            position = incumbent(searches, history[searches.slot])
            yield week, history, searches, position
            history = self.advance(history, week, searches, position)

    def incumbent_history(self, searches: Searches) -> Floats:
        """Each candidate's history under the incumbent, as of the start of its search's week."""
        return self._histories[_weeks(searches.when)[:, None], searches.slot]

    @cached_property
    def _histories(self) -> Floats:
        return np.stack([history for week, history, *_ in self.incumbent_weeks() if week >= 0])

    def rows(self, searches: Searches, past: Floats, position: Ints | None = None) -> RankingData:
        """One row for each candidate, with the history `past`.

        The label is the true grade or, given positions, the click.
        """
        item, counts = searches.item.ravel(), past.reshape(-1, 3)
        rate = counts[:, 1] / np.maximum(counts[:, 0], 1)
        matrix = np.column_stack([searches.match.ravel(), self.content[item], counts, rate])
        label = searches.grade if position is None else self.clicks(searches, position)
        size = self.market.list_size
        return RankingData(
            X=pd.DataFrame(matrix.astype(np.float32), columns=[*CONTENT, *EXPOSURE]),
            y=label.ravel().astype(float),
            qid=np.arange(len(item)) // size,
            item=item,
            time=np.repeat(to_epoch(searches.when), size),
            position=None if position is None else position.ravel().astype(float),
            propensity=None if position is None else self.propensity(position).ravel(),
            exposure=tuple(EXPOSURE),
            descriptions=CONTENT | EXPOSURE,
            simulated=True,
        )


def incumbent(searches: Searches, past: Floats) -> Ints:
    """Positions from the ranker that the market had first: by clicks so far, with much noise."""
    return positions(np.log1p(past[..., 1]) + 3 * searches.shuffle)


def positions(scores: Floats) -> Ints:
    """Each candidate's position when its search is sorted by score, 1 being the top."""
    position = np.empty(scores.shape, np.int64)
    np.put_along_axis(position, np.argsort(-scores), np.arange(1, scores.shape[1] + 1), axis=1)
    return position


def to_epoch(when: np.ndarray) -> Floats:
    """Weeks since the log began, as whole seconds since the epoch."""
    return START + np.floor(when * float(WEEK))


def _weeks(when: Floats) -> Ints:
    return np.floor(when).astype(np.int64)
