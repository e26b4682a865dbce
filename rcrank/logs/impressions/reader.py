"""Read an impression log piece by piece, with a row for each item or a row for each list."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.roles import find_roles, words
from rcrank.io.sources import data_files
from rcrank.io.tables import Column, find_column, name_key
from rcrank.logs.events import find_time, unpack
from rcrank.logs.impressions.log import Coded, Outcomes, Shown
from rcrank.logs.inputs import Layout, as_lists, only, optional_ids, usual
from rcrank.logs.labels import names_outcome, read_labels

_LIST_ID = r"qid|(query|search|srch|request|list|slate|ranking|serp|impression) ?id"
_ITEMS = (
    r"((shown|result|candidate) ?)?(item|product|doc|listing|article|movie)(s| ids| list)"
    r"|impressions|shown|results|candidates|slate"
)
_QUERY = r"q|(search )?(query|keywords?|terms?)( (text|string))?|search (text|string)"


@dataclass(frozen=True)
class ListLayout:
    """How to read an impression log: `columns`, and the roles that an event log lacks."""

    columns: Layout
    qid: Column | None = None
    query: Column | None = None
    position: Column | None = None


class Piece(NamedTuple):
    """One file or frame. `table` has a row for each of `shown`."""

    table: pd.DataFrame
    shown: Shown
    outcomes: Outcomes
    roles: dict[str, str]
    label_columns: list[str]
    rule: str
    layout: ListLayout


def pieces_of(source: Any) -> Sequence[Any]:
    """The files of a folder or a glob, or else the one frame."""
    return data_files(source) if isinstance(source, str | PathLike) else [source]


def read_piece(source: Any, layout: ListLayout, *, labelled: bool = True) -> Piece:
    """Unless it is `labelled`, the outcomes are in a table of their own."""
    columns = layout.columns
    table, item, by_list = _by_item(columns.open(source, "The impression log"), columns)
    roles = {"qid": _find_qid(table, layout), "item": item}
    if (time := find_time(table, columns, roles.values())) is None:
        columns.find(table, "time")
    dropped = {name_key(name) for name in columns.drop}
    free = [n for n in table.columns if n not in roles.values() and name_key(n) not in dropped]
    queries = [name for name in _query_texts(table) if name in free]
    queries = queries or [name for name in free if name_key(name) == "queryid"]
    found = {
        "time": time,
        "user": _optional(table, columns.user, "user", usual("user", table[free])),
        "query": _optional(table, layout.query, "query", queries),
    }
    named = {"position": layout.position, "propensity": None, "weight": None}
    found |= find_roles(table, named, taken=set(table.columns) - set(free))
    roles |= {role: name for role, name in found.items() if name is not None}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"One column was given two roles: {roles}. Give each its own.")
    if by_list and "position" not in roles and "position" not in dropped:
        roles["position"] = "position"
        table["position"] = table.groupby(level=0, sort=False).cumcount().to_numpy() + 1

    label, rule = np.zeros(len(table)), ""
    names: list[str] = []
    if labelled:
        if (labels := read_labels(table, columns, list(roles.values()))) is None:
            raise InputError(
                f"{cells.source_of(table)}: no column says what was clicked. Name it with --label, "
                "or give a table of clicks with --clicks (label=, clicks= in Python)."
            )
        label, names, rule, columns = labels

    nobody = Coded(np.full(len(table), -1, np.int32), pd.Index([], dtype=np.int64))
    shown = Shown(
        Coded.of(cells.to_ids(table[roles["qid"]])),
        Coded.of(cells.to_ids(table[item])),
        columns.times(table[roles["time"]]),
        Coded.of(optional_ids(table[roles["user"]])) if "user" in roles else nobody,
        query_codes(table[roles["query"]]) if "query" in roles else nobody,
        label > 0,
    )
    rows = np.flatnonzero(label)
    when = _outcome_times(table.iloc[rows], roles["time"], columns, shown.time[rows])
    outcomes = Outcomes(shown.qid.take(rows), shown.item.take(rows), when, label[rows])
    layout = replace(layout, columns=replace(columns, item=item), qid=roles["qid"])
    return Piece(table, shown, outcomes, roles, names, rule, layout)


def read_clicks(source: Any, layout: ListLayout) -> tuple[Outcomes, str, ListLayout]:
    """A table of outcomes: the list, the item, and perhaps a time and a type or a grade."""
    given = layout.columns
    table = given.open(source, "The table of clicks")
    keys = set(map(name_key, table.columns))

    def same(name: Column | None) -> Column | None:
        return name if name_key(name) in keys and not str(name).isdecimal() else None

    columns = replace(given, item=same(given.item), time=same(given.time))
    table, item, _ = _by_item(table, columns)
    qid = _find_qid(table, replace(layout, qid=same(layout.qid)))
    time = find_time(table, columns, [qid, item])
    labels = read_labels(table, columns, [qid, item, str(time)])
    grade, _, rule, columns = labels or (np.ones(len(table)), [], "every row", columns)
    table, grade = table[grade > 0], grade[grade > 0]
    when = np.full(len(table), np.nan) if time is None else columns.times(table[time])
    ids = (Coded.of(cells.to_ids(table[name])) for name in (qid, item))
    rule += " in the table of clicks, " + (f"at its {time}" if time else "at the time of its list")
    whole = replace(given, grades=columns.grades, event_type=columns.event_type)
    return Outcomes(next(ids), next(ids), when, grade), rule, replace(layout, columns=whole)


def query_codes(texts: pd.Series) -> Coded:
    """Queries that differ only in case and spacing are one."""
    spelled = Coded.of(texts)
    plain = cells.to_words(pd.Series(spelled.ids)).astype("str").str.lower()
    plain = plain.str.replace(r"\s+", " ", regex=True).str.strip()
    distinct = Coded.of(plain.mask(plain == ""))
    return Coded(np.append(distinct.codes, np.int32(-1))[spelled.codes], distinct.ids)


def holds_shown_lists(source: Any) -> bool:
    """Whether a log's header has both the id of a list and an outcome. Little of it is read."""
    if isinstance(source, str | PathLike):
        if Path(source).is_fifo():
            return False  # A pipe can be read only once.
        file = data_files(source)[0]
        if file.is_parquet and file.member is None:
            with suppress(ValueError, OSError):
                return _names_lists(pq.read_schema(file.path).names)
        lines = file.head()[:20_000].decode("latin-1").replace("\0", "").splitlines()[:5]
        return any(_names_lists(re.split(r'[,;|\t"]', line)) for line in lines)
    names = getattr(source, "column_names", getattr(source, "columns", ()))
    return _names_lists([str(name) for name in names])


