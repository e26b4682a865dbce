"""Read a log of who did what, and when."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.roles import suspicion, words
from rcrank.io.tables import name_key
from rcrank.logs.inputs import (
    Layout,
    as_lists,
    finite_numbers,
    holds_lists,
    only,
    optional_ids,
    usual,
)
from rcrank.logs.labels import is_outcome, read_labels

_PARTS = {"train": 0, "training": 0, "test": 2, "testing": 2} | dict.fromkeys(
    ("valid", "validation", "val", "vali", "dev"), 1
)
_DATE = (
    r"\s*(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Za-z]{3,9} \d\d?, \d{4})"
)


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """A log as it was read. Printing it shows what each column was taken for.

    Attributes
    ----------
    frame : `user` (missing for a guest), `item` and `label` (0 where the row is no positive).
        Where the log has them, also `time` in seconds or else `order`, `rating`, and `part`
        (0, 1 and 2 for training, validation and test).
    layout : reads more of the same log in the same way.
    ratings : the log's ratings even if they are not used, as a catalogue may hold their means.
    columns : the names in the source.
    """

    frame: pd.DataFrame
    layout: Layout
    lines: tuple[str, ...] = ()
    ratings: Floats | None = None
    columns: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def read_events(source: Any, layout: Layout) -> Events:
    """The events of a file or a frame, in its row order."""
    table = layout.open(source, "The event log")
    roles = _find_roles(table, layout)
    layout = replace(layout, item=roles["item"], rating=roles.get("rating", layout.rating))
    if (lists := as_lists(table[roles["item"]])) is not None:
        table = unpack(table, roles["item"], lists)

    columns: dict[str, Any] = {
        "user": optional_ids(table[roles["user"]]),
        "item": cells.to_ids(table[roles["item"]]),
    }
    if "time" in roles:
        columns["time"] = layout.times(table[roles["time"]])
    if "part" in roles:
        columns["part"] = table[roles["part"]].astype(str).str.lower().map(_PARTS).to_numpy(int)
    if "order" in roles:
        columns["order"] = _order(table[roles["order"]], columns.get("part"))
    if "rating" in roles:
        columns["rating"] = finite_numbers(table[roles["rating"]], "rating")

    label, rules, used = np.ones(len(table)), [], list(roles.values())
    # A rating that is really a click says which rows are positives.
    clicks = "rating" in roles and layout.min_rating is None and is_outcome(table[roles["rating"]])
    others = [name for role, name in roles.items() if role != "rating" or not clicks]
    asked = replace(layout, label=roles["rating"]) if clicks and not _graded(layout) else layout
    if (labels := read_labels(table, asked, others)) is not None:
        label, rules, used = labels.values, [labels.rule], used + labels.columns
        layout = replace(labels.layout, label=layout.label)
        # A count of clicks is no grade, unless the user says so.
        label = label if _graded(layout) else (label > 0).astype(float)
    if layout.min_rating is not None:
        label = label * (columns["rating"] >= layout.min_rating)
        rules.append(f"{roles['rating']} is at least {layout.min_rating:g}")
    frame = pd.DataFrame(columns | {"label": label}, copy=False)

    lines = [f"Events: {len(frame):,} rows; {spell_roles(roles)}."]
    if not roles.keys() & {"time", "order"}:
        lines.append("The log has no time and no order.")
    lines.append(f"Positives: {np.count_nonzero(label):,} ({'; '.join(rules) or 'every row'}).")
    if guests := int(frame["user"].isna().sum()):
        lines.append(f"With no user, so counted for their items alone: {guests:,} rows.")
    if unused := [name for name in table.columns if name not in used]:
        lines.append(f"Columns of the log not used: {', '.join(unused)}.")
    return Events(frame, layout, tuple(lines), _ratings(table), tuple(table.columns))


def unpack(table: pd.DataFrame, item: str, lists: pd.Series) -> pd.DataFrame:
    """A row for each item of `lists`. Other columns with as long lists are unpacked alongside."""
    sizes = lists.map(len, na_action="ignore").fillna(0).to_numpy(dtype=np.int64)
    if not sizes.any():
        raise InputError(f"{cells.source_of(table)}: every list in {item} is empty. Check --item.")
    flat = table.iloc[np.repeat(np.arange(len(table)), sizes)].copy()
    for name in table.columns:
        other = lists if name == item else as_lists(table[name])
        if other is not None and (other.map(len, na_action="ignore").fillna(0) == sizes).all():
            flat[name] = other[sizes > 0].explode().infer_objects().array
    return flat


def spell_roles(roles: dict[str, str]) -> str:
    return ", ".join(f"{role} = {name}" for role, name in roles.items())


def find_time(table: pd.DataFrame, layout: Layout, taken: Collection[str]) -> str | None:
    """The time column, by name or by its values: a log wrongly taken for timeless would leak."""
    if (named := layout.find_any(table, "time")) is not None:
        return named
    dropped = {name_key(name) for name in layout.drop}
    dates: list[str] = []
    doubtful: list[str] = []
    for name in table.columns:
        sample = table[name][:2000].dropna()
        if name in taken or name_key(name) in dropped or sample.empty or holds_lists(sample):
            continue
        timely = suspicion(name) == "a time" or re.search(r"\b(time|when|day)\b", words(name))
        numbers = pd.to_numeric(sample.astype(str), errors="coerce")
        if sample.dtype.kind == "M" or sample.astype(str).str.match(_DATE).mean() > 0.5:
            dates.append(name)
        elif numbers.median() > 1e7 and suspicion(name) != "an id":
            (dates if timely else doubtful).append(name)
        elif suspicion(name) == "a time" and table[name].nunique() > 1:
            doubtful.append(name)
    if doubtful and not dates:
        raise InputError(
            f"{cells.source_of(table)}: the column {doubtful[0]} may hold the time. If so, give "
            f"--time {doubtful[0]}; if not, --drop {doubtful[0]} (time=, drop= in Python)."
        )
    return only(dates, table, "time")


def _find_roles(table: pd.DataFrame, layout: Layout) -> dict[str, str]:
    roles = {role: layout.find(table, role) for role in ("user", "item")}
    if layout.rating is not None or layout.min_rating is not None:
        roles["rating"] = layout.find(table, "rating")
    if layout.order is not None and layout.time is not None:
        raise InputError("Give the time or the order of the events, but not both.")
    if layout.order is None and (time := find_time(table, layout, roles.values())) is not None:
        roles["time"] = time
    elif (order := layout.find_any(table, "order")) is not None:
        roles["order"] = order
    if len(set(roles.values())) < len(roles):
        raise InputError(f"One column was given two roles: {roles}. Give each its own.")
    for name in table.columns.difference(list(roles.values()), sort=False):
        if _holds_parts(table[name][:100]) and _holds_parts(table[name]):
            roles.setdefault("part", name)
    return roles


def _holds_parts(column: pd.Series) -> bool:
    return not holds_lists(column) and all(str(one).lower() in _PARTS for one in column.unique())


def _order(column: pd.Series, part: np.ndarray | None) -> Floats:
    order = cells.to_numbers(column)
    if not np.isfinite(order).all():
        cells.refuse(column, ~np.isfinite(order), "but every row needs its place. Fill it in.")
    # Published splits start the count again in each part.
    return order if part is None else order + part * (np.ptp(order) + 1)


def _graded(layout: Layout) -> bool:
    return layout.label is not None or layout.grades is not None


def _ratings(table: pd.DataFrame) -> Floats | None:
    for name in usual("rating", table):
        try:
            return cells.to_numbers(table[name])
        except InputError:
            break
    return None
