"""The boost for cold items at which retrieved lists are ranked best overall."""

import numpy as np

from rcrank.data.ranking_data import Floats, Mask, RankingData
from rcrank.metrics import ndcg

_STEPS = np.linspace(-2, 2, 17)


def best_boost(data: RankingData, scores: Floats, cold: Mask, relevant: Floats, k: int) -> float:
    """The boost with the best NDCG@k; 0 where no row is cold.

    `relevant` is the number of positives of each row's user, those that retrieval missed included.
    """
    if not cold.any():
        return 0.0
    _, first, query = np.unique(data.qid, return_index=True, return_inverse=True)
    ideal = np.cumsum(1 / np.log2(2 + np.arange(k)))
    reached, every = np.bincount(query, data.y > 0), relevant[first]
    weights = ideal[reached.clip(1, k).astype(int) - 1] / ideal[every.clip(1, k).astype(int) - 1]
    boosts = _STEPS * scores.std()
    found = [
        np.nansum(weights * ndcg(data.y, scores + boost * cold, query, k=k, per_query=True))
        for boost in boosts
    ]
    # The curve is smooth but for chance, so each point is judged with its neighbours.
    smooth = np.convolve(np.pad(found, 1, mode="edge"), [1, 2, 1], mode="valid")
    return float(boosts[np.argmax(smooth - 1e-9 * np.abs(_STEPS))])
