"""The TDRO paper's protocol: rank the whole catalogue for each user, a block of users at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.errors import InputError, check_choice, check_number
from rcrank.evaluation.fitted import Fitted, fitted
from rcrank.evaluation.intervals import Bootstrap
from rcrank.logs.affinity import Tastes
from rcrank.logs.catalogue import LISTED
from rcrank.logs.history import History
from rcrank.logs.storage import load_history
from rcrank.progress import progress_bar

ITEM_SETS = ("all", "warm", "cold")
SHIFT_GROUPS = ("users, low shift", "users, medium shift", "users, high shift")
POPULARITY_GROUPS = tuple(f"items, popularity {number}" for number in (1, 2, 3, 4))
SLICES = (*ITEM_SETS, *SHIFT_GROUPS, *POPULARITY_GROUPS)
_ROWS_AT_ONCE = 200_000


def full_ranking(
    ranker: Any,
    prepared: Any,
    part: str = "test",
    k: int = 20,
    users: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Recall@k and NDCG@k over all, warm and cold items, and by user and item group.

    `prepared` is what `prepare` returned, or its folder. `ranker` may be "popularity". `users`
    limits the work to a seeded sample. The table has slice, metric, value, low, high and users.
    """
    protocol = Protocol(prepared, part, k, users)
    table = protocol.summarize(protocol.measure(ranker, progress=progress))
    table.attrs = {"cold_rule": "its item is absent from training"}
    return table


