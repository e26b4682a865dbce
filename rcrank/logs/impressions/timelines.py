"""Count the events of an item, or of an item with a user or a query, between two moments."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rcrank.data.ranking_data import Floats, Ints
from rcrank.kernels import kernel
from rcrank.logs.impressions.log import Coded, group_starts


class Lists(NamedTuple):
    """Lists that need features. Items, users and queries are codes, with -1 for an unknown one."""

    time: Floats
    user: np.ndarray
    query: np.ndarray
    starts: Ints
    item: np.ndarray


@dataclass(frozen=True, eq=False)
class Timelines:
    """Events by item and then by time. A tick is the place of an event's time in `time`.

    Attributes
    ----------
    starts, ticks : item `n` has the ticks `starts[n]` to `starts[n + 1]`.
    pairs : for "user" and "query", where each one's events start, and the events' items and ticks,
        ordered by that owner, then by item, then by tick.
    """

    time: Floats
    starts: Ints
    ticks: np.ndarray
    pairs: dict[str, tuple[Ints, np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, time: Floats, groups: Ints, item: Coded, owners: dict[str, Coded]) -> "Timelines":
        """The rows `groups[n]` to `groups[n + 1]` of `item` share `time[n]` and their owners."""
        starts, ticks = _by_item(groups, item.codes, len(item.ids))
        pairs = {n: _by_owner(starts, ticks, one.codes, len(one.ids)) for n, one in owners.items()}
        return cls(time, starts, ticks, pairs)

    def counts(self, lists: Lists, moments: Floats, owner: str | None = None) -> np.ndarray:
        """Each row's events strictly before its list's first moment, as the first line.

        `moments` has a line for each list. Each further one gives the count from that moment on.
        """
        stops = np.ascontiguousarray(np.searchsorted(self.time, moments.T).T)
        out = np.zeros((moments.shape[1], len(lists.item)), np.float32)
        if owner is None:
            _count_items(self.starts, self.ticks, lists.starts, lists.item, stops, out)
        else:
            who = getattr(lists, owner)
            _count_pairs(*self.pairs[owner], who, lists.starts, lists.item, stops, out)
        return out

    def totals(self, moment: float) -> Floats:
        """Each item's events strictly before this moment."""
        size, none = len(self.starts) - 1, np.zeros(1, np.int32)
        every = Lists(np.zeros(1), none, none, np.array([0, size]), np.arange(size, dtype=np.int32))
        return self.counts(every, np.array([[moment]]))[0].astype(float)

    def first(self, item: np.ndarray) -> Floats:
        """The time of each item's first event; meaningless for one that has none."""
        return self.time[self.ticks[self.starts[item].clip(max=len(self.ticks) - 1)]]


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
def _by_owner(
    item_starts: Ints, item_ticks: np.ndarray, owner: np.ndarray, size: int
) -> tuple[Ints, np.ndarray, np.ndarray]:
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
    return starts, items, ticks


@kernel
def _search(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first place from `low` to `high` that holds `wanted` or more."""
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (values[low + half - 1] < wanted)
        size -= half
    return low + (size > 0 and values[low] < wanted)


@kernel
def _count_items(
    starts: Ints, ticks: np.ndarray, groups: Ints, item: np.ndarray, stops: Ints, out: np.ndarray
) -> None:
    # Lists mostly come in time order, so an item's last answers are close to its next ones.
    sweeping = len(item) > len(starts) and (stops[1:, 0] >= stops[:-1, 0]).all()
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
    starts: Ints, items: np.ndarray, ticks: np.ndarray, owner: np.ndarray, groups: Ints,
    item: np.ndarray, stops: Ints, out: np.ndarray,
) -> None:  # fmt: skip
    for one in range(len(stops)):
        if owner[one] < 0:
            continue
        first, last = starts[owner[one]], starts[owner[one] + 1]
        for row in range(groups[one], groups[one + 1]):
            low = _search(items, first, last, item[row])
            if low == last or items[low] != item[row] or ticks[low] >= stops[one, 0]:
                continue
            end = _search(ticks, low, _search(items, low, last, item[row] + 1), stops[one, 0])
            out[0, row] = end - low
            for line in range(1, len(out)):
                if ticks[end - 1] >= stops[one, line]:
                    out[line, row] = end - _search(ticks, low, end, stops[one, line])
