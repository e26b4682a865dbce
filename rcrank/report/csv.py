"""CSV files that are safe to open in a spreadsheet."""

import re

import pandas as pd

from rcrank.files import PathLike, atomic_file

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write `frame` without its index. Text that would run as a formula gets a leading `'`."""
    safe = frame.rename(columns=_as_text)
    for place, dtype in enumerate(safe.dtypes):
        if dtype.kind in "OU":
            column = safe.iloc[:, place]
            if any(_as_text(cell) is not cell for cell in column.unique()):
                safe.isetitem(place, column.astype(object).map(_as_text))
    with atomic_file(path) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n")


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
