"""Tell what a catalogue's column holds: numbers, categories, tags, text or vectors."""

import re

import numpy as np
import pandas as pd

from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.roles import suspicion, words
from rcrank.logs.inputs import holds_lists

KINDS = ("numbers", "categories", "tags", "text", "embeddings")
TAG_SEPARATOR = "|"

_MOST_CATEGORIES = 1000
_VECTOR = r"\[?\s*[-+.\d][-+.\deE]*([\s,;|]+[-+.\d][-+.\deE]*){2,}\s*\]?"
_LINK = r"(?i)\s*([a-z][a-z0-9+]*://|www\.)|.*\.(jpe?g|png|gif|webp|svg|html?|pdf|mp[34])\s*$"
_TAG_NAME = r".*\b(genres?|tags?|categories|class(es)?|labels|keywords|topics|attributes|ids)\b.*"
_TEXT_NAME = r"(.* )?(title|name|headline|description|abstract|summary|text|caption)"
_MEASURE = r".*\b(price|cost|cents|year|age|days|size|bytes|length|weight|budget|score|area)\b.*"


def guess_kind(column: pd.Series, *, decimal_point: bool = False, keep: bool = False) -> str:
    """One of `KINDS`, or else the reason not to use the column.

    `decimal_point` says that the file writes 1.5, so that 1,5 is no number. With `keep`, looking
    like an id is no reason.
    """
    name, filled = words(str(column.name)), column.dropna()
    if filled.empty:
        return "empty"
    if holds_lists(filled):
        return _kind_of_lists(filled)
    text, declared = cells.to_words(filled).astype(str), str(column.name).rpartition(":")[2]
    sample = text[:200]
    if declared == "float_seq":
        return "embeddings"
    if declared == "token_seq":
        return "text" if re.fullmatch(_TEXT_NAME, name) else "tags"
    if sample.str.fullmatch(_VECTOR).all() and sample.str.contains(r"\.\d.*\.\d").all():
        return "embeddings"
    if column.dtype.kind == "M" or sample.str.match(r"\d+[-/]\d\d?[-/]\d").mean() > 0.5:
        return "a date; --listed reads it as the listing time"
    distinct = text.nunique()
    if distinct == 1 and len(text) == len(column) > 1:
        return "the same for every item"
    if _are_id_lists(text, name, decimal_point):
        return "tags"
    few = distinct <= min(_MOST_CATEGORIES, max(20, len(text) // 2))
    unique = distinct > 0.9 * len(text) and len(text) >= 10
    if not keep and sample.str.match(_LINK).mean() > 0.5:
        return "a link, which is an id"
    if not keep and suspicion(str(column.name)) == "an id":
        return "categories" if few and distinct < len(text) else "an id"
    if (typed := cells.typed(column)).dtype.kind in "biuf":
        if not keep and suspicion(str(column.name)) == "a time" and typed.abs().median() > 1e7:
            return "a time"
        return "an id" if not keep and _is_serial(typed, name) else "numbers"
    tags = split_tags(filled, separator_of(filled, spaces=False)).explode()
    if len(tags) > 1.02 * len(text) and tags.nunique() < max(distinct, len(tags) / 4):
        return "tags"
    titled = re.fullmatch(_TEXT_NAME, name)
    if not titled and _are_spaced_tags(text, name):
        return "tags"
    if few and not unique:
        return "categories"
    if text.str.contains(r"\s|[^\x00-\x7f]").mean() > 0.2 or (titled and unique):
        return "text"
    return "an id: it has one value for each item" if unique and not keep else "categories"


def separator_of(column: pd.Series, *, spaces: bool) -> str:
    """What parts the tags: | or else ; or else a comma, or else, if allowed, a space."""
    if holds_lists(column):
        return TAG_SEPARATOR
    text = cells.to_words(column).astype("str")
    marks = "|;," + " " * spaces
    return next((mark for mark in marks if text.str.contains(mark, regex=False).any()), "|")


def split_tags(column: pd.Series, separator: str) -> pd.Series:
    return join_tags(column, separator).str.split(TAG_SEPARATOR, regex=False)


def join_tags(column: pd.Series, separator: str) -> pd.Series:
    """Each cell's tags joined by `TAG_SEPARATOR`, from a list or from text."""
    if holds_lists(column):
        column = column.map(lambda tags: TAG_SEPARATOR.join(map(str, tags)), na_action="ignore")
    text = cells.to_words(column).astype("str").str.replace(r"^\[|\]$", "", regex=True)
    between = rf"""['"]?\s*{re.escape(separator)}\s*['"]?"""
    return text.str.replace(between, TAG_SEPARATOR, regex=True).str.strip("'\" |")


def to_vectors(parts: list[pd.Series]) -> np.ndarray:
    """A matrix from one column per dimension, or from one of lists or of spelled vectors."""
    if len(parts) > 1:
        return np.column_stack([cells.to_numbers(part) for part in parts]).astype(np.float32)
    (column,), known = parts, parts[0].notna().to_numpy()
    lists = column[known]
    if not holds_lists(lists):
        lists = lists.astype(str).str.replace(r"[\[\],;|]", " ", regex=True).str.split()
    widths = np.zeros(len(column), int)
    widths[known] = lists.map(len)
    lists, known = lists[widths[known] > 0], widths > 0
    width = int(np.median(widths[known])) if known.any() else 1
    if (odd := known & (widths != width)).any():
        cells.refuse(column, odd, f"but the other vectors have {width} numbers. Make them alike.")
    matrix = np.full((len(column), width), np.nan, np.float32)
    try:
        matrix[known] = np.array(lists.tolist(), dtype=np.float32).reshape(-1, width)
    except ValueError as error:
        raise InputError(f"{column.name} is not an embedding ({error}). Give numbers.") from None
    return matrix


def _kind_of_lists(filled: pd.Series) -> str:
    sample = filled[filled.map(len) > 0][:500]
    if sample.empty:
        return "empty"
    values = pd.to_numeric(sample.explode(), errors="coerce")
    if isinstance(sample.iloc[0][0], str) or values.isna().all():
        return "tags"
    # Whole numbers are the ids of tags, unless they look like a row of a matrix.
    repeats = any(len(set(cell)) < len(cell) for cell in sample)
    whole = (values % 1 == 0).all()
    return "tags" if whole and (sample.map(len).nunique() > 1 or not repeats) else "embeddings"


def _are_id_lists(text: pd.Series, name: str, decimal_point: bool) -> bool:
    """Whether cells such as 12,18 are lists of ids. They might be decimals or thousands."""
    lists = text.str.fullmatch(r"\[?(\d+([,;| ] ?\d+)*)?\]?")
    several = text.str.contains(r"\d[,;| ] ?\d")
    if not (lists.all() and several.any()):
        return False
    if re.fullmatch(_TAG_NAME, name):
        return True
    number = r"\d+|\d{1,3}([, ]\d{3})+" + ("" if decimal_point else r"|(\d+|\d{1,3}( \d{3})+),\d+")
    return not text.str.fullmatch(number).all()


def _are_spaced_tags(text: pd.Series, name: str) -> bool:
    """As in "War Drama", "Comedy Drama" and "Drama": a few words, which also stand alone."""
    distinct = text.drop_duplicates()
    spaced = distinct.str.contains(" ", regex=False)
    if not spaced.any() or distinct[:2000].str.len().mean() > 100:
        return False
    vocabulary = distinct[spaced].str.split().explode().drop_duplicates()
    alone = vocabulary.isin(distinct[~spaced]).mean()
    if re.fullmatch(_TAG_NAME, name):
        return bool(alone >= 0.3 or len(vocabulary) < spaced.sum())
    return bool(alone >= 0.5 and len(vocabulary) < len(distinct))


def _is_serial(numbers: pd.Series, name: str) -> bool:
    """Whether whole numbers, all different, count the rows or are as long as codes are."""
    values = numbers.dropna().to_numpy(dtype=float)
    if len(values) < 20 or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    serial = np.ptp(values) < 1.1 * len(values) or 1e6 <= values.min() > values.max() / 10
    return bool(serial) and not re.fullmatch(_MEASURE, name)
