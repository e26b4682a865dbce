from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rcrank import metrics
from rcrank.data.queries import group_queries
from rcrank.evaluation.diagnostics import diagnose, gini, suspected_exposure, top_k_chance
from tests.evaluation.toy_ranking import toy, trained


def test_tied_rows_share_the_top_places():
    queries = group_queries([0, 1, 0, 0, 0, 0], 6)
    chance = top_k_chance(np.array([5, 0, 3, 3, 3, 1]), queries, 2)
    assert chance == pytest.approx([1, 1, 1 / 3, 1 / 3, 1 / 3, 0])


def test_gini_is_the_relative_mean_difference():
    x = np.random.default_rng(0).exponential(size=40)
    assert gini(x) == pytest.approx(np.abs(x - x[:, None]).mean() / (2 * x.mean()))


def test_a_huge_boost_gives_cold_rows_every_place_they_can_fill():
    ranker, data = trained(cold_boost=100.0), toy(1)
    found, cold = diagnose(ranker, data, k=3), (data.X.clicks == 0).to_numpy()
    top = np.bincount(data.qid, cold).clip(max=3).sum() / 180
    assert found.cold_share.cold_share.tolist() == pytest.approx(
        [cold.mean(), cold[data.y > 0].mean(), top]
    )
    assert found.concentration.coverage.tolist() == pytest.approx([3 / 12] * 3)
    assert found.concentration.gini.iloc[-1] == pytest.approx(0)
    history = found.by_history.set_index("history")
    assert history.rows["none"] == cold.sum() and np.ptp(history.rows[1:]) <= 1
    assert history.share_of_top_3["none"] == pytest.approx(top)
    assert history.share_of_relevant[1:].is_monotonic_increasing
    scores = ranker.predict(data)
    assert history["ndcg@3"]["none"] == pytest.approx(
        metrics.ndcg(data.y[cold], scores[cold], data.qid[cold], 3)
    )


def test_tables_that_the_data_cannot_give_have_no_rows():
    found = diagnose(trained((), 0), replace(toy(1), item=None))
    assert [len(table) for table in found] == [3, 0, 0, 0]


def test_undeclared_exposure_is_found_and_rare_flags_are_not():
    rng = np.random.default_rng(0)
    cold, values = rng.random(3000) < 0.3, rng.random(3000)
    columns = {
        "rating": np.where(cold, np.nan, values),
        "sales": ~cold * (values < 0.2),
        "price": values,
        "rare": values < 0.01,
        "constant": np.ones(3000),
    }
    X = pd.DataFrame(columns)
    assert suspected_exposure(X, cold).feature.tolist() == ["rating", "sales"]
    one_new_item = np.where(cold, -1, np.arange(3000))
    assert suspected_exposure(X, cold, one_new_item).empty
