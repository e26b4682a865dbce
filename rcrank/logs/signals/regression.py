"""Write each item as a mix of the warm items whose content is most like its own.

The mix is a ridge regression on those neighbours, never on the item itself. Applied to a user's
collaborative scores, it gives the score that the item would have by its content alone, so a warm
item is scored exactly as if it were new.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from rcrank.data.ranking_data import Ints
from rcrank.kernels import kernel
from rcrank.logs.signals.products import Matrix, matrix, top_of_product, top_of_rows
from rcrank.logs.signals.views import View
from rcrank.threads import map_ranges

NEIGHBOURS = 80
_ROWS_AT_ONCE = 128  # Their cosines stay in the cache.
_TOLERANCE = 1e-4


def content_neighbours(view: View, items: Ints, reference: Ints, threads: int = 1) -> Matrix:
    """For each of `items`, its cosine with its nearest `reference` items, other than itself."""
    width, place = view.shape[0], np.full(view.shape[0], -1)
    place[reference] = np.arange(len(reference))
    inside = place[items] >= 0
    starts = np.concatenate([[0], np.cumsum(inside)])
    itself = matrix(np.ones(starts[-1]), place[items][inside], starts, len(reference))
    known = view[reference].T
    if not isinstance(view, np.ndarray):
        near = top_of_product(view[items], Matrix(known), NEIGHBOURS, None, itself, threads)
    else:
        blocks = []
        for start in range(0, len(items), _ROWS_AT_ONCE):
            cosines = view[items[start : start + _ROWS_AT_ONCE]] @ known
            cosines[itself[start : start + _ROWS_AT_ONCE].nonzero()] = 0
            blocks.append(top_of_rows(cosines, NEIGHBOURS, threads))
        near = sparse.vstack(blocks, format="csr")
    return matrix(near.data, reference[near.indices], near.indptr, width)


def ridge_weights(
    view: View, near: Matrix, ridges: Sequence[float], threads: int = 1
) -> list[Matrix]:
    """For each λ, w = (K + λI)⁻¹k over each row's neighbours.

    The kernel is the cosine for words, and exp(2·(cosine − 1)) for dense vectors.
    """
    weights, penalties = np.zeros((len(ridges), near.nnz), np.float32), np.array(ridges, np.float32)
    neighbours = near.indptr, near.indices, near.data
    if not isinstance(view, np.ndarray):
        solve, given = _solve_sparse, (view.indptr, view.indices, view.data, view.shape[1])
    else:
        solve, given = _solve_dense, (view,)  # type: ignore[assignment]

    def work(first: int, stop: int) -> None:
        solve(*given, *neighbours, penalties, first, stop, weights)

    with threadpool_limits(1, user_api="blas"):
        map_ranges(work, near.shape[0], threads)
    return [matrix(one, near.indices, near.indptr, near.shape[1]) for one in weights]


@kernel
def _solve(gram: np.ndarray, target: np.ndarray, ridges: np.ndarray, out: np.ndarray) -> None:
    """Conjugate gradients. λ keeps the system so well conditioned that a few steps are enough."""
    size, image = len(target), np.empty_like(target)
    for number, ridge in enumerate(ridges):
        rest, direction = target.copy(), target.copy()
        left = start = np.sum(rest * rest)
        for _ in range(size):
            if left <= _TOLERANCE**2 * start:
                break
            for place in range(size):
                image[place] = ridge * direction[place]
            for row in range(size):
                for place in range(size):
                    image[place] += gram[row, place] * direction[row]
            step, before, left = left / np.sum(direction * image), left, np.float32(0)
            for place in range(size):
                out[number, place] += step * direction[place]
                rest[place] -= step * image[place]
                left += rest[place] * rest[place]
            for place in range(size):
                direction[place] = rest[place] + left / before * direction[place]


@kernel
def _solve_dense(
    vectors: np.ndarray, starts: Ints, neighbours: Ints, cosines: np.ndarray,
    ridges: np.ndarray, first: int, stop: int, weights: np.ndarray,
) -> None:  # fmt: skip
    for row in range(first, stop):
        low, high = starts[row], starts[row + 1]
        if low < high:
            near = vectors[neighbours[low:high]]
            gram, target = _gaussian(near @ near.T), _gaussian(cosines[low:high])
            _solve(gram, target, ridges, weights[:, low:high])


@kernel
def _gaussian(cosines: np.ndarray) -> np.ndarray:
    """exp(2·(cosine − 1)) as the 32nd power of a short series, which compiles to vector code."""
    f32 = np.float32
    x = (cosines - f32(1)) / f32(16)
    return (f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 24))))) ** 32


@kernel
def _solve_sparse(
    term_starts: Ints, terms: Ints, values: np.ndarray, width: int,
    starts: Ints, neighbours: Ints, cosines: np.ndarray,
    ridges: np.ndarray, first: int, stop: int, weights: np.ndarray,
) -> None:  # fmt: skip
    # For each term, a linked list of the neighbours so far that hold it.
    most = NEIGHBOURS * np.max(np.diff(term_starts))
    latest, earlier = np.full(width, -1, np.int32), np.empty(most, np.int32)
    holder, held = np.empty(most, np.int32), np.empty(most, np.float32)
    for row in range(first, stop):
        low, high = starts[row], starts[row + 1]
        if low == high:
            continue
        gram, count = np.zeros((high - low, high - low), np.float32), 0
        for slot, item in enumerate(neighbours[low:high]):
            for place in range(term_starts[item], term_starts[item + 1]):
                entry = earlier[count] = latest[terms[place]]
                while entry >= 0:
                    gram[slot, holder[entry]] += values[place] * held[entry]
                    entry = earlier[entry]
                latest[terms[place]], holder[count], held[count] = count, slot, values[place]
                count += 1
        for slot, item in enumerate(neighbours[low:high]):
            gram[slot, slot] = 1
            for other in range(slot):
                gram[other, slot] = gram[slot, other]
            for place in range(term_starts[item], term_starts[item + 1]):
                latest[terms[place]] = -1
        _solve(gram, cosines[low:high], ridges, weights[:, low:high])
