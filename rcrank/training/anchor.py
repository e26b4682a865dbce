"""The anchor: a penalty on what stage 2 adds to rows that have no history.

Stage 2 trains on extra copies of some rows, with their history erased. A copy's loss is
a·(f₂ - mean f₂)² / 2, where f₂ is stage 2's output on it. The model stays a plain sum of trees.
"""

import numpy as np

from rcrank.data.cold import ColdRule
from rcrank.data.ranking_data import Floats
from rcrank.training.communicator import Communicator

_COPIED_SHARE = 0.15
# On small data, more are copied, so that most leaves hold some.
_LEAST_COPIES = 5000


def with_copies(
    matrix: np.ndarray, no_history: ColdRule, random: np.random.Generator
) -> np.ndarray:
    """`matrix`, followed by copies of some of its rows with no history."""
    size = len(matrix)
    count = min(size, max(_LEAST_COPIES, round(_COPIED_SHARE * size)))
    longer = np.concatenate([matrix, matrix[np.sort(random.choice(size, count, replace=False))]])
    no_history.impose(longer, slice(size, None))
    return longer


def with_anchor(
    gradients: np.ndarray, added: Floats, strength: float, quantum: float, comm: Communicator
) -> np.ndarray:
    """`gradients`, followed by those of the copies, to whose scores stage 2 has `added`.

    Together, the copies' hessians are `strength` times the real rows'.
    """
    curvature, total, count = comm.total([gradients[1].sum(dtype=float), added.sum(), len(added)])
    own = np.stack([added - total / count, np.ones(len(added))]) * (strength * curvature / count)
    return np.hstack([gradients, (np.rint(own / quantum) * quantum).astype(np.float32)])
