"""The TDRO paper's protocol: rank the whole catalogue for each user, a block of users at a time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from rcrank.data.ranking_data import Floats, Ints
from rcrank.errors import InputError, check_choice, check_number
from rcrank.evaluation.fitted import Fitted, fitted
from rcrank.evaluation.intervals import Bootstrap
from rcrank.files import PathLike
from rcrank.logs.affinity import AFFINITY_MEMORY
from rcrank.logs.candidates import Retriever
from rcrank.logs.folds import TEST, VALID, evaluation_fold
from rcrank.logs.history import History
from rcrank.logs.lists import USERS_AT_ONCE, own_items, relevant_items
from rcrank.logs.sequences import latest
from rcrank.logs.signals.products import Matrix
from rcrank.logs.snapshot import Snapshot
from rcrank.logs.storage import load_history
from rcrank.progress import progress_bar

if TYPE_CHECKING:
    from rcrank.logs.prepare import Prepared
    from rcrank.ranker import CurriculumRanker

ITEM_SETS = ("all", "warm", "cold")
SHIFT_GROUPS = ("users, low shift", "users, medium shift", "users, high shift")
POPULARITY_GROUPS = tuple(f"items, popularity {number}" for number in (1, 2, 3, 4))
SLICES = (*ITEM_SETS, *SHIFT_GROUPS, *POPULARITY_GROUPS)
_ROWS_AT_ONCE = 200_000


def full_ranking(
    ranker: "CurriculumRanker | Fitted | str",
    prepared: "Prepared | PathLike",
    part: str = "test",
    k: int = 20,
    users: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Measure a ranker on the whole catalogue, with the candidates that `Recommender` would serve.

    Parameters
    ----------
    ranker : CurriculumRanker or "popularity"
    prepared : Prepared or path
        What `prepare` made from an event log, or its folder.
    part : "test" or "valid"
    k : int
    users : int, optional
        Limits the work to a seeded sample of users.
    progress : bool

    Returns
    -------
    DataFrame
        Recall@k and NDCG@k over all, warm and cold items, and by user and item group. Its columns
        are slice, metric, value, low, high and users. A positive that was not retrieved is a miss.

    Examples
    --------
    >>> import rcrank
    >>> from rcrank.data.marketplace import simulate_events
    >>> prepared = rcrank.prepare(*simulate_events(1500))
    >>> full_ranking("popularity", prepared).loc[0, ["slice", "metric"]].tolist()
    ['all', 'recall@20']
    """
    protocol = Protocol(prepared, part, k, users)
    return protocol.summarize(protocol.measure(ranker, progress=progress))


class Protocol:
    """Features are frozen at the end of training, and an item with no event by then is cold.

    A user's relevant items are their positives in `part`. Items that they had before it are
    not ranked.
    """

    def __init__(
        self, prepared: Any, part: str = "test", k: int = 20, users: int | None = None
    ) -> None:
        check_choice("part", part, ("valid", "test"))
        check_number("k", k, 1, whole=True)
        history = getattr(prepared, "history", None) or load_history(prepared)
        if not isinstance(history, History):
            raise InputError("Full ranking needs an event log. Evaluate these lists as they are.")
        fold = evaluation_fold(history, VALID if part == "valid" else TEST)
        self._snapshot, self.k = Snapshot(history, fold.past, fold.now), k
        relevant, self._pool = relevant_items(history, fold) > 0, fold.pool
        self._cold = np.bincount(history.log.item[fold.past], minlength=len(fold.pool)) == 0
        self.users = np.flatnonzero(relevant.sum(axis=1))
        if not len(self.users):
            raise InputError(f"No user has a new item in the {part} part. Check the split times.")
        if users is not None:
            check_number("users", users, 1, whole=True)
            self.users = np.sort(np.random.default_rng(0).permutation(self.users)[:users])
        self._popularity = _quantiles(-relevant.sum(axis=0), len(POPULARITY_GROUPS), weighed=True)
        self._past, self._relevant = own_items(history, fold)[self.users], relevant[self.users]

    def measure(self, ranker: Any, progress: bool = False) -> Floats:
        """Values of shape (slices, 2, users): recall, then NDCG; NaN where a user has no say."""
        values = np.full((len(SLICES), 2, len(self.users)), np.nan)
        sets = np.ones(len(self._cold), bool), ~self._cold, self._cold
        with progress_bar("Ranking", len(self.users), show=progress) as advance:
            for place, scores in enumerate(self._scores(ranker)):
                unseen = scores > -np.inf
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
        found = Bootstrap(self.users).estimate(values).as_share()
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
        """Each user's score for each item; minus infinity where it is no candidate."""
        snapshot, nothing = self._snapshot, np.full(len(self._pool), -np.inf)
        if isinstance(ranker, str):
            check_choice("A ranker given by name", ranker, ["popularity"])
            yield from (np.where(self._pool, snapshot.counts, nothing) for _ in self.users)
            return
        own = fitted(ranker)
        for users, lists in self._candidates():
            X = snapshot.rows(users, lists)[0]
            scores = own.model.score(own.model.schema.encode(X), threads=own.threads)
            for start, stop in pairwise(lists.indptr):
                row = nothing.copy()
                row[lists.indices[start:stop]] = scores[start:stop]
                yield row

    def _candidates(self) -> Iterator[tuple[Ints, Matrix]]:
        """Blocks of users with their lists. A history of format 1 has no retrieval: all items."""
        snapshot = self._snapshot
        retriever = snapshot.recipe.signals and Retriever(snapshot, self._pool)
        step = USERS_AT_ONCE if retriever else max(1, _ROWS_AT_ONCE // len(self._pool))
        for start in range(0, len(self.users), step):
            users, past = self.users[start : start + step], self._past[start : start + step]
            if retriever:
                tastes = snapshot.signals.tastes(snapshot.sequences[users])
                yield users, retriever.lists(tastes, past, self.k)
            else:
                yield users, Matrix(np.tile(self._pool, (len(users), 1)))

    def _credit(self, ranked: Floats, relevant: Floats) -> Floats:
        """Each relevant item's chance of a top place, and its mean discount, over tied orders."""
        if not (k := min(self.k, len(ranked))):
            return np.zeros((2, len(relevant)))
        top = np.sort(ranked[ranked >= np.partition(ranked, -k)[-k]])
        above, through = (len(top) - np.searchsorted(top, relevant, s) for s in ("right", "left"))
        first, last = np.minimum(above, k), np.minimum(through, k)
        ideal = _summed_discounts(k)
        return np.array([last - first, ideal[last] - ideal[first]]) / np.maximum(through - above, 1)

    def _normalized(self, credit: Floats) -> tuple[float, float]:
        ideal = _summed_discounts(min(self.k, len(credit[0])))[-1]
        return credit[0].mean(), credit[1].sum() / ideal

    def _shift_groups(self) -> Ints:
        """Thirds of users by how far their items' mean content moved since training; else -1."""
        history = self._snapshot.history
        before = latest(self._snapshot.sequences[self.users], AFFINITY_MEMORY)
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
                distance += (before @ vectors - after @ vectors).power(2).sum(axis=1)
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
