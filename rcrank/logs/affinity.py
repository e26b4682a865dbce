"""How much an item is like those that a user chose before."""

from collections.abc import Callable

import numpy as np

from rcrank.data.ranking_data import Floats, Ints
from rcrank.kernels import kernel
from rcrank.logs.signals.products import Matrix, row_of_entries
from rcrank.threads import map_ranges

# An affinity is with the user's latest positives.
AFFINITY_MEMORY = 100


def mean_of_chosen(chosen: Matrix, values: Floats) -> Floats:
    """Each user's mean of an item value; NaN if none of their items has one."""
    own, user = values[chosen.indices], row_of_entries(chosen)
    known = np.isfinite(own)
    sums, counts = (np.bincount(user[known], w, chosen.shape[0]) for w in (own[known], None))
    return sums / np.where(counts, counts, np.nan)


def mean_cosine(chosen: Matrix, vectors: Matrix, lists: Matrix, threads: int = 1) -> np.ndarray:
    """Each listed item's weighted mean cosine with its user's items; NaN with none."""
    out = np.empty(lists.nnz, np.float32)
    given = [part.astype(np.int64) for one in (chosen, lists) for part in (one.indptr, one.indices)]
    given += chosen.data, vectors.indptr, vectors.indices, vectors.data, vectors.shape[1]
    work: Callable[..., None] = _mean_cosine
    map_ranges(lambda first, stop: work(*given, first, stop, out), chosen.shape[0], threads)
    return out


@kernel
def _mean_cosine(
    chosen_starts: Ints, chosen: Ints, list_starts: Ints, listed: Ints,
    weights: np.ndarray, starts: Ints, dimensions: Ints, values: np.ndarray, width: int,
    first: int, stop: int, out: np.ndarray,
) -> None:  # fmt: skip
    profile = np.zeros(width)
    for user in range(first, stop):
        own = chosen[chosen_starts[user] : chosen_starts[user + 1]]
        for entry, item in enumerate(own, chosen_starts[user]):
            for place in range(starts[item], starts[item + 1]):
                profile[dimensions[place]] += weights[entry] * values[place]
        for slot in range(list_starts[user], list_starts[user + 1]):
            total = 0.0
            for place in range(starts[listed[slot]], starts[listed[slot] + 1]):
                total += profile[dimensions[place]] * values[place]
            out[slot] = total / len(own) if len(own) else np.nan
        for item in own:
            for place in range(starts[item], starts[item + 1]):
                profile[dimensions[place]] = 0.0
