"""How much a model leans on content features, and how much on exposure features."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.queries import Queries, group_queries, labels
from rcrank.data.ranking_data import Floats, Ints
from rcrank.evaluation.intervals import Bootstrap
from rcrank.evaluation.lists import Lists
from rcrank.evaluation.predictors import split_gains
from rcrank.model.model import Model
from rcrank.model.shap import shap_values

FEATURE_SETS = ("content", "exposure")
_PERMUTED_ROWS = 100_000
_PERMUTATIONS = 3


def reliance(
    model: Model, matrix: np.ndarray, y: Any, qid: Any, *, units: Any = None, **options: Any
) -> pd.DataFrame:
    """The table of `summarize_reliance` for one model. Options are those of `measure_reliance`."""
    options.setdefault("shap_rows", 10_000)  # One model can afford more than each fold of a sweep.
    return summarize_reliance([measure_reliance(model, matrix, y, qid, **options)], units)


def measure_reliance(
    model: Model,
    matrix: np.ndarray,
    y: Any,
    qid: Any,
    *,
    weights: Floats | None = None,
    content_scores: Floats | None = None,
    shap_rows: int = 1000,
    seed: int = 0,
    threads: int = 1,
) -> dict[str, Floats]:
    """Evidence for content and for exposure, along each array's first axis.

    `gain` is the total split gain. `shap` is, per query, the sum of |SHAP| after centring within
    the query. `permutation_loss` is, per query, the NDCG@10 lost when the set is permuted jointly
    within the query. Both come from a seeded sample of whole queries, and are NaN elsewhere.
    """
    queries, rng = group_queries(qid, len(matrix)), np.random.default_rng(seed)
    grades = labels(y, len(matrix))
    exposure = np.isin(np.arange(matrix.shape[1]), model.no_history.features)
    shap, loss = np.full((2, 2, len(queries)), np.nan)
    shuffled = rng.permutation(len(queries))

    rows = _sample(queries, shuffled[queries.sizes[shuffled] > 1], shap_rows, rng)
    if len(rows):
        owners = queries.codes[rows]
        values = pd.DataFrame(shap_values(model.as_trees(), matrix[rows], threads=threads))
        sums = (values - values.groupby(owners).transform("mean")).abs().groupby(owners).sum()
        shap[:, sums.index] = _by_set(sums.to_numpy(), exposure)

    rows = _sample(queries, shuffled, _PERMUTED_ROWS, rng)
    sample, block = group_queries(queries.codes[rows], len(rows)), matrix[rows]
    lists = Lists(
        grades[rows], sample, ["ndcg@10"], weights=None if weights is None else weights[rows]
    )
    score = partial(model.score, block, threads=threads)
    content = score(stage="content") if content_scores is None else content_scores[rows]
    loss[:, sample.ids] = lists.measure(score(content_scores=content))
    history = block[:, exposure]
    for _ in range(_PERMUTATIONS):
        donor = np.lexsort((rng.random(len(rows)), sample.codes))
        block[:, exposure] = history[donor]
        # Each row now holds its own content and its donor's history. Given to the donor, the same
        # score is that of a row with its own history and another's content.
        mixed = score(content_scores=content)
        for place, scores in enumerate([mixed[np.argsort(donor)], mixed]):
            loss[place, sample.ids] -= lists.measure(scores)[0] / _PERMUTATIONS
    return {
        "gain": _by_set(split_gains(model), exposure),
        "shap": shap,
        "permutation_loss": loss.round(12),
    }


def summarize_reliance(folds: Sequence[Mapping[str, Floats]], units: Any = None) -> pd.DataFrame:
    """A table: features, measure, value, low, high.

    `folds` come from `measure_reliance`. `units` has an id for each of their queries in turn, as
    for `Bootstrap`; repeats of a query across seeds must share one. The share of gain is exact,
    so it has no interval.
    """
    shap, loss = (np.hstack([f[name] for f in folds]) for name in ("shap", "permutation_loss"))
    bootstrap = Bootstrap(np.arange(shap.shape[1]) if units is None else units)
    gain, total = np.sum([fold["gain"] for fold in folds], axis=0), shap.sum(axis=0)
    with np.errstate(invalid="ignore"):
        gain_share = gain / gain.sum()
        share = np.nansum(shap, axis=1, keepdims=True) / np.nansum(total)
        # A ratio of means, written as a mean with the same spread.
        terms = share + (shap - share * total) * np.isfinite(total).sum() / np.nansum(total)
    measures = {
        "gain_share": np.column_stack([gain_share, np.full((2, 2), np.nan)]),
        "shap_share": np.column_stack(bootstrap.estimate(terms)[:3]).clip(0, 1),
        "permutation_loss": np.column_stack(bootstrap.estimate(loss)[:3]),
    }
    rows = [
        (features, measure, *found[place])
        for place, features in enumerate(FEATURE_SETS)
        for measure, found in measures.items()
    ]
    return pd.DataFrame(rows, columns=["features", "measure", "value", "low", "high"])


def _sample(queries: Queries, shuffled: Ints, cap: int, rng: np.random.Generator) -> Ints:
    """Rows, query by query, of the first queries that fit in `cap`. A lone longer one is cut."""
    count = np.searchsorted(np.cumsum(queries.sizes[shuffled]), cap, side="right")
    rows = queries.order[np.isin(queries.codes[queries.order], shuffled[: max(count, 1)])]
    return rows if len(rows) <= cap else rng.choice(rows, cap, replace=False)


def _by_set(by_feature: Floats, exposure: np.ndarray) -> Floats:
    return np.stack([by_feature[..., chosen].sum(axis=-1) for chosen in (~exposure, exposure)])
