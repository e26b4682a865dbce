"""Score blocks of rows with byte-wide vector compares: the way for many rows and many trees.

Each feature of a block is binned once, by the trees' own thresholds. Lookup tables turn the bins
into columns of bytes such that every split, of any kind, is the test `byte & mask > limit`.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rcrank.model.routing import matrix_kernel
from rcrank.model.tree import BELOW_ZERO, ZERO, Forest, float32_floor, starts

BLOCK = 128  # A byte for each row fills four AVX2 registers.
MOST_LEAVES = 256  # A leaf's number must fit a byte.
CUTS_PER_COLUMN = 255
SETS_PER_COLUMN = 7  # One bit each; the eighth is the sign.
PIVOTS = 16  # Cuts that every value is compared with, by vectors, before it is bisected.

TEST = np.dtype([("column", "u4"), ("mask", "i1"), ("limit", "i1"), ("leaf", "u1"), ("new", "u1")])
FEATURE = np.dtype([(name, "i8") for name in ("position", "cuts", "stride", "columns", "bins")])


class _Coding(NamedTuple):
    """How one feature becomes columns of bytes, and how its splits test them."""

    cuts: np.ndarray  # Empty for categories, whose bin is their code.
    stride: int  # Cuts from one pivot to the next.
    tables: np.ndarray  # (columns, bins)
    column: np.ndarray
    mask: np.ndarray | int
    limit: np.ndarray | int


class Blocks:
    def __init__(self, forest: Forest) -> None:
        tests = np.empty(len(forest.split_leaf), TEST)
        tests["leaf"], tests["new"] = forest.split_leaf, forest.new_leaf
        kind = 2 * forest.split_feature.astype(np.int64) + (forest.category_words > 0)
        order = np.argsort(kind)
        features, codings, columns = [], [], 0
        for splits in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
            position, categorical = divmod(kind[splits[0]], 2)
            coding = (_code_categories if categorical else _code_numbers)(forest, splits)
            tests["column"][splits] = columns + coding.column
            tests["mask"][splits], tests["limit"][splits] = coding.mask, coding.limit
            features.append((position, len(coding.cuts), coding.stride, *coding.tables.shape))
            codings.append(coding)
            columns += len(coding.tables)
        cuts = np.concatenate([coding.cuts for coding in codings])
        self._cuts = {8: cuts, 4: float32_floor(cuts)}
        self._tables = (
            np.array(features, FEATURE),
            np.concatenate([coding.tables.ravel() for coding in codings]),
            columns,
            tests,
            starts(forest.leaves - 1),
            forest.leaf_value,
        )

    def add(self, matrix: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add to `scores[i]` each tree's value for `matrix[rows[i]]`, in order."""
        _score_blocks(matrix, rows, scores, self._cuts[matrix.itemsize], *self._tables)


