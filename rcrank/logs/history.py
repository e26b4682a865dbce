"""The features of any user, item and moment. Training, evaluation and serving all come here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Ints
from rcrank.errors import InputError, suggest
from rcrank.io import cells
from rcrank.io.times import to_seconds
from rcrank.logs.affinity import Tastes
from rcrank.logs.catalogue import ITEM, LISTED, Plan, plain_catalogue
from rcrank.logs.content import Content, Encoder
from rcrank.logs.inputs import Layout, same_kind
from rcrank.logs.log import Log

DAY = 86_400
Columns = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """What `prepare` decided. `split_times` are the starts of validation and of test."""

    layout: Layout
    plan: Plan
    encoders: list[Encoder]
    windows: list[float]
    min_rating: float | None
    split_times: list[float]


class History:
    """An event log and a catalogue. Every feature uses only events strictly before its time.

    Attributes
    ----------
    catalogue : a row for each item of `log.items`, empty where only the log knows the item.
    """

    def __init__(self, events: pd.DataFrame, catalogue: pd.DataFrame, recipe: Recipe) -> None:
        seen, described = same_kind(events["item"], catalogue[ITEM])
        items = pd.Index(described).append(pd.Index(pd.unique(seen))).unique().sort_values()
        self.described = items.isin(described)
        self.catalogue = catalogue.set_axis(described).reindex(items).reset_index(drop=True)
        self.catalogue[ITEM] = items
        listed = self.catalogue[LISTED].to_numpy(dtype=float)
        self.log = Log(events.assign(item=seen), items, listed, recipe.min_rating)
        self.recipe = recipe

    def features(self, user: Any, items: Any, time: Any = None) -> pd.DataFrame:
        """Rows for `ranker.predict`: these items for this user, by default after the last event."""
        log = self.log
        asked = np.atleast_1d(items)
        codes = _codes(log.items, asked)
        if (codes < 0).any():
            unknown = asked[np.argmin(codes)]
            raise InputError(
                f"Item {unknown} is in neither the catalogue nor the log. Add it with "
                f"updated(items=...). {suggest(unknown, log.items[:1000])}"
            )
        when = np.nextafter(log.time[-1:], np.inf) if time is None else to_seconds([time])
        return self.rows(_codes(log.users, [user]), when, codes[None]).set_axis(asked)

    def updated(self, events: Any = None, items: Any = None) -> "History":
        """With more events and more (or changed) items, laid out as the first. Nothing is refit."""
        layout, log, catalogue = self.recipe.layout, self.events(), self.catalogue[self.described]
        if events is not None:
            log = _joined(log, layout.events(layout.open(events, "The event log")), "user", "item")
        if items is not None:
            more = plain_catalogue(layout.open(items, "The catalogue"), layout, self.recipe.plan)
            catalogue = _joined(catalogue, more, ITEM).drop_duplicates(ITEM, keep="last")
        return History(log, catalogue, self.recipe)

    def events(self) -> pd.DataFrame:
        log = self.log
        columns = {"user": log.users[log.user], "item": log.items[log.item], "time": log.time}
        return pd.DataFrame(columns | ({} if log.rating is None else {"rating": log.rating}))

    def rows(self, users: Ints, times: Floats, candidates: Ints) -> pd.DataFrame:
        """A row for each of `candidates`, which has a line for each user and time."""
        items, moments = candidates.ravel(), np.repeat(times, candidates.shape[1])
        columns = self.user_columns(users, times, candidates) | self.item_columns(items, moments)
        return pd.DataFrame({name: _narrow(values) for name, values in columns.items()}, copy=False)

    def user_columns(self, users: Ints, times: Floats, candidates: Ints) -> Columns:
        """The features that depend on the user."""
        log, tastes = self.log, Tastes(self.log, users, times)
        columns = {"user_events": np.broadcast_to(tastes.total[:, None], candidates.shape)}
        for name, content in self.content.items():
            if content.vectors is not None:
                columns[f"{name}_affinity"] = tastes.similarity(content.vectors, candidates)
            for number in content.numbers:
                values = content.columns[number]
                columns[f"{number}_gap"] = values[candidates] - tastes.mean(values)[:, None]
        stop = log.before(times)[:, None]
        if (stop > log.first_repeat).any():
            start = log.before(log.exists_from)[candidates]
            repeats = log.met(users[:, None], candidates, start, stop) * (stop > log.first_repeat)
        else:
            repeats = np.zeros_like(candidates)
        return {name: v.ravel() for name, v in (columns | {"user_item_events": repeats}).items()}

    def item_columns(self, items: Ints, times: Floats) -> Columns:
        """The features that are the same for every user."""
        columns = {n: v[items] for one in self.content.values() for n, v in one.columns.items()}
        age = ((times - self.log.exists_from[items]) / DAY).clip(min=0)
        return columns | {"item_age_days": age} | self._exposure(items, times, age)

    @cached_property
    def exposure(self) -> tuple[str, ...]:
        """The features that come from an item's events. With none, each is 0."""
        nothing = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        return (*self._exposure(*nothing), "user_item_events")

    @cached_property
    def content(self) -> dict[str, Content]:
        encoded = {one.name: one.encode(self.catalogue[one.name]) for one in self.recipe.encoders}
        names = [name for content in encoded.values() for name in content.columns]
        names += [f"{name}_{end}" for name in encoded for end in ("affinity", "gap")]
        taken = pd.Index([*names, "user_events", "item_age_days", *self.exposure])
        if taken.has_duplicates:
            raise InputError(
                f"The catalogue gives a feature named {taken[taken.duplicated()][0]!r}, and so "
                "does another column or rcrank itself. Rename or drop that column."
            )
        return encoded

    def _exposure(self, items: Ints, times: Floats, age: Floats) -> Columns:
        log, lines = self.log, self.log.by_item
        start, stop = lines.place(np.arange(len(log.items)), 0)[items], log.before(times)
        stop = lines.place(items, stop)
        count = stop - start
        columns = {"item_events": count}
        for days in self.recipe.windows:
            opened = lines.place(items, log.before(times - days * DAY))
            columns[f"item_events_{days:g}d"] = stop - opened
        columns["item_events_per_day"] = count / (1 + age)
        for name, (sums, counts) in self._running_totals.items():
            columns[name] = (sums[stop] - sums[start]) / np.maximum(counts[stop] - counts[start], 1)
        return columns

    @cached_property
    def _running_totals(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Sums along `log.by_item`, in whole millionths: exact, so no item disturbs another."""
        log, means = self.log, {}
        if log.rating is not None:
            means["item_mean_rating"] = log.rating
        if self.recipe.min_rating is not None:
            means["item_positive_rate"] = log.positive
        totals = {}
        for name, values in means.items():
            ordered = values[log.by_item.events]
            known = np.isfinite(ordered)
            parts = np.rint(np.where(known, ordered, 0) * 1e6).astype(np.int64), known * 10**6
            sums, counts = (np.concatenate([[0], np.cumsum(part)]) for part in parts)
            totals[name] = sums, counts
        return totals


def _narrow(values: Any) -> Any:
    return values if isinstance(values, pd.Categorical) else values.astype(np.float32)


def _codes(known: pd.Index, ids: Any) -> Ints:
    codes = known.get_indexer(ids)
    if (codes >= 0).all() or not len(codes):
        return codes
    spelled, asked = same_kind(known, cells.to_ids(pd.Series(ids, name="The id")))
    return pd.Index(spelled).get_indexer(asked)


def _joined(old: pd.DataFrame, new: pd.DataFrame, *ids: str) -> pd.DataFrame:
    alike = {name: np.concatenate(same_kind(old[name], new[name])) for name in ids}
    return pd.concat([old, new], ignore_index=True).assign(**alike)
