"""Correct a ranker, by a few numbers, for how validation events differ from training lists.

Training lists hide items and events at random, or come from an earlier time. So they can misjudge
how much being cold, popular or new is worth.
"""

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, RankingData
from rcrank.metrics import ndcg

_STEPS = np.linspace(-2, 2, 17)
# The gain, in standard errors, that a tilt must show. The boost need show none.
_EVIDENCE = {"cold": 0.0, "item_age_days": 2.0, "item_events": 2.0}


def tilt_terms(X: pd.DataFrame) -> dict[str, Floats]:
    """What the tilts multiply: being cold, and the logarithms of a warm item's age and events."""
    cold = X["item_events"].to_numpy() == 0
    logs = {name: np.log1p(X[name].to_numpy(float)) for name in _EVIDENCE if name in X}
    return {name: np.nan_to_num(log) * ~cold for name, log in logs.items()} | {"cold": cold * 1.0}


def best_tilts(
    data: RankingData, scores: Floats, relevant: Floats, k: int, boost: bool = True
) -> dict[str, float]:
    """A factor on each of `tilt_terms`, chosen in turn for the best NDCG@k. `cold` is the boost.

    `relevant` is the number of positives of each row's user, those that retrieval missed included.
    """
    _, first, query = np.unique(data.qid, return_index=True, return_inverse=True)
    ideal = np.cumsum(1 / np.log2(2 + np.arange(k)))
    reached, every = np.bincount(query, data.y > 0), relevant[first]
    weights = ideal[reached.clip(1, k).astype(int) - 1] / ideal[every.clip(1, k).astype(int) - 1]
    terms, spread = tilt_terms(data.X), scores.std()
    tilts: dict[str, float] = {}
    warm = terms["cold"] == 0
    for name in ["cold"] * boost + ["item_age_days", "item_events"] + ["cold"] * boost:
        if (
            name not in terms
            or not np.ptp(terms[name])
            or (name == "cold" and list(tilts) == [name])
        ):
            continue
        # Cold rows move with the warm positives, so that only the order among warm rows is tried.
        middle = 0 if name == "cold" else np.average(terms[name][warm], None, data.y[warm] + 1e-9)
        term = terms[name] + middle * ~warm
        factors = _STEPS * spread / (1 if name == "cold" else 2 * term.std())
        found = weights * np.array(
            [ndcg(data.y, scores + one * term, query, k=k, per_query=True) for one in factors]
        )
        gains = found - found[len(found) // 2]
        # The curve is smooth but for chance, so each point is judged with its neighbours.
        smooth = np.convolve(np.pad(gains.mean(axis=1), 1, mode="edge"), [1, 2, 1], mode="valid")
        best = np.argmax(smooth - 1e-9 * np.abs(_STEPS))
        if gains[best].mean() > _EVIDENCE[name] * gains[best].std() / np.sqrt(len(first)):
            tilts[name] = tilts.get(name, 0.0) + float(factors[best])
            tilts["cold"] = tilts.get("cold", 0.0) + float(factors[best] * middle)
            scores = scores + factors[best] * term
    return tilts
