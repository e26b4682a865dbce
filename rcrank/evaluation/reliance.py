"""How much a model leans on content features, and how much on exposure features."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.queries import Queries, group_queries, labels
from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.evaluation.intervals import Bootstrap, ratio_terms
from rcrank.evaluation.lists import Lists
from rcrank.evaluation.predictors import split_gains
from rcrank.evaluation.scored import Scored
from rcrank.model.model import Model
from rcrank.model.shap import shap_values

FEATURE_SETS = ("content", "exposure")
_COLUMNS = ["features", "measure", "value", "low", "high"]
_SHAP_ROWS = 10_000  # One model can afford more than each fold of a sweep.
_PERMUTED_ROWS = 100_000
_PERMUTATIONS = 3


class _Probe(NamedTuple):
    """What reliance asks of a model, about rows given by number.

    `mixed(rows, donors)` scores each row with its own content and its donor's history.
    """

    is_exposure: Mask
    gains: Floats | None
    shap: Callable[[Ints], Floats | None]
    mixed: Callable[[Ints, Ints], Floats]


def reliance(
    model: Model,
    matrix: np.ndarray,
    y: ArrayLike,
    qid: ArrayLike,
    *,
    units: np.ndarray | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Measure how much an rcrank model leans on content, and how much on exposure.

    Parameters
    ----------
    model : Model
        A ranker's `model_`.
    matrix : ndarray of shape (n_rows, n_features)
        The rows, from `model.schema.encode(X)`.
    y, qid : array of shape (n_rows,)
        Labels and query ids.
    units : array of shape (n_queries,), optional
        Each query's user, if the intervals should resample users.
    **options
        `weights` for the rows, `shap_rows` (10,000), `seed` and `threads`.

    Returns
    -------
    DataFrame
        For each set of `features` and each `measure`, a `value` with its `low` and `high`.

    Examples
    --------
    >>> import rcrank
    >>> data = rcrank.simulate(60)
    >>> model = rcrank.CurriculumRanker(curriculum_depth=5, n_estimators=5).fit(data).model_
    >>> table = reliance(model, model.schema.encode(data.X), data.y, data.qid)
    >>> table[table.features == "exposure"].value.tolist()  # Every tree is content-only.
    [0.0, 0.0, 0.0]
    """
    options.setdefault("shap_rows", _SHAP_ROWS)
    return summarize_reliance([measure_reliance(model, matrix, y, qid, **options)], units)


def reliance_of(scored: Scored) -> pd.DataFrame:
    """The same table for any model. It leaves out the measures that the model cannot give."""
    predictor = scored.predictors[0]
    X = predictor.rows(scored.data)
    history = X.columns[X.columns.astype(str).isin(scored.erased)]

    def mixed(rows: Ints, donors: Ints) -> Floats:
        block = X.iloc[rows].reset_index(drop=True)
        block[history] = X[history].iloc[donors].reset_index(drop=True)
        return predictor.predict(block)

    if not predictor.rescores:
        return pd.DataFrame(columns=_COLUMNS)
    is_exposure = np.isin(predictor.columns(X), list(scored.erased))
    probe = _Probe(
        is_exposure, predictor.split_gains(), lambda r: predictor.contributions(X.iloc[r]), mixed
    )
    on = scored.evaluator((), ())
    found = _measure(probe, on.y, on.queries, on.weights, _SHAP_ROWS, 0)
    return summarize_reliance([found], on.units).dropna(subset="value", ignore_index=True)


