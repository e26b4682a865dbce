"""Score by walking from root to leaf: the way for few rows, few trees or very large trees."""

import numpy as np

from rcrank.model.routing import goes_right, matrix_kernel, node_table
from rcrank.model.tree import Forest

WALKS = 256


class Walk:
    def __init__(self, forest: Forest) -> None:
        self._tables = (*node_table(forest), forest.category_bits, forest.leaf_value)

    def add(self, matrix: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add to `scores[i]` each tree's value for `matrix[rows[i]]`, in order."""
        _walk(matrix, rows, scores, *self._tables)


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
