"""Count the events of an item, or of an item with a user or a query, between two moments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from rcrank.data.ranking_data import Floats, Ints
from rcrank.kernels import kernel
from rcrank.logs.impressions.log import Coded, ImpressionLog, group_starts
from rcrank.threads import map_ranges

Pairs = tuple[Ints, np.ndarray, np.ndarray, np.ndarray]


class Lists(NamedTuple):
    """Lists that need features. Items, users and queries are codes, with -1 for an unknown one."""

    time: Floats
    user: np.ndarray
    query: np.ndarray
    starts: Ints
    item: np.ndarray

    @classmethod
    def of(cls, log: ImpressionLog, chosen: Ints) -> tuple[Lists, Ints]:
        """These lists of the log, and their rows."""
        sizes = log.starts[chosen + 1] - log.starts[chosen]
        starts = np.r_[0, np.cumsum(sizes)]
        rows = np.arange(starts[-1]) + np.repeat(log.starts[chosen] - starts[:-1], sizes)
        user, query = log.user.codes[chosen], log.query.codes[chosen]
        return cls(log.time[chosen], user, query, starts, log.item.codes[rows]), rows


@dataclass(frozen=True, eq=False)
class Timelines:
    """Events by item and then by time. A tick is the place of an event's time in `time`.

    Attributes
    ----------
    starts, ticks : item `n` has the ticks `starts[n]` to `starts[n + 1]`.
    pairs : for "user" and "query": where each one's items start, those items in order, where the
        ticks of each such pair start, and those ticks.
    """

    time: Floats
    starts: Ints
    ticks: np.ndarray
    pairs: dict[str, Pairs]

    @classmethod
    def of(cls, time: Floats, groups: Ints, item: Coded, owners: dict[str, Coded]) -> Timelines:
        """The rows `groups[n]` to `groups[n + 1]` of `item` share `time[n]` and their owners."""
        starts, ticks = _by_item(groups, item.codes, len(item.ids))
        pairs = {n: _by_owner(starts, ticks, one.codes, len(one.ids)) for n, one in owners.items()}
        return cls(time, starts, ticks, pairs)

    def counts(
        self, lists: Lists, stops: Ints, owner: str | None = None,
        where: np.ndarray | None = None, threads: int = 1,
    ) -> np.ndarray:  # fmt: skip
        """Each row's events before its list's first stop, as the first line.

        Each further stop gives the count from that stop on. A pair is looked up only `where` it
        is above 0.
        """
        out = np.zeros((stops.shape[1], len(lists.item)), np.float32)
        where = np.ones(len(lists.item), np.float32) if where is None else where

        def count(first: int, stop: int) -> None:
            some = lists.starts[first : stop + 1], lists.item, stops[first:stop], out
            if owner is None:
                _count_items(self.starts, self.ticks, *some)
            else:
                _count_pairs(*self.pairs[owner], getattr(lists, owner)[first:stop], where, *some)

        map_ranges(count, len(stops), threads if len(lists.item) > 10_000 else 1)
        return out

    def stops(self, moments: Floats) -> Ints:
        """The ticks strictly before each of `moments`, which has a line for each list."""
        return np.ascontiguousarray(np.searchsorted(self.time, moments.T).T)

    def totals(self, moment: float) -> Floats:
        """Each item's events strictly before this moment."""
        size, none = len(self.starts) - 1, np.zeros(1, np.int32)
        every = Lists(np.zeros(1), none, none, np.array([0, size]), np.arange(size, dtype=np.int32))
        return self.counts(every, self.stops(np.array([[moment]])))[0].astype(float)

    @cached_property
    def first(self) -> Floats:
        """The time of each item's first event; meaningless for one that has none."""
        return self.time[self.ticks[self.starts.clip(max=len(self.ticks) - 1)]]


@kernel
def _by_item(groups: Ints, item: np.ndarray, size: int) -> tuple[Ints, np.ndarray]:
    starts = group_starts(item, size)
    ticks, free = np.empty(len(item), np.int32), starts.copy()
    for tick in range(len(groups) - 1):
        for one in item[groups[tick] : groups[tick + 1]]:
            ticks[free[one]] = tick
            free[one] += 1
    return starts, ticks


