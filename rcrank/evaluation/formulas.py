"""What each metric adds up over a query, before it is divided by the best order's sum.

Each function adds to `out[query]`, for a cut-off `k` and the records of `find_ties`. Tied rows
get the mean over their orders. With inverse propensities as weights, a sum's expected value is
the same whichever ranker made the log.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rcrank.data.ranking_data import Floats
from rcrank.kernels import kernel


class Formula(NamedTuple):
    """A metric is (sum - the worst order's) / (the best order's - the worst order's)."""

    add: Callable[[np.ndarray, int, Floats], None]
    graded: bool = False  # Whether the best order goes by gain, and not by weight alone.
    best_is_cut: bool = False  # Whether the best order's sum stops at the cut-off too.
    worst_is_zero: bool = True


_DISCOUNTS = 1 / np.log2(np.arange(2.0, 1026))


@kernel
def discounted_gain(ties: np.ndarray, k: int, out: Floats) -> None:
    """Σ gain / log₂(1 + rank)."""
    for tie in ties:
        for place in range(tie["above"], min(tie["above"] + tie["size"], k)):
            discount = _DISCOUNTS[place] if place < len(_DISCOUNTS) else 1 / np.log2(place + 2)
            out[tie["query"]] += tie["gain"] * discount / tie["size"]


@kernel
def retrieved(ties: np.ndarray, k: int, out: Floats) -> None:
    """The weight of the relevant rows in the top k."""
    for tie in ties:
        if tie["above"] < k:
            out[tie["query"]] += tie["weight"] * min(tie["size"], k - tie["above"]) / tie["size"]


@kernel
def rank_sum(ties: np.ndarray, k: int, out: Floats) -> None:
    """-Σ weight · rank. Between its worst and best values it is AUC, as in Mann and Whitney's U."""
    for tie in ties:
        out[tie["query"]] -= tie["weight"] * (tie["above"] + (tie["size"] + 1) / 2)


@kernel
def reciprocal_ranks(ties: np.ndarray, k: int, out: Floats) -> None:
    """Σ weight / rank. Which relevant row came first cannot be told from biased clicks."""
    for tie in ties:
        for place in range(tie["above"], min(tie["above"] + tie["size"], k)):
            out[tie["query"]] += tie["weight"] / (tie["size"] * (place + 1))


@kernel
def first_reciprocal_rank(ties: np.ndarray, k: int, out: Floats) -> None:
    """1 / the rank of the first relevant row."""
    for tie in ties:
        if tie["weight_above"] == 0:
            size, hits, none_yet = tie["size"], tie["hits"], 1.0
            for step in range(min(k - tie["above"], size - hits + 1)):
                out[tie["query"]] += none_yet * hits / ((size - step) * (tie["above"] + step + 1))
                none_yet *= 1 - hits / (size - step)


@kernel
def summed_precision(ties: np.ndarray, k: int, out: Floats) -> None:
    """Σ weight · (1 + the weight above it) / rank, over the relevant rows."""
    for tie in ties:
        size, alone = tie["size"], tie["weight"] * (1 + tie["weight_above"])
        pairs = (tie["weight"] ** 2 - tie["squares"]) / (size - 1) if tie["hits"] > 1 else 0.0
        for step in range(min(k - tie["above"], size)):
            out[tie["query"]] += (alone + step * pairs) / (size * (tie["above"] + step + 1))


FORMULAS = {
    "ndcg": Formula(discounted_gain, graded=True, best_is_cut=True),
    "recall": Formula(retrieved),
    "auc": Formula(rank_sum, worst_is_zero=False),
    "mrr": Formula(first_reciprocal_rank),
    "map": Formula(summed_precision),
}
WEIGHTED_FORMULAS = FORMULAS | {"mrr": Formula(reciprocal_ranks, best_is_cut=True)}
