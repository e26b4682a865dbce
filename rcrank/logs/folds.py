"""Which events are history, and which are labels, for training, validation and test."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.errors import check_number
from rcrank.logs.history import History
from rcrank.logs.log import Log

TRAIN, VALID, TEST, HIDDEN = 0, 1, 2, -1
_SHARES = (0.8, 0.9)
_LABEL_SHARE, _TAIL_SHARE, _HIDDEN_ITEMS = 0.1, 0.2, 0.1
WINDOWS, MOST_FOLDS, _TURNS, _HOLDOUT = 5, 8, 3, 0.15


class Fold(NamedTuple):
    """Lists are retrieved from `pool` by the `past` at `now`, and judged by `labels`.

    `earlier` events are the users' own items, which are not ranked. `pool` is a mask of items,
    and the others are masks of events. All labels are known by the time `end`.
    """

    past: Mask
    earlier: Mask
    labels: Mask
    pool: Mask
    now: float
    end: float


def parts_by_user(log: Log, shares: Sequence[float], seed: int) -> Ints:
    """Cut each user's events at these shares: in their order, or at random if they have none.

    Such a log has no new items, so a tenth of the items lose their training events.
    """
    if log.clock is None:
        places = log.event_chance(seed, 1)
    else:
        # A random offset gives a short list its fair chance of reaching a later part.
        after, size = log.later_events(np.ones(len(log), bool))
        places = 1 - (after + np.append(log.user_chance(seed, 1), 0)[log.user]) / size
        places[after == size - 1] = 0
    part = np.searchsorted(shares, np.where(log.user < 0, 0, places), side="right")
    hidden = log.item_chance(seed, 2) < _HIDDEN_ITEMS
    return np.where((part == TRAIN) & hidden[log.item], HIDDEN, part)


def last_tenth(log: Log, seed: int) -> Ints:
    """Parts for a log that needs no test: training, and a tenth for validation."""
    if log.clock != "time":
        return parts_by_user(log, (0.9,), seed)
    start = log.time[int(0.9 * len(log))]
    return np.where(log.time >= start if start > log.time[0] else log.time > start, VALID, TRAIN)


def evaluation_fold(history: History, part: int) -> Fold:
    """Validation or test. Features are frozen at the end of training for both."""
    log, parts = history.log, history.parts
    past, labels = parts == TRAIN, parts == part
    now, end = _after(log.time[past]), float(log.time[labels].max(initial=log.time[0]))
    if times := history.recipe.split_times:
        now, end = times[0], np.nextafter(times[1], 0) if part == VALID else max(end, times[1])
    pool = history.pool(past, end)
    if (parts == HIDDEN).any():  # Only an item with some event can have one held out.
        pool &= np.bincount(log.item, minlength=len(pool)) > 0
    return Fold(past, parts < part, labels, pool, now, end)


def training_folds(history: History, holdout: float | None, seed: int) -> Iterator[Fold]:
    """Folds within the training part. Each hides a share of the items.

    A timed log has `WINDOWS` of them, the oldest first. Others give more, to take as needed.
    """
    log, train = history.log, history.parts == TRAIN
    if holdout is None:
        holdout = _HOLDOUT if log.clock is None and history.views else 0.0
    check_number("holdout", holdout, 0, 0.9)
    for number in range(WINDOWS if log.clock == "time" else MOST_FOLDS):
        hidden = train & (log.item_chance(seed, 3, number) < holdout)[log.item]
        if log.clock == "time":
            now, end = _window(history, WINDOWS - number)
            earlier, labels = train & (log.time < now), train & (log.time >= now) & (log.time < end)
            pool, end = history.pool(earlier, end), np.nextafter(end, 0)
        elif log.clock and number >= _TURNS:
            return
        else:
            labels, now, end = _held_out(log, train, seed, number), 0.0, 0.0
            if log.clock is None:
                labels |= hidden
            earlier = train & ~labels
            # An item with no training event could never be a positive here.
            pool = np.bincount(log.item[train], minlength=len(log.items)) > 0
        if (earlier & ~hidden).any() and labels.any():
            yield Fold(earlier & ~hidden, earlier, labels, pool, now, end)


def _window(history: History, back: int) -> tuple[float, float]:
    """A span as long as the validation part, `back` such spans before the end of training."""
    times = history.log.time[history.parts == TRAIN]
    if given := history.recipe.split_times:
        end, length = given[0], given[1] - given[0]
    else:
        end = _after(times)
        length = end - times[int((1 - _LABEL_SHARE) * (len(times) - 1))]
    length = min(length, (end - times[0]) / (WINDOWS + 2))
    return end - back * length, end - (back - 1) * length


def _held_out(log: Log, train: Mask, seed: int, number: int) -> Mask:
    """The last events of one user in three or, with no order, a random share of all events."""
    if log.clock is None:
        return train & (log.event_chance(seed, 4) // _LABEL_SHARE == number) & (log.user >= 0)
    after, size = log.later_events(train)
    turn = np.append(log.user_chance(seed, 4) * _TURNS // 1, -1)[log.user] == number
    return train & turn & (after < _TAIL_SHARE * size) & (size > 1)


def _after(times: Floats) -> float:
    return float(np.nextafter(times.max(initial=-np.inf), np.inf))
