"""Score on the raw values, with no tables to build: the way for few rows or few trees.

Few rows, and very large trees, are walked from root to leaf. Otherwise each split is tried on a
whole block of rows: that is more work, but the processor does it in vectors.
"""

from functools import cached_property

import numpy as np

from rcrank.model.routing import goes_right, matrix_kernel, node_table
from rcrank.model.tree import Forest, float32_floor

WALKS = 256
BLOCK = 256
_LEAST_ROWS_TO_SWEEP, _MOST_LEAVES_TO_SWEEP = 4096, 256


class Walk:
    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._tables = (*node_table(forest), forest.category_bits, forest.leaf_value)

    def add(self, matrix: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add to `scores[i]` each tree's value for `matrix[rows[i]]`, in order."""
        forest = self._forest
        if len(rows) < _LEAST_ROWS_TO_SWEEP or forest.leaves.mean() > _MOST_LEAVES_TO_SWEEP:
            return _walk(matrix, rows, scores, *self._tables)
        cuts = forest.threshold if matrix.itemsize == 8 else float32_floor(forest.threshold)
        _sweep(matrix, rows, scores, np.array(cuts), *self._splits, *self._tables[1:])

    @cached_property
    def _splits(self) -> tuple[np.ndarray, ...]:
        forest = self._forest
        features, column = np.unique(forest.split_feature, return_inverse=True)
        parts = (features, column, forest.split_leaf, forest.split_starts)
        return tuple(part.astype(np.uint32) for part in parts)


@matrix_kernel
def _sweep(
    matrix: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    cuts: np.ndarray,
    features: np.ndarray,
    split_column: np.ndarray,
    split_leaf: np.ndarray,
    split_starts: np.ndarray,
    nodes: np.ndarray,
    category_bits: np.ndarray,
    leaf_value: np.ndarray,
) -> None:
    # The padding keeps the columns from competing for the same lines of the cache.
    values = np.zeros((len(features), BLOCK + 16), cuts.dtype)
    leaf, inside = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    for first in range(0, len(rows), BLOCK):
        block, sums = rows[first : first + BLOCK], scores[first : first + BLOCK]
        if matrix.strides[0] > matrix.strides[1]:
            for i in range(len(block)):
                row = np.uint64(block[i])
                for c in range(len(features)):
                    values[c, i] = matrix[row, features[c]]
        else:
            for c in range(len(features)):
                for i in range(len(block)):
                    values[c, i] = matrix[np.uint64(block[i]), features[c]]
        for tree in range(len(split_starts) - 1):
            leaf[:] = 0
            start = split_starts[tree]
            for split in range(start, split_starts[tree + 1]):
                node, own, cut = nodes[split], split_column[split], cuts[split]
                old, new = split_leaf[split], np.uint32(split - start + 1)
                if node.words or node.missing_within >= 0:
                    count = 0
                    for i in range(BLOCK):
                        inside[np.uint64(count)] = i
                        count += leaf[i] == old
                    for k in range(count):
                        right = goes_right(node, category_bits, values[own, inside[k]])
                        leaf[inside[k]] = new if right else old
                elif node.missing_right:
                    for i in range(BLOCK):
                        leaf[i] = new if (leaf[i] == old) & (not values[own, i] <= cut) else leaf[i]
                else:
                    for i in range(BLOCK):
                        leaf[i] = new if (leaf[i] == old) & (values[own, i] > cut) else leaf[i]
            for i in range(len(block)):
                sums[i] += leaf_value[np.uint64(start + tree + leaf[i])]


@matrix_kernel
def _walk(
    matrix: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    roots: np.ndarray,
    nodes: np.ndarray,
    category_bits: np.ndarray,
    leaf_value: np.ndarray,
) -> None:
    # Many (row, tree) walks take one step each in turn. The processor can then overlap their
    # loads, and has no branch to guess. Unsigned indices spare numba's check for negative ones.
    at = np.empty(WALKS, np.int32)
    row_of = np.empty(WALKS, np.uint64)
    score_of = np.empty(WALKS, np.uint64)
    unfinished = np.empty(WALKS, np.uint32)
    place, tree = 0, 0
    while place < len(rows):
        begun, walking = 0, 0
        while begun < WALKS and place < len(rows):
            at[begun], row_of[begun], score_of[begun] = roots[tree], rows[place], place
            unfinished[walking] = begun
            walking += roots[tree] >= 0
            begun += 1
            tree += 1
            if tree == len(roots):
                place, tree = place + 1, 0
        while walking:
            kept = 0
            for turn in range(walking):
                walk = unfinished[np.uint64(turn)]
                node = nodes[np.uint32(at[walk])]
                right = goes_right(node, category_bits, matrix[row_of[walk], node.feature])
                child = node.children[np.uint64(right)]
                at[walk] = child
                unfinished[np.uint64(kept)] = walk
                kept += child >= 0
            walking = kept
        for walk in range(begun):
            scores[score_of[walk]] += leaf_value[np.uint32(~at[walk])]
