"""Users' items in the order that they were chosen, as the rows of a sparse matrix."""

import numpy as np

from rcrank.logs.signals.products import Matrix, matrix


def latest(sequences: Matrix, count: int, decay: float = 1.0) -> Matrix:
    """The last `count` entries of each row, each weighing `decay` times the one after it."""
    sizes = np.minimum(np.diff(sequences.indptr), count)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    from_end = np.repeat(starts[1:], sizes) - np.arange(1, starts[-1] + 1)
    places = np.repeat(sequences.indptr[1:], sizes) - 1 - from_end
    weights = (decay ** np.arange(count))[from_end]
    return matrix(weights, sequences.indices[places], starts, sequences.shape[1])
