"""Find where a table starts in delimited text, and let Arrow split it into cells."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rcrank.errors import InputError
from rcrank.io.cells import MISSING, clean
from rcrank.io.sources import MAX_LINE_BYTES, DataFile

MAX_COLUMNS = 100_000
_UNIT = "\x1f"  # Arrow splits on one character, so this one stands in for "::".
_BLANKS = pa.array(["", "NULL", "\\N"], pa.large_string())
_FIGURES = re.compile(r"[-+]?\.?\d[-+\d.,:/ TZeE]*")
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum:?")

Rows = list[tuple[int, list[str]]]  # The line on which each row starts, and its cells.


def read_cells(file: DataFile, text: bytes, header: bool | None) -> tuple[pa.Table, pd.Index, str]:
    """Every cell of this UTF-8 text, trimmed; the line of each row; and the separator."""
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
    text += b"" if text.endswith(b"\n") else b"\n"
    separator, names, first_line = _layout(file, text, header)
    start = len(b"".join(islice(io.BytesIO(text), first_line - 1)))
    if separator == _UNIT:
        text = text[:start] + text[start:].replace(b"::", _UNIT.encode())
    quoted = separator != _UNIT and text.find(b'"', start) >= 0
    if quoted and separator != " " and f'{separator} "'.encode() in text:
        # Arrow sees a quote only at the very start of a cell.
        cell = rb'(?<![^%b\n]) *+("(?:[^"]++|"")*+")' % re.escape(separator).encode()
        text = text[:start] + re.sub(cell, rb"\1", text[start:])
    breaks, stray = _quoted_breaks(text, start, separator, len(names)) if quoted else (False, None)
    if stray is not None and separator != "\t":  # Many programs write tabs with no quoting at all.
        raise InputError(
            f"{file}, line {len(text[: stray + 1].splitlines())}: a cell opens with a quote "
            '(") that does not close it. Put the cell in quotes, and double each quote in it.'
        )
    parse = arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    parse.quote_char, parse.newlines_in_values = quoted and stray is None and '"', breaks
    body = pa.py_buffer(text)[min(start, len(text) - 1) :]
    columns, lines = _split(file, body, parse, len(names), first_line)
    filled = np.zeros(len(lines), bool)
    for place, cells in enumerate(columns):
        cells = pc.utf8_trim_whitespace(cells)
        blank = pc.is_in(cells, _BLANKS)
        columns[place] = pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells
        filled |= ~blank.to_numpy()
    used = [n for n, name in enumerate(names) if name or columns[n].null_count < len(lines)]
    table = pa.table([columns[n] for n in used], [names[n] or f"Unnamed: {n}" for n in used])
    if not filled.all():
        table, lines = table.filter(filled), lines[filled]
    for cells in islice((c for c in table.columns if len(c) and c[-1].is_valid), 1):
        if _TOTAL.fullmatch(cells[-1].as_py()) and pc.sum(pc.equal(cells, cells[-1])).as_py() == 1:
            raise InputError(f"{file}, line {lines[-1]}: this is a row of totals. Delete it.")
    return table, lines, separator


def _layout(file: DataFile, text: bytes, header: bool | None) -> tuple[str, list[str], int]:
    """The separator, the names of the columns, and the line of the first row."""
    head = b"".join(islice(io.BytesIO(text[: 4 << 20]), 200)).decode(errors="ignore")
    samples = {separator: _sample(head, separator) for separator in f"{_UNIT}\t;,|"}
    separator = max(samples, key=lambda candidate: _fit(samples[candidate]))
    if _width(rows := samples[separator]) == 1:
        spaced = _sample(head, " ")
        separator, rows = (" ", spaced) if _fit(spaced)[2] == 1 else (",", samples[","])
    if not rows:
        raise InputError(f"{file} is empty. Export it again, with its data.")
    if (width := _width(rows)) > MAX_COLUMNS:
        raise InputError(f"{file} has {width:,} columns, over the limit of {MAX_COLUMNS:,}.")
    # A title or a note above the table is narrower than the table, or mostly empty.
    full = [(line, cells) for line, cells in rows if len(cells) == width]
    most = max(width - cells.count("") for _, cells in full)
    line, top = next(row for row in full if width - row[1].count("") > most / 2 or row[1][-1])
    if _is_header(top, [cells for at, cells in full if at > line]) if header is None else header:
        names = [clean(top[0]).removeprefix("# "), *map(clean, top[1:])]
        return separator, names, line + 1 + "".join(top).count("\n")
    line = next(at for at, cells in rows if sum(map(bool, cells)) > 1 or at == line)
    return separator, [str(number + 1) for number in range(width)], line


def _sample(head: str, separator: str) -> Rows:
    text, quote = (head.replace("::", _UNIT), None) if separator == _UNIT else (head, '"')
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, quotechar=quote, skipinitialspace=separator != " "
    )
    rows, line = [], 1
    with suppress(csv.Error):  # A huge cell ends the sample; the rows before it are enough.
        for cells in reader:
            if any(trimmed := list(map(str.strip, cells))):
                rows.append((line, trimmed))
            line = reader.line_num + 1
    return rows


def _width(rows: Rows) -> int:
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _fit(rows: Rows) -> tuple[bool, bool, float]:
    """How well a separator does: it splits at all, it splits the first row too, and how evenly."""
    width = _width(rows)
    even = [len(cells) == width for _, cells in rows]
    return (True, even[0], sum(even) / len(even)) if width > 1 else (False, False, 0.0)


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    for place, name in enumerate(first):
        if name.lower() not in MISSING and not _FIGURES.fullmatch(name):
            cells = [row[place] for row in below if row[place].lower() not in MISSING]
            if cells and all(map(_FIGURES.fullmatch, cells)):
                return True
    # Ids such as B001 above B002 are data.
    shapes = [re.sub(r"\d+", "0", row[0]) for row in (first, *below[:1])]
    numbered = below and "0" in shapes[0] and shapes[0] == shapes[1]
    return not (numbered or any(map(_FIGURES.fullmatch, first)))


def _quoted_breaks(text: bytes, start: int, separator: str, width: int) -> tuple[bool, int | None]:
    """Whether cells hold line breaks, and where a stray quote would swallow the rows after it."""
    mark = separator.encode()
    edge = re.escape(mark) + rb"\n"
    # Skip quotes inside a cell, and cells that close on their own line.
    plain = rb'(?:[^"]++|(?<![%b])"|"(?:[^"\n]++|"")*+"(?= *[%b])|"[^"%b]*+"[^%b]*+)*+'
    skip = re.compile(plain % ((edge,) * 4) + rb'("(?:[^"]++|"")*+"(?= *[%b]))?' % edge)
    swallows = {}
    while (found := skip.match(text, start)) and found[1]:
        start = found.end()
        lines = text[text.rfind(b"\n", 0, found.start(1)) + 1 : text.find(b"\n", start)]
        rows = (re.sub(rb'"[^"]*"', b"", line) for line in lines.split(b"\n") if line.strip())
        swallows[found.start(1)] = width > 1 and all(row.count(mark) == width - 1 for row in rows)
    if found and found.end() < len(text):
        return False, found.end()
    strays = [at for at, whole_rows in swallows.items() if whole_rows]
    # A true cell of several lines seldom looks like whole rows.
    return (False, strays[0]) if 2 * len(strays) > len(swallows) else (bool(swallows), None)


def _split(
    file: DataFile, body: pa.Buffer, parse: arrow_csv.ParseOptions, width: int, first_line: int
) -> tuple[list[pa.ChunkedArray], pd.Index]:
    """The columns, and the line on which each row starts."""
    odd: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd.append(row)
        return "error" if row.text.replace(parse.delimiter, "").strip() else "skip"

    keys = dict.fromkeys(map(str, range(width)), pa.large_string())
    convert = arrow_csv.ConvertOptions(check_utf8=False, column_types=keys)
    layout = arrow_csv.ReadOptions(block_size=2 * MAX_LINE_BYTES, column_names=list(keys))
    for threads in (True, False):  # Arrow numbers the odd rows only on one thread.
        layout.use_threads = threads
        with suppress(pa.ArrowInvalid):
            columns = arrow_csv.read_csv(body, layout, parse, convert).columns
            break
        parse.invalid_row_handler = set_aside
    else:
        if not odd:
            raise InputError(f"{file} cannot be read as a table. Export it again.")
        before = body.to_pybytes().partition(f"{odd[-1].text}\n".encode())[0].count(b"\n")
        raise InputError(
            f"{file}, line {first_line + max(before, odd[-1].number - 1)}: the row has "
            f"{odd[-1].actual_columns} cells, but the others have {width}. Complete or delete it, "
            "and put quotes around any cell that holds the separator."
        )
    lines: pd.Index = pd.RangeIndex(first_line, first_line + len(columns[0]) + len(odd))
    lines = lines.delete([row.number - 1 for row in odd])
    if parse.newlines_in_values:
        breaks = sum(pc.count_substring(cells, "\n").to_numpy() for cells in columns)
        lines += np.cumsum(breaks) - breaks
    return columns, lines
