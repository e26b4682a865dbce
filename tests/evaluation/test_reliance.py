import numpy as np
import pandas as pd
import pytest

from rcrank import metrics
from rcrank.evaluation.reliance import measure_reliance, reliance
from tests.evaluation.toy_ranking import toy, trained


def table_of(ranker, data):
    matrix = data.X.to_numpy()
    return reliance(ranker.model_, matrix, data.y, data.qid).set_index(["features", "measure"])


def test_shares_agree_with_lightgbm():
    ranker, data = trained(), toy(1)
    booster, found = ranker.to_lightgbm(), table_of(ranker, data).loc["exposure"]
    gains = booster.feature_importance("gain")
    assert found.value["gain_share"] == pytest.approx(gains[2] / gains.sum(), rel=1e-5)
    shap = pd.DataFrame(booster.predict(data.X.to_numpy(), pred_contrib=True)[:, :3])
    sizes = (shap - shap.groupby(data.qid).transform("mean")).abs().mean()
    share = found.loc["shap_share"]
    assert share.value == pytest.approx(sizes[2] / sizes.sum())
    assert share.value - 0.05 < share.low < share.value < share.high < share.value + 0.05


@pytest.mark.parametrize("anchor", ["trees", "gate"])
@pytest.mark.parametrize(("features", "columns"), [("content", [0, 1]), ("exposure", [2])])
def test_permutation_loss_agrees_with_permuting_by_hand(anchor, features, columns):
    ranker, data, rng = trained(anchor=anchor), toy(1, queries=600), np.random.default_rng(1)
    X, by_query = data.X.copy(), np.argsort(data.qid).reshape(-1, 12)
    donors = rng.permuted(by_query, axis=1)
    X.iloc[by_query.ravel(), columns] = X.iloc[donors.ravel(), columns].to_numpy()
    before, after = (metrics.ndcg(data.y, ranker.predict(x), data.qid) for x in (data.X, X))
    found = table_of(ranker, data).value[features, "permutation_loss"]
    assert found == pytest.approx(before - after, abs=0.015)
    assert found > 0.04


def test_a_content_only_model_does_not_rely_on_exposure():
    assert table_of(trained(depth=12), toy(1)).value["exposure"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(("cap", "queries"), [(50, 4), (5, 1)])
def test_the_sample_is_capped_and_the_input_untouched(cap, queries):
    data = toy(1)
    matrix = data.X.to_numpy().copy()
    found = measure_reliance(trained().model_, matrix, data.y, data.qid, shap_rows=cap)
    assert np.isfinite(found["shap"][0]).sum() == queries
    assert np.array_equal(matrix, data.X)
