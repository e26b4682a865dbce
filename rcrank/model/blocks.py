"""Score blocks of rows with byte-wide vector compares: the way for many rows and many trees.

Each feature of a block is binned once, by the trees' own thresholds. The bins become columns of
bytes such that every split, of any kind, is the test `byte & mask > limit`.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rcrank.model.routing import matrix_kernel
from rcrank.model.tree import ZERO, Forest, float32_floor, starts

BLOCK = 128  # A byte for each row fills four AVX2 registers.
MOST_LEAVES = 256  # A leaf's number must fit a byte.
CUTS_PER_COLUMN = 255
SETS_PER_COLUMN = 7  # One bit each; the eighth is the sign.
PIVOTS = 64  # Cuts that every value is compared with, by vectors, before it is bisected.

TEST = np.dtype([("column", "u4"), ("mask", "i1"), ("limit", "i1"), ("leaf", "u1"), ("new", "u1")])
FEATURE = np.dtype([(name, "i8") for name in ("position", "cuts", "stride", "columns", "width")])


class _Coding(NamedTuple):
    """How one feature becomes columns of bytes, and how its splits test them."""

    cuts: np.ndarray  # Empty for categories.
    stride: int  # Cuts from one pivot to the next.
    tables: np.ndarray  # A row for each column.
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
            *_in_pairs(forest, tests),
        )

    def add(self, matrix: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add to `scores[i]` each tree's value for `matrix[rows[i]]`, in order."""
        bins = np.empty(BLOCK, f"i{matrix.itemsize}")  # As wide as the values, so vectors match.
        _score_blocks(matrix, rows, scores, bins, self._cuts[matrix.itemsize], *self._tables)


def _in_pairs(forest: Forest, tests: np.ndarray) -> tuple[np.ndarray, ...]:
    """The tests of two trees side by side, as one's next test must wait for its last.

    Returns those, where each pair's tests start, the leaf values, and where each tree's start.
    The shorter tree is padded with tests that move no row, and an odd last one with a tree of 0.
    """
    leaves = np.append(forest.leaves, np.ones(len(forest.leaves) % 2, np.int64))
    pair_starts = starts(leaves.reshape(-1, 2).max(axis=1) - 1)
    paired = np.zeros((pair_starts[-1], 2), TEST)
    pair, side = np.divmod(forest.split_tree, 2)
    paired[pair_starts[pair] + forest.new_leaf - 1, side] = tests
    return paired, pair_starts, np.append(forest.leaf_value, 0.0), starts(leaves)


