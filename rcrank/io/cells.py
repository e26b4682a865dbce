"""What the cells of a column mean: numbers, ids or words.

A column's index holds its lines and is named as in "log.csv, line", so a refusal can say where.
"""

import re
import unicodedata
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcrank.data.ranking_data import Floats, Mask
from rcrank.errors import InputError

# Among numbers. Among words, "NA" may be Namibia and "None" a category.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-")
_MISSING_IDS = ("NA", "NaN", "nan", "#N/A", "N/A", "n/a", "<NA>", "None", "null")
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_SPACE = "[ \u00a0\u202f'’]"
_STYLES = {
    mark: rf"^[-+−]?(([1-9]\d{{0,2}}(({group}|{_SPACE})\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?$|^[-+]?(?i:inf|infinity)$"
    for mark, group in ((".", ","), (",", r"\."))
}
_AMOUNT = r"^-?[$€£¥₹] ?-?[\d.,]+$|^-?[\d.,]+ ?[%$€£¥₹]$|^-?[\d.,]+ \pL{1,4}$|^-?\d+[.,]\d+\pL+$"
_DOUBT = (
    "whose mark may set off decimals or thousands. Give the decimal mark with "
    "--decimal . or --decimal , (decimal= in Python)."
)
_NOT_NUMBERS = (
    "Correct or empty the cell. If the column holds no numbers, name it with --drop or "
    "--categorical (for a catalogue, --categories); Python takes the same names."
)


def source_of(table: pd.DataFrame | pd.Series) -> str:
    return str(table.index.name).rpartition(", ")[0] or "The table"


def place(table: pd.DataFrame | pd.Series, row: int) -> str:
    if str(table.index.name).endswith((", line", ", row")):
        return f"{table.index.name} {table.index[row]}"
    return f"Row {row} (counting from 0)"


def refuse(column: pd.Series, bad: Mask, cause: str) -> NoReturn:
    """Raise for the first cell under `bad`, with its place and its value."""
    value = column.iloc[row := int(np.argmax(bad))]
    shown = "empty" if pd.isna(value) is True else repr(str(value)[:60])
    others = f" ({bad.sum():,} such rows)" if bad.sum() > 1 else ""
    raise InputError(f"{place(column, row)}: {column.name} is {shown}{others}, {cause}")


