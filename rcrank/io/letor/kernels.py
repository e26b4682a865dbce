"""The byte loops of the LETOR reader."""

import numpy as np
from numba import njit

from rcrank.kernels import kernel

MAX_FEATURE_ID = 100_000
LABEL = -1  # The feature id under which a row's label is stored.
BAD_TOKEN, HUGE_ID, REPEATED_ID = 1, 2, 3

# Columns of the table of rows.
LINE, VALUES_END, QID_START, QID_END, COMMENT_START, COMMENT_END = range(6)

_TAB, _LF, _CR, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _COLON = b"\t\n\r #+-.0:"
_Q, _I, _D = b"qid"
_POWERS_OF_TEN = np.array([float(10**power) for power in range(20)])
# Unsigned positions spare numba a test for negative indexes at every byte.
_U = np.uint64
_ONE = _U(1)
_ENDS_TOKEN = _U(sum(1 << byte for byte in b" \t\r\n#"))  # One bit for each such byte.


@njit(inline="always")
def _ends_token(byte: int) -> bool:
    return byte <= _HASH and bool(_ENDS_TOKEN >> _U(byte) & _ONE)


@njit(inline="always")
def _digits(text: np.ndarray, at: np.uint64, number: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Append the digits at `at` to `number`; it wraps around past 19 of them."""
    while _U(text[at]) - _U(_ZERO) < _U(10):
        number = number * _U(10) + (_U(text[at]) - _U(_ZERO))
        at += _ONE
    return at, number


@kernel
def scan(
    text: np.ndarray, rows: np.ndarray, ids: np.ndarray, values: np.ndarray, hard: np.ndarray
) -> tuple[int, np.uint64, int, int, int, np.uint64]:
    """Split lines into (id, value) pairs. `text` must end with a line end.

    A plain decimal up to 2^53 without its point is one exact integer over one exact power of
    ten, so a single division rounds it correctly. Any other value is left to the caller: `hard`
    gets its index, start and end. Returns the counts of rows, values, hard values and lines,
    then a fault (or 0) and the position of its token.
    """
    at, size = _U(0), _U(len(text))
    n_rows = n_hard = line = 0
    n_values = _U(0)
    last_line = np.zeros(MAX_FEATURE_ID + 2, np.int32)  # Where each id was last seen.
    while at < size:
        qid_start = qid_end = _U(0)
        opening = True
        while True:
            while text[at] == _SPACE or text[at] == _TAB:
                at += _ONE
            if _ends_token(text[at]):
                break
            token = at
            at, number = _digits(text, at, _U(0))
            if text[at] == _COLON and at > token:
                if number > _U(MAX_FEATURE_ID) or at - token > _U(18):
                    return n_rows, _U(0), 0, line, HUGE_ID, token
                feature = int(np.int64(number))
                at += _ONE
            elif (
                text[token] | 32 == _Q
                and text[token + _U(1)] | 32 == _I
                and text[token + _U(2)] | 32 == _D
                and text[token + _U(3)] == _COLON
            ):
                at = token + _U(4)
                if qid_end or _ends_token(text[at]):
                    return n_rows, _U(0), 0, line, BAD_TOKEN, token
                qid_start = at
                while not _ends_token(text[at]):
                    at += _ONE
                qid_end, opening = at, False
                continue
            elif opening:
                feature, at = LABEL, token
            else:
                return n_rows, _U(0), 0, line, BAD_TOKEN, token
            opening = False
            if last_line[_U(feature - LABEL)] == line + 1:
                return n_rows, _U(0), 0, line, REPEATED_ID, token
            last_line[_U(feature - LABEL)] = line + 1

            start = at
            negative = text[at] == _MINUS
            if negative or text[at] == _PLUS:
                at += _ONE
            whole = at
            at, number = _digits(text, at, _U(0))
            count = at - whole
            value = np.float64(np.int64(number))
            if text[at] == _POINT:
                point = at + _ONE
                at, number = _digits(text, point, number)
                count += at - point
                value = np.int64(number) / _POWERS_OF_TEN[min(at - point, _U(19))]
            if count - _ONE >= _U(19) or number > _U(2**53) or not _ends_token(text[at]):
                while not _ends_token(text[at]):
                    at += _ONE
                hard[n_hard, 0], hard[n_hard, 1], hard[n_hard, 2] = n_values, start, at
                n_hard += 1
            ids[n_values] = feature
            values[n_values] = -value if negative else value
            n_values += _ONE

        comment = at + _U(text[at] == _HASH)
        while text[at] != _LF and text[at] != _CR:
            at += _ONE
        if not opening:
            row = rows[n_rows]
            row[LINE], row[VALUES_END] = line, n_values
            row[QID_START], row[QID_END] = qid_start, qid_end
            row[COMMENT_START], row[COMMENT_END] = comment, at
            n_rows += 1
        at += _ONE
        if at < size and text[at - _ONE] == _CR and text[at] == _LF:
            at += _ONE
        line += 1
    return n_rows, n_values, n_hard, line, 0, at


@kernel
def gather(text: np.ndarray, starts: np.ndarray, offsets: np.ndarray, joined: np.ndarray) -> None:
    """Copy pieces of `text` end to end, as Arrow lays out strings."""
    for piece in range(len(starts)):
        source, target = _U(starts[piece]), _U(offsets[piece])
        for step in range(_U(offsets[piece + 1]) - target):
            joined[target + _U(step)] = text[source + _U(step)]


@kernel
def scatter(
    ends: np.ndarray, ids: np.ndarray, values: np.ndarray, first_id: int, matrix: np.ndarray
) -> None:
    """Write each row's values into its row of a zeroed matrix."""
    start = 0
    for row in range(len(ends)):
        for at in range(_U(start), _U(ends[row])):
            if ids[at] != LABEL:
                matrix[row, _U(ids[at] - first_id)] = values[at]
        start = ends[row]
