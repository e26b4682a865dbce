"""The features of any user and item, as some earlier events give them.

Training, evaluation and serving all come here.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.errors import InputError
from rcrank.logs.affinity import AFFINITY_MEMORY, mean_cosine, mean_of_chosen
from rcrank.logs.inputs import DAY
from rcrank.logs.sequences import latest
from rcrank.logs.signals.products import Matrix, product_at
from rcrank.logs.signals.signals import Signals, Tastes, distinct

if TYPE_CHECKING:
    from rcrank.logs.folds import Fold
    from rcrank.logs.history import History, Recipe

Columns = dict[str, Any]
# Half-lives, as shares of the log, so that they suit a log of a week and one of ten years.
_TRENDS = {"item_trend_short": 0.02, "item_trend_medium": 0.1, "item_trend_long": 0.3}


class Snapshot:
    """A history as it stood at `now`, when only the events under the mask `past` were known."""

    def __init__(
        self, history: History, past: Mask, now: float, signals: Signals | None = None
    ) -> None:
        self.history, self.past, self.now, self.threads = history, past, now, history.threads
        self.log = history.log
        if signals is not None:
            self.signals = signals

    @property
    def recipe(self) -> Recipe:
        return self.history.recipe

    @cached_property
    def signals(self) -> Signals:
        assert self.recipe.signals is not None
        ordered = self.log.clock is not None
        signals = Signals.of_events(self.sequences, ordered, self.recipe.signals, self.threads)
        return signals.with_content(self.history.views)

    @cached_property
    def sequences(self) -> Matrix:
        """Each user's positives, oldest first."""
        return self.log.user_items(self.past & (self.log.label > 0))

    @cached_property
    def own_items(self) -> Matrix:
        """Each user's events, positive or not."""
        return self.log.user_items(self.past)

    def describe_cold(self, fold: Fold) -> str:
        """How many of the fold's items are cold, and whether they are new or only obscure."""
        cold = fold.pool & (self.counts == 0)
        count = f"Cold items: {cold.sum():,} of {fold.pool.sum():,}."
        ages = (self.now - self.history.listed[cold & np.isfinite(self.history.listed)]) / DAY
        if not cold.any():
            return count
        if self.log.clock != "time" or not len(ages):
            return (
                f"{count} Their age is unknown without event times and listing dates (--listed), "
                "so they may be old and obscure rather than new."
            )
        return (
            f"{count} When the features were frozen, {(ages < 30).mean():.0%} were under 30 days "
            f"old or not yet listed. Their median age was {np.median(ages.clip(min=0)):.0f} days."
        )

    def rows(
        self, users: Ints, lists: Matrix, tastes: Tastes | None = None
    ) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The features of each entry of `lists`, and which of them are exposure features.

        `lists` has a row of items for each of `users`. An exposure feature is 0 for a cold item.
        """
        content, exposure = (
            {name: values[lists.indices] for name, values in kind.items()}
            for kind in self.item_columns
        )
        parts = [self._user_columns(users, lists), (content, exposure)]
        if self.recipe.signals is not None:
            parts.append(self.signal_columns(users, lists, tastes))
        columns = [column for part in parts for kind in part for column in kind.items()]
        named = dict(columns)
        if len(named) < len(columns):
            names = pd.Index([name for name, _ in columns])
            raise InputError(
                f"The catalogue gives a feature named {names[names.duplicated()][0]!r}, and so "
                "does another column or rcrank itself. Rename or drop that column."
            )
        exposure = {name: None for part in [*parts[1:], parts[0]] for name in part[1]}
        return _frame(named), tuple(exposure)

    def signal_columns(
        self, users: Ints, lists: Matrix, tastes: Tastes | None = None
    ) -> tuple[Columns, Columns]:
        """The signals alone: the content features, and the exposure features."""
        return self.signals.columns(tastes or self.signals.tastes(self.sequences[users]), lists)

    @cached_property
    def item_columns(self) -> tuple[Columns, Columns]:
        """The content and exposure features that are the same for every user."""
        log, recipe, history = self.log, self.recipe, self.history
        content = {n: v for one in history.content.values() for n, v in one.columns.items()}
        exposure = {"item_events": self.counts}
        if log.clock == "time":
            age = ((self.now - self._exists_from) / DAY).clip(min=0)
            for days in recipe.windows:
                recent = self._counted & (log.time >= self.now - days * DAY)
                exposure[f"item_events_{days:g}d"] = self._total(recent)
            exposure["item_events_per_day"] = self.counts / (1 + age)
            if recipe.signals is None:
                content["item_age_days"] = age
            elif history.dated:
                content["item_age_days"] = ((self.now - history.listed) / DAY).clip(min=0)
            else:  # The time since the first event is history.
                exposure["item_age_days"] = age
        elif history.dated:
            # With no times, the newest item that has an event stands for the present.
            now = np.fmax.reduce(history.listed[self.counts > 0], initial=np.nan)
            content["item_age_days"] = ((now - history.listed) / DAY).clip(min=0)
        if log.rating is not None:
            exposure["item_mean_rating"] = self._mean(log.rating)
        if recipe.layout.min_rating is not None or (log.label[self.past] == 0).any():
            exposure["item_positive_rate"] = self._mean(log.label > 0)
        if recipe.signals is not None:
            exposure |= self.trends
            if log.clock is not None:
                exposure["item_freshness"] = self._mean(np.nan_to_num(1 - self._staleness))
            content |= self.expected_popularity
        return content, exposure

    @cached_property
    def counts(self) -> Floats:
        """Each item's events. It is cold if it has none."""
        return self._total(self._counted)

    @cached_property
    def trends(self) -> Columns:
        """Each item's share of the positives, with the older ones fading."""
        chosen = self.past & (self.log.label > 0)
        lives = _TRENDS if self.log.clock else {"item_share": np.inf}
        totals = {
            name: self._total(chosen, 0.5 ** (np.nan_to_num(self._staleness[chosen], nan=1) / life))
            for name, life in lives.items()
        }
        return {name: total / max(total.sum(), 1e-12) for name, total in totals.items()}

    @cached_property
    def popularity(self) -> Floats:
        """What is popular now, as one number."""
        return np.mean(list(self.trends.values()), axis=0)

    @cached_property
    def expected_popularity(self) -> Columns:
        """The popularity of the items whose content is most like each item's."""
        relative = np.log1p(self.popularity * np.count_nonzero(self.popularity))
        return {f"{name}_popularity": v for name, v in self.signals.expected(relative).items()}

    def _user_columns(self, users: Ints, lists: Matrix) -> tuple[Columns, Columns]:
        sequences, sizes = self.sequences[users], np.diff(lists.indptr)
        chosen = latest(sequences, AFFINITY_MEMORY)
        content = {"user_events": np.repeat(np.diff(sequences.indptr), sizes)}
        for name, one in self.history.content.items():
            if one.vectors is not None:
                content[f"{name}_affinity"] = mean_cosine(chosen, one.vectors, lists, self.threads)
            for number in one.numbers:
                values = one.columns[number]
                usual = np.repeat(mean_of_chosen(chosen, values), sizes)
                content[f"{number}_gap"] = values[lists.indices] - usual
        if self.recipe.signals is not None:
            about_user = {"user_mainstream": mean_of_chosen(chosen, self._log_counts)}
            if self.log.clock == "time":
                about_user["user_idle_days"] = (self.now - self._last_seen[users]) / DAY
            if self.history.dated:
                newest = mean_of_chosen(latest(sequences, 3), self.history.listed)
                after = self.history.listed[lists.indices] - np.repeat(newest, sizes)
                content["item_listed_gap_days"] = after / DAY
            content |= {name: np.repeat(values, sizes) for name, values in about_user.items()}
        had = product_at(self._repeatable[users], self.history.identity, lists)[0]
        return content, {"user_item_events": had}

    @cached_property
    def _exists_from(self) -> Floats:
        first = np.full(len(self.log.items), np.inf)
        np.minimum.at(first, self.log.item[self.past], self.log.time[self.past])
        return np.fmin(self.history.listed, np.nextafter(first, np.inf))

    @cached_property
    def _counted(self) -> Mask:
        """In a history of format 1, an unlisted item's first event is its listing, not history."""
        if self.recipe.signals is not None:
            return self.past
        return self.past & (self.log.time >= self._exists_from[self.log.item])

    @cached_property
    def _repeatable(self) -> Matrix:
        """Each user's events, once any user has come back to an item; until then, none."""
        repeated = distinct(self.own_items).nnz < self.own_items.nnz
        return self.log.user_items(self._counted & repeated)

    @cached_property
    def _staleness(self) -> Floats:
        """The share of the past that came after each event: in the log, or in its user's list."""
        log, stale = self.log, np.full(len(self.log), np.nan)
        if log.clock == "time":
            times = log.time[self.past]
            stale[self.past] = 1 - np.searchsorted(times, times, side="right") / max(len(times), 1)
        elif log.clock == "order":
            after, size = log.later_events(self.past)
            stale = after / size
        return stale

    @cached_property
    def _last_seen(self) -> Floats:
        last, known = np.full(len(self.log.users) + 1, np.nan), self.past & (self.log.user >= 0)
        np.fmax.at(last, self.log.user[known], self.log.time[known])
        return last

    @cached_property
    def _log_counts(self) -> Floats:
        """Relative to a typical event's item, so that it does not drift as the log grows."""
        logs = np.log(self.counts.clip(min=1))
        return logs - logs @ self.counts / max(self.counts.sum(), 1)

    def _total(self, events: Mask, weights: np.ndarray | None = None) -> Floats:
        return np.bincount(self.log.item[events], weights, len(self.log.items)).astype(float)

    def _mean(self, values: np.ndarray) -> Floats:
        known = self._counted & np.isfinite(values)
        return self._total(known, values[known]) / self._total(known).clip(min=1)


def _frame(columns: Columns) -> pd.DataFrame:
    """The numbers go in one float32 block, which pandas builds and hands on with no more copies."""
    numbers = {name: one for name, one in columns.items() if not isinstance(one, pd.Categorical)}
    block = np.array(list(numbers.values()), np.float32)
    frame = pd.DataFrame(block.T, columns=list(numbers), copy=False)
    for place, (name, values) in enumerate(columns.items()):
        if name not in numbers:
            frame.insert(place, name, values)
    return frame
