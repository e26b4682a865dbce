"""Ranking metrics of labels `y`, `scores` and query ids `qid`, given per row in any order.

A row is relevant when its label is above 0. Tied scores get the exact mean over their orders.
A query with no relevant row is left out: with `per_query=True` its value is NaN.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.queries import group_queries, labels, numbers
from rcrank.errors import check_number
from rcrank.evaluation.lists import Lists

__all__ = ["auc", "average_precision", "mrr", "ndcg", "recall"]


def ndcg(
    y: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike,
    k: int | None = 10,
    *,
    gain: str = "exponential",
    empty: str = "skip",
    weights: ArrayLike | None = None,
    per_query: bool = False,
) -> float | pd.Series:
    """Σ gain / log₂(1 + rank) over the top `k`, as a share of the best order's.

    Parameters
    ----------
    y, scores, qid : array of shape (n_rows,)
        Labels, scores and query ids, in any row order.
    k : int or None
        The cut-off. None reads the whole list.
    gain : {"exponential", "linear"}
        The gain is 2^label − 1, or the label.
    empty : {"skip", "one"}
        A query with no relevant row is left out, or scores 1 as in LightGBM.
    weights : array of shape (n_rows,), optional
        Inverse propensities, to correct clicks for position bias.
    per_query : bool
        Give each query's value.

    Returns
    -------
    float or Series
        The mean over queries or, with `per_query`, a Series by query id.

    Examples
    --------
    >>> round(ndcg([0, 1, 1], [3, 2, 1], qid=[7, 7, 7]), 3)
    0.693
    """
    return _measure("ndcg", k, y, scores, qid, weights, per_query, gain=gain, empty=empty)


def recall(
    y: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike,
    k: int | None = 10,
    *,
    weights: ArrayLike | None = None,
    per_query: bool = False,
) -> float | pd.Series:
    """The share of a query's relevant rows that are in its top `k`.

    Parameters
    ----------
    y, scores, qid : array of shape (n_rows,)
        Labels, scores and query ids, in any row order.
    k : int or None
        The cut-off. None reads the whole list.
    weights : array of shape (n_rows,), optional
        Inverse propensities, to correct clicks for position bias.
    per_query : bool
        Give each query's value.

    Returns
    -------
    float or Series
        The mean over queries or, with `per_query`, a Series by query id.

    Examples
    --------
    >>> recall([0, 1, 1], [3, 2, 1], qid=[7, 7, 7], k=2)
    0.5
    """
    return _measure("recall", k, y, scores, qid, weights, per_query)


def auc(
    y: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike,
    *,
    pooled: bool = False,
    weights: ArrayLike | None = None,
    per_query: bool = False,
) -> float | pd.Series:
    """The chance that a relevant row outscores an irrelevant one of its query; a tie is half.

    A query with only relevant rows is left out too.

    Parameters
    ----------
    y, scores, qid : array of shape (n_rows,)
        Labels, scores and query ids, in any row order.
    pooled : bool
        Take all rows as one query.
    weights : array of shape (n_rows,), optional
        Inverse propensities, to correct clicks for position bias.
    per_query : bool
        Give each query's value.

    Returns
    -------
    float or Series
        The mean over queries or, with `per_query`, a Series by query id.

    Examples
    --------
    >>> auc([0, 1, 0], [3, 2, 1], qid=[7, 7, 7])
    0.5
    """
    return _measure(
        "auc", None, y, scores, np.zeros(np.size(y)) if pooled else qid, weights, per_query
    )


def mrr(
    y: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike,
    k: int | None = None,
    *,
    weights: ArrayLike | None = None,
    per_query: bool = False,
) -> float | pd.Series:
    """1 / the rank of a query's first relevant row, or 0 if that is past `k`.

    With weights, every relevant row counts: Σ weight / rank, as a share of the best order's.

    Parameters
    ----------
    y, scores, qid : array of shape (n_rows,)
        Labels, scores and query ids, in any row order.
    k : int or None
        The cut-off. None reads the whole list.
    weights : array of shape (n_rows,), optional
        Inverse propensities, to correct clicks for position bias.
    per_query : bool
        Give each query's value.

    Returns
    -------
    float or Series
        The mean over queries or, with `per_query`, a Series by query id.

    Examples
    --------
    >>> mrr([0, 1, 1], [3, 2, 1], qid=[7, 7, 7])
    0.5
    """
    return _measure("mrr", k, y, scores, qid, weights, per_query)


def average_precision(
    y: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike,
    k: int | None = None,
    *,
    weights: ArrayLike | None = None,
    per_query: bool = False,
) -> float | pd.Series:
    """The mean, over a query's relevant rows, of the precision at their rank (0 past `k`).

    Parameters
    ----------
    y, scores, qid : array of shape (n_rows,)
        Labels, scores and query ids, in any row order.
    k : int or None
        The cut-off. None reads the whole list.
    weights : array of shape (n_rows,), optional
        Inverse propensities, to correct clicks for position bias.
    per_query : bool
        Give each query's value.

    Returns
    -------
    float or Series
        The mean over queries or, with `per_query`, a Series by query id.

    Examples
    --------
    >>> round(average_precision([0, 1, 1], [3, 2, 1], qid=[7, 7, 7]), 3)
    0.583
    """
    return _measure("map", k, y, scores, qid, weights, per_query)


def _measure(
    name: str,
    k: int | None,
    y: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike,
    weights: ArrayLike | None,
    per_query: bool,
    gain: str = "linear",
    empty: str = "skip",
) -> float | pd.Series:
    if k is not None:
        check_number("k", k, 1, whole=True)
        name = f"{name}@{k}"
    n_rows = np.size(y)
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
