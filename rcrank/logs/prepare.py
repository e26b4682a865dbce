"""Split an event log by time, and turn its events into queries."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Ints, RankingData, Split
from rcrank.errors import InputError, check_number
from rcrank.files import PathLike, atomic_folder, check_new_folder
from rcrank.io.folder import write_split
from rcrank.io.tables import Column
from rcrank.io.times import to_seconds
from rcrank.logs.catalogue import ITEM, LISTED, plain_catalogue, plan_columns
from rcrank.logs.content import Encoder
from rcrank.logs.history import History, Recipe
from rcrank.logs.inputs import Layout
from rcrank.logs.inputs import usual as usual_columns
from rcrank.logs.log import Log
from rcrank.logs.sampling import draw_candidates, thin
from rcrank.logs.storage import write_history
from rcrank.progress import Advance, progress_bar

MAX_NEGATIVES = 10_000
MAX_ROWS = 200_000_000
_SHARES = (0.8, 0.9)
_ROWS_AT_ONCE = 200_000
_ITEMS_TO_FIT_ON = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Prepared:
    """The three parts, the `history` that makes their features, and what was left out.

    `dropped` counts events by the reason that they are no query; all but duplicates still count
    as history. `left_out` gives the reason for each catalogue column that is not used.
    """

    split: Split
    history: History
    dropped: dict[str, int]
    left_out: dict[str, str]

    @property
    def train(self) -> RankingData:
        return self.split.train

    @property
    def valid(self) -> RankingData | None:
        return self.split.valid

    @property
    def test(self) -> RankingData:
        return self.split.test

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        with atomic_folder(folder, overwrite=overwrite) as scratch:
            write_split(self.split, scratch)
            write_history(self.history, scratch)

    def __repr__(self) -> str:
        history, log = self.history, self.history.log
        lines = [f"{len(log):,} events of {len(log.users):,} users and {len(log.items):,} items."]
        starts = [log.time[0], *history.recipe.split_times]
        for name, part, start in zip(Split._fields, self.split, starts, strict=True):
            assert part is not None
            cold = (part.X["item_events"] == 0).sum() / max(len(part), 1)
            size = f"{int(part.y.sum()):,} queries, {len(part):,} rows, {cold:.0%} of them cold"
            lines.append(f"{name}, from {_spell_time(start)}: {size}.")
        if kinds := [f"{name} ({kind})" for name, (kind, _) in history.recipe.plan.items()]:
            lines.append(f"Content: {', '.join(kinds)}.")
        lines.append(f"Exposure: {', '.join(history.exposure)}.")
        lines += [f"Column left out: {name} ({why})." for name, why in self.left_out.items()]
        if kinds and (missing := np.count_nonzero(~history.described)):
            lines.append(f"Not in the catalogue, so with no content: {missing:,} items.")
        lines += [f"No query for {n:,} events: {why}." for why, n in self.dropped.items() if n]
        return "\n".join(lines)


def prepare(
    events: Any,
    items: Any = None,
    *,
    min_rating: float | None = None,
    numbers: Sequence[Column] = (),
    categories: Sequence[Column] = (),
    tags: Sequence[Column] = (),
    text: Sequence[Column] = (),
    embeddings: Sequence[Column] = (),
    drop: Sequence[Column] = (),
    split: Sequence[Any] | None = None,
    negatives: int = 20,
    max_queries: int = 50_000,
    windows: Sequence[float] = (1, 7, 30),
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **columns: Any,
) -> Prepared:
    """Build training, validation and test queries from `events` and a catalogue of `items`.

    Each is a file or a frame. Columns are given by name, or by number from 1.

    Parameters
    ----------
    user, item, time, rating : the log's columns. The first three are found by their usual names.
    item_key, listed : the catalogue's id column, and the time from which each item exists.
    time_format, decimal, encoding : as in `read`.
    min_rating : only events with at least this rating are positives. By default all are.
    numbers, categories, tags, text, embeddings, drop : catalogue columns whose kind is not to be
        guessed. An embedding is one column of vectors, or the stem of `emb_0`, `emb_1`, ...
    split : the times at which validation and test begin. By default the events are cut 8:1:1.
    negatives : sampled items in each query, beside the event's own.
    max_queries : the most queries in each part. All events count as history regardless.
    windows : the spans of the recent counts, in days.
    out : a folder to write, which the other commands take as their data.
    """
    check_number("negatives", negatives, 1, MAX_NEGATIVES, whole=True)
    check_number("max_queries", max_queries, 1, whole=True)
    check_number("seed", seed, 0, whole=True)
    for days in windows:
        check_number("Each window", days, 0, above=True)
    if out is not None:
        check_new_folder(out, overwrite=overwrite)
    if unknown := columns.keys() - vars(Layout()).keys():
        raise InputError(f"prepare has no option {min(unknown)!r}. See help(rcrank.prepare).")
    layout = Layout(**{name: value for name, value in columns.items() if value is not None})

    table = layout.open(events, "The event log")
    layout = replace(layout, item=layout.find(table, "item"))
    if min_rating is not None:
        check_number("min_rating", min_rating)
        layout, min_rating = replace(layout, rating=layout.find(table, "rating")), float(min_rating)
    log = layout.events(table)
    del table
    kinds = {"numbers": numbers, "categories": categories, "tags": tags, "text": text}
    named = {kind: _listed(one) for kind, one in (kinds | {"embeddings": embeddings}).items()}
    recipe = Recipe(layout, {}, [], sorted({float(days) for days in windows}), min_rating, [])
    left_out: dict[str, str] = {}
    if items is None:
        if any(named.values()) or layout.listed is not None:
            raise InputError("Catalogue columns were named, but no catalogue. Give --items.")
        catalogue = pd.DataFrame({ITEM: log["item"][:0], LISTED: np.zeros(0)})
    else:
        catalogue, recipe, left_out = _read_catalogue(items, recipe, named, _listed(drop))
    history = History(log, catalogue, recipe)
    del log
    if items is not None and not history.described[history.log.item].any():
        raise InputError(
            f"No item of the log (such as {history.log.items[history.log.item[0]]}) is in the "
            f"catalogue (such as {catalogue[ITEM][0]}). Check --item and --item-key."
        )
    history.recipe = replace(recipe, split_times=_split_times(history.log, split, layout))
    first_query = _fit_encoders(history)

    parts, dropped = _choose_events(history, first_query, max_queries, seed)
    count = sum(map(len, parts))
    check_number("The number of rows", count * (1 + negatives), 0, MAX_ROWS, whole=True)
    with progress_bar("Building features", count, show=progress) as advance:
        built = Split(*(_queries(history, part, negatives, seed, advance) for part in parts))
    sizes = [0 if part is None else int(part.y.sum()) for part in built]
    dropped["no other item to rank against"] = count - sum(sizes)
    prepared = Prepared(built, history, dropped, left_out)
    if 0 in sizes:
        problem = f"The {Split._fields[sizes.index(0)]} part has no query."
        if split is None or not sizes[0]:
            raise InputError(f"{problem} Give more events, or other --split times.\n{prepared}")
        warnings.warn(f"{problem} Check the split times.", stacklevel=2)
    if out is not None:
        prepared.save(out, overwrite)
    return prepared


def _listed(columns: Sequence[Column] | Column) -> list[Column]:
    return [columns] if isinstance(columns, Column) else list(columns)


def _read_catalogue(
    items: Any, recipe: Recipe, named: dict[str, list[Column]], drop: list[Column]
) -> tuple[pd.DataFrame, Recipe, dict[str, str]]:
    layout = recipe.layout
    table = layout.open(items, "The catalogue")
    claimed = {*drop, *(column for columns in named.values() for column in columns)}
    for name in usual_columns("listed", table):
        dated = replace(layout, listed=name)
        # A bare year or a yes/no is no listing time.
        if layout.listed is None and name not in claimed and _are_dates(dated, table):
            layout = dated
    plan, left_out = plan_columns(table, layout, named, drop)
    return plain_catalogue(table, layout, plan), replace(recipe, layout=layout, plan=plan), left_out


def _are_dates(layout: Layout, table: pd.DataFrame) -> bool:
    cells = table[layout.find(table, "listed")].dropna()[:200].astype(str)
    return bool(cells.str.contains(r"\d\D+\d+\D+\d|\d{6}|[a-zA-Z]{3}.*\d{4}").any())


def _split_times(log: Log, given: Sequence[Any] | None, layout: Layout) -> list[float]:
    """Events at a split time belong to the later part, so tied times stay together."""
    if given is None:
        times = log.time[[int(share * len(log)) for share in _SHARES]]
        if not log.time[0] < times[0] < times[1]:
            raise InputError(
                f"The {len(log):,} events cannot be cut 8:1:1 by time, since too many share one "
                f"time ({_spell_time(times[0])}). Check --time, or give the two --split times."
            )
        return times.tolist()
    if isinstance(given, str) or len(given) != 2:
        raise InputError("split takes two times: the start of validation, and the start of test.")
    spelled = pd.Series(given)
    in_log_units = pd.to_numeric(spelled, errors="coerce").notna().all()
    times = to_seconds(spelled, "The split time", layout.time_format if in_log_units else None)
    if not times[0] < times[1]:
        raise InputError("Validation must begin before test does. Swap the split times.")
    return times.tolist()


def _fit_encoders(history: History) -> float:
    """Give the history its encoders, and return the time of the first query that may use them.

    TF-IDF and SVD learn from the items that were listed before validation. Where events alone
    tell which items exist, they learn from those seen in a warm-up, which then holds no query:
    a row's features must not depend on any later event.
    """
    log, catalogue, recipe = history.log, history.catalogue, history.recipe
    described = catalogue[history.described]
    encoders = [Encoder.of(described[name], kind) for name, (kind, _) in recipe.plan.items()]
    known, first_query = catalogue[LISTED] < recipe.split_times[0], -np.inf
    if any(encoder.reduced for encoder in encoders) and not known.any():
        enough = min(_ITEMS_TO_FIT_ON, len(described) // 4)
        latest = log.time[0] + (recipe.split_times[0] - log.time[0]) / 4
        first_query = min(np.sort(log.exists_from[history.described])[enough], latest)
        known = history.described & (log.exists_from <= first_query)
    encoders = [e.fitted(catalogue[e.name][known]) if e.reduced else e for e in encoders]
    history.recipe = replace(recipe, encoders=encoders)
    return first_query


def _choose_events(
    history: History, first_query: float, max_queries: int, seed: int
) -> tuple[list[Ints], dict[str, int]]:
    log = history.log
    dropped, usable = {"duplicates": log.duplicates}, np.ones(len(log), bool)
    for reason, fine in {
        "under the rating threshold": log.positive,
        "the first of an item not yet listed": log.counted,
        "in the warm-up that text and SVD features are learned from": log.time >= first_query,
    }.items():
        dropped[reason] = int(np.count_nonzero(usable & ~fine))
        usable &= fine
    events = np.flatnonzero(usable)
    parts = np.split(events, np.searchsorted(log.time[events], history.recipe.split_times))
    parts = [thin(part, max_queries, seed) for part in parts]
    dropped[f"over --max-queries {max_queries:,}"] = len(events) - sum(map(len, parts))
    return parts, dropped


def _queries(
    history: History, events: Ints, negatives: int, seed: int, advance: Advance
) -> RankingData:
    """One query for each event. Its id is the event's place in the log."""
    log, frames, items, owners = history.log, [], [], []
    for block in np.array_split(events, 1 + len(events) * (1 + negatives) // _ROWS_AT_ONCE):
        candidates, filled = draw_candidates(log, block, negatives, seed)
        frames.append(history.rows(log.user[block], log.time[block], candidates)[filled.ravel()])
        items.append(candidates[filled])
        owners.append(np.repeat(block, filled.sum(axis=1)))
        advance(len(block))
    item, owner = np.concatenate(items), np.concatenate(owners)
    return RankingData(
        pd.concat(frames, ignore_index=True),
        (item == log.item[owner]).astype(float),
        owner,
        item=log.items.to_numpy()[item],
        user=log.users.to_numpy()[log.user[owner]],
        time=log.time[owner],
        exposure=history.exposure,
    )


def _spell_time(seconds: float) -> str:
    if not 1e7 < seconds < 1e10:
        return f"time {seconds:g}"
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%d %H:%M:%S} UTC"
