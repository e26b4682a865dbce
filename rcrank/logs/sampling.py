"""Choose the events that become queries, and draw their negatives.

Chance is a hash of the event's place in the log, so later events never change a draw.
"""

import numpy as np

from rcrank.data.ranking_data import Ints, Mask
from rcrank.logs.log import Log


def thin(events: Ints, most: int, seed: int) -> Ints:
    """At most `most` of the events, evenly at random, in order."""
    if len(events) <= most:
        return events
    return np.sort(events[np.argpartition(_uniform(events, 1, seed)[:, 0], most)[:most]])


def draw_candidates(log: Log, events: Ints, negatives: int, seed: int) -> tuple[Ints, Mask]:
    """For each event, its item and then up to `negatives` others; and which places are filled.

    Negatives are drawn evenly from the items that existed. A user's own earlier items are left
    out until the log shows a first repeat. From then on they can be positives, so they must be
    able to be negatives too, or merely being one would give the label away.
    """
    time, own = log.time[events], log.item[events, None]
    by_age = np.argsort(log.exists_from, kind="stable")
    existing = np.searchsorted(log.exists_from[by_age], time, side="right")
    chances = _uniform(events, 2 * negatives + 9, seed)[:, 1:]
    drawn = by_age[(chances * existing[:, None]).astype(np.int64)]

    order = np.argsort(drawn, axis=1, kind="stable")
    usable = np.ones(drawn.shape, bool)
    np.put_along_axis(usable, order[:, 1:], np.diff(np.take_along_axis(drawn, order, 1)) != 0, 1)
    start = np.where(events >= log.first_repeat, log.before(time), 0)
    stop = np.searchsorted(log.time, time, side="right")
    usable &= log.met(log.user[events, None], drawn, start[:, None], stop[:, None]) == 0

    first = np.argsort(~usable, axis=1, kind="stable")[:, :negatives]
    filled = np.take_along_axis(usable, first, 1)
    candidates = np.hstack([own, np.take_along_axis(drawn, first, 1)])
    return candidates, np.hstack([filled[:, :1], filled])


def _uniform(events: Ints, count: int, seed: int) -> np.ndarray:
    """`count` numbers in [0, 1) for each event, by SplitMix64's mixing of a counter."""
    offset = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    state = (events[:, None] << 16 | np.arange(count)).astype(np.uint64)
    state = state * np.uint64(0x9E3779B97F4A7C15) + offset
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return (state >> np.uint64(11)) / 2.0**53