def _names_lists(names: Sequence[str]) -> bool:
    listed = any(re.fullmatch(_LIST_ID, words(name)) for name in names)
    return listed and any(names_outcome(_stem(n)) or words(n) == "impressions" for n in names)


def _stem(name: str) -> str:
    """The "clicked" of clicked_items."""
    return re.sub(r" (items?|products?|docs?|ids?)\b", "", words(name))


def _optional(table: pd.DataFrame, named: Column | None, role: str, found: list[str]) -> str | None:
    return only(found, table, role) if named is None else find_column(table, named, role)


def _find_qid(table: pd.DataFrame, layout: ListLayout) -> str:
    return find_roles(table, {"qid": layout.qid}, ("qid",), _query_texts(table))["qid"]


def _query_texts(table: pd.DataFrame) -> list[str]:
    return [n for n in table if re.fullmatch(_QUERY, words(n)) and table[n].dtype.kind == "O"]


def _by_item(table: pd.DataFrame, columns: Layout) -> tuple[pd.DataFrame, str, bool]:
    """The table with a row for each item, its item column, and whether it held lists."""
    plural = [name for name in table.columns if re.fullmatch(_ITEMS, words(name))]
    plural = [name for name in plural if as_lists(table[name][:2000]) is not None]
    item = columns.find_any(table, "item") or only(plural, table, "item")
    item = item or columns.find(table, "item")
    if (lists := as_lists(table[item])) is None:
        return table, item, False
    outcomes = {name_key(name) for name in (columns.label, *(columns.grades or ()))}
    chosen = {}
    for name in table.columns.drop(item):
        if name_key(name) in outcomes or names_outcome(_stem(name)):
            chosen[name] = _flags(table[name], lists)
    table = unpack(table.assign(**chosen), item, lists)
    if not outcomes & set(map(name_key, chosen)):
        table = table.rename(columns={n: _stem(n) for n in chosen if _stem(n) not in table})
    # As in the MIND news logs: N55-1 was clicked, and N56-0 was not.
    if not chosen and table[item].astype(str).str.fullmatch(r".+-[01]").all():
        marked = table[item].astype(str)
        table = table.assign(**{item: marked.str[:-2], "clicked": marked.str[-1].astype(int)})
    return table, item, True


def _flags(column: pd.Series, items: pd.Series) -> pd.Series:
    """A grade for each of the `items`, from a list of grades or from the ids that were chosen."""
    lists = as_lists(column.rename("lists"))
    if lists is None:
        lists = cells.to_words(column).astype(object).map(lambda one: [one], na_action="ignore")
    chosen, shown = ([c if np.ndim(c) else () for c in one] for one in (lists, items))
    if all(len(one) == len(other) for one, other in zip(chosen, shown, strict=True)):
        return lists
    flags = []
    for some, among in zip(chosen, shown, strict=True):
        wanted = {str(one).strip() for one in some}
        flags.append([int(str(one).strip() in wanted) for one in among])
    stray = np.array([sum(f) < len(set(some)) for f, some in zip(flags, chosen, strict=True)])
    if stray.sum() > 0.2 * sum(len(some) > 0 for some in chosen):
        remedy = "Give the ids of the chosen items, or a list with a grade for each item."
        cells.refuse(column, stray, f"which is not among the items of its row. {remedy}")
    return pd.Series(flags, column.index)


def _outcome_times(table: pd.DataFrame, own: str, columns: Layout, time: Floats) -> Floats:
    """The row's own time, unless a column such as `click_time` tells when its outcome came."""
    pattern = r"(click|purchase|conversion|order|cart)\w* (at|time|timestamp|ts)"
    for name in table.columns:
        if name != own and re.fullmatch(pattern, words(name)):
            known = table[name].notna().to_numpy()
            when = np.full(len(table), np.nan)
            when[known] = columns.times(table[name][known]) if known.any() else 0
            time = np.fmax(time, when)
    return time
