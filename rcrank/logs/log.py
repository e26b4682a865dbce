"""Events in time order, with quick answers to "how many before this moment?"."""

from functools import cached_property

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Ints, Mask


class Log:
    """Distinct events, by time, then user, then item. Users and items are codes.

    An item exists from its listing time. One with none, or with an earlier event, exists after
    its first event. That event then stands for the listing: it is no history, and no positive.

    Attributes
    ----------
    exists_from : by item; infinite for one that has neither a listing time nor an event.
    counted : the events of items that already existed.
    """

    def __init__(
        self, events: pd.DataFrame, items: pd.Index, listed: Floats, min_rating: float | None
    ) -> None:
        user, users = pd.factorize(events["user"], sort=True)
        item, time = items.get_indexer(events["item"]), events["time"].to_numpy()
        pair = user * len(items) + item
        rating = events["rating"].to_numpy() if "rating" in events else None
        # Of events that differ only in their rating, the highest stays.
        order = np.lexsort((pair, time) if rating is None else (-rating, pair, time))
        order = order[np.r_[True, (np.diff(time[order]) != 0) | (np.diff(pair[order]) != 0)]]
        self.users, self.items, self.duplicates = pd.Index(users), items, len(time) - len(order)
        self.user, self.item, self.time = user[order], item[order], time[order]
        self.rating = None if rating is None else rating[order]
        self.positive: Mask = np.ones(len(order), bool)
        if self.rating is not None and min_rating is not None:
            self.positive = self.rating >= min_rating

        self.first_event = np.full(len(items), np.inf)
        np.minimum.at(self.first_event, self.item, self.time)
        self.exists_from = np.fmin(listed, np.nextafter(self.first_event, np.inf))
        self.counted: Mask = self.time >= self.exists_from[self.item]

    def __len__(self) -> int:
        return len(self.time)

    def before(self, time: Floats | float) -> Ints:
        """How many events came strictly before each time."""
        return np.searchsorted(self.time, time)

    @cached_property
    def by_item(self) -> "Timelines":
        return Timelines(self.item, self.counted)

    @cached_property
    def positives_by_user(self) -> "Timelines":
        return Timelines(self.user, self.positive)

    @cached_property
    def first_repeat(self) -> int:
        """The first event whose user had its item before; past the end if there is none."""
        _, lines = self._pairs
        repeats = np.diff(lines.keys // lines.stride) == 0
        return int(lines.events[1:][repeats].min(initial=len(self)))

    def met(self, user: Ints, item: Ints, start: Ints | int, stop: Ints | int) -> Ints:
        """How many of the events `start` to `stop` are this user's with this item."""
        keys, lines = self._pairs
        user, item, start, stop = np.broadcast_arrays(user, item, start, stop)
        wanted = user * len(self.items) + item
        code = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        known = (keys[code] == wanted) & (user >= 0)
        counts = np.zeros(code.shape, np.int64)
        code = code[known]
        counts[known] = lines.place(code, stop[known]) - lines.place(code, start[known])
        return counts.clip(min=0)

    @cached_property
    def _pairs(self) -> tuple[Ints, "Timelines"]:
        keys, codes = np.unique(self.user * len(self.items) + self.item, return_inverse=True)
        return keys, Timelines(codes, np.ones(len(self), bool))


class Timelines:
    """The `chosen` events, by owner and then by time."""

    def __init__(self, owner: Ints, chosen: Mask) -> None:
        self.stride = len(owner) + 1
        self.keys = np.sort(owner[chosen] * self.stride + np.flatnonzero(chosen))

    @cached_property
    def events(self) -> Ints:
        return self.keys % self.stride

    def place(self, owner: Ints, event: Ints | int) -> Ints:
        """Where in `events` the owner's timeline reaches this event."""
        return np.searchsorted(self.keys, owner * self.stride + event)
