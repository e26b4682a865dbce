"""Read a catalogue into a plain form, without the columns that are ids or leak the future."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.feature_columns import warn_of_twins
from rcrank.io.tables import Column, find_column, name_key
from rcrank.io.times import to_seconds
from rcrank.logs.events import Events
from rcrank.logs.inputs import Layout, codes_in, holds_lists, usual
from rcrank.logs.kinds import KINDS, guess_kind, join_tags, separator_of, to_vectors
from rcrank.logs.kinds import TAG_SEPARATOR as TAG_SEPARATOR
from rcrank.logs.totals import Totals, names_feedback

# No content column can be named like these, since column names are trimmed.
ITEM, LISTED = " item", " listed"

_LEAST_EMBEDDING_WIDTH = 8
_SERIAL_DAYS = (10_000, 60_000)

# A feature's name, to its kind and the columns that hold it.
Plan = dict[str, tuple[str, list[str]]]


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue:
    """A catalogue as it was read. Printing it shows what each column was taken for.

    Attributes
    ----------
    frame : see `plain_catalogue`.
    left_out : the reason for each column that is not used, unless the user dropped it.
    layout : with `plan`, reads more items in the same way.
    """

    frame: pd.DataFrame
    plan: Plan
    left_out: dict[str, str]
    layout: Layout
    lines: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def read_catalogue(source: Any, events: Events) -> Catalogue:
    """The items of a file or a frame, checked against the log. With no source there are none."""
    layout, log = events.layout, events.frame
    named = {kind: getattr(layout, kind) for kind in KINDS}
    if source is None:
        if any(named.values()) or layout.listed is not None:
            raise InputError("Catalogue columns were named, but no catalogue. Give --items.")
        return Catalogue(pd.DataFrame({ITEM: log["item"][:0], LISTED: np.zeros(0)}), {}, {}, layout)
    table = layout.open(source, "The catalogue")
    drop, keep = (
        [find_column(table, name, option) for name in names if not _only_in(name, events, table)]
        for option, names in (("drop", layout.drop), ("keep", layout.keep))
    )
    asked = {name_key(name) for name in (*drop, *keep, *chain(*named.values()))}
    if layout.listed is None:
        layout = replace(layout, listed=_find_listed(table, asked))
    plan, left_out = plan_columns(table, layout, named, drop, keep)
    separators = {
        names[0]: separator_of(table[names[0]], spaces=True)
        for kind, names in plan.values()
        if kind == "tags"
    }
    layout = replace(layout, tag_separators=separators | dict(layout.tag_separators or {}))
    frame = plain_catalogue(table, layout, plan)

    rows = codes_in(pd.Index(frame[ITEM]), log["item"])
    if (rows < 0).all():
        raise InputError(
            f"No item of the log (such as {log['item'].iloc[0]}) is in the catalogue (such as "
            f"{frame[ITEM][0]}). Check --item and --item-key."
        )
    time = log["time"].to_numpy() if "time" in log else None
    ratings = log["rating"].to_numpy() if "rating" in log else events.ratings
    weight = log["weight"].to_numpy() if "weight" in log else None
    sums = Totals.of(rows, len(frame), log["label"].to_numpy(), ratings, time, weight)
    doubtful = []
    for feature, (kind, (name, *_)) in list(plan.items()):
        if kind in ("numbers", "categories") and not asked & {name_key(name), feature}:
            if (why := sums.leak_in(frame[feature])) is not None:
                left_out[name] = why
                del plan[feature], frame[feature]
            elif kind == "numbers" and names_feedback(name):
                doubtful.append(name)
    for kind, (name, *_) in plan.values():
        if kind == "categories":
            warn_of_twins(cells.to_categories(table[name]))

    listed = "" if layout.listed is None else f", listed = {layout.find(table, 'listed')}"
    lines = [f"Catalogue: {len(frame):,} items; item = {key_of(table, layout)}{listed}."]
    if plan:
        lines.append(f"Content: {', '.join(f'{name} ({plan[name][0]})' for name in plan)}.")
    lines += [f"Column left out: {name} ({why})." for name, why in left_out.items()]
    if left_out:
        lines.append("To use such a column anyway, name it with --keep.")
    if doubtful:
        lines.append(
            f"Named like totals, but kept, as their values do not come from this log: "
            f"{', '.join(doubtful)}. Use --drop if a new item would not have them."
        )
    if missing := log["item"][rows < 0].nunique():
        lines.append(f"Not in the catalogue, so with no content: {missing:,} items.")
    return Catalogue(frame, plan, left_out, layout, tuple(lines))


def plan_columns(
    frame: pd.DataFrame,
    layout: Layout,
    named: Mapping[str, Sequence[Column]],
    drop: Sequence[Column],
    keep: Collection[str] = (),
) -> tuple[Plan, dict[str, str]]:
    """How to use each column, and the reason for each that is left out unasked."""
    taken = {key_of(frame, layout), *(find_column(frame, column, "drop") for column in drop)}
    taken |= {layout.find(frame, "listed")} if layout.listed is not None else set()
    series = defaultdict(list)
    for name in frame.columns:
        if numbered := re.fullmatch(r"(.*?\D)[_ .]?\d+", name):
            series[numbered[1]].append(name)

    plan: Plan = {}
    for kind, columns in named.items():
        for column in columns:
            if kind == "embeddings" and (stem := str(column).rstrip("_ .*")) in series:
                plan[stem] = kind, series[stem]
            else:
                name = find_column(frame, column, kind)
                plan[_title(name)] = kind, [name]
    taken |= {name for _, columns in plan.values() for name in columns}
    for prefix, names in series.items():
        wide = len(names) >= _LEAST_EMBEDDING_WIDTH and taken.isdisjoint(names)
        if wide and all(cells.typed(frame[name]).dtype.kind == "f" for name in names):
            plan[prefix] = "embeddings", names
            taken |= set(names)

    left_out, point = {}, _writes_decimal_points(frame, layout)
    for name in frame.columns.difference(list(taken), sort=False):
        if (kind := guess_kind(frame[name], decimal_point=point, keep=name in keep)) in KINDS:
            plan[_title(name)] = kind, [name]
        else:
            left_out[name] = kind
    return plan, left_out


def plain_catalogue(frame: pd.DataFrame, layout: Layout, plan: Plan) -> pd.DataFrame:
    """One row per item: its id, its listing time, and floats, text or a vector for each feature."""
    key = frame[key_of(frame, layout)]
    columns: dict[str, object] = {ITEM: cells.to_ids(key), LISTED: _listing_times(frame, layout)}
    for feature, (kind, names) in plan.items():
        first, *_ = parts = [frame[find_column(frame, name, kind)] for name in names]
        if kind == "numbers":
            columns[feature] = cells.to_numbers(first)
        elif kind == "embeddings":
            columns[feature] = list(to_vectors(parts))
        elif kind == "tags":
            known = None if holds_lists(first) else (layout.tag_separators or {}).get(names[0])
            columns[feature] = join_tags(first, known or separator_of(first, spaces=False)).array
        else:
            columns[feature] = cells.to_words(first).array
    plain = pd.DataFrame(columns)
    repeated = plain.duplicated(ITEM).to_numpy()
    if repeated.any():
        twins = plain[plain.duplicated(ITEM, keep=False)].map(
            lambda cell: cell.tobytes() if isinstance(cell, np.ndarray) else cell
        )
        differs = repeated & ~twins.duplicated().reindex(plain.index, fill_value=True).to_numpy()
        if differs.any():
            remedy = "Keep one row for each item, or name the id column with --item-key."
            cells.refuse(key, differs, f"an item that an earlier row describes otherwise. {remedy}")
    return plain[~repeated].reset_index(drop=True)


def key_of(frame: pd.DataFrame, layout: Layout) -> str:
    """The id column: as named, as in the log, by a usual name, or the first."""
    if layout.item_key is not None:
        return find_column(frame, layout.item_key, "item_key")
    same = [] if str(layout.item).isdecimal() else [name_key(layout.item)]
    by_key = {name_key(name): name for name in frame.columns}
    keys = [*same, *map(name_key, usual("item", frame)), "id"]
    return next((by_key[key] for key in keys if key in by_key), frame.columns[0])


def _only_in(name: Column, events: Events, table: pd.DataFrame) -> bool:
    """Whether a column to drop or keep is the log's, and not the catalogue's."""
    if name_key(name) not in map(name_key, events.columns):
        return False
    return name_key(name) not in map(name_key, table.columns)


def _find_listed(table: pd.DataFrame, asked: Collection[str]) -> str | None:
    for name in usual("listed", table):
        # A bare year or a yes/no is no listing time.
        text = table[name].dropna()[:200].astype(str)
        dated = text.str.contains(r"\d\D+\d+\D+\d|(?<![.,\d])\d{6}|[a-zA-Z]{3}.*\d{4}").any()
        if name_key(name) not in asked and (dated or _are_serial(text)):
            return name
    return None


def _are_serial(column: pd.Series) -> bool:
    days = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce").dropna()
    days = days[days != 0]
    return len(days) > 0 and bool(days.between(*_SERIAL_DAYS).all() and days.max() > 32_874)


def _listing_times(frame: pd.DataFrame, layout: Layout) -> Floats:
    if layout.listed is None:
        return np.full(len(frame), np.nan)
    column = frame[layout.find(frame, "listed")]
    name = str(column.name)
    if layout.listed_format is not None:
        return to_seconds(column, name, layout.listed_format, allow_missing=True)
    # An export writes 0 for a date that it does not have.
    unknown = column.astype(str).str.fullmatch(
        r"0(\.0)?|(0000-00-00|0001-01-01|1970-01-01)( 00.*)?"
    )
    dated = column[~unknown].dropna()[:200].astype(str).str.contains(r"\d{5}|\d[-/]\d").any()
    column = column.mask(unknown) if dated else column
    if layout.time_format not in ("days", "s") and _are_serial(column):
        return to_seconds(column, name, "excel", allow_missing=True)
    try:
        return to_seconds(column, name, layout.time_format, allow_missing=True)
    except InputError:
        # The format may be the log's alone.
        return to_seconds(column, name, allow_missing=True)


def _writes_decimal_points(frame: pd.DataFrame, layout: Layout) -> bool:
    if layout.decimal is not None:
        return layout.decimal == "."
    columns = (c[:200].dropna().astype(str) for _, c in frame.items() if not holds_lists(c))
    return any(text.str.fullmatch(r"-?\d+\.(\d\d?|\d{4,})").any() for text in columns)


def _title(name: str) -> str:
    return (
        f"column{name}" if name.isdecimal() else re.sub(r":(token|float)(_seq)?$", "", name).strip()
    )
