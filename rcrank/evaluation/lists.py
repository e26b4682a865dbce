"""Labelled lists, prepared once and then measured under any number of scorings."""

import re
from collections.abc import Sequence

import numpy as np

from rcrank.data.queries import Queries
from rcrank.data.ranking_data import Floats, Mask
from rcrank.errors import InputError, check_choice
from rcrank.evaluation.kernel import DCG, KINDS, measure_queries

_WHOLE_LIST = 2**62


def parse_metric(name: str) -> tuple[int, int]:
    """The kind and the cut-off of a name such as `ndcg@10`."""
    match = re.fullmatch(r"(ndcg|recall|mrr|map)(?:@([1-9]\d{0,17}))?|auc", str(name))
    if not match:
        raise InputError(
            f"{name!r} is not a metric. Write auc, or one of ndcg, recall, mrr and map with an "
            "optional cut-off of 1 or more, as in ndcg@10."
        )
    return KINDS.index(match[1] or "auc"), int(match[2] or _WHOLE_LIST)


class Lists:
    """The queries of checked labels `y`, cut to the rows under `keep`.

    With row `weights`, a relevant row counts by its weight within its query, and a query counts
    by the mean weight of its relevant rows. Without the second part, a query's own normaliser
    would cancel the weight of its only click.
    """

    def __init__(
        self,
        y: Floats,
        queries: Queries,
        metrics: Sequence[str],
        *,
        keep: Mask | None = None,
        weights: Floats | None = None,
        gain: str = "exponential",
        empty: str = "skip",
    ) -> None:
        check_choice("gain", gain, ("exponential", "linear"))
        check_choice("empty", empty, ("skip", "one"))
        parsed = np.array([parse_metric(name) for name in metrics], dtype=np.int64).reshape(-1, 2)
        self._kinds, self._cutoffs = parsed.T.copy()
        self._rows, self._starts = queries.order, queries.starts
        if keep is not None:
            self._rows = self._rows[keep[self._rows]]
            self._starts = np.searchsorted(queries.codes[self._rows], np.arange(len(queries) + 1))
        sizes = np.diff(self._starts)
        discounts = 1 / np.log2(np.arange(sizes.max(initial=0)) + 2)
        self._discounts = np.concatenate([[0], np.cumsum(discounts)])

        self._gains = np.exp2(y) - 1 if gain == "exponential" else y.copy()
        self._credit = (self._gains > 0).astype(np.float64)
        self._query_weights: Floats | None = None
        self.effective_sample_size: float | None = None
        if weights is not None:
            self._gains *= weights
            self._credit *= weights
            owners, credit = queries.codes[self._rows], self._credit[self._rows]
            hits = np.bincount(owners, credit > 0, len(queries))
            total = np.bincount(owners, credit, len(queries))
            self._query_weights = np.where(hits > 0, total / np.maximum(hits, 1), 1.0)
            if len(used := self._query_weights[hits > 0]):
                self.effective_sample_size = float(used.sum() ** 2 / (used @ used))

        self._is_ndcg = self._kinds == DCG
        self._ideal = self._sums(self._gains, self._is_ndcg)
        self._scores_one = np.isnan(self._ideal) & (sizes > 0) & (empty == "one")

    @property
    def counted(self) -> int:
        """The queries that have a relevant row, or that score 1 without one."""
        hits = np.concatenate([[0], np.cumsum(self._credit[self._rows] > 0)])
        return int(((np.diff(hits[self._starts]) > 0) | self._scores_one.any(axis=0)).sum())

    def measure(self, scores: Floats) -> Floats:
        """Values of shape (metrics, queries), NaN where a query is left out.

        With weights, each query's distance from the weighted mean is scaled by its weight, so
        that the plain mean of the values is that mean, and resampling them gives its spread.
        """
        values = self._sums(scores, slice(None))
        values[self._is_ndcg] = np.where(self._scores_one, 1, values[self._is_ndcg] / self._ideal)
        if self._query_weights is not None:
            for row in values:
                if (counted := ~np.isnan(row)).any():
                    weights = self._query_weights[counted]
                    mean = np.average(row[counted], weights=weights)
                    row[counted] = mean + (row[counted] - mean) * weights / weights.mean()
        return values

    def _sums(self, scores: Floats, metrics: Mask | slice) -> Floats:
        kinds, cutoffs = self._kinds[metrics], self._cutoffs[metrics]
        out = np.empty((len(kinds), len(self._starts) - 1))
        if len(kinds):
            # One array type, so that the kernel is compiled once.
            scores = np.require(scores, np.float64, ["C", "W"])
            lists = self._gains, self._credit, self._rows, self._starts
            measure_queries(scores, *lists, kinds, cutoffs, self._discounts, out)
        return out
