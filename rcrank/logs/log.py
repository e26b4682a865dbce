"""Events in order, with users and items as codes."""

from copy import copy
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.logs.signals.products import Matrix, entries, matrix


class Log:
    """Distinct events, by time or order, then user, then item.

    Attributes
    ----------
    user, item : places in `users` and `items`. A guest is user -1.
    clock : "time" where `time` is seconds, "order" where it only orders each user's events, and
        None where it is all 0.
    label : 0 where the event is no positive.
    part : 0, 1 or 2 where the log itself says which events are training, validation and test.
    """

    def __init__(self, events: pd.DataFrame, items: pd.Index) -> None:
        user, users = pd.factorize(events["user"], sort=True)
        item, label = items.get_indexer(events["item"]), events["label"].to_numpy(float)
        self.clock = next((name for name in ("time", "order") if name in events), None)
        time = events[self.clock].to_numpy(float) if self.clock else np.zeros(len(events))
        rating, part = (events[n].to_numpy() if n in events else None for n in ("rating", "part"))
        same = [key for key in (user * len(items) + item, time, part) if key is not None]
        # Of events that differ only in their label or rating, the highest stays.
        order = _sorted_by([*same[::-1], -label, *([] if rating is None else [-rating])])
        differs = np.any([np.diff(key[order]) != 0 for key in same], axis=0)
        order = order[np.r_[True, differs] | (user[order] < 0)]
        if part is not None:
            order = order[np.argsort(time[order], kind="stable")]
        self.users, self.items, self.duplicates = pd.Index(users), items, len(time) - len(order)
        self.user, self.item, self.time = user[order], item[order], time[order]
        self.label: Floats = label[order]
        self.rating, self.part = (None if one is None else one[order] for one in (rating, part))

    def __len__(self) -> int:
        return len(self.time)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    def with_items(self, items: pd.Index) -> Log:
        """The same events, among `items` that begin with this log's own."""
        log = copy(self)
        log.items = items
        vars(log).pop("_hashes", None)
        return log

    def frame(self) -> pd.DataFrame:
        """The events as `read_events` gives them."""
        users = pd.Series(self.users).convert_dtypes().array.take(self.user, allow_fill=True)
        columns = {"user": users, "item": self.items[self.item], "label": self.label}
        optional = {self.clock: self.time, "rating": self.rating, "part": self.part}
        return pd.DataFrame(columns | {n: v for n, v in optional.items() if n and v is not None})

    @cached_property
    def by_user(self) -> Ints:
        """The events of all but guests, by user and then in order."""
        keys = np.sort(self.user << 32 | np.arange(len(self)))  # Far quicker than a stable argsort.
        return keys[np.count_nonzero(self.user < 0) :] & 2**32 - 1

    def user_items(self, events: Mask) -> Matrix:
        """These events as a row for each user, in order. A last, empty row serves user -1."""
        items, starts = self._items_by_user
        every = matrix(np.ones(len(items), np.float32), items, starts, len(self.items))
        return entries(every, events[self.by_user])

    @cached_property
    def _items_by_user(self) -> tuple[np.ndarray, Ints]:
        sizes = np.bincount(self.user + 1, minlength=len(self.users) + 2)[1:]
        return self.item[self.by_user].astype(np.int32), np.r_[0, np.cumsum(sizes)]

    def later_events(self, chosen: Mask) -> tuple[Floats, Floats]:
        """For each event, how many of its user's chosen events follow it, and out of how many."""
        events = self.by_user[chosen[self.by_user]]
        sizes = np.bincount(self.user[events], minlength=len(self.users))
        after, size = np.zeros(len(self)), np.ones(len(self))
        after[events] = np.cumsum(sizes)[self.user[events]] - 1 - np.arange(len(events))
        size[events] = sizes[self.user[events]]
        return after, size

    def user_chance(self, *seed: int) -> Floats:
        """A number in [0, 1) for each user that depends on their id alone, not on other events."""
        return chance(self._hashes[0], *seed)

    def item_chance(self, *seed: int) -> Floats:
        return chance(self._hashes[1], *seed)

    def event_chance(self, *seed: int) -> Floats:
        users, items = self._hashes
        return chance(np.append(users, np.uint64(0))[self.user] * 3 + items[self.item], *seed)

    @cached_property
    def _hashes(self) -> list[np.ndarray]:
        return [pd.util.hash_array(np.asarray(ids)) for ids in (self.users, self.items)]


def _sorted_by(keys: list[np.ndarray]) -> Ints:
    """A stable order. Unlike `np.lexsort`, it is quick on rows that are in order already."""
    table = pa.table({str(place): key for place, key in enumerate(keys)})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return order.to_numpy().astype(np.int64)


def chance(keys: np.ndarray, *seed: int) -> Floats:
    """A number in [0, 1) for each key, by SplitMix64's mixing."""
    offset = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    state = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + offset
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return (state >> np.uint64(11)) / 2.0**53
