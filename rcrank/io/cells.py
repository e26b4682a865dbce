"""What the text in a column means: numbers, ids or words.

Columns are pandas Series as `read_table` makes them: the index holds line numbers, and `attrs`
the file's name and decimal mark, so that a refusal can say where it is.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcrank.data.ranking_data import Floats, Mask
from rcrank.errors import InputError

# Among numbers. Among words, "NA" may be Namibia and "None" a category.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-")
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}

_SPACE = "[ \u00a0\u202f'’]"
_STYLES = {
    mark: rf"^[-+−]?(([1-9]\d{{0,2}}(({group}|{_SPACE})\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?$|^[-+]?(?i:inf|infinity)$"
    for mark, group in ((".", ","), (",", r"\."))
}
_AMOUNT = r"^-?[$€£¥₹] ?-?[\d.,]+$|^-?[\d.,]+ ?[%$€£¥₹]$|^-?[\d.,]+ \pL{1,4}$|^-?\d+[.,]\d+\pL+$"
_SAMPLE = 2000
_NOT_NUMBERS = (
    "Correct or empty the cell. If the column holds no numbers, name it with --drop or "
    "--categorical (for a catalogue, --categories); Python takes the same names."
)


def refuse(column: pd.Series, bad: Mask, cause: str) -> NoReturn:
    """Raise for the first cell under `bad`, with its place and its value."""
    row = int(np.argmax(bad))
    place = f"Row {row} (counting from 0)"
    if column.index.name in ("line", "row") and "source" in column.attrs:
        place = f"{column.attrs['source']}, {column.index.name} {column.index[row]}"
    value = column.iloc[row]
    shown = "empty" if pd.isna(value) is True else repr(str(value)[:60])
    others = f" ({bad.sum():,} such rows)" if bad.sum() > 1 else ""
    raise InputError(f"{place}: {column.name} is {shown}{others}, {cause}")


def is_text(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in ("string", "empty")
    return pd.api.types.is_string_dtype(column.dtype)


def decimal_mark(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove: 12,5 proves a comma, and 1,234 nothing."""
    text = pa.array(list(cells), pa.string())
    point, comma = (matches(text, style) for style in _STYLES.values())
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def typed(column: pd.Series) -> pd.Series:
    """Text as integers, floats or booleans where it spells them, and otherwise as words.

    Whole numbers that a number would not keep (007, or 20 digits) stay text.
    """
    if not is_text(column):
        return column
    text = _arrow(column)
    sample = _blank_missing(pc.drop_null(text[:: max(1, len(text) // _SAMPLE)])).drop_null()
    if len(sample) == 0:
        sample = _blank_missing(text).drop_null()
    if len(sample) and matches(sample, "^(?i:true|false)$").mean() >= 0.5:
        numbers = to_numbers(column, _NOT_NUMBERS)
        return _like(column, numbers if np.isnan(numbers).any() else numbers.astype(bool))
    if len(sample) and matches(sample, "|".join([*_STYLES.values(), _AMOUNT])).mean() < 0.5:
        return to_words(column)
    if matches(sample, r"^-?\d+$").all():
        if (whole := _integers(text)) is not None:
            return _like(column, whole)
        filled = _blank_missing(text).drop_null()
        if matches(filled, r"^-?\d+$").all() and matches(filled, r"^0\d|\d{16}").any():
            return _like(column, _blank_missing(text).to_pandas().array)
    return _like(column, to_numbers(column, _NOT_NUMBERS))


def to_numbers(column: pd.Series, remedy: str = "Correct the cell.") -> Floats:
    """Floats, NaN where missing. A cell that is no number is refused."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    text = _arrow(column)
    mark = column.attrs.get("decimal")
    if mark in (".", None) and (plain := cast(text, pa.float64())) is not None:
        return plain.to_numpy(zero_copy_only=False)
    text = _blank_missing(text)
    truth = pc.index_in(pc.ascii_lower(text), pa.array(list(_TRUTHS), text.type))
    text = pc.coalesce(pa.array(list(_TRUTHS.values()), text.type).take(truth), text)
    filled = pc.is_valid(text).to_numpy(zero_copy_only=False)
    misfits = {style: filled & ~matches(text, pattern) for style, pattern in _STYLES.items()}
    best = min(misfits, key=lambda style: (misfits[style].sum(), style != mark))
    if misfits[best].any():
        refuse(column, misfits[best], f"which is not a plain number. {remedy}")
    if mark not in _STYLES and not any(misfit.any() for misfit in misfits.values()):
        doubtful = matches(text, "[.,]" if mark else ",")
        if doubtful.any():
            refuse(
                column,
                doubtful,
                "whose mark may set off decimals or thousands. Give the decimal mark with "
                "--decimal . or --decimal , (decimal= in Python).",
            )
    text = pc.replace_substring_regex(text, f"{_SPACE}|[{',' if best == '.' else '.'}]", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def to_words(column: pd.Series) -> pd.Series:
    """Text in one spelling: composed accents, plain spaces, and 12 for 12.0."""
    text = _arrow(column)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        coded = text.dictionary_encode()
        words = [clean(word) for word in coded.dictionary.to_pylist()]
        text = pa.array(words, text.type).take(coded.indices)
    if pc.any(pc.ends_with(text, ".0")).as_py():
        filled = _blank_missing(text).drop_null()
        if matches(filled, r"^-?\d+(\.0)?$").all():
            text = pc.replace_substring(text, ".0", "")
    return _like(column, text.to_pandas().array)


def to_ids(column: pd.Series) -> np.ndarray:
    """Integers where that keeps every id's spelling, otherwise text. None may be missing."""
    missing = missing_ids(column)
    if missing.any():
        refuse(column, missing, "but every row needs an id. Fill it in, or delete the row.")
    if column.dtype.kind in "iu":
        return column.to_numpy()
    whole = _integers(_arrow(column))
    if whole is None:
        column = to_words(column)
        rounded = matches(_arrow(column), r"^\d\.\d+[eE]\+\d\d$")
        if rounded.any():
            refuse(column, rounded, "an id that was rounded as a number. Export the ids as text.")
        whole = _integers(_arrow(column))
    if whole is not None:
        return whole
    codes, words = pd.factorize(column)  # Rows with one id share one Python string.
    return words.to_numpy(dtype=object)[codes]


def missing_ids(column: pd.Series) -> Mask:
    missing = column.isna().to_numpy()
    return (
        missing | column.isin(["NA", "NaN", "nan", "#N/A"]).to_numpy()
        if is_text(column)
        else missing
    )


def clean(word: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\u00a0\u202f]", " ", word)).strip()


def matches(text: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The cast, or None if any cell fails it."""
    try:
        text[:64].cast(kind)  # Arrow is slow to fail on many cells.
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _arrow(column: pd.Series) -> pa.Array:
    try:
        text = pa.array(column, from_pandas=True).cast(pa.large_string())
    except pa.ArrowException:
        text = pa.array(column.map(str, na_action="ignore"), pa.large_string(), from_pandas=True)
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _blank_missing(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING, text.type)), None, text)


def _integers(text: pa.Array) -> np.ndarray | None:
    whole = None if text.null_count else cast(text, pa.int64())
    if whole is None or not whole.cast(text.type).equals(text):
        return None
    return whole.to_numpy(zero_copy_only=False, writable=True)


def _like(column: pd.Series, values: Any) -> pd.Series:
    made = pd.Series(values, column.index, name=column.name, copy=False)
    made.attrs = column.attrs
    return made
