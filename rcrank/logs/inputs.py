"""The options for reading a log and a catalogue, and what all their readers share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.ranking_data import Floats, Ints
from rcrank.errors import InputError, check_number, suggest
from rcrank.io import cells
from rcrank.io.cells import source_of
from rcrank.io.roles import usual_columns, words
from rcrank.io.tables import Column, find_column, name_key, read_table
from rcrank.io.times import to_seconds

DAY = 86_400
_LISTING = r"((date|time|first) ?)?({})( ?(at|on|from|date|day|time|timestamp|ts))?"
# Patterns for each role's usual names, the likeliest first.
_USUAL = {
    "rating": ("ratings?", "stars", "score", "click", "clicked", "label"),
    "order": ("(event ?)?order", "seq(uence)?", "step", "event ?(index|number)"),
    "listed": [
        _LISTING.format(stem)
        for stem in (
            *("list(ed|ing)|available", "added", "creat(ed|ion)"),
            *("publi(sh|shed|cation)|upload(ed)?|post(ed)?", "launch(ed)?|released?"),
        )
    ],
}


@dataclass(frozen=True)
class Layout:
    """Which column is what, and how the files spell things.

    `prepare` and `Recommender.fit` take each field as a keyword. A column is given by name, or by
    number from 1. A role that is left out is found by its usual names.

    Parameters
    ----------
    user, item, time : the log's columns.
    order : an event's place among its user's events, for a log with no time.
    rating, min_rating : a rating, and the least rating of a positive. By default any will do.
    label : a column that is 0 where nothing was clicked, and otherwise the grade.
    event_type, grades : a column of types, and the grade of each: ``{"view": 0, "cart": 1}``.
        The keys of `grades` may instead be outcome columns.
    item_key, listed : the catalogue's id column, and the time from which each item exists.
    listed_format : the `time_format` of the listing times, where it is not the log's.
    numbers, categories, tags, text, embeddings : catalogue columns whose kind is not to be
        guessed. An embedding is one column of vectors, or the stem of `emb_0`, `emb_1`, ...
    tag_separators : what parts the tags of each column, where that is not to be guessed.
    drop, keep : columns to ignore, and columns to use although they look like ids or leaks.
    time_format, decimal, encoding : as in `read`.
    """

    user: Column | None = None
    item: Column | None = None
    time: Column | None = None
    order: Column | None = None
    rating: Column | None = None
    min_rating: float | None = None
    label: Column | None = None
    event_type: Column | None = None
    grades: Mapping[str, float] | None = None
    item_key: Column | None = None
    listed: Column | None = None
    listed_format: str | None = None
    numbers: Sequence[Column] = ()
    categories: Sequence[Column] = ()
    tags: Sequence[Column] = ()
    text: Sequence[Column] = ()
    embeddings: Sequence[Column] = ()
    tag_separators: Mapping[str, str] | None = None
    drop: Sequence[Column] = ()
    keep: Sequence[Column] = ()
    time_format: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"

    @classmethod
    def of(cls, **keywords: Any) -> Layout:
        """The layout that a user's keywords give, checked. None stands for the default."""
        defaults = {field.name: field.default for field in fields(cls)}
        if unknown := keywords.keys() - defaults.keys():
            wrong = min(unknown)
            raise InputError(f"There is no option {wrong!r}. {suggest(wrong, defaults)}")
        given = {name: value for name, value in keywords.items() if value is not None}
        for name, value in given.items():
            if defaults[name] == ():
                given[name] = (value,) if isinstance(value, Column) else tuple(value)
        if "min_rating" in given:
            check_number("min_rating", given["min_rating"])
            given["min_rating"] = float(given["min_rating"])
        if "grades" in given:
            if not isinstance(given["grades"], Mapping) or not given["grades"]:
                raise InputError('grades takes a mapping, such as {"view": 0, "purchase": 1}.')
            for name, grade in given["grades"].items():
                check_number(f"The grade of {name}", grade, 0)
            given["grades"] = {str(name): float(g) for name, g in given["grades"].items()}
        return cls(**given)

    def open(self, source: Any, what: str) -> pd.DataFrame:
        """The table of a path or a frame, with text as it is spelled."""
        return read_table(
            source, text=True, name=what, decimal=self.decimal, encoding=self.encoding
        )

    def find(self, frame: pd.DataFrame, role: str) -> str:
        """The column that was named for this role, or the only one with a usual name."""
        if (found := self.find_any(frame, role)) is not None:
            return found
        columns = ", ".join(frame.columns[:15])
        cause = f"no column has a usual name for the {role} (there are: {columns})"
        if frame.columns[0] == "1":
            cause = f"there is no header, so give the {role} by number, from 1 to {frame.shape[1]}"
        raise InputError(f"{source_of(frame)}: {cause}. Use --{role} COLUMN ({role}= in Python).")

    def find_any(self, frame: pd.DataFrame, role: str) -> str | None:
        """As `find`, for a role that the table may lack."""
        if (named := getattr(self, role)) is not None:
            return find_column(frame, named, role)
        found = usual(role, frame)
        return only(found[:1] if role in _USUAL else found, frame, role)

    def times(self, column: pd.Series) -> Floats:
        """Seconds. An export writes 0 for a missing time, and that is refused like an empty one."""
        seconds = to_seconds(column, str(column.name), self.time_format)
        stray = (seconds < 2 * DAY) | (seconds > 9e9)
        if stray.any() and not stray.all() and seconds[~stray].min() > 3e8:
            cause = "which is decades away from the other times. Correct it, or delete the row."
            cells.refuse(column, stray, cause)
        return seconds


