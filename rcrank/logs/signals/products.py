"""Products of sparse matrices, of which only the largest or the wanted entries are kept.

Every signal is such a product: a row for each user, times links from item to item. A row of the
product is summed in a scratch array and never stored, so memory does not grow with the catalogue.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse

from rcrank.data.ranking_data import Ints, Mask
from rcrank.kernels import kernel
from rcrank.threads import map_ranges

Matrix: TypeAlias = sparse.csr_array  # noqa: UP040 - a `type` alias cannot be called.
Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]
_ROWS_FOR_A_THREAD = 16
_LAST = 2**31 - 1


def matrix(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int) -> Matrix:
    """A float32 matrix whose entries stay in the given order."""
    indices = columns.astype(np.int32, copy=False), starts.astype(np.int32, copy=False)
    return Matrix((values.astype(np.float32, copy=False), *indices), (len(starts) - 1, width))


def row_of_entries(rows: Matrix) -> Ints:
    return np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))


def scaled(
    rows: Matrix, by_row: np.ndarray | None = None, by_column: np.ndarray | None = None
) -> Matrix:
    values = rows.data if by_row is None else rows.data * np.repeat(by_row, np.diff(rows.indptr))
    values = values if by_column is None else values * by_column[rows.indices]
    return matrix(values, rows.indices, rows.indptr, rows.shape[1])


def entries(rows: Matrix, kept: Mask) -> Matrix:
    starts = np.concatenate([[0], np.cumsum(kept)])[rows.indptr]
    return matrix(rows.data[kept], rows.indices[kept], starts, rows.shape[1])


def row_lengths(rows: Matrix) -> np.ndarray:
    return np.sqrt(np.bincount(row_of_entries(rows), rows.data**2, rows.shape[0]))


def unit_rows(rows: Matrix) -> Matrix:
    return scaled(rows, 1 / np.maximum(row_lengths(rows), 1e-12))


def top_of_product(
    left: Matrix,
    right: Matrix,
    k: int,
    allowed: Mask | None = None,
    skipped: Matrix | None = None,
    threads: int = 1,
) -> Matrix:
    """The k largest positive entries in each row of `left @ right`; ties go to the first column.

    Only `allowed` columns count, and in each row none that has an entry in `skipped`.
    """
    rows, width = left.shape[0], right.shape[1]
    allowed = np.ones(width, bool) if allowed is None else allowed
    skip = _arrays(Matrix((rows, width)) if skipped is None else skipped)
    keys, factors = np.zeros((rows, min(k, width)), np.int64), (_arrays(left), _arrays(right))
    _spread(lambda a, b: _top_of_product(*factors, allowed, skip, a, b, keys), rows, threads)
    return _from_keys(keys, width)


def top_of_rows(values: np.ndarray, k: int, threads: int = 1) -> Matrix:
    """The k largest positive entries in each row of a dense matrix."""
    bits = np.ascontiguousarray(values, np.float32).view(np.int32)
    keys = np.zeros((len(bits), min(k, bits.shape[1])), np.int64)
    _spread(lambda a, b: _top_of_rows(bits[a:b], keys[a:b]), len(bits), threads)
    return _from_keys(keys, bits.shape[1])


def product_at(
    left: Matrix,
    right: Matrix,
    wanted: Matrix,
    threads: int = 1,
    largest: bool = False,
    measured: Mask | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """`left @ right` at the entries of `wanted`, and each row's length over the `measured` columns.

    With `largest`, an entry is the largest of its terms instead of their sum.
    """
    out, lengths = np.zeros(wanted.nnz, np.float32), np.zeros(left.shape[0], np.float32)
    measured = np.ones(right.shape[1], bool) if measured is None else measured
    given = _arrays(left), _arrays(right), _arrays(wanted), measured, largest
    _spread(lambda a, b: _product_at(*given, a, b, out, lengths), left.shape[0], threads)
    return out, lengths


def _spread(work: Callable[[int, int], None], rows: int, threads: int) -> None:
    map_ranges(work, rows, min(threads, 1 + rows // _ROWS_FOR_A_THREAD))


def _arrays(rows: Matrix) -> Arrays:
    starts, columns = (part.astype(np.int32, copy=False) for part in (rows.indptr, rows.indices))
    return starts.view(np.uint32), columns.view(np.uint32), rows.data.astype(np.float32, copy=False)


def _from_keys(keys: Ints, width: int) -> Matrix:
    """A key holds a positive float32's bits above its column, so keys compare as values do."""
    by_column = np.sort((_LAST - (keys & _LAST)) << 32 | keys >> 32, axis=1)
    filled = by_column & _LAST > 0
    found, starts = by_column[filled], np.concatenate([[0], np.cumsum(filled.sum(axis=1))])
    return matrix(found.astype(np.int32).view(np.float32), found >> 32, starts, width)