def measure_reliance(
    model: Model,
    matrix: np.ndarray,
    y: ArrayLike,
    qid: ArrayLike,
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
    is_exposure = np.isin(np.arange(matrix.shape[1]), model.no_history.features)

    def mixed(rows: Ints, donors: Ints) -> Floats:
        block = matrix[rows]
        block[:, is_exposure] = matrix[donors[:, None], is_exposure]
        known = None if content_scores is None else content_scores[rows]
        return model.score(block, threads=threads, content_scores=known)

    def shap(rows: Ints) -> Floats:
        return shap_values(model.as_trees(), matrix[rows], threads=threads)

    probe = _Probe(is_exposure, split_gains(model), shap, mixed)
    queries = group_queries(qid, len(matrix))
    return _measure(probe, labels(y, len(matrix)), queries, weights, shap_rows, seed)


def summarize_reliance(
    folds: Sequence[Mapping[str, Floats]], units: np.ndarray | None = None, seeds: int = 1
) -> pd.DataFrame:
    """A table: features, measure, value, low, high.

    `folds` come from `measure_reliance`: all of the first seed's, then the next seed's. `units` has
    an id for each query of one seed, as for `Bootstrap`. The share of gain has no interval.
    """
    shap, loss = (
        np.hstack([fold[name] for fold in folds]).reshape(2, seeds, -1).swapaxes(0, 1)
        for name in ("shap", "permutation_loss")
    )
    bootstrap = Bootstrap(np.arange(shap.shape[-1]) if units is None else units)
    gain = np.sum([fold["gain"] for fold in folds], axis=0)
    with np.errstate(invalid="ignore"):
        gain_share = gain / gain.sum()
    shares = ratio_terms(shap, shap.sum(axis=1, keepdims=True))
    measures = {
        "gain_share": np.column_stack([gain_share, np.full((2, 2), np.nan)]),
        "shap_share": np.column_stack(bootstrap.estimate(shares, seeds=True).as_share()[:3]),
        "permutation_loss": np.column_stack(bootstrap.estimate(loss, seeds=True)[:3]),
    }
    rows = [
        (name, measure, *found[place])
        for place, name in enumerate(FEATURE_SETS)
        for measure, found in measures.items()
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _measure(
    probe: _Probe, y: Floats, queries: Queries, weights: Floats | None, shap_rows: int, seed: int
) -> dict[str, Floats]:
    rng = np.random.default_rng(seed)
    shap, loss = np.full((2, 2, len(queries)), np.nan)
    shuffled = rng.permutation(len(queries))

    rows = _sample(queries, shuffled[queries.sizes[shuffled] > 1], shap_rows, rng)
    if len(rows) and (found := probe.shap(rows)) is not None:
        owners, values = queries.codes[rows], pd.DataFrame(found)
        sums = (values - values.groupby(owners).transform("mean")).abs().groupby(owners).sum()
        shap[:, sums.index] = _by_set(sums.to_numpy(), probe.is_exposure)

    rows = _sample(queries, shuffled, _PERMUTED_ROWS, rng)
    sample = group_queries(queries.codes[rows], len(rows))
    lists = Lists(y[rows], sample, ["ndcg@10"], weights=None if weights is None else weights[rows])
    loss[:, sample.ids] = lists.measure(probe.mixed(rows, rows))
    for _ in range(_PERMUTATIONS):
        donor = np.lexsort((rng.random(len(rows)), sample.codes))
        # Given to the donor, a score is that of a row with its own history and another's content.
        mixed = probe.mixed(rows, rows[donor])
        for place, scores in enumerate([mixed[np.argsort(donor)], mixed]):
            loss[place, sample.ids] -= lists.measure(scores)[0] / _PERMUTATIONS
    gain = np.full(2, np.nan) if probe.gains is None else _by_set(probe.gains, probe.is_exposure)
    return {"gain": gain, "shap": shap, "permutation_loss": loss.round(12)}


def _sample(queries: Queries, shuffled: Ints, cap: int, rng: np.random.Generator) -> Ints:
    """Rows, query by query, of the first queries that fit in `cap`. A lone longer one is cut."""
    count = np.searchsorted(np.cumsum(queries.sizes[shuffled]), cap, side="right")
    rows = queries.order[np.isin(queries.codes[queries.order], shuffled[: max(count, 1)])]
    return rows if len(rows) <= cap else rng.choice(rows, cap, replace=False)


def _by_set(by_feature: Floats, exposure: np.ndarray) -> Floats:
    return np.stack([by_feature[..., chosen].sum(axis=-1) for chosen in (~exposure, exposure)])
