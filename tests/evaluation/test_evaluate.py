from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rcrank
from rcrank import metrics
from tests.evaluation.toy_ranking import toy, trained


@pytest.mark.parametrize("settings", [{}, {"anchor": "gate", "cold_boost": 0.3}])
def test_table_follows_the_definitions(settings):
    ranker, data = trained(**settings), toy(1)
    y, qid, scores, cold = data.y, data.qid, ranker.predict(data.X), data.X.clicks == 0
    table = rcrank.evaluate(ranker, data)
    assert table["ndcg@3"].to_dict() == pytest.approx(
        {
            "overall": metrics.ndcg(y, scores, qid, 3),
            "cold": metrics.ndcg(y[cold], scores[cold], qid[cold], 3),
            "warm": metrics.ndcg(y[~cold], scores[~cold], qid[~cold], 3),
            "mixed": metrics.ndcg(y * cold, scores, qid, 3),
            "hidden": metrics.ndcg(y, ranker.predict(data.X.assign(clicks=0.0)), qid, 3),
        }
    )
    counted = len(set(qid[cold & (y > 0)]))
    assert table.loc["cold", ["queries", "left_out"]].tolist() == [counted, 60 - counted]
    assert table.attrs["cold_rule"] == "clicks is 0 or missing"
    assert data.X.equals(toy(1).X)


def test_row_order_changes_no_value_and_no_interval():
    data = toy(1)
    tables = [
        rcrank.evaluate(trained(), rows, baseline=trained(depth=0))
        for rows in (data, data.take(np.argsort(-data.y)))
    ]
    pd.testing.assert_frame_equal(*tables)


def test_a_baseline_that_declares_no_exposure_loses_its_history_too():
    data, plain = toy(1), trained(exposure=(), depth=0)
    table = rcrank.evaluate(trained(depth=12), data, baseline=plain, metrics="ndcg@10")
    hidden = metrics.ndcg(data.y, plain.predict(data.X.assign(clicks=0.0)), data.qid)
    assert table.baseline["hidden", "ndcg@10"] == pytest.approx(hidden)
    warm = table.loc["warm", "ndcg@10"]
    assert warm.delta_low < warm.delta < warm.delta_high < 0 and warm.p_holm < 0.01


@pytest.mark.parametrize("spelling", [int, float, str])
def test_without_exposure_unseen_items_are_cold(spelling):
    data = toy(1)
    table = rcrank.evaluate(trained((), 0), replace(data, item=data.item.astype(spelling)))
    assert table.attrs["cold_share"] == 0.5
    assert table.attrs["cold_rule"] == "its item is absent from training"
    assert table.loc["hidden"].equals(table.loc["overall"])


def test_without_cold_rows_the_cold_views_are_empty():
    table = rcrank.evaluate(trained((), 0), replace(toy(1), item=None))
    assert table.queries[["cold", "mixed"]].tolist() == [0, 0]
    assert table["map"].isna().tolist() == [False, True, False, True, False]


def test_positions_are_weighted_as_the_ranker_was_told():
    position = np.random.default_rng(0).integers(1, 13, 720)
    ranker, data = trained(position_decay=0.5), replace(toy(1), position=position)
    overall = rcrank.evaluate(ranker, data).loc["overall"]
    expected = metrics.ndcg(data.y, ranker.predict(data), data.qid, weights=position**0.5)
    assert overall["ndcg@10"] == pytest.approx(expected)
    assert 40 < overall.effective_sample_size < overall.queries


def test_bad_input_is_refused():
    data = toy(1)
    for ranker, given, message in [
        (rcrank.CurriculumRanker(), data, "Call fit first"),
        (trained(), data.X, "must be a RankingData"),
        (trained(), replace(data, X=data.X[:5]), "5 rows, but there are 720 labels"),
        (trained(), data.take(slice(0)), "no rows"),
    ]:
        with pytest.raises(rcrank.InputError, match=message):
            rcrank.evaluate(ranker, given)
