"""Times shown, clicks and smoothed click-through rates, and a feature's rank in its list."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Ints
from rcrank.errors import InputError
from rcrank.kernels import kernel
from rcrank.logs.durations import spell_span
from rcrank.logs.impressions.log import ImpressionLog
from rcrank.logs.impressions.timelines import Lists, Timelines

Columns = dict[str, Any]


class Counts:
    """A log's showings, clicks and, if outcomes are graded, outcomes of the `top_grade`."""

    def __init__(
        self, log: ImpressionLog, owners: Sequence[str], top_grade: float | None, threads: int
    ) -> None:
        self.log, self.owners, self.top_grade, self.threads = log, owners, top_grade, threads

    @cached_property
    def shown(self) -> Timelines:
        log = self.log
        return Timelines.of(
            log.time, log.starts, log.item, {o: getattr(log, o) for o in self.owners}
        )

    @cached_property
    def clicks(self) -> Timelines:
        return self._outcomes(0, self.owners)

    @cached_property
    def conversions(self) -> Timelines:
        return self._outcomes(self.top_grade or 0, ())

    def mean_rate(self, moments: Floats) -> Floats:
        """The whole log's clicks for each showing, before each moment."""
        shown = self.log.starts[np.searchsorted(self.log.time, moments)]
        return (np.searchsorted(self.clicks.time, moments) + 1) / (shown + 2)

    def columns(
        self, lists: Lists, known_until: Floats, windows: Floats, prior: Floats, strength: Floats
    ) -> Columns:
        """The features of each row, whose item is expected to have the rate `prior`.

        A rate is missing where nothing was shown, so that an item with no history has none.
        """
        moments = known_until[:, None] - np.r_[0, windows]
        suffixes = ["", *(f"_{spell_span(window)}" for window in windows)]
        columns: Columns = {}
        expected = prior.astype(np.float32)
        shown_stops, click_stops = self.shown.stops(moments), self.clicks.stops(moments)
        for owner in (None, *self.owners):
            shown = self.shown.counts(lists, shown_stops, owner, None, self.threads)
            clicks = self.clicks.counts(lists, click_stops, owner, shown[0], self.threads)
            stem = "item" if owner is None else f"{owner}_item"
            for suffix, times, hits in zip(suffixes, shown, clicks, strict=True):
                rate = _smoothed(hits, times, expected, strength)
                columns |= {f"{stem}_shown{suffix}": times, f"{stem}_clicks{suffix}": hits}
                columns[f"{stem}_ctr{suffix}"] = rate
                # The narrower rates are drawn towards the item's own.
                expected = rate if (owner, suffix) == (None, "") else expected
        if self.top_grade is not None:
            hits = self.conversions.counts(lists, self.conversions.stops(moments[:, :1]))[0]
            share = np.searchsorted(self.conversions.time, known_until)
            share = share / np.searchsorted(self.clicks.time, known_until).clip(min=1)
            expected = columns["item_ctr"] * np.repeat(share, np.diff(lists.starts))
            rate = _smoothed(hits, columns["item_shown"], expected, strength)
            columns |= {"item_conversions": hits, "item_conversion_rate": rate}
        return columns

    def _outcomes(self, least: float, owners: Sequence[str]) -> Timelines:
        """Each row counts once, when it first reaches the grade."""
        log, outcomes = self.log, self.log.outcomes
        first = outcomes[outcomes["grade"] >= least].drop_duplicates("row")
        rows = first["row"].to_numpy()
        lists = log.lists_of(rows)
        who = {owner: getattr(log, owner).take(lists) for owner in owners}
        time = first["time"].to_numpy()
        return Timelines.of(time, np.arange(len(rows) + 1), log.item.take(rows), who)


def joined(first: Columns, second: Columns) -> Columns:
    """Both as features: categories or 32-bit floats, each with a name of its own."""
    if twice := first.keys() & second.keys():
        raise InputError(
            f"The catalogue gives a feature named {min(twice)!r}, and so does rcrank itself. "
            "Rename that column, or leave it out with --drop."
        )
    return {
        name: one if isinstance(one, pd.Categorical) else one.astype(np.float32, copy=False)
        for name, one in (first | second).items()
    }


@kernel
def _smoothed(
    clicks: np.ndarray, shown: np.ndarray, prior: np.ndarray, strength: Floats
) -> np.ndarray:
    rates = np.empty(len(shown), np.float32)
    for row in range(len(shown)):
        rate = (clicks[row] + strength[row] * prior[row]) / (shown[row] + strength[row])
        rates[row] = rate if shown[row] > 0 else np.nan
    return rates


@kernel
def rank_in_list(values: np.ndarray, starts: Ints) -> np.ndarray:
    """1 for the highest value in each list; equal values share a rank, and NaN stays NaN."""
    ranks = np.empty(len(values), np.float32)
    for one in range(len(starts) - 1):
        low, high = starts[one], starts[one + 1]
        if high - low > 200:
            own = -values[low:high]
            ranks[low:high] = np.where(
                np.isnan(own), np.nan, 1 + np.searchsorted(np.sort(own), own)
            )
            continue
        for row in range(np.uint64(low), np.uint64(high)):
            value, above = values[row], np.int32(1)
            for other in range(np.uint64(low), np.uint64(high)):
                above += np.int32(values[other] > value)
            ranks[row] = above if value == value else np.nan
    return ranks
