"""Labelled lists, prepared once and then measured under any number of scorings."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rcrank.data.queries import Queries
from rcrank.data.ranking_data import Floats, Mask
from rcrank.errors import InputError, check_choice
from rcrank.evaluation.formulas import FORMULAS, WEIGHTED_FORMULAS, Formula
from rcrank.evaluation.ties import TIE, find_ties
from rcrank.threads import map_ranges

_WHOLE_LIST = 2**62
# The ties of this many rows stay in the processor's cache while each metric reads them.
_BLOCK_ROWS = 1 << 14
_BLOCKS_FOR_A_THREAD = 4


def parse_metric(name: str) -> tuple[str, int]:
    """The kind and the cut-off of a name such as `ndcg@10`."""
    match = re.fullmatch(r"(ndcg|recall|mrr|map)(?:@([1-9]\d{0,17}))?|auc", str(name))
    if not match:
        raise InputError(
            f"{name!r} is not a metric. Write auc, or one of ndcg, recall, mrr and map with an "
            "optional cut-off of 1 or more, as in ndcg@10."
        )
    return match[1] or "auc", int(match[2] or _WHOLE_LIST)


class Lists:
    """The queries of checked labels `y`, cut to the rows under `keep`.

    With inverse propensities as `weights`, a metric is the sum over all queries divided by the
    sum of their best orders. Dividing query by query would favour the ranker that made the log,
    since each divisor depends on which rows happened to be looked at. Equal weights are no weights.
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
        threads: int = 1,
    ) -> None:
        check_choice("gain", gain, ("exponential", "linear"))
        check_choice("empty", empty, ("skip", "one"))
        if weights is not None and (weights == weights[:1]).all():
            weights = None
        self._weighted, self._threads = weights is not None, threads
        formulas = WEIGHTED_FORMULAS if self._weighted else FORMULAS
        self._metrics = [(formulas[kind], k) for kind, k in map(parse_metric, metrics)]
        self._rows, self._starts = queries.order, queries.starts
        if keep is not None:
            self._rows = self._rows[keep[self._rows]]
            self._starts = np.searchsorted(queries.codes[self._rows], np.arange(len(queries) + 1))
        self._blocks = np.append(
            np.flatnonzero(np.diff(self._starts[:-1] // _BLOCK_ROWS, prepend=-1)), len(queries)
        )
        self._gains = np.exp2(y) - 1 if gain == "exponential" else y.copy()
        self._weights = (self._gains > 0).astype(np.float64)
        if weights is not None:
            self._gains *= weights
            self._weights *= weights

        sizes = np.diff(self._starts)
        kept = self._weights if keep is None else self._weights * keep
        total = np.bincount(queries.codes, kept, len(queries))
        self._worst, self._span = self._limits(total, sizes)
        is_ndcg = np.array([formula.graded for formula, _ in self._metrics], bool)[:, None]
        self._scores_one = is_ndcg & (total == 0) & (sizes > 0) & (empty == "one")
        #: The queries that have a relevant row, or that score 1 without one.
        self.counted = int(((total > 0) | self._scores_one.any(axis=0)).sum())
        self.effective_sample_size = None
        if self._weighted and total.any():
            self.effective_sample_size = float(total.sum() ** 2 / np.square(total).sum())

    def measure(self, scores: Floats) -> Floats:
        """Values of shape (metrics, queries), NaN where a query is left out.

        With weights, each query's distance from the metric is scaled by its share of the divisor,
        so that the plain mean of the values is the metric, and resampling them gives its spread.
        """
        values = (self._sums(scores, self._metrics) - self._worst) / self._span
        if self._weighted:
            for row, span in zip(values, self._span, strict=True):
                if not np.isnan(span).all():
                    mean = np.nansum(row * span) / np.nansum(span)
                    row[:] = mean + (row - mean) * span / np.nanmean(span)
        values[self._scores_one] = 1
        return values

    def _limits(self, total: np.ndarray, sizes: np.ndarray) -> tuple[Floats, Floats]:
        """The worst order's sums, and how far above them the best order's are (NaN for 0)."""
        worst, best = np.zeros((2, len(self._metrics), len(total)))
        for graded, ideal in ((True, self._gains), (False, self._weights)):
            places = [i for i, (one, _) in enumerate(self._metrics) if one.graded == graded]
            chosen = [self._metrics[place] for place in places]
            best[places] = self._sums(
                ideal, [(one, k if one.best_is_cut else _WHOLE_LIST) for one, k in chosen]
            )
        for place, (formula, _) in enumerate(self._metrics):
            if not formula.worst_is_zero:  # The best order reversed: rank r becomes size + 1 - r.
                worst[place] = -total * (sizes + 1) - best[place]
        return worst, np.where(best - worst > 1e-12 * np.abs(best), best - worst, np.nan)

    def _sums(self, scores: Floats, metrics: Sequence[tuple[Formula, int]]) -> Floats:
        out = np.zeros((len(metrics), len(self._starts) - 1))
        # One array type, so that the kernel is compiled once.
        rows = np.require(scores, np.float64, ["C", "W"]), self._gains, self._weights

        def add(start: int, stop: int) -> None:
            ties = np.empty(np.diff(self._starts[self._blocks]).max(initial=0), TIE)
            depth = max(k for _, k in metrics)
            for first, last in pairwise(self._blocks[start : stop + 1].tolist()):
                count = find_ties(*rows, self._rows, self._starts[first : last + 1], depth, ties)
                for (formula, k), sums in zip(metrics, out, strict=True):
                    formula.add(ties[:count], k, sums[first:last])

        if metrics:
            blocks = len(self._blocks) - 1
            map_ranges(add, blocks, min(self._threads, blocks // _BLOCKS_FOR_A_THREAD))
        return out
