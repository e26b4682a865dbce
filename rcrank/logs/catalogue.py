"""Tell what each column of a catalogue holds, and put it in a plain form."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.roles import suspicion, words
from rcrank.io.tables import Column, find_column
from rcrank.logs.inputs import Layout

KINDS = ("numbers", "categories", "tags", "text", "embeddings")
TAG_SEPARATOR = "|"
# No content column can be named like these, since column names are trimmed.
ITEM, LISTED = " item", " listed"

_MOST_CATEGORIES = 1000
_LEAST_EMBEDDING_WIDTH = 8
_VECTOR = r"\[?\s*[-+.\d][-+.\deE]*([\s,;|]+[-+.\d][-+.\deE]*){2,}\s*\]?"
_FEEDBACK = re.compile(
    r"\b(popularity|ratings?|votes?|views?|clicks?|ctr|sales|sold|purchases|orders|reviews?|likes"
    r"|stars|plays|downloads|impressions|revenue|bookings|favou?rites|rank|trending)\b"
)

# A feature's name, to its kind and the columns that hold it.
Plan = dict[str, tuple[str, list[str]]]


def plan_columns(
    frame: pd.DataFrame,
    layout: Layout,
    named: Mapping[str, Sequence[Column]],
    drop: Sequence[Column],
) -> tuple[Plan, dict[str, str]]:
    """How to use each column, and the reason for each that is left out unasked."""
    taken = {layout.key_of(frame), *(find_column(frame, column, "drop") for column in drop)}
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

    left_out = {}
    for name in frame.columns.difference(list(taken), sort=False):
        if (kind := _guess(frame[name])) in KINDS:
            plan[_title(name)] = kind, [name]
        else:
            left_out[name] = kind
    return plan, left_out


def plain_catalogue(frame: pd.DataFrame, layout: Layout, plan: Plan) -> pd.DataFrame:
    """One row per item: its id, its listing time, and floats, text or a vector for each feature."""
    key = frame[layout.key_of(frame)]
    columns: dict[str, object] = {ITEM: cells.to_ids(key), LISTED: layout.listing_times(frame)}
    for feature, (kind, names) in plan.items():
        parts = [frame[find_column(frame, name, kind)] for name in names]
        if kind == "numbers":
            columns[feature] = cells.to_numbers(parts[0])
        elif kind == "embeddings":
            columns[feature] = list(_vectors(parts))
        else:
            columns[feature] = (_tags if kind == "tags" else cells.to_words)(parts[0]).array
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


def _title(name: str) -> str:
    return f"column{name}" if name.isdecimal() else name.strip()


def _guess(column: pd.Series) -> str:
    """The kind of the column, or else the reason not to use it."""
    name, filled = str(column.name), column.dropna()
    if filled.empty:
        return "empty"
    if _holds_lists(filled):
        return "tags" if isinstance(filled.explode().dropna().iloc[0], str) else "embeddings"
    text = cells.to_words(filled).astype(str)
    if text[:200].str.fullmatch(_VECTOR).all() and text[:200].str.contains(r"\.\d.*\.\d").all():
        return "embeddings"
    if column.dtype.kind == "M" or text[:200].str.match(r"\d+[-/]\d\d?[-/]\d").mean() > 0.5:
        return "a date; --listed reads it as the listing time"
    distinct = text.nunique()
    if distinct == 1 and len(text) == len(column) > 1:
        return "the same for every item"
    few = distinct <= min(_MOST_CATEGORIES, max(20, len(text) // 2))
    if suspicion(name) == "an id":
        return "categories" if few and distinct < len(text) else "an id"
    if cells.typed(column).dtype.kind in "biuf":
        if _FEEDBACK.search(words(name)):
            return "it looks like a total of events, which would leak the future"
        return "a time" if suspicion(name) == "a time" else "numbers"
    tags = _tags(filled).str.split(TAG_SEPARATOR, regex=False).explode()
    if len(tags) > 1.02 * len(text) and tags.nunique() < max(distinct, len(tags) / 4):
        return "tags"
    if few:
        return "categories"
    return "text" if text.str.contains(" ").mean() > 0.2 else "categories"


def _holds_lists(filled: pd.Series) -> bool:
    return len(filled) > 0 and isinstance(filled.iloc[0], list | tuple | np.ndarray)


def _tags(column: pd.Series) -> pd.Series:
    """Tags joined by `TAG_SEPARATOR`, from lists or from text split at |, or else at ; or ,."""
    if _holds_lists(column.dropna()):
        column = column.map(lambda tags: TAG_SEPARATOR.join(map(str, tags)), na_action="ignore")
    text = cells.to_words(column).astype("str").str.replace(r"^\[|\]$", "", regex=True)
    mark = next((mark for mark in "|;" if text.str.contains(mark, regex=False).any()), ",")
    between = rf"""['"]?\s*{re.escape(mark)}\s*['"]?"""
    return text.str.replace(between, TAG_SEPARATOR, regex=True).str.strip("'\" |")


def _vectors(parts: list[pd.Series]) -> np.ndarray:
    """A matrix from one column per dimension, or from one of lists or of spelled vectors."""
    if len(parts) > 1:
        return np.column_stack([cells.to_numbers(part) for part in parts]).astype(np.float32)
    (column,), known = parts, parts[0].notna().to_numpy()
    lists = column[known]
    if not _holds_lists(lists):
        lists = lists.astype(str).str.replace(r"[\[\],;|]", " ", regex=True).str.split()
    widths = np.zeros(len(column), int)
    widths[known] = lists.map(len)
    width = max(1, int(np.median(widths[known]))) if known.any() else 1
    if (odd := known & (widths != width)).any():
        cells.refuse(column, odd, f"but the other vectors have {width} numbers. Make them alike.")
    matrix = np.full((len(column), width), np.nan, np.float32)
    try:
        matrix[known] = np.array(lists.tolist(), dtype=np.float32).reshape(-1, width)
    except ValueError as error:
        raise InputError(f"{column.name} is not an embedding ({error}). Give numbers.") from None
    return matrix
