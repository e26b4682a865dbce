"""Split delimited text into cells: find the separator and the header, then let Arrow parse."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rcrank.errors import InputError
from rcrank.io.cells import MISSING, clean, decimal_mark
from rcrank.io.sources import MAX_LINE_BYTES, Source

MAX_COLUMNS = 100_000

# Arrow splits on one character, so "::" is replaced by this one.
_UNIT = "\x1f"
_SEPARATORS = (_UNIT, "\t", ";", ",", "|")
_SAMPLE_ROWS = 200
_FIGURES = re.compile(r"[-+]?\.?\d[-+\d.,:/ TZeE]*")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)

Rows = list[tuple[int, list[str]]]  # The line on which each row starts, and its cells.


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    first_line: int
    decimal: str | None


def read_cells(source: Source, *, header: bool | None, encoding: str) -> pd.DataFrame:
    """Every cell as trimmed text, indexed by line number."""
    text = bytearray()
    for block in source.blocks(encoding):
        text += block
    layout = _find_layout(source, text, header)
    if layout.separator == _UNIT:
        text = text.replace(b"::", _UNIT.encode())
    else:
        text = _trim_before_quotes(text, layout.separator)
    table, lines = _split(source, text, layout)
    del text
    columns, filled = table.columns, np.zeros(len(table), bool)
    del table
    blanks = pa.array(["", "NULL", "\\N"], pa.large_string())
    for position, cells in enumerate(columns):
        cells = pc.utf8_trim_whitespace(cells)
        blank = pc.is_in(cells, blanks)
        columns[position] = pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells
        filled |= ~blank.to_numpy()
    named = {}
    for position, (name, cells) in enumerate(zip(layout.names, columns, strict=True)):
        if name in named:
            raise InputError(f"{source}: the column {name!r} appears twice. Rename one.")
        if name or cells.null_count < len(cells):
            named[name or f"Unnamed: {position}"] = cells
    if not filled.any():
        raise InputError(f"{source} has a header but no rows. Export it again, with its data.")
    table = pa.table(named)
    if not filled.all():
        table, lines = table.filter(filled), lines[filled]
    _refuse_totals(source, table, lines[-1])
    frame = table.to_pandas().set_axis(lines.rename("line"))
    frame.attrs = {"source": str(source), "decimal": layout.decimal}
    return frame


def _trim_before_quotes(text: bytearray, separator: str) -> bytearray:
    """Turn `a, "b, c"` into `a,"b, c"`: Arrow sees a quote only at the very start of a cell."""
    if separator == " " or f'{separator} "'.encode() not in text:
        return text
    quoted_cell = rb'(?<![^%b\r\n]) *+("(?:[^"]++|"")*+")' % re.escape(separator).encode()
    return bytearray(re.sub(quoted_cell, rb"\1", text))


def _find_layout(source: Source, text: bytearray, header: bool | None) -> _Layout:
    lines = [line.decode(errors="ignore") for line in text[: 4 << 20].splitlines()[:_SAMPLE_ROWS]]
    samples = {separator: _sample(lines, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda candidate: _fit(samples[candidate]))
    rows = samples[separator]
    if not rows:
        raise InputError(f"{source} is empty. Export it again, with its data.")
    if _width(rows) == 1:
        spaced = _sample(lines, " ")
        separator, rows = (" ", spaced) if _fit(spaced)[2] == 1 else (",", samples[","])
    width = _width(rows)
    if width > MAX_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns, over the limit of {MAX_COLUMNS:,}. Keep fewer."
        )
    # A title or a note above the table is narrower than the table, or mostly empty.
    full = [n for n, (_, cells) in enumerate(rows) if len(cells) == width]
    most = max(sum(map(bool, rows[n][1])) for n in full)
    top = next(n for n in full if sum(map(bool, rows[n][1])) > most / 2 or rows[n][1][-1])
    below = [rows[n][1] for n in full if n > top]
    if _is_header(rows[top][1], below) if header is None else header:
        names = [clean(name) for name in rows[top][1]]
        names[0] = names[0].removeprefix("# ") if width > 1 else names[0]
        first_line = rows[top][0] + 1 + sum(name.count("\n") for name in rows[top][1])
    else:
        names = [str(number + 1) for number in range(width)]
        first_line, cells = next(
            row for row in rows if sum(map(bool, row[1])) > 1 or row is rows[top]
        )
        if len(cells) != width:
            raise _ragged(source, first_line, len(cells), width)
    marks = decimal_mark(cell for _, cells in rows[top:] for cell in cells)
    # Semicolons suggest a decimal comma, so there 1.234 needs proof as much as 1,234 does.
    unproved = "?" if separator == ";" and not marks else None
    return _Layout(separator, names, first_line, marks.pop() if len(marks) == 1 else unproved)


def _sample(lines: list[str], separator: str) -> Rows:
    text = io.StringIO("\n".join(lines).replace("::", _UNIT if separator == _UNIT else "::"))
    reader = csv.reader(
        text,
        delimiter=separator,
        quotechar=None if separator == _UNIT else '"',
        skipinitialspace=separator != " ",
    )
    rows, line = [], 1
    try:
        for cells in reader:
            if any(trimmed := [cell.strip() for cell in cells]):
                rows.append((line, trimmed))
            line = reader.line_num + 1
    except csv.Error:
        pass  # A huge cell ends the sample; the rows before it are enough.
    return rows


def _width(rows: Rows) -> int:
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _fit(rows: Rows) -> tuple[bool, bool, float]:
    """How well a separator does: it splits at all, it splits the first row too, and how evenly."""
    width = _width(rows)
    if width == 1:
        return False, False, 0.0
    even = [len(cells) == width for _, cells in rows]
    return True, even[0], sum(even) / len(even)


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    for position, name in enumerate(first):
        cells = [row[position] for row in below if row[position].lower() not in MISSING]
        worded = name.lower() not in MISSING and not _FIGURES.fullmatch(name)
        if worded and cells and all(map(_FIGURES.fullmatch, cells)):
            return True
    if any(map(_FIGURES.fullmatch, first)):
        return False
    # Ids such as B001 above B002 are data.
    shapes = [re.sub(r"\d+", "0", row[0]) for row in (first, *below[:1])]
    return not (below and "0" in shapes[0] and shapes[0] == shapes[1])


def _split(source: Source, text: bytearray, layout: _Layout) -> tuple[pa.Table, pd.Index]:
    """The cells, and the line on which each row starts."""
    start = 0
    for _, end in zip(range(layout.first_line - 1), re.finditer(rb"\r\n?|\n", text), strict=False):
        start = end.end()
    body = pa.py_buffer(text)[start:] if start < len(text) else pa.py_buffer(b"\n")
    quoted = layout.separator != _UNIT and text.find(b'"', start) >= 0
    keys = [str(position) for position in range(len(layout.names))]
    odd: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd.append(row)
        return "error" if row.text.replace(layout.separator, "").strip() else "skip"

    def parse(*, careful: bool) -> pa.Table:
        return arrow_csv.read_csv(
            body,
            # Arrow numbers odd rows only on one thread.
            arrow_csv.ReadOptions(
                use_threads=not careful, block_size=2 * MAX_LINE_BYTES, column_names=keys
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=quoted and '"',
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside if careful else None,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(keys, pa.large_string())
            ),
        )

    if quoted:
        _refuse_broken_quotes(source, text, start, layout)
    try:
        table = parse(careful=False)
    except pa.ArrowInvalid:
        try:
            table = parse(careful=True)
        except pa.ArrowInvalid as error:
            if not odd:
                raise InputError(f"{source} cannot be read as a table: {error}") from None
            found = text.find(odd[-1].text.encode() + b"\n", start) if quoted else -1
            line = (
                text.count(b"\n", 0, found) + 1
                if found >= 0
                else layout.first_line + odd[-1].number - 1
            )
            raise _ragged(source, line, odd[-1].actual_columns, len(keys)) from None
    lines: pd.Index = pd.RangeIndex(layout.first_line, layout.first_line + len(table) + len(odd))
    if odd:
        lines = lines.delete([row.number - 1 for row in odd])
    if quoted and text.count(b"\n", start) > len(table) + len(odd):
        breaks = sum(pc.count_substring(cells, "\n").to_numpy() for cells in table.columns)
        lines = lines + (np.cumsum(breaks) - breaks)
    return table, lines


def _refuse_broken_quotes(source: Source, text: bytearray, start: int, layout: _Layout) -> None:
    """A quote left open would silently swallow the rows up to the next one."""
    edge = re.escape(layout.separator).encode() + rb"\r\n"
    # A quote inside a cell is a plain character; one that opens a cell must also close it.
    sound = rb'(?:[^"]++|(?<![%b])"|"(?:[^"]++|"")*+"(?= *[%b])|"[^"%b]*+"[^%b]*+)*+' % (
        (edge,) * 4
    )
    stop = re.compile(sound).match(text, start).end()  # type: ignore[union-attr]
    if stop < len(text):
        line = len(text[: stop + 1].splitlines())
        raise InputError(
            f'{source}, line {line}: a cell opens with a quote (") that does not close it. '
            "Put the whole cell in quotes, and double each quote inside it."
        )


def _refuse_totals(source: Source, table: pa.Table, line: int) -> None:
    for cells in table.columns:
        if (last := cells[-1].as_py()) is not None:
            if _TOTAL.fullmatch(last) and pc.sum(pc.equal(cells, last)).as_py() == 1:
                raise InputError(f"{source}, line {line}: this is a row of totals. Delete it.")
            return


def _ragged(source: Source, line: int, found: int, width: int) -> InputError:
    return InputError(
        f"{source}, line {line}: the row has {found} cells, but the others have {width}. Complete "
        "or delete it, and put quotes around any cell that holds the separator."
    )
