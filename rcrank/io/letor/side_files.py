"""The files that LightGBM and XGBoost keep beside the data: query sizes, positions, weights."""

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Ints
from rcrank.errors import InputError
from rcrank.io.cells import refuse, to_numbers
from rcrank.io.row_values import to_positions, to_weights
from rcrank.io.sources import Source


def side_qid(source: Source, n_rows: int) -> Ints | None:
    """Queries numbered from 0, by the sizes in `.query` or `.group`."""
    column = _read(source.beside(".query") or source.beside(".group"), "the query size")
    if column is None:
        return None
    sizes = to_numbers(column)
    if (bad := ~(sizes >= 0) | (sizes != np.floor(sizes))).any():
        refuse(column, bad, "but must be a whole number of rows. Correct it.")
    if sizes.sum() != n_rows:
        raise _mismatch(column, f"sums to {sizes.sum():,.0f}", source, n_rows)
    return np.repeat(np.arange(len(sizes)), sizes.astype(np.int64))


def side_positions(source: Source, n_rows: int) -> Floats | None:
    column = _read(source.beside(".position"), "the position")
    if column is None:
        return None
    if len(column) != n_rows:
        raise _mismatch(column, f"has {len(column):,} values", source, n_rows)
    return to_positions(column.str.replace(r"^[A-Za-z_]+(\d+)$", r"\1", regex=True))  # pos_8


def side_weights(source: Source, qid: np.ndarray) -> Floats | None:
    """LightGBM writes one weight for each row, and XGBoost one for each query."""
    column = _read(source.beside(".weight"), "the weight")
    if column is None:
        return None
    if len(column) == len(qid):
        return to_weights(column)
    codes, queries = pd.factorize(qid)
    if len(column) != len(queries):
        raise _mismatch(column, f"has {len(column):,} values", source, len(qid))
    return to_weights(column)[codes]


def _read(source: Source | None, name: str) -> pd.Series | None:
    if source is None:
        return None
    lines = b"".join(source.blocks()).decode(errors="replace").splitlines()
    index = pd.RangeIndex(1, len(lines) + 1, name="line")
    column = pd.Series(lines, index, "string[pyarrow]", name).str.strip()
    column.attrs["source"] = str(source)
    return column[column != ""]


def _mismatch(column: pd.Series, found: str, source: Source, n_rows: int) -> InputError:
    return InputError(
        f"{column.attrs['source']} {found}, but {source} has {n_rows:,} rows. "
        "Write the two files again, from the same rows."
    )