def is_text(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in ("string", "empty")
    return pd.api.types.is_string_dtype(column.dtype)


def settle_marks(frame: pd.DataFrame, decimal: str | None, *, semicolons: bool) -> None:
    """Respell columns of numbers such as 1,234, by the decimal mark that other cells prove."""
    sample = pa.concat_arrays([_arrow(column) for _, column in frame.iloc[:200].items()])
    point, comma = (_fit(sample, style).reshape(frame.shape[1], -1) for style in _STYLES.values())
    proved = [m for m, proof in ((".", point > comma), (",", comma > point)) if proof.any()]
    decimal = decimal or (proved[0] if len(proved) == 1 else None)
    for name in frame.columns[(point & comma).all(axis=1)]:
        letters = (text := _arrow(frame[name])).buffers()[2].to_pybytes()
        marked = b"," in letters or (decimal != "." and b"." in letters)
        if marked and all(_fit(text, style).all() for style in _STYLES.values()):
            if decimal:  # A space can only part thousands, and it leaves lists of ids readable.
                text = pc.replace_substring(text, "," if decimal == "." else ".", " ")
                frame[name] = pc.replace_substring(text, ",", ".").to_pandas().array
            elif semicolons and not proved:  # They suggest a decimal comma: 1.234 needs proof.
                refuse(frame[name], _matches(text, "[.,]"), _DOUBT)


def typed(column: pd.Series) -> pd.Series:
    """Text as integers, floats or booleans where it spells them, and otherwise as words.

    Whole numbers that a number would not keep (007, or 20 digits) stay text.
    """
    if not is_text(column):
        return column
    if (values := _integers(text := _arrow(column))) is not None:
        return pd.Series(values, column.index, name=column.name, copy=False)
    if (plain := cast(text, pa.float64())) is not None:
        values = plain.to_numpy(zero_copy_only=False)
        if (values > np.floor(values)).any():
            return pd.Series(values, column.index, name=column.name, copy=False)
    filled = _blank_missing(text).drop_null()
    sample = filled[:: max(1, len(filled) // 2000)]
    truths = 2 * _matches(sample, "^(?i:true|false)$").sum() >= len(sample) > 0
    numeric = 2 * _matches(sample, "|".join([*_STYLES.values(), _AMOUNT])).sum() >= len(sample)
    if not (truths or numeric):
        return to_words(column)
    if _matches(filled, r"^0\d|\d{16}").any() and _matches(filled, r"^-?\d+$").all():
        return pd.Series(_blank_missing(text).to_pandas().array, column.index, name=column.name)
    numbers = pd.Series(to_numbers(column, _NOT_NUMBERS), column.index, name=column.name)
    return numbers.astype(bool) if truths and not numbers.hasnans else numbers


def to_numbers(column: pd.Series, remedy: str = "Correct the cell.") -> Floats:
    """Floats, NaN where missing. A cell that is no number is refused."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    if (plain := cast(text := _arrow(column), pa.float64())) is not None:
        return plain.to_numpy(zero_copy_only=False)
    truth = pc.index_in(pc.ascii_lower(text), pa.array(list(_TRUTHS), text.type))
    text = pc.coalesce(
        pa.array(list(_TRUTHS.values()), text.type).take(truth), _blank_missing(text)
    )
    point, comma = (_fit(text, style) for style in _STYLES.values())
    fits, thousands = (point, ",") if point.sum() >= comma.sum() else (comma, ".")
    if not fits.all():
        refuse(column, ~fits, f"which is not a plain number. {remedy}")
    if point.all() and comma.all() and (doubtful := _matches(text, ",")).any():
        refuse(column, doubtful, _DOUBT)
    text = pc.replace_substring_regex(text, f"{_SPACE}|[{thousands}]", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def to_amounts(column: pd.Series, remedy: str) -> Floats:
    """Finite numbers, 0 or more, as labels, positions and weights are."""
    numbers = np.array(to_numbers(column))
    if (bad := ~(np.isfinite(numbers) & (numbers >= 0))).any():
        refuse(column, bad, f"but must be a number, 0 or more. {remedy}")
    return numbers


def to_labels(column: pd.Series) -> Floats:
    return to_amounts(column, "Give every row a grade, with 0 for not relevant.")


def to_weights(column: pd.Series) -> Floats:
    return to_amounts(column, "Use 1 for an ordinary row.")


def to_positions(column: pd.Series, base: int | None = None) -> tuple[Floats, int]:
    """Positions with 1 at the top, and the file's own base: 0 if `base` or any cell is 0."""
    positions = to_amounts(column, "Give the place at which the row was shown.")
    return (positions + 1, 0) if base == 0 or positions.min() == 0 else (positions, 1)


def to_propensities(column: pd.Series) -> Floats:
    chances = to_numbers(column)
    if (bad := ~((chances > 0) & (chances <= 1))).any():
        refuse(column, bad, "but the chance of being seen is above 0 and at most 1. Correct it.")
    return chances


def to_words(column: pd.Series) -> pd.Series:
    """Text in one spelling: composed accents, plain spaces, and 12 for 12.0."""
    text = _arrow(column)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        coded = text.dictionary_encode()
        text = pa.array(map(clean, coded.dictionary.to_pylist()), text.type).take(coded.indices)
    if pc.any(pc.ends_with(text, ".0")).as_py() and _fit(text, r"^-?\d+(\.0)?$").all():
        text = pc.replace_substring(text, ".0", "")
    return pd.Series(text.to_pandas().array, column.index, name=column.name, copy=False)


def to_categories(column: pd.Series) -> pd.Series:
    codes, words = _distinct(column)
    values = words.astype("category").array.take(codes, allow_fill=True)
    return pd.Series(values, column.index, name=column.name)


def to_ids(column: pd.Series) -> np.ndarray:
    """Integers where that keeps every id's spelling, otherwise text. None may be missing."""
    if column.dtype.kind in "iu" and not column.hasnans:
        return column.to_numpy()
    if (whole := _integers(_arrow(column))) is not None:
        return whole
    codes, words = _distinct(column)
    if (missing := np.append(missing_ids(words), True)[codes]).any():
        refuse(column, missing, "but every row needs an id. Fill it in, or delete the row.")
    if (rounded := _matches(_arrow(words), r"^\d\.\d+[eE]\+\d\d$")[codes]).any():
        refuse(column, rounded, "an id that was rounded as a number. Export the ids as text.")
    whole = _integers(_arrow(words))
    return (words.to_numpy(dtype=object) if whole is None else whole)[codes]


def _distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code, or -1, and the words that the codes stand for."""
    coded = _arrow(column).dictionary_encode()
    return coded.indices.fill_null(-1).to_numpy(), to_words(coded.dictionary.to_pandas())


def missing_ids(column: pd.Series) -> Mask:
    spelled = is_text(column) and column.isin(_MISSING_IDS).to_numpy()
    return column.isna().to_numpy() | spelled


def clean(word: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\u00a0\u202f]", " ", word)).strip()


def cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The cast, or None if any cell fails it."""
    try:
        text[:64].cast(kind)  # Arrow is slow to fail on many cells.
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _matches(text: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _fit(text: pa.Array, pattern: str) -> Mask:
    """Which cells match, or are missing."""
    fits = pc.match_substring_regex(_blank_missing(text), pattern)
    return fits.fill_null(True).to_numpy(zero_copy_only=False)


def _arrow(column: pd.Series) -> pa.Array:
    try:
        text = pa.array(column.array, from_pandas=True).cast(pa.large_string())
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
