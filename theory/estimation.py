"""The covariance, coefficients and noise of a table."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import pinvh
from scipy.special import ndtri

from theory.inputs import ROUNDING, Floats, finite
from theory.shrinkage import Evidence, shrunken

SCALES = ("standard", "rank", "none")


class Estimate(NamedTuple):
    covariance: Floats
    beta: Floats
    n_content: int
    noise: float
    columns: tuple[Any, ...]
    evidence: Evidence | None


def estimate(
    X: ArrayLike, y: ArrayLike, exposure: Any, qid: Any, scale: str, shrink: bool
) -> Estimate:
    """Sample moments and coefficients, with the exposure columns last."""
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}; got {scale!r}.")
    table, labels = finite("X", X), finite("y", y)
    if table.ndim != 2 or not table.size or labels.shape != table.shape[:1]:
        raise ValueError(
            f"X has shape {table.shape} and y has shape {labels.shape}. "
            "Give a table with rows in it, and one label for each row."
        )
    names = list(getattr(X, "columns", range(table.shape[1])))
    history = _positions(exposure, names)
    order = [place for place in range(len(names)) if place not in history] + history
    queries = _query_numbers(qid, len(labels))
    sizes = np.bincount(queries)
    freedom = len(labels) - len(sizes)
    if freedom <= len(names):
        raise ValueError(
            f"Too few rows: {len(labels)}, less {len(sizes)} for centring, cannot estimate "
            f"{len(names)} coefficients and the noise. Give more rows, or fewer features."
        )

    def centred(column: Floats) -> Floats:
        column = column - column[0]
        rest = column - (np.bincount(queries, column) / sizes)[queries]
        # A column that is constant in each query leaves rounding, which scaling would blow up.
        return rest * (np.abs(rest).max() > ROUNDING * np.abs(column).max())

    labels = centred(labels)
    if not labels.any():
        raise ValueError("y never varies (within a query), so there is nothing to learn.")
    features = np.empty(table.shape, order="F")
    for place, source in enumerate(order):
        column = table[:, source]
        features[:, place] = centred(_normal_scores(column) if scale == "rank" else column)
    covariance = features.T @ features / freedom
    spread = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    correlation = covariance / np.outer(spread, spread)
    inverse, rank = pinvh(correlation, rtol=ROUNDING, return_rank=True)
    beta = inverse @ (labels @ features / freedom / spread)
    noise = float(np.sum((labels - features @ (beta / spread)) ** 2) / (freedom - rank))
    n_content, evidence = len(names) - len(history), None
    if shrink:
        features /= spread
        beta, evidence = shrunken(features, labels, queries, n_content)
    matrix, beta = (covariance, beta / spread) if scale == "none" else (correlation, beta)
    return Estimate(matrix, beta, n_content, noise, tuple(names[i] for i in order), evidence)


def _normal_scores(column: Floats) -> Floats:
    _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(counts) - counts / 2) / len(column))[level]


def _positions(exposure: Any, names: list[Any]) -> list[int]:
    found = set()
    several = np.iterable(exposure) and not isinstance(exposure, str)
    for feature in exposure if several else [exposure]:
        is_position = isinstance(feature, int | np.integer) and not isinstance(feature, bool)
        if is_position and 0 <= feature < len(names):
            found.add(int(feature))
        elif isinstance(feature, str) and feature in names:
            found.add(names.index(feature))
        else:
            raise ValueError(
                f"exposure {feature!r} is not a column of X. Give column names, or positions "
                f"from 0 to {len(names) - 1}."
            )
    if not 0 < len(found) < len(names):
        raise ValueError(
            f"exposure names {len(found)} of {len(names)} columns. Name at least one, and leave "
            "at least one as content."
        )
    return sorted(found)


def _query_numbers(qid: Any, n_rows: int) -> np.ndarray:
    if qid is None:
        return np.zeros(n_rows, dtype=int)
    ids = np.asarray(qid)
    if ids.shape != (n_rows,):
        raise ValueError(f"qid has shape {ids.shape}, but there are {n_rows} rows.")
    try:
        if (ids != ids).any():
            raise TypeError
        _, first, numbers = np.unique(ids, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[numbers]  # In order, however the ids are spelled.
    except TypeError:
        raise ValueError(
            "qid has missing or mixed ids. Give every row an id of one type."
        ) from None
