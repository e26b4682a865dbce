"""The one door for tables, whether they hold candidates, events or a catalogue."""

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import json as arrow_json

from rcrank.data.features import as_frame
from rcrank.errors import InputError, check_choice, suggest
from rcrank.io import cells
from rcrank.io.delimited import read_cells
from rcrank.io.sources import MAX_LINE_BYTES, DataFile, data_files

Column = str | int

_PART = r"(?<![a-z])(train|vali|test)"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"\x1f\x8b": "gzip data without the suffix .gz",
    b"ARROW1": "an Arrow file",
    b"[{": "a JSON array",
}


class Table(NamedTuple):
    frame: pd.DataFrame
    indexed: list[str]  # The columns that were a pandas index.
    untyped: bool  # Whether the cells are text that may spell numbers.


def read_table(
    source: Any, *, text: Iterable[Column] | bool = (), name: str = "The table", **spelling: Any
) -> pd.DataFrame:
    """Read a file, a folder or glob of pieces, or a frame. The index says where each row was.

    The `text` columns (True for all) of delimited text stay as spelled, for `cells` to convert.
    `name` is what messages call a frame; the other options are those of `load_table`.
    """
    frame, _, untyped = load_table(source, name, **spelling)
    if text is True or not untyped:
        return frame
    spelled = {find_column(frame, column, "text") for column in text or ()}
    columns = {n: (cells.to_words if n in spelled else cells.typed)(c) for n, c in frame.items()}
    return pd.DataFrame(columns, copy=False)


def load_table(
    source: Any,
    name: str,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Table:
    """`source` may also be a `DataFile` or a list of them. With no header, columns are "1", ..."""
    if decimal is not None:
        check_choice("decimal", decimal, ".,")
    if isinstance(source, str | os.PathLike):
        source, name = data_files(source), str(source)
    files = [source] if isinstance(source, DataFile) else source
    if not (isinstance(files, list) and files and isinstance(files[0], DataFile)):
        if not hasattr(source, "shape") and not isinstance(source, list):
            raise InputError(f"{name} is a {type(source).__name__}. Give a path or a data frame.")
        frame = as_frame(source)
        if (mark := str(frame.index.name)).endswith((", line", ", row")):  # From `read_table`.
            return Table(frame, [], untyped=mark.endswith("line"))
        return _tidy(frame, pd.RangeIndex(0, name=f"{name}, position"), untyped=False)
    if len({m[1] for f in files if (m := re.search(_PART, f.plain_name.name.lower()))}) > 1:
        raise InputError(f"{name} holds files of several parts, such as train and test. Give one.")
    tables, places, formats = zip(*(_read(file, header, encoding) for file in files), strict=True)
    try:
        frame = _to_pandas(_joined(files, tables, name) if len(files) > 1 else tables[0])
    except (pa.ArrowInvalid, pa.ArrowTypeError, LookupError, TypeError) as error:
        raise InputError(f"{name} cannot be read as one table ({error}). Write it again.") from None
    rows = places[0] if len(files) == 1 else pd.RangeIndex(0, name=f"{name}, row")
    table = _tidy(frame, rows, untyped="Parquet" not in formats)
    if not {"Parquet", "JSON Lines"} & set(formats):
        cells.settle_marks(table.frame, decimal, semicolons=";" in formats)
    return table


def _read(file: DataFile, header: bool | None, encoding: str) -> tuple[pa.Table, pd.Index, str]:
    """The rows, their places, and the format's name or else the separator."""
    rows, head = pd.RangeIndex(1, 1, name=f"{file}, row"), re.sub(rb"\s", b"", file.head()[:99])
    try:
        if file.is_parquet:
            in_place = file.piped is None and str(file.plain_name) == file.path.as_posix()
            with pq.ParquetFile(file.path if in_place else pa.BufferReader(file.read())) as parquet:
                table = parquet.read()
            table.validate(full=True)  # Damaged text would otherwise fail much later.
            return table, rows, "Parquet"
        for start, kind in _OTHER_FORMATS.items():
            if head.startswith(start):
                raise InputError(f"{file} is {kind}. Save it as CSV, JSON Lines or Parquet.")
        text = _as_utf8(file, encoding)
        if re.match(rb'\s*\{\s*"', text):
            blocks = arrow_json.ReadOptions(block_size=2 * MAX_LINE_BYTES)
            text = re.sub(rb'": ?NaN(?=[,}])', b'":null', text)  # As Python's json writes it.
            table = arrow_json.read_json(pa.py_buffer(text), blocks)
            return table.flatten().flatten(), rows, "JSON Lines"
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeError) as error:
        kind = "Parquet" if file.is_parquet else "JSON Lines"
        raise InputError(f"{file} is not a whole {kind} file ({error}). Write it again.") from None
    table, lines, separator = read_cells(file, text, header)
    return table, lines.rename(f"{file}, line"), separator