def _code_numbers(forest: Forest, splits: np.ndarray) -> _Coding:
    """A value's bin is the number of cuts below it.

    Splits share a column if they treat missing values alike and their cuts are in one run of 255.
    Its table holds the run (in two bytes), the byte for a missing value, and whether 0 is one.
    """
    cuts, place = np.unique(forest.threshold[splits], return_inverse=True)
    run, rank = np.divmod(place, CUTS_PER_COLUMN)
    style = 4 * run + 2 * forest.zero_missing[splits] + forest.missing_left[splits]
    styles = np.flatnonzero(np.bincount(style))
    tables = np.column_stack([*np.divmod(styles // 4, 128), 127 + (styles & 1), styles & 2])
    stride = 1 << (len(cuts) // (PIVOTS + 1)).bit_length()
    padded = np.full(-(-(len(cuts) + stride - 1) // (4 * stride)) * 4 * stride, np.inf)
    padded[: len(cuts)] = cuts
    return _Coding(
        padded, stride, tables.astype(np.int8), styles.searchsorted(style), -1, rank - 128
    )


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
    """For a whole block and each tree of a pair: `leaves = 0`, then for `tests[first:last]`,

        leaves[(leaves == test.leaf) & (columns[test.column] & test.mask > test.limit)] = test.new

    The arrays are given by their addresses. This is spelled in LLVM's portable vectors so that
    `leaves` stays in registers throughout.
    """

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8), ir.IntType(32)
        vector, record = ir.VectorType(byte, BLOCK), ir.LiteralStructType([word, *[byte] * 4])
        tests = builder.inttoptr(arguments[0], ir.ArrayType(record, 2).as_pointer())
        first, last = arguments[1:3]
        columns, leaves = (builder.inttoptr(one, vector.as_pointer()) for one in arguments[3:])

        def repeated(value: Any) -> Any:
            first_lane = builder.insert_element(vector(None), value, word(0))
            return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(word, BLOCK)(None))

        before = builder.block
        head, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(head)
        builder.position_at_end(head)
        index, pair = builder.phi(first.type), [builder.phi(vector), builder.phi(vector)]
        index.add_incoming(first, before)
        builder.cbranch(builder.icmp_signed("<", index, last), body, after)

        builder.position_at_end(body)
        for side, now in enumerate(pair):
            fields = (builder.gep(tests, [index, word(side), word(field)]) for field in range(5))
            column, *constants = map(builder.load, fields)
            mask, limit, leaf, new = map(repeated, constants)
            codes = builder.load(builder.gep(columns, [column]), align=1)
            right = builder.icmp_signed(">", builder.and_(codes, mask), limit)
            moving = builder.and_(right, builder.icmp_signed("==", now, leaf))
            now.add_incoming(vector(None), before)
            now.add_incoming(builder.select(moving, new, now), body)
        index.add_incoming(builder.add(index, first.type(1)), body)
        builder.branch(head)

        builder.position_at_end(after)
        for side, now in enumerate(pair):
            builder.store(now, builder.gep(leaves, [word(side)]), align=1)

    return types.void(types.uintp, types.intp, types.intp, types.uintp, types.uintp), generate


@matrix_kernel
def _score_blocks(
    matrix: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    bins: np.ndarray,
    cuts: np.ndarray,
    features: np.ndarray,
    tables: np.ndarray,
    n_columns: int,
    tests: np.ndarray,
    pair_starts: np.ndarray,
    leaf_value: np.ndarray,
    leaf_starts: np.ndarray,
) -> None:
    # Unsigned indices spare numba's check for negative ones, and narrow sums fill its vectors.
    i32, u64 = np.int32, np.uint64
    values = np.zeros(BLOCK, cuts.dtype)
    missing_within = np.array([-1.0, 0.0, ZERO]).astype(cuts.dtype)
    columns = np.empty((n_columns, BLOCK), np.int8)
    leaves = np.empty((2, BLOCK), np.uint8)
    for first in range(0, len(rows), BLOCK):
        block, sums = rows[first : first + BLOCK], scores[first : first + BLOCK]
        size = len(block)
        lanes = (size + 31) // 32 * 32
        cut, table, column = 0, 0, 0
        for index in range(len(features)):
            feature = features[index]
            position, stride, width = u64(feature.position), feature.stride, feature.width
            for row in range(size):
                values[row] = matrix[u64(block[row]), position]
            if feature.cuts == 0:
                for row in range(size):
                    bins[row] = int(values[row]) if -1 < values[row] < width else width - 1
                for _ in range(feature.columns):
                    for row in range(size):
                        columns[u64(column), row] = tables[u64(table + bins[row])]
                    table, column = table + width, column + 1
                continue
            for row in range(BLOCK):
                bins[row] = 0
            for pivot in range(cut + stride - 1, cut + feature.cuts, 4 * stride):
                a, b = cuts[u64(pivot)], cuts[u64(pivot + stride)]
                c, d = cuts[u64(pivot + 2 * stride)], cuts[u64(pivot + 3 * stride)]
                for row in range(lanes):
                    x = values[row]
                    bins[row] += i32(x > a) + i32(x > b) + i32(x > c) + i32(x > d)
            step = stride >> 1
            while step:
                for row in range(size):
                    ahead = cuts[u64(cut + (2 * bins[row] + 1) * step - 1)]
                    bins[row] = 2 * bins[row] + (values[row] > ahead)
                step >>= 1
            cut += feature.cuts
            for _ in range(feature.columns):
                below = i32(CUTS_PER_COLUMN * (128 * tables[table] + tables[table + 1]))
                if_missing, within = tables[table + 2], missing_within[tables[table + 3]]
                for row in range(lanes):
                    rank = min(max(i32(bins[row] - below), i32(0)), i32(CUTS_PER_COLUMN))
                    present = abs(values[row]) > within
                    columns[u64(column), row] = np.int8(rank - 128) if present else if_missing
                table, column = table + width, column + 1
        for pair in range(len(pair_starts) - 1):
            start, stop = pair_starts[pair], pair_starts[pair + 1]
            _find_leaves(  # type: ignore[call-arg]
                tests.ctypes.data, start, stop, columns.ctypes.data, leaves.ctypes.data
            )
            one, other = (
                leaf_value[leaf_starts[2 * pair] :],
                leaf_value[leaf_starts[2 * pair + 1] :],
            )
            for row in range(size):
                sums[row] = sums[row] + one[leaves[0, row]] + other[leaves[1, row]]
