from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rcrank
from rcrank import metrics
from rcrank.evaluation.diagnostics import diagnose
from rcrank.evaluation.intervals import Bootstrap
from rcrank.evaluation.reliance import reliance, reliance_of
from rcrank.evaluation.scored import Scored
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


def test_intervals_resample_users_and_p_values_are_corrected():
    data = toy(1)
    copies = [replace(data, qid=data.qid + 60 * copy) for copy in range(4)]
    columns = {name: np.concatenate([getattr(c, name) for c in copies]) for name in ("y", "qid")}
    repeated = rcrank.RankingData(pd.concat([data.X] * 4), **columns, user=np.tile(data.qid, 4))
    once, again = (
        rcrank.evaluate(trained(), rows, baseline="quality", metrics="auc")
        for rows in (data, repeated)
    )
    pd.testing.assert_frame_equal(once.drop(columns="queries"), again.drop(columns="queries"))
    ours, theirs = (
        metrics.auc(data.y, scores, data.qid, per_query=True)
        for scores in (trained().predict(data), data.X.quality)
    )
    alone = Bootstrap(ours.index).estimate((ours - theirs).to_numpy()).p_value
    assert once.p_holm["overall", "auc"] >= 2 * alone > 0


def test_every_table_is_weighted_with_the_rankers_clip():
    propensity = np.random.default_rng(0).uniform(0.02, 1, 720)
    ranker, data = trained(propensity_clip=0.2), replace(toy(1), propensity=propensity)
    weights, scores = 1 / propensity.clip(0.2), ranker.predict(data)
    expected = metrics.ndcg(data.y, scores, data.qid, weights=weights)
    assert rcrank.evaluate(ranker, data).loc["overall", "ndcg@10"] == pytest.approx(expected)
    share = np.average(data.X.clicks == 0, weights=weights * (data.y > 0))
    assert diagnose(ranker, data).cold_share.cold_share[1] == pytest.approx(share)
    rows = ranker.model_, data.X.to_numpy(), data.y, data.qid
    weighted = reliance(*rows, weights=weights, units=pd.unique(data.qid))
    pd.testing.assert_frame_equal(reliance_of(Scored(ranker, data)), weighted)
    assert weighted.value[2] != reliance(*rows).value[2]


def test_history_is_hidden_in_every_block(monkeypatch):
    whole = rcrank.evaluate(trained(), toy(1))
    monkeypatch.setattr("rcrank.evaluation.views._BLOCK_CELLS", 300)
    pd.testing.assert_frame_equal(rcrank.evaluate(trained(), toy(1)), whole)
