"""Parse one block of LETOR lines."""

import bisect
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rcrank.data.ranking_data import Floats, Ints
from rcrank.io.cells import MISSING, cast
from rcrank.io.letor import kernels

_SHAPE = "A line reads like '2 qid:7 1:0.5 2:13 # comment'."


class LineError(Exception):
    """A malformed line, counted from 0 within its block."""

    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


@dataclass(frozen=True)
class Block:
    """Row `r` has the values up to `ends[r]`, and is on line `lines[r]` of `n_lines`."""

    n_lines: int
    lines: Ints
    ends: Ints
    ids: np.ndarray
    values: Floats
    labels: Floats
    qids: pa.Array
    comments: pa.Array
    highest_id: int
    has_id_zero: bool


def parse_block(block: bytes) -> Block:
    text = np.frombuffer(block, np.uint8)
    # Room for the worst case: pages that are never written cost no memory.
    most = len(text) // 2 + 1
    rows, hard = np.empty((most, 6), np.int32), np.empty((most, 3), np.int32)
    ids, values = np.empty(most, np.int32), np.empty(most)
    n_rows, n_values, n_hard, n_lines, fault, at = kernels.scan(text, rows, ids, values, hard)
    if fault:
        raise LineError(n_lines, _explain(fault, _token(block, int(at))))
    rows, ids, values, hard = rows[:n_rows], ids[:n_values], values[:n_values], hard[:n_hard]
    lines, ends = (rows[:, part].astype(np.int64) for part in (kernels.LINE, kernels.VALUES_END))
    if n_hard:
        tokens = _pieces(text, hard[:, 1], hard[:, 2]).view(pa.large_string())
        numbers = _numbers(tokens)
        if numbers is None:
            bad = bisect.bisect(
                range(n_hard), False, key=lambda n: _numbers(tokens[: n + 1]) is None
            )
            index, start, _ = hard[bad]
            what = "the label" if ids[index] == kernels.LABEL else f"feature {ids[index]}"
            raise LineError(
                lines[np.searchsorted(ends, index, side="right")],
                f"{what} is {_token(block, start)!r}, which is not a number. {_SHAPE} Use a "
                "decimal point, NULL for a missing value, and # before a title or a note.",
            )
        values[hard[:, 0]] = numbers.to_numpy(zero_copy_only=False)
    starts = np.append(0, ends)[:-1]
    labelled = starts < ends
    labelled[labelled] = ids[starts[labelled]] == kernels.LABEL
    labels = np.full(n_rows, np.nan)
    labels[labelled] = values[starts[labelled]]
    qids = _pieces(text, rows[:, kernels.QID_START], rows[:, kernels.QID_END])
    comments = _pieces(text, rows[:, kernels.COMMENT_START], rows[:, kernels.COMMENT_END])
    highest = int(ids.max(initial=kernels.LABEL))
    return Block(n_lines, lines, ends, ids, values, labels, qids, comments, highest, not ids.all())


def _pieces(text: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
    offsets = np.append(0, np.cumsum(ends - starts, dtype=np.int64))
    joined = np.empty(offsets[-1], np.uint8)
    kernels.gather(text, starts.astype(np.int64), offsets, joined)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(joined)]
    return pa.Array.from_buffers(pa.large_binary(), len(starts), buffers)


def _numbers(tokens: pa.Array) -> pa.Array | None:
    if (numbers := cast(tokens, pa.float64())) is not None:
        return numbers
    # "3:" with nothing after it is a line cut short, not a missing value.
    spellings = pa.array([word for word in MISSING if word.strip("-")], tokens.type)
    return cast(pc.if_else(pc.is_in(pc.ascii_lower(tokens), spellings), None, tokens), pa.float64())


def _token(block: bytes, at: int) -> str:
    return re.split(rb"[ \t\r\n]", block[at : at + 60])[0].decode(errors="replace")


def _explain(fault: int, token: str) -> str:
    feature = token.partition(":")[0]
    if fault == kernels.HUGE_ID:
        return (
            f"feature id {feature} is over the limit of {kernels.MAX_FEATURE_ID:,}. "
            "Number the features 1, 2, 3, ..."
        )
    if fault == kernels.REPEATED_ID:
        return f"feature {feature} appears twice. Keep one value for each feature in a row."
    return f"{token!r} is not a feature id and a value. {_SHAPE} Put # before a title or a note."
