import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

import rcrank
from rcrank.evaluation.full_ranking import full_ranking
from tests.toys import small, toy

DATA = toy(40, seed=1)


@pytest.fixture(scope="module")
def rankers():
    """The model lacks a feature that its baseline uses."""
    data = toy()
    model = small(cold_boost=0.1).fit(data.X.drop(columns="b"), data.y, qid=data.qid)
    return model, small(curriculum_depth=0).fit(data)


@pytest.fixture
def evaluate(cli, rankers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rankers[0].save("model.json")
    rankers[1].save("plain.json")

    def run(*options, rows=slice(None), **columns):
        DATA.X.assign(search=DATA.qid, grade=DATA.y, **columns)[rows].to_parquet("rows.parquet")
        roles = "--qid", "search", "--label", "grade"
        return cli("evaluate", "model.json", "rows.parquet", *roles, *options)

    return run


def parsed(result):
    assert result.code == 0, result.err
    return json.loads(result.out, parse_constant=pytest.fail)


def reference_ndcg(ranker, k, gains=2**DATA.y - 1):
    gains, scores = gains.reshape(40, -1), ranker.predict(DATA).reshape(40, -1)
    kept = gains.any(axis=1)
    return ndcg_score(gains[kept], scores[kept], k=k)


def test_the_table_and_the_json_agree_with_scikit_learn(evaluate, rankers):
    found = parsed(evaluate("--json", "--metrics", "ndcg@5,auc", "--gain", "linear"))
    assert found["cold_rule"] == "clicks is 0 or missing and dwell is 0 or missing"
    assert found["cold_share"] == pytest.approx((DATA.X.clicks == 0).mean())
    expected = pytest.approx(reference_ndcg(rankers[0], 5, DATA.y))
    assert found["metrics"][0] == {"view": "overall", "metric": "ndcg@5", "value": expected}
    assert len(found["metrics"]) == 5 * 2

    lines = [line.split() for line in evaluate().out.splitlines()]
    header, overall = (next(x for x in lines if x[:1] == [key]) for key in ("view", "overall"))
    assert overall[header.index("ndcg@10")] == f"{reference_ndcg(rankers[0], 10):.4f}"


def test_a_baseline_may_use_other_features(evaluate, rankers):
    options = "--baseline", "plain.json", "--metrics", "ndcg@10"
    row = parsed(evaluate("--json", *options))["metrics"][0]
    own, plain = (reference_ndcg(ranker, 10) for ranker in rankers)
    assert (row["baseline"], row["delta"]) == pytest.approx((plain, own - plain))
    assert row["delta_low"] < row["delta"] < row["delta_high"]
    assert f"{row['delta_low']:.4f}" in evaluate(*options).out


def test_diagnostics_and_reliance_are_shown(evaluate):
    options = "--intervals", "--diagnostics", "--reliance", "--k", 3
    found = parsed(evaluate("--json", *options, item=np.arange(len(DATA)) % 50))
    assert found["cold_exposure"][-1]["among"] == "top 3"
    assert len(found["concentration"]) == 3 and len(found["by_history"]) == 4
    shares = [row["value"] for row in found["reliance"] if row["measure"] == "shap_share"]
    assert sum(shares) == pytest.approx(1)
    printed = evaluate(*options).out
    assert f"{shares[0]:.4f}" in printed and f"{found['metrics'][0]['low']:.4f}" in printed


def test_data_with_no_cold_row_has_empty_views(evaluate):
    warm = DATA.X.clicks > 0
    assert "cut to its cold rows. This view is empty." in evaluate(rows=warm).out
    found = parsed(evaluate("--json", rows=warm))["metrics"]
    assert {row["view"] for row in found if row["value"] is None} == {"cold", "mixed"}


def test_weighting_is_announced(evaluate):
    assert "effective sample size" not in evaluate().out
    position = np.arange(len(DATA)) % 15 + 1
    assert "not weighted" in evaluate(position=position).out
    assert "effective sample size" in evaluate("--position-decay", 1, position=position).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--metrics", "precision"), "'precision' is not a metric"),
        (("--k", 5), "--metrics ndcg@5"),
        (("--users", 5), "--full-ranking"),
        (("--full-ranking", "--baseline", "plain.json"), "--baseline does not apply"),
        (("--full-ranking",), "--label does not apply"),
        (("--baseline", "absent.json"), "Cannot read the model absent.json"),
    ],
)
def test_refusals(evaluate, options, message):
    result = evaluate(*options)
    assert (result.code, result.out) == (2, "") and message in result.err


def test_full_ranking_prints_the_librarys_table(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("simulate", "--out", "log", "--kind", "events", "--events", 1500, "--items", 60)
    roles = "--user", "user", "--item", "item", "--time", "time"
    cli("prepare", "log/events.csv", "--items", "log/items.csv", *roles, "--out", "prepared")
    ranker = small(exposure=None, n_estimators=6).fit(rcrank.read("prepared"))
    ranker.save("model.json")
    command = "evaluate", "model.json", "prepared", "--full-ranking", "--k", 5, "--users", 30
    found = parsed(cli(*command, "--part", "valid", "--json"))
    expected = full_ranking(ranker, "prepared", part="valid", k=5, users=30, progress=False)
    pd.testing.assert_frame_equal(pd.DataFrame(found["metrics"]), expected, check_dtype=False)
    assert found["cold_rule"] == "its item is absent from training" in cli(*command).out
