"""How much an item is like those that a user chose before."""

import numpy as np
from numba import njit
from scipy import sparse

from rcrank.data.ranking_data import Floats, Ints
from rcrank.logs.log import Log

# A taste is that of the latest positives. The cap also bounds what one bot can cost.
MEMORY = 100


class Tastes:
    """The latest positives of some users, each strictly before a time of their own."""

    def __init__(self, log: Log, users: Ints, times: Floats) -> None:
        lines = log.positives_by_user
        stop = lines.place(users, log.before(times))
        self.total = stop - lines.place(users, 0)
        sizes = np.minimum(self.total, MEMORY)
        starts = np.concatenate([[0], np.cumsum(sizes)])
        places = np.arange(starts[-1]) + np.repeat(stop - starts[1:], sizes)
        chosen = np.ones(len(places), np.float32), log.item[lines.events[places]], starts
        self.chosen = sparse.csr_array(chosen, (len(users), len(log.items)))

    def mean(self, values: Floats) -> Floats:
        """Each user's mean of an item value; NaN if none of their items has one."""
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return (self.chosen @ np.where(known, values, 0)) / (self.chosen @ known)

    def similarity(self, vectors: sparse.csr_array, candidates: Ints) -> np.ndarray:
        """Each candidate's mean cosine with its user's items; NaN for a user with none."""
        out = np.empty(candidates.shape, np.float32)
        starts, chosen = self.chosen.indptr.astype(np.int64), self.chosen.indices.astype(np.int64)
        rows = vectors.indptr, vectors.indices, vectors.data
        _similarity(starts, chosen, *rows, vectors.shape[1], np.ascontiguousarray(candidates), out)
        return out


@njit(cache=True, nogil=True)
def _similarity(
    user_starts: Ints, chosen: Ints, starts: Ints, dimensions: Ints, values: np.ndarray,
    width: int, candidates: Ints, out: np.ndarray,
) -> None:  # fmt: skip
    profile = np.zeros(width)
    for user in range(len(candidates)):
        own = chosen[user_starts[user] : user_starts[user + 1]]
        for item in own:
            for place in range(starts[item], starts[item + 1]):
                profile[dimensions[place]] += values[place]
        for slot, item in enumerate(candidates[user]):
            total = 0.0
            for place in range(starts[item], starts[item + 1]):
                total += profile[dimensions[place]] * values[place]
            out[user, slot] = total / len(own) if len(own) else np.nan
        for item in own:
            for place in range(starts[item], starts[item + 1]):
                profile[dimensions[place]] = 0.0
