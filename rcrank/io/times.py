"""Times in any common spelling, as seconds since 1970 in UTC."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError
from rcrank.io.cells import MISSING, cast, is_text, refuse, to_numbers

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_DAY = 86_400
_SPREADSHEET_1970 = 25_569
_SERIAL_DAYS = (32_874, 54_789)  # 1990 to 2050.
_DAY_NUMBERS = (_SERIAL_DAYS, (1900_01_01, 2100_01_01))
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_NUMERIC_DATE = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b,?"
_DATE = (
    r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d\b"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_REMEDY = "Give the format, such as --time-format '%d/%m/%Y %H:%M' (time_format= in Python)."


def to_seconds(
    values: Any, name: str = "time", format: str | None = None, *, allow_missing: bool = False
) -> Floats:
    """Seconds since the epoch. A time with no zone is taken as UTC.

    The unit of an epoch number follows from its size, and small numbers (day 1, 2, 3) are kept
    as they are. `format` is a `strptime` pattern, or the unit of numbers: s, ms, us, ns, days,
    or excel for a spreadsheet's serial days.
    """
    column = pd.Series(values).rename(name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype.kind == "m":
        seconds = column.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan)
    elif column.dtype.kind == "M":
        seconds = _parse(column, None)
    elif format and "%" in format:
        seconds = _checked(column, _parse(_spelled(column), format), f"which is not {format!r}.")
    elif format or column.dtype.kind in "biuf" or _mostly_numbers(column):
        seconds = _from_numbers(column, format)
    else:
        seconds = _from_text(column)
    bad = np.isinf(seconds) if allow_missing else ~np.isfinite(seconds)
    if bad.any():
        refuse(column, bad, "but every row needs a time. Fill it in, or delete the row.")
    return seconds


def holds_dates(column: pd.Series) -> bool:
    """Whether the cells are dates, typed or spelled."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "mM"
    sample = column.iloc[:1000].dropna()
    return len(sample) > 0 and all(re.match(_DATE, str(cell)) for cell in sample)


def holds_times(column: pd.Series) -> bool:
    """Whether the cells are text, dates, or numbers of the size that times have."""
    if column.dtype.kind not in "biuf" and not _mostly_numbers(column):
        return True
    size = pd.Series(to_numbers(column.dropna().iloc[:1000])).abs()
    return bool(size.median() > 6e8 or any(size.between(*days).all() for days in _DAY_NUMBERS))


def _mostly_numbers(column: pd.Series) -> bool:
    sample = _spelled((column.dropna() if column.hasnans else column).iloc[:200]).dropna()
    return sample.empty or sample.str.fullmatch(r"[-+]?[\d, ]+(\.\d*)?([eE][-+]?\d+)?").mean() > 0.5


def _from_numbers(column: pd.Series, unit: str | None) -> Floats:
    numbers = to_numbers(column)
    if unit in ("days", "excel"):
        return (numbers - _SPREADSHEET_1970 * (unit == "excel")) * _DAY
    if unit:
        if unit not in _PER_SECOND:
            raise InputError(
                f"The time format {unit!r} is unknown. Use s, ms, us, ns, days, excel, or a "
                "pattern such as '%d/%m/%Y'."
            )
        return numbers / _PER_SECOND[unit]
    known = np.isfinite(numbers)
    if not known.any():
        return numbers
    size = np.abs(numbers)
    low, high = numbers[known].min(), size[known].max()
    for digits, pattern in _COMPACT.items():
        if 1900 <= low / 10 ** (digits - 4) <= high / 10 ** (digits - 4) < 2100:
            codes, distinct = pd.factorize(np.where(known, numbers, low))
            dates = _parse(pd.Series(distinct.astype(np.int64).astype(str)), pattern)
            if not np.isnan(dates).any() and not (distinct % 1).any():
                return np.where(known, dates[codes], np.nan)
    if known.sum() > 2 and _SERIAL_DAYS[0] <= low <= high < _SERIAL_DAYS[1]:
        refuse(
            column,
            known,
            "which may be a spreadsheet's serial day. Give --time-format excel if so, or else "
            "the unit: days or s (time_format= in Python).",
        )
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds, and so on for each unit.
    per_second = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], high, side="right")
    coarser = known & (size > 6e8) & (size < 4e6 * per_second)
    if coarser.any() and high > 6e8 * per_second:
        refuse(
            column,
            coarser if coarser.sum() <= known.sum() / 2 else known & ~coarser,
            "which is in another unit than the other rows. Use one of s, ms, us and ns throughout.",
        )
    return numbers / per_second