def _as_utf8(file: DataFile, encoding: str) -> bytes:
    text = file.read()
    try:
        if encoding != "utf-8":
            text = text.decode(encoding).encode()
        elif not text.isascii():
            text.decode()
        return text.removeprefix(b"\xef\xbb\xbf")
    except LookupError:
        raise InputError(f"The encoding {encoding!r} is unknown. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        line = text.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{file}, line {line}: this is not {encoding} text. Save the file in UTF-8, or "
            "give its encoding, such as --encoding cp1252 or utf-16 (encoding= in Python)."
        ) from None


def _joined(files: list[DataFile], tables: Iterable[pa.Table], name: str) -> pa.Table:
    """The pieces as one table, in which folders named as in day=5 become columns."""
    pieces: list[pa.Table] = []
    for file, table in zip(files, tables, strict=True):
        for key, value in re.findall(r"([^/=]+)=([^/]*)/", str(file.plain_name)):
            if key not in table.column_names and f"{key}={value}/" not in f"{name}/":
                table = table.append_column(key, pa.repeat(value, len(table)))
        pieces.append(table)
        if odd := sorted({*table.column_names} ^ {*pieces[0].column_names}):
            raise InputError(
                f"{files[0]} and {file} are not pieces of one table: only one has the column "
                f"{odd[0]!r}. Give one file, or a glob such as 'part-*.csv'."
            )
    return pa.concat_tables(pieces, promote_options="permissive")


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    # Through floats, 64-bit ids with a gap among them would be rounded.
    frame = table.to_pandas(split_blocks=True, date_as_object=False, integer_object_nulls=True)
    # Arrow restores categories of text, but not those of numbers.
    for column in (table.schema.pandas_metadata or {}).get("columns", ()):
        if column["pandas_type"] == "categorical" and column["name"] in frame.columns:
            frame[column["name"]] = frame[column["name"]].astype("category")
    return frame


def _tidy(frame: pd.DataFrame, rows: pd.Index, *, untyped: bool) -> Table:
    """Columns named by text, with a named index among them, and numbers held as numbers."""
    index = [n for n in frame.index.names if n and n not in frame and ", " not in str(n)]
    frame = frame.reset_index(index) if index else frame
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if len(rows) != len(frame):
        rows = pd.RangeIndex(1, len(frame) + 1, name=rows.name)
    frame.index = rows
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{cells.source_of(frame)}: column {twice!r} appears twice. Rename one.")
    if frame.empty:
        raise InputError(f"{cells.source_of(frame)} has no rows. Make it again, with its data.")
    for name in frame.columns[frame.dtypes == "object"]:
        kind = pd.api.types.infer_dtype(frame[name])
        if kind in ("integer", "boolean", "decimal", "floating", "mixed-integer-float"):
            huge = kind == "integer" and frame[name].dropna().abs().max() > 2**53
            frame[name] = (
                frame[name].astype("string")
                if huge
                else frame[name].fillna(float("nan")).astype(float)
            )
    return Table(frame, [str(name) for name in index], untyped)


def find_column(frame: pd.DataFrame, column: Column, role: str) -> str:
    """The column with this name, in any case and spacing, or with this number, counted from 1."""
    if column in frame.columns:
        return str(column)
    names, key = list(frame.columns), name_key(column)
    if len(alike := [name for name in names if name_key(name) == key]) == 1:
        return alike[0]
    if str(column).isdecimal() and 1 <= int(column) <= len(names):
        return names[int(column) - 1]
    remedy = suggest(column, names)
    if str(column).isdecimal() or names[0] == "1":
        remedy = "The file has no header. " * (names[0] == "1")
        remedy += f"Columns are numbered from 1 to {len(names)}."
    raise InputError(
        f"{cells.source_of(frame)} has no column {column!r} (given as {role}). {remedy}"
    )


def name_key(name: object) -> str:
    """What "Search ID", "search_id", "searchId" and RecBole's "search_id:token" have in common."""
    return re.sub(r":(token|float)(_seq)?$|[\s_.-]+", "", cells.clean(str(name)).casefold())
