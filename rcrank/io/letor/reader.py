"""Stream a LETOR file through the block parser, on threads, and put the rows together."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcrank.data.ranking_data import RankingData
from rcrank.data.reading import Reading
from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.letor.blocks import Block, LineError, parse_block
from rcrank.io.letor.matrix import GrowingMatrix
from rcrank.io.options import ReadOptions
from rcrank.io.sources import DataFile

_MOST_THREADS = 8  # More would only wait for the one that reads.
_WITH_QID = re.compile(rb"(?i)\s*([-+.\w]+[ \t]+)?qid:(?!token|float)\S+(\s+\d+:|\s*#|\s*$)")
_WITHOUT_QID = re.compile(rb"\s*([-+.\deE]+[ \t]+)?\d+:[^\s:]+(\s+\d+:|\s*#|\s*$)")
_TWO_PAIRS = re.compile(rb"\s*[-+.\deE]+( \d+:[^\s:]+){2}")
_NAMED_ID = r"(?i)\b(?:doc|item|document)[_ ]?(?:id|no)\s*[=:]\s*(?P<id>[^\s,;]+)"
_LEADING_ID = r"^\s*(?P<id>[^\s=]*\d[^\s=]*)(?:\s|$)"


def is_letor(head: bytes) -> bool:
    """Whether a file that starts with these bytes is LETOR text rather than a table."""
    lines = [] if head.startswith(b"PAR1") else head.splitlines()[:5000]
    if not (lines := [line for line in lines if line.strip()[:1] not in (b"", b"#")][:20]):
        return False
    # Times of day look like pairs, so without qid the evidence must be stronger.
    return bool(_WITHOUT_QID.match(lines[0])) or any(
        _WITH_QID.match(line) or _TWO_PAIRS.match(line) for line in lines
    )


def read_letor(file: DataFile, options: ReadOptions, dtype: type, threads: int) -> RankingData:
    matrix, parts, line = GrowingMatrix(file, dtype), [], 1
    try:
        for block in _parse_in_order(file, min(threads, _MOST_THREADS)):
            matrix.append(block)
            parts.append((block.lines + line, block.labels, block.qids, block.comments))
            line += block.n_lines
    except LineError as error:
        raise InputError(f"{file}, line {line + error.line}: {error.cause}") from None
    if not matrix.ids:
        raise InputError(
            f"{file} has no features: it holds only grades, query ids and comments. "
            "Log the features first, so that a line reads like '2 qid:7 1:0.5 2:13'."
        )
    lines, labels, qids, comments = zip(*parts, strict=True)
    y, rows = np.concatenate(labels), pd.Index(np.concatenate(lines), name=f"{file}, line")
    if options.need_labels:
        cells.to_labels(pd.Series(y, rows, name="the label"))
    qid = _query_ids(file, pa.concat_arrays(qids), rows, options.need_labels)
    position = weight = base = None
    if (shown := _side_file(file, ".position", "the position", len(y))) is not None:
        shown = shown.str.replace(r"^[A-Za-z_]+(\d+)$", r"\1", regex=True)  # pos_8
        position, base = cells.to_positions(shown, options.top_position)
    # LightGBM writes one weight for each row, and XGBoost one for each query.
    codes, queries = pd.factorize(qid)
    if (weights := _side_file(file, ".weight", "the weight", len(y), len(queries))) is not None:
        weight = cells.to_weights(weights)[codes if len(weights) != len(y) else slice(None)]
    item, reading = _item_ids(pa.chunked_array(comments), qid), Reading(position_base=base)
    return RankingData(
        matrix.frame(), y, qid, item, position=position, weight=weight, reading=reading
    )


def _parse_in_order(file: DataFile, threads: int) -> Iterator[Block]:
    if threads == 1:
        yield from map(parse_block, _whole_lines(file))
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Block]] = deque()
        for lines in _whole_lines(file):
            ahead.append(pool.submit(parse_block, lines))
            if len(ahead) > threads + 1:
                yield ahead.popleft().result()
        yield from (parsed.result() for parsed in ahead)


def _whole_lines(file: DataFile) -> Iterator[bytes]:
    rest = b""
    for chunk in chain(file.chunks(), [b"\n"]):
        # A CR in the last byte may be half of a CRLF.
        if cut := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
            yield b"".join([rest, memoryview(chunk)[:cut]]).removeprefix(b"\xef\xbb\xbf")
        rest = chunk[cut:] if cut else rest + chunk


def _query_ids(file: DataFile, spelled: pa.Array, rows: pd.Index, needed: bool) -> np.ndarray:
    absent = pc.equal(pc.binary_length(spelled), 0)
    if not pc.all(absent).as_py():
        if (text := cells.cast(pc.if_else(absent, None, spelled), pa.large_string())) is None:
            raise InputError(f"{file} has a qid that is not UTF-8 text. Save it as UTF-8.")
        return cells.to_ids(pd.Series(text.to_pandas().array, rows, name="qid"))
    for suffix in (".query", ".group"):
        if (column := _side_file(file, suffix, "the query size")) is not None:
            sizes = cells.to_amounts(column, "Give the number of rows of each query.")
            if (sizes % 1).any() or sizes.sum() != len(rows):
                raise InputError(
                    f"{cells.source_of(column)} sums to {sizes.sum():,.10g}, but {file} has "
                    f"{len(rows):,} rows. Give the whole number of rows of each query."
                )
            return np.repeat(np.arange(len(sizes)), sizes.astype(np.int64))
    if needed:
        raise InputError(
            f"{file} has no query ids. Put qid:ID after each label, or list the number of rows "
            f"of each query in {file.plain_name.name}.query beside it."
        )
    return np.zeros(len(rows), np.int64)


def _side_file(file: DataFile, suffix: str, name: str, *lengths: int) -> pd.Series | None:
    """The values that LightGBM and XGBoost keep beside the data, one on each line."""
    side = file.sibling(file.plain_name.name + suffix) or file.sibling(file.path.name + suffix)
    if side is None:
        return None
    lines = side.read().decode("utf-8-sig", errors="replace").splitlines()
    index = pd.RangeIndex(1, len(lines) + 1, name=f"{side}, line")
    column = pd.Series(lines, index, "string[pyarrow]", name).str.strip().replace("", None).dropna()
    if lengths and len(column) not in lengths:
        raise InputError(
            f"{side} has {len(column):,} values, but {file} has {lengths[0]:,} rows. "
            "Write the two files again, from the same rows."
        )
    return column


def _item_ids(comments: pa.ChunkedArray, qid: np.ndarray) -> np.ndarray | None:
    """Each comment's `docid = X`; or its first word, if that tells a query's rows apart."""
    for pattern in (_NAMED_ID, _LEADING_ID):
        if pc.extract_regex(comments[:1], pattern).null_count:
            continue
        found = cells.cast(
            pc.struct_field(pc.extract_regex(comments, pattern), "id"), pa.large_string()
        )
        if found is None or found.null_count:
            continue
        try:
            item = cells.to_ids(found.to_pandas())
        except InputError:
            continue  # A comment is free text: it may be of no use, but never wrong.
        if pattern == _NAMED_ID or pd.DataFrame({"q": qid, "i": item}).duplicated().mean() < 0.1:
            return item
    return None