@kernel
def _by_owner(item_starts: Ints, item_ticks: np.ndarray, owner: np.ndarray, size: int) -> Pairs:
    """The second pass of a radix sort: the events are already in order of item and tick."""
    owners = owner[item_ticks]
    starts = group_starts(owners, size)
    items, ticks = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32)
    free = starts.copy()
    for item in range(len(item_starts) - 1):
        for event in range(item_starts[item], item_starts[item + 1]):
            who = owners[event]
            if who >= 0:
                items[free[who]], ticks[free[who]] = item, item_ticks[event]
                free[who] += 1
    edges, pairs = np.empty(len(items) + 1, np.int32), 0
    for who in range(size):
        first, starts[who] = starts[who], pairs
        for event in range(first, free[who]):
            if event == first or items[event] != items[pairs - 1]:
                items[pairs], edges[pairs] = items[event], event
                pairs += 1
    starts[size], edges[pairs] = pairs, len(ticks)
    return starts, items[:pairs].copy(), edges[: pairs + 1].copy(), ticks


@njit(inline="always")
def _search(values: np.ndarray, low: Any, high: Any, wanted: int) -> int:
    """The first place from `low` to `high` that holds `wanted` or more."""
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (values[np.uint64(low + half - 1)] < wanted)
        size -= half
    return low + (size > 0 and values[low] < wanted)


@kernel
def _count_items(
    starts: Ints, ticks: np.ndarray, groups: Ints, item: np.ndarray, stops: Ints, out: np.ndarray
) -> None:
    # Lists mostly come in time order, so an item's last answers are close to its next ones.
    sweeping = groups[-1] - groups[0] > len(starts) and (stops[1:, 0] >= stops[:-1, 0]).all()
    cursors = np.full((len(starts) if sweeping else 0, len(out)), -1, np.int64)
    for one in range(len(stops)):
        for row in range(groups[one], groups[one + 1]):
            code, end = item[row], 0
            if code < 0:
                continue
            low, high = starts[code], starts[code + 1]
            for line in range(len(out)):
                place = cursors[code, line] if sweeping else -1
                if place < 0:
                    place = _search(ticks, low, high, stops[one, line])
                while place < high and ticks[place] < stops[one, line]:
                    place += 1
                if sweeping:
                    cursors[code, line] = place
                end = place if line == 0 else end
                out[line, row] = place - low if line == 0 else end - place


@kernel
def _count_pairs(
    starts: Ints, items: np.ndarray, edges: np.ndarray, ticks: np.ndarray, owner: np.ndarray,
    where: np.ndarray, groups: Ints, item: np.ndarray, stops: Ints, out: np.ndarray,
) -> None:  # fmt: skip
    rows, wanted, pairs = np.empty((3, np.max(np.diff(groups)) if len(stops) else 0), np.int64)
    for one in range(len(stops)):
        if owner[one] < 0:
            continue
        first, top = starts[owner[one]], groups[one]
        size, length = starts[owner[one] + 1] - first, 0
        for row in range(top, groups[one + 1] if size else top):
            rows[length], wanted[length], pairs[length] = row, item[row], first
            length += where[row] > 0
        # All of a list's binary searches go in step, so that none waits for another's memory.
        while size > 1:
            half = size >> 1
            for slot in range(np.uint64(length)):
                pairs[slot] += half * (items[np.uint64(pairs[slot] + half)] <= wanted[slot])
            size -= half
        for slot in range(length):
            row, pair = rows[slot], pairs[slot]
            if items[pair] != wanted[slot]:
                continue
            low = np.int64(edges[pair])
            end = _search(ticks, low, np.int64(edges[pair + 1]), stops[one, 0])
            out[0, row] = end - low
            for line in range(1, len(out) * (end > low)):
                if ticks[end - 1] >= stops[one, line]:
                    out[line, row] = end - _search(ticks, low, end, stops[one, line])
