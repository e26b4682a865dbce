"""What the kernels share: which way a split sends a value, and how they take a matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, typeof, types

from rcrank.errors import InputError
from rcrank.kernels import kernel
from rcrank.model.tree import ZERO, Forest

NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("missing_within", "f4"),  # Values this near to 0 count as missing.
        ("feature", "u4"),
        ("children", "i4", 2),
        ("first_word", "u4"),
        ("words", "u4"),
        ("missing_right", "?"),
    ],
    align=True,
)


def node_table(forest: Forest) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's root, and one record for each split; see `Forest.links`."""
    roots, left, right = forest.links()
    nodes = np.empty(len(left), NODE)
    nodes["threshold"] = forest.threshold
    nodes["missing_within"] = np.where(forest.zero_missing, ZERO, -1)
    nodes["feature"] = forest.split_feature
    nodes["children"] = np.column_stack([left, right])
    nodes["first_word"] = forest.word_starts[:-1]
    nodes["words"] = forest.category_words
    nodes["missing_right"] = ~forest.missing_left
    return roots, nodes


@kernel
def goes_right(node: Any, category_bits: np.ndarray, value: float) -> bool:
    if node.words:
        if not -1 < value < 32.0 * node.words:
            return True
        code = int(value)
        return not category_bits[np.uint64(node.first_word + (code >> 5))] >> (code & 31) & 1
    present = abs(value) > node.missing_within
    return (present & (value > node.threshold)) | ((not present) & node.missing_right)


def checked_matrix(matrix: np.ndarray, width: int) -> np.ndarray:
    """The kernels check no index, so a matrix that is too narrow must not reach them."""
    if matrix.ndim != 2 or matrix.shape[1] < width:
        raise InputError(
            f"The trees need a table of at least {width} columns; got shape {matrix.shape}."
        )
    return matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64)


def matrix_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """`kernel` for a function whose first argument is a matrix and whose others keep their types.

    It compiles once for each float width. Plain numba would compile again for each memory order,
    and for read-only arrays such as pandas gives.
    """
    compiled: dict[np.dtype, Callable[..., None]] = {}

    def call(matrix: np.ndarray, *others: Any) -> None:
        if matrix.dtype not in compiled:
            any_order = types.Array(from_dtype(matrix.dtype), 2, "A", readonly=True, aligned=False)
            signature = (any_order, *map(typeof, others))
            compiled[matrix.dtype] = kernel(function, signature)
        compiled[matrix.dtype](matrix, *others)

    return call