@kernel
def _replace_least(heap: Ints, key: np.int64) -> None:
    place, size = 0, len(heap)
    while 2 * place + 1 < size:
        left = 2 * place + 1
        child = left + (heap[min(left + 1, size - 1)] < heap[left])
        if heap[child] >= key:
            break
        heap[place], place = heap[child], child
    heap[place] = key


@kernel
def _sum_row(
    left: Arrays, right: Arrays, row: int, largest: bool,
    sums: np.ndarray, met: Mask, touched: np.ndarray,
) -> int:  # fmt: skip
    """Add one row of the product to `sums`, list its columns in `touched`, and count them."""
    starts, columns, values = right
    count, terms = np.uint64(0), 0
    for inner in left[1][left[0][row] : left[0][row + 1]]:
        terms += starts[inner + 1] - starts[inner]
    # Where most columns are met, finding them afterwards is quicker than noting each on the way.
    dense = terms > len(sums) // 2 and not largest
    for entry in range(left[0][row], left[0][row + 1]):
        inner, weight = left[1][entry], left[2][entry]
        if dense:
            for place in range(starts[inner], starts[inner + 1]):
                sums[columns[place]] += weight * values[place]
            continue
        for place in range(starts[inner], starts[inner + 1]):
            column, term = columns[place], weight * values[place]
            touched[count] = column
            count += np.uint64(not met[column])
            met[column] = True
            sums[column] = max(sums[column], term) if largest else sums[column] + term
    for other in range(len(sums) if dense else 0):
        touched[count] = other
        count += np.uint64(sums[other] != 0)
    return int(count)


@kernel
def _top_of_product(
    left: Arrays, right: Arrays, allowed: Mask, skipped: Arrays, first: int, stop: int, keys: Ints
) -> None:
    width = len(allowed)
    sums, met = np.zeros(width, np.float32), np.zeros(width, np.bool_)
    bits, touched = sums.view(np.int32), np.empty(width + 1, np.uint32)
    for row in range(first, stop):
        count, heap = _sum_row(left, right, row, False, sums, met, touched), keys[row]
        for place in range(skipped[0][row], skipped[0][row + 1]):
            sums[skipped[1][place]] = 0
        for column in touched[:count]:
            key = np.int64(bits[column]) << 32 | _LAST - np.int64(column)
            if key > heap[0] and bits[column] > 0 and allowed[column]:
                _replace_least(heap, key)
            sums[column], met[column] = 0, False


@kernel
def _top_of_rows(bits: np.ndarray, keys: Ints) -> None:
    for row in range(len(bits)):
        heap, least = keys[row], 0
        for column in range(bits.shape[1]):
            if bits[row, column] > least:
                _replace_least(heap, np.int64(bits[row, column]) << 32 | _LAST - column)
                least = heap[0] >> 32


@kernel
def _product_at(
    left: Arrays, right: Arrays, wanted: Arrays, measured: Mask, largest: bool,
    first: int, stop: int, out: np.ndarray, lengths: np.ndarray,
) -> None:  # fmt: skip
    width = len(measured)
    sums, met = np.zeros(width, np.float32), np.zeros(width, np.bool_)
    touched = np.empty(width + 1, np.uint32)
    for row in range(first, stop):
        count, squares = _sum_row(left, right, row, largest, sums, met, touched), 0.0
        for place in range(wanted[0][row], wanted[0][row + 1]):
            out[place] = sums[wanted[1][place]]
        for column in touched[:count]:
            squares += measured[column] * sums[column] * sums[column]
            sums[column], met[column] = 0, False
        lengths[row] = np.sqrt(squares)
