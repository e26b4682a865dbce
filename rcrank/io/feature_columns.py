"""Turn a table's columns into features, and say which should not be features unasked."""

import re
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.features import Schema
from rcrank.data.leaks import FEWEST_TO_JUDGE, MAX_CATEGORIES, is_id
from rcrank.errors import DataWarning, InputError
from rcrank.io import cells
from rcrank.io.roles import suspicion, words
from rcrank.io.tables import name_key
from rcrank.io.times import holds_dates, holds_times, to_seconds

_FREE_TEXT = r"(.* )?(query|keywords?|title|description|text|url|comments?|notes?|remarks?)"
# Names of ids and of labels that are also ordinary words: a song's key, a product's grade.
_VAGUE = r"key|group|row|index|doc|document|session|grade|target|y|rel"


def unpack_vectors(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """A column of equally long lists of numbers, such as `emb`, becomes emb_0, emb_1, ..."""
    vectors = {}
    for name in frame.columns[frame.dtypes.astype(str).str.contains("object|list")]:
        lists = frame[name].dropna()
        with suppress(TypeError, ValueError, IndexError):
            if np.ndim(lists.iloc[0]) == 1 and not suspicion(name):
                part = pd.DataFrame(np.stack(lists.tolist()) * 1.0, lists.index)
                part = part.add_prefix(f"{name}_").reindex(frame.index)
                frame = pd.concat([frame.drop(columns=name), part], axis=1, verify_integrity=True)
                vectors[name_key(name)] = list(part.columns)
    return frame, vectors


def to_feature(column: pd.Series, *, untyped: bool, categorical: bool, wanted: bool) -> pd.Series:
    """Numbers or categories; times and nested values stay as they are unless they are wanted."""
    name = str(column.name)
    if not (categorical or name.endswith(":token")):
        try:
            column = cells.typed(column) if untyped else column
        except InputError:
            if wanted or not (suspicion(name) or re.fullmatch(_FREE_TEXT, words(name))):
                raise
        is_text = cells.is_text(column)
        if wanted and (holds_dates(column) or (column.dtype == object and not is_text)):
            return pd.Series(_numbers(column), name=name)
        if not is_text:
            return column
    return cells.to_categories(column)


def as_trained(column: pd.Series, schema: Schema, position: int) -> Any:
    """The column as the kind of feature that it was in training."""
    if (labels := schema.categories.get(position)) is None:
        return _numbers(column)
    column = cells.to_categories(column)
    if all(isinstance(label, str) for label in labels):
        return column.array
    codes = np.nan_to_num(schema.codes(position, column), nan=-1)
    return pd.Categorical.from_codes(codes.astype(int), labels)


def _numbers(column: pd.Series) -> Any:
    if holds_dates(column):
        return to_seconds(column, str(column.name), allow_missing=True)
    return column.array if column.dtype.kind == "f" else cells.to_numbers(column)


def unfit(column: pd.Series, y: np.ndarray, qid: np.ndarray, item: np.ndarray | None) -> str | None:
    """Why this column is no feature, if so. Against a number, a name alone is not enough."""
    kind, name = suspicion(str(column.name)), words(str(column.name))
    vague = re.fullmatch(_VAGUE, name)
    if holds_dates(column):
        return "a time"
    if isinstance(column.dtype, pd.CategoricalDtype):
        if re.fullmatch(_FREE_TEXT, name):
            return "free text"
        if (distinct := column.nunique()) > min(MAX_CATEGORIES, max(20, len(column) / 2)):
            return f"text with {distinct:,} distinct values"
        if any(ids is not None and is_id(column, ids) for ids in (item, qid)):
            return "an id: it has one value for each item or query"
        return None if vague or kind == "a time" else kind
    if column.dtype.kind not in "biuf":
        return "neither numbers, text nor vectors"
    if kind == "a time" or name.endswith("time"):
        return "a time" if holds_times(column) else None
    head, lists = column.array[:2000].to_numpy(float, na_value=np.nan), qid[:2000]
    whole = not (head > np.floor(head)).any()
    # A ranker's own order, such as bm25_rank, is a feature even where it sorted the file.
    if whole and not name.endswith("rank"):
        steps = np.diff(head)[lists[1:] == lists[:-1]]
        if len(steps) >= FEWEST_TO_JUDGE and (steps == 1).all():
            return "it counts the rows, as a position or a row number does"
        if item is not None and is_id(column, item):
            return "an id: it has one value for each item"
    if kind == "another outcome" and vague:
        with warnings.catch_warnings(action="ignore"):
            return kind if abs(column.corr(pd.Series(y, column.index))) > 0.5 else None
    if kind in ("an id", "a position"):
        return kind if whole and not (vague and column.nunique() <= 2 * FEWEST_TO_JUDGE) else None
    return kind


def warn_of_twins(column: pd.Series) -> None:
    """Acme and ACME may be one brand, but mA and MA are not one unit: tell, and do not merge."""
    seen: dict[str, str] = {}
    for label in map(str, getattr(column.dtype, "categories", ())):
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            message = (
                f"{cells.source_of(column)}: {column.name} holds both {twin!r} and {label!r}, "
                "which count as two categories. If they are one, spell them alike."
            )
            return warnings.warn(message, DataWarning, stacklevel=6)
