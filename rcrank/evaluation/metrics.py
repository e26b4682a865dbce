"""Ranking metrics of labels `y`, `scores` and query ids `qid`, given per row in any order.

A row is relevant when its label is above 0. Tied scores get the exact mean over their orders.
A query with no relevant row is left out. `k=None` reads the whole list. `weights` are per row,
such as inverse propensities. `per_query=True` gives a Series by query id, NaN where a query is
left out, whose mean is the metric.
"""

from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.queries import group_queries, labels, numbers
from rcrank.errors import check_number
from rcrank.evaluation.lists import Lists

__all__ = ["auc", "average_precision", "mrr", "ndcg", "recall"]


def ndcg(
    y: Any,
    scores: Any,
    qid: Any,
    k: int | None = 10,
    *,
    gain: str = "exponential",
    empty: str = "skip",
    weights: Any = None,
    per_query: bool = False,
) -> Any:
    """Σ gain / log₂(1 + rank) over the top `k`, as a share of the best order's.

    The gain is 2^label − 1, or the label with `gain="linear"`. With `empty="one"`, a query with
    no relevant row scores 1, as in LightGBM.
    """
    return _measure("ndcg", k, y, scores, qid, weights, per_query, gain=gain, empty=empty)


def recall(
    y: Any,
    scores: Any,
    qid: Any,
    k: int | None = 10,
    *,
    weights: Any = None,
    per_query: bool = False,
) -> Any:
    """The share of a query's relevant rows that are in its top `k`."""
    return _measure("recall", k, y, scores, qid, weights, per_query)


def auc(
    y: Any,
    scores: Any,
    qid: Any,
    *,
    pooled: bool = False,
    weights: Any = None,
    per_query: bool = False,
) -> Any:
    """The chance that a relevant row outscores an irrelevant one of its query; a tie is half.

    A query with only relevant rows is left out too. `pooled=True` takes all rows as one query.
    """
    return _measure("auc", None, y, scores, np.zeros(len(y)) if pooled else qid, weights, per_query)


def mrr(
    y: Any,
    scores: Any,
    qid: Any,
    k: int | None = None,
    *,
    weights: Any = None,
    per_query: bool = False,
) -> Any:
    """1 / the rank of a query's first relevant row, or 0 if that is past `k`."""
    return _measure("mrr", k, y, scores, qid, weights, per_query)


def average_precision(
    y: Any,
    scores: Any,
    qid: Any,
    k: int | None = None,
    *,
    weights: Any = None,
    per_query: bool = False,
) -> Any:
    """The mean, over a query's relevant rows, of the precision at their rank (0 past `k`)."""
    return _measure("map", k, y, scores, qid, weights, per_query)


def _measure(
    name: str,
    k: int | None,
    y: Any,
    scores: Any,
    qid: Any,
    weights: Any,
    per_query: bool,
    gain: str = "linear",
    empty: str = "skip",
) -> Any:
    if k is not None:
        check_number("k", k, 1, whole=True)
        name = f"{name}@{k}"
    n_rows = len(y)
    grades = labels(y, n_rows) if gain == "exponential" else labels(y, n_rows, high=np.inf)
    queries = group_queries(qid, n_rows)
    if weights is not None:
        weights = numbers("weights", weights, n_rows, low=0)
    lists = Lists(grades, queries, [name], weights=weights, gain=gain, empty=empty)
    values = lists.measure(numbers("scores", scores, n_rows))[0]
    if per_query:
        return pd.Series(values, pd.Index(queries.ids, name="qid", tupleize_cols=False), name=name)
    counted = values[~np.isnan(values)]
    return float(counted.mean()) if len(counted) else np.nan
