"""The features that come from the catalogue, and from models fitted to the log now and then.

A snapshot is fitted each time the log has grown by a fixed factor, and serves the lists that come
at least the delay later. It links items to items. Those links are applied to what the user had
clicked by the time of each list, so a user's latest clicks count at once.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from rcrank.data.ranking_data import Floats
from rcrank.logs.affinity import mean_cosine
from rcrank.logs.catalogue import LISTED
from rcrank.logs.content import Content
from rcrank.logs.impressions.features import Columns, Counts, joined
from rcrank.logs.impressions.prior import DEFAULT_STRENGTH, fitted_rates, prior_strength
from rcrank.logs.impressions.recent import Recent
from rcrank.logs.impressions.storage import Recipe
from rcrank.logs.impressions.timelines import Lists
from rcrank.logs.signals.products import Matrix, matrix, product_at
from rcrank.logs.signals.signals import Signals, SignalSettings
from rcrank.logs.signals.views import View, raw_views, unit_view

GROWTH = 1.5
_FEWEST_LISTS, _SHARE_WITHOUT_SNAPSHOT = 200, 0.05
_ROWS_TO_BLEND_ON = 100_000
_COLLABORATIVE = {"ease_score": "ease", "neighbours_score": "neighbours"}


class Found(NamedTuple):
    """Each row's features, the names of the scores among them, and the prior of its rates."""

    content: Columns
    exposure: Columns
    scores: list[str]
    prior: Floats
    strength: Floats


class Snapshot(NamedTuple):
    """What was learned by one moment.

    Attributes
    ----------
    numbers : each number of the catalogue as unit vectors, by its rank among the items shown.
    rates : each item's smoothed click-through rate.
    blend : how much each contrast adds to the chance of a click.
    lift, strength : the prior. `lift` is the rate that content predicts, over that of all items.
    """

    signals: Signals | None
    numbers: dict[str, Matrix]
    rates: Floats
    blend: dict[str, float]
    lift: Floats
    strength: float


def first_snapshot(n_lists: int) -> int:
    """After how many lists it comes. It is later in a long log, which so needs only a few."""
    sizes = (int(_FEWEST_LISTS * GROWTH**step) for step in count())
    return next(size for size in sizes if size * GROWTH > _SHARE_WITHOUT_SNAPSHOT * n_lists)


def snapshot_times(time: Floats, first: int) -> Floats:
    """The times of the lists that come just after each snapshot."""
    sizes = [first]
    while sizes[-1] < len(time):
        sizes.append(int(sizes[-1] * GROWTH))
    return time[np.array(sizes[:-1], int)]


