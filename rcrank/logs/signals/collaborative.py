"""Links from item to item, learned from which users chose both."""

from itertools import chain

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from rcrank.data.ranking_data import Ints
from rcrank.kernels import kernel
from rcrank.logs.signals.products import (
    Matrix,
    matrix,
    row_of_entries,
    scaled,
    top_of_product,
    top_of_rows,
)
from rcrank.threads import map_ranges

# EASE inverts a matrix with a row for each user or for each item, whichever are fewer.
LARGEST_INVERSE = 6000
_MOST_EASE_ITEMS = 30_000
_EASE_LINKS, _LINKS = 300, 100
_STEPS, _STEP_DECAY, _BACKWARD = 5, 0.7, 0.5
_ROWS_AT_ONCE = 64


def ease_links(chosen: Matrix, ridge: float, threads: int = 1) -> Matrix:
    """EASE (Steck, 2019): each item regressed on all others. Each keeps its strongest links.

    With A the users × items matrix, H = Aᵀ(AAᵀ + λI)⁻¹A and the link from j to i is
    Hⱼᵢ / (1 − Hᵢᵢ). Where users and items are both too many, the most chosen items take part.
    """
    counts, width = chosen.sum(axis=0), chosen.shape[1]
    chosen = chosen[np.flatnonzero(np.diff(chosen.indptr) > 1)]
    most = _MOST_EASE_ITEMS if chosen.shape[0] <= LARGEST_INVERSE else LARGEST_INVERSE
    core = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    if not chosen.nnz:
        return Matrix((width, width), dtype=np.float32)
    # Damped popularity lets one λ suit both the head and the tail.
    damping = (counts[core] ** -0.25).astype(np.float32)
    A = scaled(chosen[:, core], by_column=damping)
    At = A.T.tocsr()
    if dual := A.shape[0] < A.shape[1]:
        inverse = _inverse(A @ At, ridge)
        own = _leverages(At.indptr, At.indices, At.data, inverse)
    else:
        inverse = _inverse(At @ A, ridge)
        own = 1 - ridge * inverse.diagonal()
    to_item = (damping**-0.5 / (1 - own)).astype(np.float32)

    def strongest(first: int, stop: int) -> list[Matrix]:
        blocks = []
        for start in range(first, stop, _ROWS_AT_ONCE):
            span = slice(start, min(start + _ROWS_AT_ONCE, stop))
            block = (At @ (At[span] @ inverse).T).T if dual else -ridge * inverse[span]
            block = np.multiply(block, to_item, order="C")
            np.fill_diagonal(block[:, span], 0)
            blocks.append(top_of_rows(block, _EASE_LINKS))
        return blocks

    blocks = list(chain(*map_ranges(strongest, len(core), threads)))
    links = scaled(sparse.vstack(blocks, format="csr"), by_row=damping)
    return spread_rows(matrix(links.data, core[links.indices], links.indptr, width), core, width)


def neighbour_links(chosen: Matrix, threads: int = 1) -> Matrix:
    """How often two items share a user. Busy users and popular sources count for less."""
    counts, sizes = chosen.sum(axis=0).clip(min=1), np.diff(chosen.indptr).clip(min=1)
    sources = scaled(chosen, sizes**-0.5, counts**-0.5).T.tocsr()
    targets, itself = scaled(chosen, by_column=counts**-0.2), _identity(chosen.shape[1])
    return top_of_product(sources, targets, _LINKS, skipped=itself, threads=threads)


def sequence_links(sequences: Matrix, threads: int = 1) -> Matrix:
    """How often one item came a few steps after another. Each row is a user's items, in order."""
    user, item, width = row_of_entries(sequences), sequences.indices, sequences.shape[1]
    steps = Matrix((width, width), dtype=np.float32)
    for step in range(1, _STEPS + 1):
        first = np.flatnonzero(user[step:] == user[:-step])
        weights = np.full(len(first), _STEP_DECAY**step, np.float32)
        steps += Matrix((weights, (item[first], item[first + step])), (width, width))
    sources = scaled(_identity(width), np.bincount(item, minlength=width).clip(min=1) ** -0.5)
    both_ways = Matrix(steps + _BACKWARD * steps.T)
    return top_of_product(sources, both_ways, _LINKS, skipped=sources, threads=threads)


def spread_rows(rows: Matrix, places: Ints, height: int) -> Matrix:
    """A matrix that has these rows at these places, and is otherwise empty."""
    ordered, sizes = rows[np.argsort(places)], np.zeros(height + 1, np.int64)
    sizes[places + 1] = np.diff(rows.indptr)
    return matrix(ordered.data, ordered.indices, np.cumsum(sizes), rows.shape[1])


def _identity(size: int) -> Matrix:
    return sparse.eye_array(size, dtype=np.float32, format="csr")


def _inverse(gram: Matrix, ridge: float) -> np.ndarray:
    dense = gram.toarray()
    dense[np.diag_indices_from(dense)] += ridge
    factor, _ = lapack.spotrf(dense.T, overwrite_a=True)
    upper, _ = lapack.spotri(factor, overwrite_c=True)
    _mirror(upper.T)
    return upper.T


@kernel
def _mirror(lower: np.ndarray) -> None:
    for start in range(0, len(lower), 64):  # In strips, to stay in the cache.
        for row in range(start, len(lower)):
            for column in range(start, min(start + 64, row)):
                lower[column, row] = lower[row, column]


@kernel
def _leverages(starts: Ints, users: Ints, values: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    """Hᵢᵢ = aᵢᵀ(AAᵀ + λI)⁻¹aᵢ for each item's column aᵢ."""
    out = np.zeros(len(starts) - 1)
    for item in range(len(out)):
        for one in range(starts[item], starts[item + 1]):
            for other in range(starts[item], starts[item + 1]):
                out[item] += values[one] * values[other] * inverse[users[one], users[other]]
    return out