class Protocol:
    """Features are frozen at the end of training, and an item with no event by then is cold.

    A user's relevant items are their positives in `part`. Items that they had before it are
    not ranked. With `cold_only`, only cold items are ranked, which is much less work.
    """

    def __init__(
        self,
        prepared: Any,
        part: str = "test",
        k: int = 20,
        users: int | None = None,
        cold_only: bool = False,
    ) -> None:
        check_choice("part", part, ("valid", "test"))
        check_number("k", k, 1, whole=True)
        history: History = getattr(prepared, "history", None) or load_history(prepared)
        self._history, self.k, log = history, k, history.log
        self._frozen, second = history.recipe.split_times
        start, stop = (self._frozen, second) if part == "valid" else (second, log.time[-1] + 1)
        cold = log.first_event >= self._frozen
        listed = (log.first_event < stop) | ~(history.catalogue[LISTED].to_numpy() >= stop)
        self._items = np.flatnonzero(listed & (cold | (not cold_only)))
        self._cold = cold[self._items]

        def pairs(events: Mask) -> sparse.csr_array:
            places = log.user[events], log.item[events]
            shape = len(log.users), len(log.items)
            return sparse.csr_array((np.ones(events.sum(), bool), places), shape)[:, self._items]

        past = pairs(log.time < start)
        relevant = pairs(log.positive & (log.time >= start) & (log.time < stop)) > past
        self.users = np.flatnonzero(relevant.sum(axis=1))
        if not len(self.users):
            raise InputError(f"No user has a new item in the {part} part. Check the split times.")
        if users is not None:
            check_number("users", users, 1, whole=True)
            self.users = np.sort(np.random.default_rng(0).permutation(self.users)[:users])
        self._popularity = _quantiles(-relevant.sum(axis=0), len(POPULARITY_GROUPS), weighed=True)
        self._past, self._relevant = past[self.users], relevant[self.users]

    def measure(self, ranker: Any, progress: bool = False) -> Floats:
        """Values of shape (slices, 2, users): recall, then NDCG; NaN where a user has no say."""
        values = np.full((len(SLICES), 2, len(self.users)), np.nan)
        sets = np.ones(len(self._cold), bool), ~self._cold, self._cold
        with progress_bar("Ranking", len(self.users), show=progress) as advance:
            for place, scores in enumerate(self._scores(ranker)):
                unseen = np.ones(len(scores), bool)
                unseen[_row(self._past, place)] = False
                relevant = _row(self._relevant, place)
                for number, members in enumerate(sets):
                    own = relevant[members[relevant]]
                    if not len(own):
                        continue
                    credit = self._credit(scores[members & unseen], scores[own])
                    values[number, :, place] = self._normalized(credit)
                    groups = self._popularity[own] if number == 0 else own[:0]
                    for group in np.unique(groups):
                        slot = SLICES.index(POPULARITY_GROUPS[group])
                        values[slot, :, place] = self._normalized(credit[:, groups == group])
                advance(1)
        shift = self._shift_groups()
        for group, name in enumerate(SHIFT_GROUPS):
            values[SLICES.index(name)] = np.where(shift == group, values[0], np.nan)
        return values

    def summarize(self, values: Floats) -> pd.DataFrame:
        """Means over users with their intervals, and the popularity group that is served worst."""
        found = Bootstrap(self.users).estimate(values)
        keys = [(name, f"{metric}@{self.k}") for name in SLICES for metric in ("recall", "ndcg")]
        columns = {"value": found.mean, "low": found.low, "high": found.high}
        table = pd.DataFrame(keys, columns=["slice", "metric"]).assign(
            **{name: column.ravel() for name, column in columns.items()},
            users=found.queries.ravel(),
        )
        groups = table[table["slice"].isin(POPULARITY_GROUPS)].dropna(subset="value")
        worst = groups.loc[groups.groupby("metric", sort=False)["value"].idxmin()]
        return pd.concat([table, worst.assign(slice="items, worst group")], ignore_index=True)

    def _scores(self, ranker: Any) -> Iterator[Floats]:
        """Each user's score for each item."""
        history, items = self._history, self._items
        shared = history.item_columns(items, np.full(len(items), self._frozen))
        if isinstance(ranker, str):
            check_choice("A ranker given by name", ranker, ["popularity"])
            yield from (shared["item_events"] for _ in self.users)
            return
        own: Fitted = fitted(ranker)
        names = own.model.schema.names
        first = history.rows(self.users[:1], np.array([self._frozen]), items[None])
        step = min(len(self.users), max(1, _ROWS_AT_ONCE // len(items)))
        # The item's own features are laid down once; each block rewrites only the user's.
        matrix = np.tile(own.model.schema.encode(first).T, step).T
        for users in np.split(self.users, range(step, len(self.users), step)):
            block, times = matrix[: len(users) * len(items)], np.full(len(users), self._frozen)
            candidates = np.tile(items, (len(users), 1))
            for name, column in history.user_columns(users, times, candidates).items():
                if name in names:
                    block[:, names.index(name)] = column
            yield from own.model.score(block, threads=own.threads).reshape(len(users), -1)

    def _credit(self, ranked: Floats, relevant: Floats) -> Floats:
        """Each relevant item's chance of a top place, and its mean discount, over tied orders."""
        k = min(self.k, len(ranked))
        top = np.sort(ranked[ranked >= np.partition(ranked, -k)[-k]])
        above, through = (len(top) - np.searchsorted(top, relevant, s) for s in ("right", "left"))
        first, last = np.minimum(above, k), np.minimum(through, k)
        ideal = _summed_discounts(k)
        return np.array([last - first, ideal[last] - ideal[first]]) / np.maximum(through - above, 1)

    def _normalized(self, credit: Floats) -> tuple[float, float]:
        return credit[0].mean(), credit[1].sum() / _summed_discounts(min(self.k, len(credit[0])))[
            -1
        ]

    def _shift_groups(self) -> Ints:
        """Thirds of users by how far their items' mean content moved since training; else -1."""
        history = self._history
        before = Tastes(history.log, self.users, np.full(len(self.users), self._frozen)).chosen
        after = self._relevant.astype(float)
        before, after = (
            sparse.diags_array(1 / np.maximum(rows.sum(axis=1), 1)) @ rows
            for rows in (before, after)
        )
        distance = np.zeros(len(self.users))
        for content in history.content.values():
            parts: Sequence[Any] = [
                sparse.csr_array(
                    pd.Series(content.columns[name]).rank(pct=True).fillna(0.5).to_frame()
                )
                for name in content.numbers
            ]
            for vectors in parts if content.vectors is None else [*parts, content.vectors]:
                distance += (before @ vectors - after @ vectors[self._items]).power(2).sum(axis=1)
        groups, known = np.full(len(distance), -1), (before.sum(axis=1) > 0) & distance.any()
        groups[known] = _quantiles(distance[known], len(SHIFT_GROUPS))
        return groups


def _row(matrix: sparse.csr_array, row: int) -> Ints:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _summed_discounts(count: int) -> Floats:
    return np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(count) + 2))])


def _quantiles(values: np.ndarray, count: int, weighed: bool = False) -> Ints:
    """Groups by ascending value, of equal size or, if `weighed`, with equal shares of the total."""
    order = np.argsort(values, kind="stable")
    mass = np.abs(values[order]) if weighed else np.ones(len(values))
    groups = np.empty(len(values), np.int64)
    groups[order] = count * (np.cumsum(mass) - mass) // max(mass.sum(), 1)
    return groups.clip(max=count - 1)
