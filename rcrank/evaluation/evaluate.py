"""How good a ranker is on some data, in every view."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.cold import ColdRule
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.evaluation.fitted import Fitted, features_of, fitted
from rcrank.evaluation.intervals import Bootstrap, holm
from rcrank.evaluation.views import DEFAULT_METRICS, VIEWS, Evaluator, find_cold, score_hidden
from rcrank.model.model import Model


def evaluate(
    ranker: Any,
    data: RankingData,
    *,
    metrics: str | Sequence[str] = DEFAULT_METRICS,
    baseline: Any = None,
    intervals: bool = False,
    gain: str = "exponential",
    empty: str = "skip",
) -> pd.DataFrame:
    """A table with a row for each view and a column for each metric. An empty view is NaN.

    `queries` counts the queries with a relevant row in the view, and `left_out` the others.
    Data with positions or propensities is weighted, and gets `effective_sample_size` as well.
    `.attrs` holds `cold_rule`, `cold_share` and `views` (these counts, by view).

    With `intervals=True` there is a row for each (view, metric) instead: value, low, high and
    queries. A `baseline` ranker adds baseline, delta, delta_low, delta_high and p_holm, paired by
    query and corrected over the whole table. `gain` and `empty` are as in `metrics.ndcg`.
    """
    own = fitted(ranker)
    other = None if baseline is None else fitted(baseline)
    names = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics))
    matrix = features_of(data, own.model)
    cold = find_cold(own.model, matrix, data, own.training_items)
    evaluator = Evaluator(
        data,
        cold.rows,
        names,
        gain=gain,
        empty=empty,
        position_decay=own.position_decay,
        propensity_clip=own.propensity_clip,
    )
    models = [own.model] if other is None else [other.model, own.model]
    values = _measure(evaluator, own, matrix, models)
    counts = evaluator.counts()

    if other is None and not intervals:
        means = pd.DataFrame(values.reshape(-1, len(evaluator.queries))).mean(axis=1).to_numpy()
        table = pd.DataFrame(means.reshape(len(VIEWS), -1), counts.index, names).join(counts)
    else:
        bootstrap = Bootstrap(evaluator.units)
        level = bootstrap.estimate(values)
        columns: dict[str, np.ndarray] = {"value": level.mean, "low": level.low, "high": level.high}
        columns["queries"] = level.queries
        if other is not None:
            theirs = _measure(evaluator, other, features_of(data, other.model), models)
            change = bootstrap.estimate(values - theirs)
            columns |= {
                "baseline": level.mean - change.mean,
                "delta": change.mean,
                "delta_low": change.low,
                "delta_high": change.high,
                "p_holm": holm(change.p_value.ravel()),
            }
        index = pd.MultiIndex.from_product([VIEWS, names], names=["view", "metric"])
        table = pd.DataFrame({name: column.ravel() for name, column in columns.items()}, index)
    table.attrs = {
        "cold_rule": cold.rule,
        "cold_share": float(cold.rows.mean()),
        "views": counts.to_dict("index"),
    }
    return table


def _measure(
    evaluator: Evaluator, ranker: Fitted, matrix: np.ndarray, compared: list[Model]
) -> Floats:
    model = ranker.model
    score = partial(model.score, threads=ranker.threads)
    content = score(matrix, stage="content")
    scores = score(matrix, content_scores=content)
    # Compared models lose the same history, even if only one of them declares it.
    erased = {
        model.schema.names.index(name): value
        for one in compared
        for feature, value in zip(one.no_history.features, one.no_history.values, strict=True)
        if (name := one.schema.names[feature]) in model.schema.names
    }
    if not erased:
        return evaluator.per_query(scores, scores)
    blind = set(erased) <= set(model.no_history.features)
    rule = ColdRule(tuple(erased), tuple(erased.values()))
    return evaluator.per_query(
        scores, score_hidden(score, matrix, rule, content if blind else None)
    )
