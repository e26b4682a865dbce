"""Find catalogue columns that were computed from the log, and so include its future.

A catalogue is usually exported after the log ends. Its `purchase_count` then tells which new items
will sell. Such a column is known by its values, whatever it is called.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from rcrank.data.ranking_data import Floats, Ints
from rcrank.io.roles import words

_FEEDBACK = re.compile(
    r"\b(popular(ity)?|ratings?|votes?|views?|clicks?|ctr|sales|sold|purchases?|orders|reviews?"
    r"|likes|stars|plays|downloads|impressions|revenue|bookings|favou?rites|rank|trending)\b"
)
_FEWEST_ITEMS = 10
_SURE, _SURE_IF_NAMED, _LEAST = 0.9, 0.8, 0.6


@dataclass(frozen=True)
class Totals:
    """What a log adds up to, for each item of a catalogue.

    Attributes
    ----------
    counts : events of each kind, by what the kind is called.
    means : such as the mean rating; NaN for an item with no event.
    """

    counts: dict[str, Floats]
    means: dict[str, Floats]

    @classmethod
    def of(
        cls,
        item: Ints,
        size: int,
        label: Floats,
        rating: Floats | None,
        time: Floats | None,
        weight: Floats | None = None,
    ) -> Totals:
        """From each event's row in a catalogue of `size` items, -1 if it has none.

        An event of `weight` n stands for n alike.
        """
        times_seen = 1.0 if weight is None else weight

        def total(weights: np.ndarray) -> Floats:
            return np.bincount(item + 1, weights * times_seen, size + 1)[1:].astype(float)

        counts = {"events": total(np.ones(len(item)))}
        counts |= {"positives": total(label > 0), "top grades": total(label == label.max())}
        with np.errstate(invalid="ignore"):
            means = {"share of positives": counts["positives"] / counts["events"]}
            if rating is not None:
                means["mean rating"] = total(np.nan_to_num(rating)) / total(~np.isnan(rating))
        if time is not None:
            times = pd.Series(time).groupby(item).agg(["min", "max"]).reindex(range(size))
            # Where items are short-lived, the last event only tells their age.
            if abs(_correlation(*times.to_numpy().T)) < _SURE_IF_NAMED:
                means["time of the last event"] = times["max"].to_numpy()
        return cls(counts, means)

    def leak_in(self, column: pd.Series) -> str | None:
        """Why this column of numbers or categories must come from the log, if it must."""
        numeric, named = column.dtype.kind == "f", names_feedback(str(column.name))
        for what, counts in self.counts.items():
            if _is_banded(column, counts):
                return f"it sorts the items by their {what} in the log, which leaks the future"
        if not numeric:
            return None
        values = column.to_numpy()
        # A join leaves the total empty where there was no event.
        filled = np.nan_to_num(values) if np.isnan(values).mean() < 0.95 else values
        for what, counts in self.counts.items():
            for one in (values, filled):
                limit = self._limits[what][named]
                if abs(_correlation(one, counts)) >= limit or _is_bounded(one, counts, named):
                    return f"it follows each item's {what} in the log, which leaks the future"
        for what, means in self.means.items():
            if abs(_correlation(values, means)) >= (_SURE_IF_NAMED if named else 0.95):
                return f"it follows each item's {what} in the log, which leaks the future"
        return None

    @cached_property
    def _limits(self) -> dict[str, tuple[float, float]]:
        """The correlation with each count that is too high, for any name and for a total's.

        Counts are noisy, and a column that never saw the log cannot follow their noise. Two random
        halves of the events show how far it could go, by the Spearman-Brown formula.
        """
        limits = {}
        for what, counts in self.counts.items():
            half = np.random.default_rng(0).binomial(counts.astype(np.int64), 0.5)
            slack = 3 / np.sqrt(len(counts))
            agreement = np.clip(_correlation(half, counts - half) + slack, 0, 1)
            reach = np.sqrt(2 * agreement / (1 + agreement))
            limits[what] = (
                float(np.clip(reach + slack, _LEAST, _SURE)),
                float(max(_SURE_IF_NAMED * reach, _LEAST / 2)),
            )
        return limits


def names_feedback(name: str) -> bool:
    return bool(_FEEDBACK.search(words(name)))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's, over the items that have both; 0 where it cannot be told."""
    known = np.isfinite(first) & np.isfinite(second)
    first, second = first[known], second[known]
    if len(first) < _FEWEST_ITEMS or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])


def _is_bounded(values: Floats, counts: Floats, named: bool) -> bool:
    """Whether it counts some of these events, or these and more, or is 0 wherever they are."""
    known = np.isfinite(values)
    values, counts = values[known], counts[known]
    if not len(values) or values.min() < 0:
        return False
    ordered = np.sort(counts)
    # How many items break each rule, and how many would if the column were shuffled.
    rules = [
        ((values > counts).sum(), np.searchsorted(ordered, values).mean()),
        ((values < counts).sum(), len(values) - np.searchsorted(ordered, values, "right").mean()),
    ] * bool((values % 1 == 0).all())
    if named or (values > 0).mean() < 0.9:
        rules.append((((values > 0) & (counts == 0)).sum(), (values > 0).mean() * sum(counts == 0)))
    return any(by_chance >= 20 and broken <= 0.02 * by_chance for broken, by_chance in rules)


def _is_banded(column: pd.Series, counts: Floats) -> bool:
    """Whether its few values part the items into bands of counts, as a bestseller flag does."""
    if not 1 < column.nunique(dropna=False) <= 10:
        return False
    groups = pd.Series(counts).groupby(column.to_numpy(), dropna=False)
    bands = groups.agg(["min", "max", "size"]).sort_values(["min", "max"]).to_numpy()
    apart = bands[1:, 0] > bands[:-1, 1]
    return bool(bands[:, 2].min() >= _FEWEST_ITEMS / 2 and apart.all() and len(counts) >= 40)