def _from_text(column: pd.Series) -> Floats:
    if column.dtype != object or is_text(column):
        text = pa.array(column, from_pandas=True)
        for zone in (None, "UTC"):
            if (stamps := cast(text, pa.timestamp("us", zone))) is not None:
                return stamps.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6
    codes, distinct = pd.factorize(_spelled(column))
    text = pd.Series(distinct)
    orders = _orders(text)
    readings = [np.append(_spell_out(order), np.nan)[codes] for order in orders]
    readings.sort(key=lambda seconds: np.isnan(seconds).sum())
    best = _checked(column, readings[0], f"which cannot be read as a time. {_REMEDY}")
    for other in readings[1:]:
        differs = (other != best) & (codes >= 0)
        if differs.any() and not np.isnan(other[codes >= 0]).any():
            refuse(column, differs, f"in which the order of day and month is ambiguous. {_REMEDY}")
    return best


def _orders(text: pd.Series) -> list[pd.Series]:
    """The text with dates such as 01/02/24 rewritten year first, in each order they may have."""
    parts = (
        text.str.extract(_NUMERIC_DATE + "(.*)") if text.str.match(_NUMERIC_DATE).any() else None
    )
    if parts is None:
        return [text]
    orders = [(2, 1, 0), (2, 0, 1)] + [(0, 1, 2)] * bool((parts[2].str.len() == 2).any())
    rewritten = []
    for year, month, day in orders:
        century = parts[year].lt("69").map({True: "20", False: "19"})
        full = parts[year].where(parts[year].str.len() != 2, century + parts[year])
        date = full + "-" + parts[month].str.zfill(2) + "-" + parts[day].str.zfill(2) + parts[3]
        rewritten.append(date.fillna(text))
    return rewritten


def _spell_out(text: pd.Series) -> Floats:
    """Parse with one pattern after another, each guessed from a cell that is still unread."""
    seconds = _parse(text.where(text.str.match(r"\d{4}\D")), "ISO8601")
    for _ in range(8):
        unread = np.isnan(seconds)
        pattern = _pattern(text[unread].iloc[0]) if unread.any() else None
        if pattern is None:
            break
        seconds[unread] = _parse(text[unread], pattern)
    return seconds


def _pattern(cell: str) -> str | None:
    if not np.isnan(_parse(pd.Series([cell]), "%d-%b-%y")[0]):
        return "%d-%b-%y"
    # pandas guesses a 12-hour clock only from a morning hour.
    morning = re.sub(r"(?i)\b\d\d?(:[\d:]+ ?)[ap]m", r"9\1AM", cell)
    with warnings.catch_warnings(action="ignore"):
        pattern = guess_datetime_format(morning) or ""
    # A guess may neither make up the year nor choose between day and month.
    return pattern if re.match(r"%Y.%m|(?!.*%m).*%Y", pattern) else None


def _parse(text: pd.Series, pattern: str | None) -> Floats:
    try:
        stamps = pd.to_datetime(text, format=pattern, utc=True, errors="coerce")
    except ValueError as error:
        raise InputError(f"The time format {pattern!r} is not valid: {error}.") from None
    if pattern:
        stamps = stamps.mask(text.isin(["now", "today"]))  # pandas would read the clock.
    instants = stamps.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")
    return np.where(np.isnat(instants), np.nan, instants.view(np.int64) / 1e6)


def _spelled(column: pd.Series) -> pd.Series:
    text = column.astype("string[pyarrow]").str.strip()
    return text.mask(text.str.lower().isin(MISSING))


def _checked(column: pd.Series, seconds: Floats, cause: str) -> Floats:
    unread = np.isnan(seconds)
    if unread.any() and (bad := unread & _spelled(column).notna().to_numpy()).any():
        refuse(column, bad, cause)
    return seconds
