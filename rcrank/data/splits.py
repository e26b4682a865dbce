"""Folds and hold-outs: by time where the data has one, otherwise by query. No query is cut."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from rcrank.data.queries import group_queries, seconds
from rcrank.data.ranking_data import Ints, RankingData, Split
from rcrank.errors import InputError, check_number

HELD_OUT_SHARE = 0.2


class LazySplits(Sequence[Split]):
    """Folds that are built when asked for, so that one at a time is in memory."""

    def __init__(self, count: int, build: Callable[[int], Split]) -> None:
        self._count, self._build = count, build

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, fold: Any) -> Any:
        chosen = range(self._count)[fold]
        if isinstance(chosen, range):
            return LazySplits(len(chosen), lambda n: self._build(chosen[n]))
        return self._build(chosen)

    def __iter__(self) -> Iterator[Split]:
        # Sequence's own iterator would hold one split while it builds the next.
        return map(self._build, range(self._count))


def make_splits(
    data: RankingData, folds: int = 1, seed: int = 0, validation: bool = False
) -> Sequence[Split]:
    """Cut `data` into training and test parts, and a validation part if asked.

    One fold tests on a fifth of the queries. With several, every query is tested once; where
    there is a time, the later half is cut into consecutive test periods instead, and each fold
    trains on what came before its own.
    """
    check_number("folds", folds, 1, whole=True)
    timed = data.time is not None
    first = 1 - HELD_OUT_SHARE if folds == 1 else 0.5 if timed else 0.0
    parts = _cut(data, np.linspace(first, 1, folds + 1)[:-1], seed)

    def build(fold: int) -> Split:
        tested = parts == fold + 1
        train = data.take(parts <= fold if timed else ~tested)
        test = data.take(tested)
        train = _before(train, test)
        if validation:
            return Split(*hold_out(train, HELD_OUT_SHARE / (1 - HELD_OUT_SHARE), seed), test)
        return Split(train, None, test)

    return LazySplits(folds, build)


def hold_out(data: RankingData, share: float, seed: int = 0) -> tuple[RankingData, RankingData]:
    """The rest, and about `share` of the queries: the latest, or else a random draw."""
    check_number("The held-out share", share, 0, 1, above=True)
    is_held = _cut(data, np.array([1 - share]), seed) == 1
    held = data.take(is_held)
    return _before(data.take(~is_held), held), held


def _cut(data: RankingData, shares: np.ndarray, seed: int) -> Ints:
    """Each row's part, when queries are lined up and cut at these shares of their number."""
    queries = group_queries(data.qid, len(data))
    if data.time is None:
        place = np.random.default_rng(seed).permutation(len(queries)).astype(float)
    else:
        time = seconds(data.time, len(data))
        place = np.minimum.reduceat(time[queries.order], queries.starts[:-1])
    cuts = np.clip(np.round(shares * len(queries)).astype(int), shares > 0, len(queries) - 1)
    # Cutting at a value, not at an index, keeps queries of the same moment on one side.
    part = np.searchsorted(np.sort(place)[cuts], place, side="right")
    needed = len(shares) + int(shares[0] > 0)
    if len(np.unique(part)) < needed:
        what = "queries" if data.time is None else "distinct query times"
        raise InputError(
            f"Cannot cut {len(np.unique(place)):,} {what} into {needed} parts that each hold "
            "some. Use fewer folds, more data, or a separate test file."
        )
    return part[queries.codes]


def _before(train: RankingData, later: RankingData) -> RankingData:
    """`train` without the queries that were still running when `later` began."""
    if train.time is None:
        return train
    late = seconds(train.time, len(train)) >= seconds(later.time, len(later)).min()
    if not late.any():
        return train
    codes = group_queries(train.qid, len(train)).codes
    straddles = np.isin(codes, codes[late])
    if straddles.mean() > 0.5:
        raise InputError(
            "The data has a time, so it is split by time, but most queries have rows on both "
            "sides of the split. Make the query id name one request (such as user and day), or "
            "leave the time column out to split by query."
        )
    return train.take(~straddles)
