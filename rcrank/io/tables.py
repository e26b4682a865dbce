"""The one door for delimited and Parquet files: ranking tables, event logs and catalogues."""

import re
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rcrank.errors import InputError, check_choice, suggest
from rcrank.files import PathLike
from rcrank.io.cells import clean, to_words, typed
from rcrank.io.delimited import read_cells
from rcrank.io.sources import Source, one_file, within_memory

Column = str | int

_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"\x1f\x8b": "gzip data without the suffix .gz",
    b"ARROW1": "an Arrow file",
    b'{"': "JSON",
    b"[{": "JSON",
}


def read_table(
    path: PathLike | Source,
    *,
    text: Iterable[Column] | bool = (),
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read a table. Its index holds each row's line in the file, for messages.

    Parameters
    ----------
    text : columns of a text file to keep as they are spelled, such as ids, or True for all.
        `cells.typed`, `to_numbers` and `to_ids` convert such a column later.
    header : whether the first row holds names; by default its content decides. Without a
        header the columns are named "1", "2", ...
    decimal : "." or ",", for a file whose numbers leave that open.
    """
    source = one_file(path)
    head = source.head()
    with within_memory(source):
        if head.startswith(b"PAR1") or source.plain_name.suffix.lower() == ".parquet":
            return read_parquet(source)
        for start, kind in _OTHER_FORMATS.items():
            if head.startswith(start):
                raise InputError(f"{source} is {kind}. Save it as CSV or Parquet.")
        frame = read_cells(source, header=header, encoding=encoding)
        if decimal is not None:
            check_choice("decimal", decimal, ".,")
            frame.attrs["decimal"] = decimal
        if text is not True:
            spelled = {find_column(frame, column, "text") for column in text or ()}
            columns = {
                name: (to_words if name in spelled else typed)(c) for name, c in frame.items()
            }
            attrs, frame = frame.attrs, pd.DataFrame(columns, copy=False)
            frame.attrs = attrs
    return frame


def read_parquet(source: Source) -> pd.DataFrame:
    """A Parquet file with the types that it records. A named pandas index becomes a column."""
    on_disk = source.piped is None and source.path.name == source.plain_name.name
    file = source.path if on_disk else pa.BufferReader(b"".join(source.chunks()))
    try:
        with pq.ParquetFile(file) as parquet:
            table = parquet.read()
        table.validate(full=True)  # Damaged text would otherwise fail much later.
        # Through floats, 64-bit ids with a gap among them would be rounded.
        frame = table.to_pandas(split_blocks=True, date_as_object=False, integer_object_nulls=True)
        # Arrow restores categories of text, but not those of numbers.
        for column in (table.schema.pandas_metadata or {}).get("columns", ()):
            if column["pandas_type"] == "categorical" and column["name"] in frame.columns:
                frame[column["name"]] = frame[column["name"]].astype("category")
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{source} is not a whole Parquet file ({error}). Write it again."
        ) from None
    if any(frame.index.names):
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    frame.columns = pd.Index([str(name) for name in frame.columns])
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{source}: the column {twice!r} appears twice. Rename one.")
    if len(frame) == 0:
        raise InputError(f"{source} has no rows. Export it again, with its data.")
    for name in frame.columns[frame.dtypes == "object"]:
        kind = pd.api.types.infer_dtype(frame[name])
        if kind in ("integer", "boolean", "decimal"):
            huge = kind == "integer" and frame[name].dropna().abs().max() > 2**53
            frame[name] = frame[name].astype("string" if huge else float)
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
    frame.attrs = {"source": str(source), "typed": True}
    return frame


def find_column(frame: pd.DataFrame, column: Column, role: str) -> str:
    """The column with this name, in any case and spacing, or with this number, counted from 1."""
    if column in frame.columns:
        return column  # type: ignore[return-value]
    names = list(frame.columns)
    alike = [name for name in names if name_key(name) == name_key(column)]
    if len(alike) == 1:
        return alike[0]
    if str(column).isdecimal() and 1 <= int(column) <= len(names):
        return names[int(column) - 1]
    remedy = suggest(column, names)
    if str(column).isdecimal() or names[0] == "1":
        remedy = f"Columns are numbered from 1 to {len(names)}."
        remedy = f"The file has no header. {remedy}" if names[0] == "1" else remedy
    source = frame.attrs.get("source", "The table")
    raise InputError(f"{source} has no column {column!r} (given as {role}). {remedy}")


def name_key(name: object) -> str:
    """What "Search ID", "search_id" and "searchId" have in common."""
    return re.sub(r"[\s_.-]+", "", clean(str(name)).casefold())