class Snapshots:
    """`items` is the catalogue by item code. Its last row is empty, and serves the code -1."""

    def __init__(self, counts: Counts, items: pd.DataFrame, recipe: Recipe, threads: int) -> None:
        self._counts, self._items, self._recipe, self._threads = counts, items, recipe, threads
        self._times = snapshot_times(counts.log.time, recipe.first_snapshot)
        self._fitted: dict[int, Snapshot] = {}
        self._furthest, self._in_order = 0, True

    def columns(self, lists: Lists, known_until: Floats) -> Found:
        sizes, item = np.diff(lists.starts), lists.item.astype(np.int64) % len(self._items)
        wanted = matrix(np.ones(len(item)), item, lists.starts, len(self._items))
        content = {n: v[item] for one in self._content.values() for n, v in one.columns.items()}
        owners = self._recipe.owners if self._recipe.signals else []
        clicked = {o: self._recent[o].clicked(getattr(lists, o), known_until) for o in owners}
        scores: Columns = {}
        for owner, own in clicked.items():
            for name, vectors in self._vectors.items():
                cosines = mean_cosine(own, vectors, wanted, self._threads)
                scores[f"{_prefix(owner)}{name}_affinity"] = cosines
            for name in (*self._links(owner), *self._contrasts):
                scores[_prefix(owner) + name] = np.full(len(item), np.nan, np.float32)

        lift, strength = np.ones(len(item)), np.full(len(item), DEFAULT_STRENGTH)
        taste = np.zeros(len(item))
        for some, snapshot in self._serving(known_until):
            rows = slice(lists.starts[some.start], lists.starts[some.stop])
            lift[rows], strength[rows] = snapshot.lift[item[rows]], snapshot.strength
            for owner, own in clicked.items():
                when = getattr(lists, owner)[some], known_until[some]
                for name, values in self._scores(snapshot, owner, *when, own[some], wanted[some]):
                    scores[_prefix(owner) + name][rows] = values
            for name, weight in snapshot.blend.items():
                taste[rows] += weight * np.nan_to_num(scores[name][rows])
        prior = (np.repeat(self._counts.mean_rate(known_until), sizes) * lift).clip(max=0.99)
        if self._recipe.signals and self._views:
            scores["content_ctr"] = prior
        if owners and self._contrasts:
            scores |= {"taste": taste, "content_ctr_with_taste": prior + taste}
        ranked = [name for name in scores if not name.endswith(("_affinity", "_contrast"))]
        exposure = {name: scores.pop(name) for name in _COLLABORATIVE if name in scores}
        for owner, own in clicked.items():
            scores[f"{owner}_recent_clicks"] = np.repeat(np.diff(own.indptr), sizes)
        return Found(joined(content, scores), exposure, ranked, prior, strength)

    def _scores(
        self, snapshot: Snapshot, owner: str, who: np.ndarray, until: Floats, clicked: Matrix,
        wanted: Matrix,
    ) -> Iterator[tuple[str, np.ndarray]]:  # fmt: skip
        assert snapshot.signals is not None
        clicks = np.diff(clicked.indptr)
        clicks = np.repeat(np.where(clicks, clicks, np.nan), np.diff(wanted.indptr))
        for name, link in self._links(owner).items():
            total = product_at(clicked, snapshot.signals.links[link], wanted, self._threads)[0]
            yield name, total / clicks
        yield from self._contrast(snapshot, owner, who, until, wanted)

    def _contrast(
        self, snapshot: Snapshot, owner: str, who: np.ndarray, until: Floats, wanted: Matrix
    ) -> Iterator[tuple[str, np.ndarray]]:
        if self._contrasts:
            weights = self._recent[owner].contrast(who, until, snapshot.rates)
            for name, vectors in (self._vectors | snapshot.numbers).items():
                yield f"{name}_contrast", mean_cosine(weights, vectors, wanted, self._threads)

    def _blend(self, snapshot: Snapshot, moment: float) -> dict[str, float]:
        """Regress the latest clicks on the contrasts. Trees are poor at adding up weak features."""
        log, last = self._counts.log, np.searchsorted(self._counts.log.time, moment)
        first = np.searchsorted(log.starts, log.starts[last] - _ROWS_TO_BLEND_ON)
        lists, rows = Lists.of(log, np.arange(first, last))
        wanted = matrix(np.ones(len(rows)), lists.item, lists.starts, len(self._items))
        until = lists.time - self._recipe.delay
        columns: dict[str, np.ndarray] = {}
        for owner in self._recipe.owners:
            contrasts = self._contrast(snapshot, owner, getattr(lists, owner), until, wanted)
            columns |= {_prefix(owner) + name: np.nan_to_num(one) for name, one in contrasts}
        if not columns or not len(rows):
            return {}
        clicked = np.isin(rows, log.outcomes["row"][log.outcomes["time"] < moment])
        table = np.column_stack([*columns.values(), clicked - snapshot.rates[lists.item]])
        sizes = np.diff(lists.starts)
        table -= np.repeat(np.add.reduceat(table, lists.starts[:-1]) / sizes[:, None], sizes, 0)
        return dict(zip(columns, nnls(table[:, :-1], table[:, -1])[0], strict=True))

    def _links(self, owner: str) -> dict[str, str]:
        """Each score's name, and that of the links which give it."""
        collaborative = _COLLABORATIVE if owner == "user" else {}
        return collaborative | {f"{view}_score": f"{view}_ridge" for view in self._views}

    def _serving(self, known_until: Floats) -> Iterator[tuple[slice, Snapshot]]:
        """Each run of lists that has a snapshot, with the latest one that it may use."""
        edges = [*np.searchsorted(known_until, self._times), len(known_until)]
        for number in np.flatnonzero(np.diff(edges)).tolist():
            # While lists come in time order, an earlier snapshot is not needed again.
            self._in_order &= number >= self._furthest
            self._furthest = number
            if number not in self._fitted:
                self._fitted = {} if self._in_order else self._fitted
                self._fitted[number] = self._fit(self._times[number])
            yield slice(edges[number], edges[number + 1]), self._fitted[number]

    def _fit(self, moment: float) -> Snapshot:
        counts, signals, numbers = self._counts, None, {}
        shown, clicks = (np.append(t.totals(moment), 0) for t in (counts.shown, counts.clicks))
        mean, lift = counts.mean_rate(np.array([moment]))[0], np.ones(len(shown))
        strength = prior_strength(shown, clicks, mean * lift)
        if self._recipe.signals:
            sequences = self._recent["user"].clicked_by_all(moment)
            signals = Signals.of_events(sequences, False, SignalSettings(), self._threads)
            signals = signals.with_content(self._views)
            smoothed = (clicks + strength * mean) / (shown + strength)
            if guesses := list(signals.expected(smoothed).values()):
                lift = fitted_rates(np.column_stack(guesses), shown, clicks, strength, mean) / mean
                strength = prior_strength(shown, clicks, (mean * lift).clip(max=0.99))
            for name, values in self._numbers.items():
                numbers[name] = Matrix(unit_view("numbers", values[:, None], np.flatnonzero(shown)))
        rates = (clicks + strength * mean * lift) / (shown + strength)
        snapshot = Snapshot(signals, numbers, rates, {}, lift, strength)
        return snapshot._replace(blend=self._blend(snapshot, moment)) if signals else snapshot

    @cached_property
    def _vectors(self) -> dict[str, Matrix]:
        return {n: one.vectors for n, one in self._content.items() if one.vectors is not None}

    @cached_property
    def _numbers(self) -> Columns:
        numbers = {n: one.columns[n] for one in self._content.values() for n in one.numbers}
        dated = self._recipe.layout.columns.listed is not None
        return numbers | ({"item_age": self._items[LISTED].to_numpy(float)} if dated else {})

    @cached_property
    def _contrasts(self) -> list[str]:
        return [f"{name}_contrast" for name in self._vectors | self._numbers]

    @cached_property
    def _content(self) -> dict[str, Content]:
        return {one.name: one.encode(self._items[one.name]) for one in self._recipe.encoders}

    @cached_property
    def _views(self) -> dict[str, View]:
        kinds = {one.name: one.kind for one in self._recipe.encoders}
        return raw_views(self._items, kinds, self._content)

    @cached_property
    def _recent(self) -> dict[str, Recent]:
        log = self._counts.log
        # A guest's list stands for a user: its clicks still show which items go together.
        guests = len(log.user.ids) + np.arange(len(log.time))
        owners = {"user": np.where(log.user.codes < 0, guests, log.user.codes)}
        owners |= {"query": log.query.codes} if "query" in self._recipe.owners else {}
        return {name: Recent(log, who, len(self._items)) for name, who in owners.items()}


def _prefix(owner: str) -> str:
    return "" if owner == "user" else f"{owner}_"
