"""How good a model is on some data, in every view."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.ranking_data import Floats, Mask, RankingData
from rcrank.errors import DataWarning
from rcrank.evaluation.any_model import AnyModel
from rcrank.evaluation.intervals import Bootstrap, holm
from rcrank.evaluation.scored import ColdValue, ColdWhen, Columns, Scored, segments
from rcrank.evaluation.views import DEFAULT_METRICS, VIEWS


class Measured(NamedTuple):
    """`values` has a row for each view and metric, and `counts` one for each view."""

    values: pd.DataFrame
    counts: pd.DataFrame

    def wide(self) -> pd.DataFrame:
        """A row for each view, with a column for each metric and then the counts."""
        names = self.values.index.unique("metric").rename(None)
        values = self.values["value"].to_numpy().reshape(-1, len(names))
        return pd.DataFrame(values, self.counts.index, names).join(self.counts)


def evaluate(
    ranker: AnyModel,
    data: RankingData,
    *,
    exposure: Columns | None = None,
    cold_value: ColdValue | None = None,
    cold_when: ColdWhen | None = None,
    by: str | ArrayLike | None = None,
    baseline: AnyModel | None = None,
    metrics: str | Sequence[str] = DEFAULT_METRICS,
    intervals: bool = False,
    gain: str = "exponential",
    empty: str = "skip",
    position_decay: float | None = None,
) -> pd.DataFrame:
    """Measure a model on all rows, on cold and on warm ones, and with history hidden.

    Parameters
    ----------
    ranker : model
        An rcrank, LightGBM or XGBoost model or the path of its file, a function of `data.X`, an
        array of scores, or the name of a column of scores. Features are matched by name.
    data : RankingData
        Labelled rows. Clicks with positions or propensities are corrected for position bias.
    exposure : list of str, optional
        The features that hold an item's history. By default, an rcrank model's or the data's.
    cold_value : float or dict, optional
        What those features hold with no history. By default, 0 or missing.
    cold_when : str, optional
        A rule for cold rows, such as "item_age_days < 30". By default, rows with no history.
    by : str or array of shape (n_rows,), optional
        Give results for each value of this column.
    baseline : model, optional
        Add the difference from this model, paired by query.
    metrics : list of str
        Names such as "ndcg@10", "recall@20", "auc", "mrr" and "map".
    intervals : bool
        Add 95% intervals.
    gain, empty : str
        As in `rcrank.metrics.ndcg`.
    position_decay : float, optional
        Take the propensity to be position^-decay. By default it is what an rcrank model was
        trained with, or else it is estimated from `data`.

    Returns
    -------
    DataFrame
        A row for each view and a column for each metric, NaN where a view is empty or cannot be
        computed. `queries` counts the queries with a relevant row in the view, and `left_out`
        the others. Weighted data gets `effective_sample_size` as well.

        With `intervals` there is a row for each view and metric instead: value, low, high and
        queries. A `baseline` adds baseline, delta, delta_low, delta_high and p_holm, which is
        corrected over the whole table. With `by`, the segment comes first in the index.
        `.attrs` holds `cold_rule`, `cold_share`, `views` (the counts, by view) and `notes`.

    Examples
    --------
    >>> X = pd.DataFrame({"match": [3.0, 2, 1], "clicks": [0, 50, 0]})
    >>> data = RankingData(X, y=np.array([1.0, 0, 0]), qid=np.zeros(3))
    >>> evaluate(lambda X: X.match + X.clicks, data, exposure=["clicks"])["mrr"].to_dict()
    {'overall': 0.5, 'cold': 1.0, 'warm': nan, 'mixed': 0.5, 'hidden': 1.0}
    """
    rules: dict[str, Any] = {"exposure": exposure, "cold_value": cold_value, "cold_when": cold_when}
    scored = Scored(ranker, data, baseline=baseline, position_decay=position_decay, **rules)
    found = measure(scored, metrics, by=by, intervals=intervals, gain=gain, empty=empty)
    if scored.cold.why_none and (scored.erased or cold_when is not None):
        warnings.warn(scored.cold.why_none, DataWarning, stacklevel=2)
    table = found.values if "low" in found.values else found.wide()
    table.attrs = scored.facts() | {"views": found.counts.to_dict("index")}
    return table


def measure(
    scored: Scored,
    metrics: str | Sequence[str],
    *,
    by: str | ArrayLike | None = None,
    intervals: bool = False,
    **options: str,
) -> Measured:
    """The tables of `evaluate`. `options` are `gain` and `empty`."""
    names = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics))
    if by is None:
        values, counts = _measure_rows(scored, names, None, intervals, options)
    else:
        masks = segments(scored.data, by)
        parts = [_measure_rows(scored, names, rows, intervals, options) for rows in masks.values()]
        taken = ["view", "metric", *names, *parts[0].values, *parts[0].counts]
        level = by if isinstance(by, str) and by not in taken else "segment"
        values, counts = (
            pd.concat(tables, keys=list(masks), names=[level])
            for tables in zip(*parts, strict=True)
        )
    if "p_holm" in values:
        values["p_holm"] = holm(values["p_holm"].to_numpy())
    return Measured(values, counts)


def _measure_rows(
    scored: Scored, names: list[str], rows: Mask | None, intervals: bool, options: dict[str, str]
) -> Measured:
    evaluator = scored.evaluator(names, VIEWS, rows, **options)
    chosen = slice(None) if rows is None else rows

    def per_query(scores: Floats, hidden: Floats | None) -> Floats:
        values = evaluator.per_query(scores[chosen], (scores if hidden is None else hidden)[chosen])
        if hidden is None:
            values[VIEWS.index("hidden")] = np.nan
        return values.reshape(-1, values.shape[-1])

    values, *theirs = map(per_query, scored.scores, scored.hidden_scores, strict=True)
    columns: dict[str, Any] = {"value": pd.DataFrame(values.T).mean().to_numpy()}
    if intervals or theirs:
        bootstrap = Bootstrap(evaluator.units)
        level = bootstrap.estimate(values).as_share()
        columns |= {"low": level.low, "high": level.high, "queries": level.queries}
        for other in theirs:
            change = bootstrap.estimate(values - other)
            columns |= {
                "baseline": pd.DataFrame(other.T).mean().to_numpy(),
                "delta": change.mean,
                "delta_low": change.low,
                "delta_high": change.high,
                "p_holm": change.p_value,
            }
    index = pd.MultiIndex.from_product([VIEWS, names], names=["view", "metric"])
    return Measured(pd.DataFrame(columns, index), evaluator.counts())
