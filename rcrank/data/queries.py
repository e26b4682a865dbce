"""Check per-row input and group it by query, once, at the door."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Ints
from rcrank.errors import InputError

# 2^label must stay far inside float32, in which gradients are taken.
MAX_LABEL = 100


@dataclass(frozen=True, eq=False)
class Queries:
    """Query `q` has the id `ids[q]` and the rows `order[starts[q]:starts[q + 1]]`.

    Queries are numbered by first appearance; `codes` gives each row's number.
    """

    ids: np.ndarray
    codes: Ints
    order: Ints
    starts: Ints

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)


def group_queries(qid: Any, n_rows: int) -> Queries:
    """Group rows by ids of any type, in any order."""
    if qid is None:
        raise InputError("Query ids are missing. Pass qid= with one id per row.")
    codes, ids = factorize("qid", qid, n_rows)
    starts = np.concatenate([[0], np.cumsum(np.bincount(codes, minlength=len(ids)))])
    return Queries(ids, codes, np.argsort(codes, kind="stable"), starts)


def factorize(name: str, values: Any, n_rows: int) -> tuple[Ints, np.ndarray]:
    """Each row's number among the distinct ids, and those ids."""
    codes, ids = pd.factorize(per_row(name, values, n_rows))
    if n_rows and codes.min() < 0:
        raise InputError(
            f"{name} is missing in row {np.argmin(codes)} (counting from 0). "
            "Give every row an id, or drop the rows that have none."
        )
    return codes.astype(np.int64, copy=False), np.asarray(ids)


def qid_from_sizes(group: Any, n_rows: int) -> Ints:
    """Query ids for consecutive queries of the given sizes."""
    sizes = numbers("group", group, np.size(group))
    if (sizes < 0).any() or (sizes % 1).any() or sizes.sum() != n_rows:
        raise InputError(
            f"group sums to {sizes.sum():.10g}, but there are {n_rows} rows. group holds the "
            "size of each query, as a whole number; for one query id per row, pass qid= instead."
        )
    return np.repeat(np.arange(len(sizes)), sizes.astype(np.int64))


def per_row(name: str, values: Any, n_rows: int) -> np.ndarray:
    """`values` as a flat array with one entry per row."""
    # Through pandas, a list keeps 1 apart from "1", None as missing, and tuples whole.
    array = pd.Series(values).to_numpy() if isinstance(values, list) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape != (n_rows,):
        found = f"{len(array)} values" if array.ndim == 1 else f"shape {array.shape}"
        raise InputError(f"{name} has {found}, but there are {n_rows} rows. Give one per row.")
    return array


def numbers(name: str, values: Any, n_rows: int, *, low: float = -np.inf) -> Floats:
    """One finite number per row, none under `low`."""
    flat = per_row(name, values, n_rows)
    try:
        array = np.ascontiguousarray(flat, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}. Convert it first.") from None
    bad = ~(np.isfinite(array) & (array >= low))
    if bad.any():
        row = int(np.argmax(bad))
        rule = "a finite number" + (f", {low:g} or more" if low > -np.inf else "")
        raise InputError(
            f"{name} is {array[row]:g} in row {row} (counting from 0; {bad.sum():,} such rows), "
            f"but must be {rule}. Correct or drop those rows."
        )
    return array


def seconds(time: Any, n_rows: int) -> Floats:
    """One time per row, as a number. Numbers are kept as they are: only order and spacing count."""
    flat = per_row("time", time, n_rows)
    if flat.dtype.kind == "m":
        flat = flat / np.timedelta64(1, "s")
    elif pd.api.types.infer_dtype(flat) in ("string", "date", "datetime", "datetime64"):
        try:
            stamps = pd.to_datetime(flat, format="ISO8601", utc=True)
        except ValueError:
            raise InputError(
                "time holds text that is no ISO date, such as 2024-03-05 09:30. Convert it with "
                "pandas.to_datetime, or let rcrank.read(frame) do so."
            ) from None
        flat = (stamps - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()
    return numbers("time", flat, n_rows)


def labels(y: Any, n_rows: int, *, high: float = MAX_LABEL) -> Floats:
    """Relevance grades, used as given: fractions are never rounded."""
    grades = numbers("The label", y, n_rows, low=0)
    if n_rows and grades.max() > high:
        raise InputError(
            f"The label is {grades.max():g} in row {np.argmax(grades)} (counting from 0), over "
            f"the limit of {high:g}: a row's gain is 2^label - 1. Use grades such as 0 to 4, or "
            "log2(1 + value) for amounts."
        )
    return grades