def usual(role: str, frame: pd.DataFrame) -> list[str]:
    if role not in _USUAL:
        return usual_columns(role, list(frame.columns))
    return [name for key in _USUAL[role] for name in frame if re.fullmatch(key, words(name))]


def only(found: Sequence[str], frame: pd.DataFrame, role: str) -> str | None:
    """The one candidate for a role, if there is any. Several are refused."""
    if len(found) > 1:
        raise InputError(
            f"{source_of(frame)}: {' and '.join(found)} could each be the "
            f"{role.replace('_', ' ')}. Name one with --{role.replace('_', '-')} COLUMN "
            f"({role}= in Python)."
        )
    return found[0] if found else None


def finite_numbers(column: pd.Series, what: str) -> Floats:
    numbers = cells.to_numbers(column)
    if (endless := np.isinf(numbers)).any():
        cells.refuse(column, endless, f"which is no {what}. Correct it.")
    return numbers


def holds_lists(column: pd.Series) -> bool:
    """Whether the cells are Python or Arrow lists."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.StringDtype):
        return False
    filled = column.dropna()
    return len(filled) > 0 and isinstance(filled.iloc[0], list | tuple | np.ndarray)


def as_lists(column: pd.Series) -> pd.Series | None:
    """The cells as lists, if they are lists or spell them: [96 94], ["a", "b"], 96|94 or 96,94."""
    if holds_lists(column):
        return column
    if not cells.is_text(column) or (sample := column.dropna()[:2000].astype(str)).empty:
        return None
    bracketed = sample.str.fullmatch(r"\s*[\[{][^\]]*[\]}]\s*").all()
    plural = re.search(r"(s|list|seq|history)$", name_key(column.name))
    if not bracketed and not (plural and sample.str.contains(r"\w[|,; ] ?\w").any()):
        return None
    quoted = sample.str.contains("['\"]").any()
    parted = quoted or sample.str.contains("[|,;]").any()
    pattern = r"""[^\[\]{}|,;'"\s]+""" if not parted else r"""[^\[\]{}|,;'"\s][^\[\]{}|,;'"]*"""
    return column.astype(object).str.findall(pattern)


def optional_ids(column: pd.Series) -> Any:
    """Ids, of which some may be missing."""
    missing = cells.missing_ids(column)
    if not missing.any():
        return cells.to_ids(column)
    known = cells.to_ids(column[~missing]) if not missing.all() else np.zeros(0, np.int64)
    ids = np.full(len(column), None if known.dtype == object else 0, known.dtype)
    ids[~missing] = known
    return ids if known.dtype == object else pd.arrays.IntegerArray(ids, missing)


def same_kind(*ids: Any) -> list[np.ndarray]:
    """The id arrays in one type. A spreadsheet may have saved 007 as 7 in only one of them."""
    arrays = [np.asarray(one) for one in ids]
    whole = [array.dtype.kind in "iu" for array in arrays if len(array)]
    if all(whole):
        return [array.astype(np.int64, copy=False) for array in arrays]
    spelled = [pd.factorize(array) for array in arrays]
    words = [pd.Series(distinct).astype(str) for _, distinct in spelled]
    if any(whole) and all(one.str.fullmatch(r"\d{1,18}").all() for one in words):
        numbers = [one.astype(np.int64) for one in words]
        words = numbers if all(one.is_unique for one in numbers) else words
    return [one.to_numpy()[codes] for one, (codes, _) in zip(words, spelled, strict=True)]


def codes_in(known: pd.Index, ids: ArrayLike) -> Ints:
    """The place of each id among the `known`, however it is typed; -1 if unknown or missing."""
    if isinstance(ids, pd.Index) and ids.dtype == known.dtype:
        return known.get_indexer(ids)
    rows, distinct = pd.factorize(pd.Series(ids))
    codes = known.get_indexer(distinct)
    if len(known) and (codes < 0).any() and distinct.dtype != known.dtype:
        filled = ~cells.missing_ids(pd.Series(distinct))
        spelled, asked = same_kind(known, cells.to_ids(pd.Series(distinct[filled], name="The id")))
        codes[filled] = pd.Index(spelled).get_indexer(asked)
    return np.append(codes, -1)[rows]
