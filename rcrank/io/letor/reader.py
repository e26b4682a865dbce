"""Stream a LETOR file through the block parser, on threads, and put the rows together."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rcrank.data.ranking_data import RankingData
from rcrank.errors import InputError
from rcrank.io.cells import cast, to_ids
from rcrank.io.letor.blocks import Block, LineError, parse_block
from rcrank.io.letor.matrix import GrowingMatrix
from rcrank.io.letor.side_files import side_positions, side_qid, side_weights
from rcrank.io.row_values import to_labels
from rcrank.io.sources import Source

_MOST_THREADS = 8  # More would only wait for the one that reads.
_WITH_QID = re.compile(rb"(?i)\s*([-+.\w]+[ \t]+)?qid:\S+(\s+\d+:|\s*#|\s*$)")
_WITHOUT_QID = re.compile(rb"\s*([-+.\deE]+[ \t]+)?\d+:[^\s:]+(\s+\d+:|\s*#|\s*$)")
_TWO_PAIRS = re.compile(rb"\s*[-+.\deE]+( \d+:[^\s:]+){2}")
_NAMED_ID = r"(?i)\b(?:doc|item|document)[_ ]?(?:id|no)\s*[=:]\s*(?P<id>[^\s,;]+)"
_LEADING_ID = r"^\s*(?P<id>[^\s=]*\d[^\s=]*)(?:\s|$)"


def is_letor(head: bytes) -> bool:
    """Whether a file that starts with these bytes is LETOR text rather than a table."""
    lines = [line for line in head.splitlines()[:5000] if line.strip()[:1] not in (b"", b"#")][:20]
    if head.startswith(b"PAR1") or not lines:
        return False
    # Times of day look like pairs, so without qid the evidence must be stronger.
    return bool(_WITHOUT_QID.match(lines[0])) or any(
        _WITH_QID.match(line) or _TWO_PAIRS.match(line) for line in lines
    )


def read_letor(
    source: Source, *, need_labels: bool = True, dtype: type = np.float64, threads: int = 1
) -> RankingData:
    matrix = GrowingMatrix(source, dtype)
    lines, labels, qids, comments = [], [], [], []
    line = 1
    try:
        for block in _parse_in_order(source, min(threads, _MOST_THREADS)):
            matrix.append(block)
            lines.append(block.lines + line)
            labels.append(block.labels)
            qids.append(block.qids)
            comments.append(block.comments)
            line += block.n_lines
    except LineError as error:
        raise InputError(f"{source}, line {line + error.line}: {error.cause}") from None
    if matrix.width == 0:
        raise InputError(
            f"{source} has no features: it holds only grades, query ids and comments. "
            "Log the features first, so that a line reads like '2 qid:7 1:0.5 2:13'."
        )
    y = np.concatenate(labels)
    rows = pd.DataFrame({"the label": y}, pd.Index(np.concatenate(lines), name="line"))
    rows.attrs["source"] = str(source)
    if need_labels:
        to_labels(rows["the label"])
    qid = _query_ids(source, pa.concat_arrays(qids), rows, need_labels)
    return RankingData(
        matrix.frame(),
        y,
        qid,
        item=_item_ids(pa.chunked_array(comments), qid),
        position=side_positions(source, len(y)),
        weight=side_weights(source, qid),
    )


def _parse_in_order(source: Source, threads: int) -> Iterator[Block]:
    if threads == 1:
        yield from map(parse_block, source.blocks())
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Block]] = deque()
        for block in source.blocks():
            ahead.append(pool.submit(parse_block, block))
            if len(ahead) > threads + 1:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _query_ids(source: Source, spelled: pa.Array, rows: pd.DataFrame, needed: bool) -> np.ndarray:
    absent = pc.equal(pc.binary_length(spelled), 0)
    if not pc.all(absent).as_py():
        text = cast(pc.if_else(absent, None, spelled), pa.large_string())
        if text is None:
            raise InputError(f"{source} has a qid that is not UTF-8 text. Save it as UTF-8.")
        return to_ids(rows.assign(qid=text.to_pandas().array)["qid"])
    qid = side_qid(source, len(rows))
    if qid is None and needed:
        raise InputError(
            f"{source} has no query ids. Put qid:ID after each label, or list the number of rows "
            f"of each query in {source.plain_name.name}.query beside it."
        )
    return np.zeros(len(rows), np.int64) if qid is None else qid


def _item_ids(comments: pa.ChunkedArray, qid: np.ndarray) -> np.ndarray | None:
    """Each comment's `docid = X`; or its first word, if that tells a query's rows apart."""
    for pattern in (_NAMED_ID, _LEADING_ID):
        if pc.extract_regex(comments[:1], pattern).null_count:
            continue
        found = cast(pc.struct_field(pc.extract_regex(comments, pattern), "id"), pa.large_string())
        if found is None or found.null_count:
            continue
        try:
            item = to_ids(found.to_pandas())
        except InputError:
            continue  # A comment is free text: it may be of no use, but never wrong.
        if pattern == _NAMED_ID or pd.DataFrame({"q": qid, "i": item}).duplicated().mean() < 0.1:
            return item
    return None
