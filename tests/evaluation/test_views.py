from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rcrank import InputError, RankingData, metrics
from rcrank.evaluation.intervals import Bootstrap
from rcrank.evaluation.views import Evaluator


def all_metrics(y, scores, qid, weights=None):
    lists = {"y": y, "scores": scores, "qid": qid, "weights": weights}
    return [
        metrics.ndcg(**lists, k=3),
        metrics.ndcg(**lists, k=10),
        metrics.auc(**lists),
        metrics.recall(**lists, k=10),
        metrics.mrr(**lists),
        metrics.average_precision(**lists),
    ]


def as_data(y, qid, **columns):
    return RankingData(pd.DataFrame({"a": y}), np.asarray(y, float), np.asarray(qid), **columns)


@pytest.mark.parametrize("weighted", [False, True])
def test_views_follow_their_definitions(weighted):
    rng = np.random.default_rng(0)
    y, qid, cold = rng.poisson(0.4, 900), rng.integers(60, size=900), rng.random(900) < 0.2
    scores, hidden = rng.normal(size=(2, 900)).round(1)
    w = rng.integers(1, 9, 900) ** weighted
    evaluator = Evaluator(as_data(y, qid, position=w if weighted else None), cold, position_decay=1)
    expected = [
        all_metrics(y, scores, qid, w),
        all_metrics(y[cold], scores[cold], qid[cold], w[cold]),
        all_metrics(y[~cold], scores[~cold], qid[~cold], w[~cold]),
        all_metrics(y * cold, scores, qid, w),
        all_metrics(y, hidden, qid, w),
    ]
    np.testing.assert_allclose(np.nanmean(evaluator.per_query(scores, hidden), axis=-1), expected)


@pytest.mark.parametrize("empty", ["skip", "one"])
def test_without_cold_rows_the_cold_views_are_empty(empty):
    evaluator = Evaluator(as_data([1, 0], [0, 0]), np.zeros(2, bool), empty=empty)
    values = evaluator.per_query(np.ones(2), np.ones(2))
    assert np.isnan(values).all(axis=(1, 2)).tolist() == [False, True, False, True, False]


def test_weighting_undoes_position_bias():
    """One relevant row a query, anywhere in the shown order; clicks flatter that order."""
    rng = np.random.default_rng(0)
    n, position = 4000, np.tile(np.arange(1.0, 9), 4000)
    qid, relevant = np.repeat(np.arange(n), 8), position == np.repeat(rng.integers(1, 9, n), 8)
    clicks = relevant & (rng.random(8 * n) < 1 / position)
    truth = metrics.ndcg(relevant, -position, qid, k=3)
    data, cold = as_data(clicks, qid, position=position), np.zeros(8 * n, bool)
    evaluator = Evaluator(data, cold, ["ndcg@3"], ["overall"], position_decay=1)
    found = Bootstrap(evaluator.units).estimate(evaluator.per_query(-position)[0, 0])
    assert found.low < truth < found.high < truth + 0.05
    w = position[clicks]
    assert evaluator.effective_sample_size() == pytest.approx(w.sum() ** 2 / (w @ w))
    raw = Evaluator(replace(data, position=None), cold, ["ndcg@3"], ["overall"])
    assert np.nanmean(raw.per_query(-position)) > truth + 0.2
    assert raw.effective_sample_size() is None


def test_units_are_users_where_known():
    data = as_data([1, 0, 1], [9, 4, 2], user=np.array(["b", "a", "b"]))
    assert Evaluator(data, np.zeros(3, bool)).units.tolist() == ["b", "a", "b"]


@pytest.mark.parametrize("name", ["ndcg@0", "auc@3", "precision"])
def test_unknown_metrics_are_refused(name):
    with pytest.raises(InputError, match="is not a metric"):
        Evaluator(as_data([1], [0]), np.zeros(1, bool), [name])