def _code_numbers(forest: Forest, splits: np.ndarray) -> _Coding:
    """Bin 0 is NaN, and bin b holds the values above b - 1 cuts.

    Splits share a column if they treat missing values alike and their cuts are in one run of 255.
    """
    threshold, zero_missing = forest.threshold[splits], forest.zero_missing[splits]
    cuts = np.unique(np.append(threshold, [BELOW_ZERO, ZERO] if zero_missing.any() else []))
    run, rank = np.divmod(cuts.searchsorted(threshold), CUTS_PER_COLUMN)
    style = 4 * run + 2 * zero_missing + forest.missing_left[splits]
    styles = np.flatnonzero(np.bincount(style))
    tables = np.empty((len(styles), len(cuts) + 2), np.int8)
    for table, own in zip(tables, styles.tolist(), strict=True):
        ranks = np.arange(len(cuts) + 1) - own // 4 * CUTS_PER_COLUMN
        table[1:] = ranks.clip(0, CUTS_PER_COLUMN) - 128
        table[0] = -128 if own & 1 else 127
        if own & 2:
            table[1 + cuts.searchsorted(ZERO)] = table[0]
    stride = 1 << (len(cuts) // PIVOTS).bit_length()
    padded = np.full((len(cuts) // (4 * stride) + 1) * 4 * stride + 1, np.inf)
    padded[1 : len(cuts) + 1] = cuts
    return _Coding(padded, stride, tables, styles.searchsorted(style), -1, rank - 128)


def _code_categories(forest: Forest, splits: np.ndarray) -> _Coding:
    """A code is its own bin, and the last bin holds all else. A set bit means "go right"."""
    column, bit = np.divmod(np.arange(len(splits)), SETS_PER_COLUMN)
    bins = 32 * int(forest.category_words[splits].max()) + 1
    tables = np.full((column[-1] + 1, bins), 127, np.int8)
    for split, own, mask in zip(splits.tolist(), column, (1 << bit).tolist(), strict=True):
        tables[own, forest.categories(split)] ^= mask
    return _Coding(np.empty(0), 0, tables, column, 1 << bit, 0)


@intrinsic
def _find_leaves(_: Any, tests: Any, first: Any, last: Any, columns: Any, leaves: Any) -> Any:
    """For a whole block: `leaves = 0`, then for each of `tests[first:last]`,

        leaves[(leaves == test.leaf) & (columns[test.column] & test.mask > test.limit)] = test.new

    It is spelled in LLVM's portable vectors so that `leaves` stays in registers throughout.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8), ir.IntType(32)
        vector = ir.VectorType(byte, BLOCK)

        def data(place: int, element: Any) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            return builder.bitcast(array.data, element.as_pointer())

        def repeated(value: Any) -> Any:
            first_lane = builder.insert_element(vector(None), value, word(0))
            return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(word, BLOCK)(None))

        tests, columns = data(0, ir.LiteralStructType([word, *[byte] * 4])), data(3, vector)
        state = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, arguments[2], start=arguments[1]) as loop:
            test = builder.gep(tests, [loop.index])
            column, *constants = (
                builder.load(cgutils.gep_inbounds(builder, test, 0, field)) for field in range(5)
            )
            mask, limit, leaf, new = map(repeated, constants)
            codes = builder.load(builder.gep(columns, [column]), align=1)
            right = builder.icmp_signed(">", builder.and_(codes, mask), limit)
            now = builder.load(state)
            moving = builder.and_(right, builder.icmp_signed("==", now, leaf))
            builder.store(builder.select(moving, new, now), state)
        builder.store(builder.load(state), data(4, vector), align=1)

    return types.void(tests, types.intp, types.intp, columns, leaves), generate


@matrix_kernel
def _score_blocks(
    matrix: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    cuts: np.ndarray,
    features: np.ndarray,
    tables: np.ndarray,
    n_columns: int,
    tests: np.ndarray,
    split_starts: np.ndarray,
    leaf_value: np.ndarray,
) -> None:
    # Unsigned indices spare numba's check for negative ones.
    values = np.empty(BLOCK, cuts.dtype)
    bins = np.empty(BLOCK, np.uint32)
    columns = np.empty((n_columns, BLOCK), np.int8)
    leaves = np.empty(BLOCK, np.uint8)
    for first in range(0, len(rows), BLOCK):
        block, sums = rows[first : first + BLOCK], scores[first : first + BLOCK]
        size = len(block)
        cut, table, column = 0, 0, 0
        for index in range(len(features)):
            feature = features[index]
            position, stride, n_bins = np.uint64(feature.position), feature.stride, feature.bins
            for row in range(size):
                values[row] = matrix[np.uint64(block[row]), position]
            if feature.cuts == 0:
                for row in range(size):
                    bins[row] = int(values[row]) if -1 < values[row] < n_bins else n_bins - 1
            else:
                for row in range(BLOCK):
                    bins[row] = values[row] == values[row]
                for pivot in range(cut + stride, cut + feature.cuts, 4 * stride):
                    a, b = cuts[pivot], cuts[pivot + stride]
                    c, d = cuts[pivot + 2 * stride], cuts[pivot + 3 * stride]
                    for row in range(BLOCK):
                        x = values[row]
                        bins[row] += stride * ((x > a) + (x > b) + (x > c) + (x > d))
                step = stride >> 1
                while step:
                    ahead = cuts[cut + step - 1 :]
                    for row in range(size):
                        bins[row] += step * (values[row] > ahead[bins[row]])
                    step >>= 1
                cut += feature.cuts
            for _ in range(feature.columns):
                lookup, codes = tables[table:], columns[column]
                for row in range(size):
                    codes[row] = lookup[bins[row]]
                table, column = table + n_bins, column + 1
        for tree in range(len(split_starts) - 1):
            start, stop = split_starts[tree], split_starts[tree + 1]
            _find_leaves(tests, start, stop, columns, leaves)  # type: ignore[call-arg]
            own = leaf_value[start + tree :]
            for row in range(size):
                sums[row] += own[leaves[row]]
