"""The commands on models that rcrank did not train, and those that explain and audit."""

import json
import re
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest

import rcrank
from tests.click_logs import PLACES, click_log
from tests.evaluation.toy_ranking import toy

DATA = toy(1)
X = DATA.X.rename(columns={"quality": "text match"})


@pytest.fixture
def stock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = lightgbm.LGBMRegressor(n_estimators=8, n_jobs=1, verbose=-1)
    model.fit(X.to_numpy(), DATA.y).booster_.save_model("nameless.txt")
    model.fit(X, DATA.y).booster_.save_model("stock.txt")
    rows = X.assign(qid=DATA.qid, label=DATA.y, item=DATA.item)
    rows.to_parquet("bare.parquet")
    more = {"old": model.predict(X), "age": np.arange(720) % 50, "side": DATA.qid % 2}
    rows.assign(**more).to_parquet("rows.parquet")
    return model


def overall(result):
    assert result.code == 0, result.err
    return pd.DataFrame(json.loads(result.out)["metrics"]).query("metric == 'ndcg@10'")


def test_a_file_a_nameless_file_and_a_column_agree_with_the_library(cli, stock):
    expected = rcrank.evaluate(stock, replace(DATA, X=X), exposure=["clicks"])["ndcg@10"].tolist()
    options = "--exposure", "clicks", "--json"
    for model, rows in (("stock.txt", "rows.parquet"), ("nameless.txt", "bare.parquet")):
        assert overall(cli("evaluate", model, rows, *options)).value.tolist() == pytest.approx(
            expected
        )
    found = overall(cli("evaluate", "old", "rows.parquet", "--baseline", "stock.txt", *options))
    assert found.baseline.tolist() == pytest.approx(expected)
    assert found.delta.tolist() == pytest.approx([0, 0, 0, 0, np.nan], nan_ok=True)


@pytest.mark.parametrize("rule", ["age < 10", "age<=9 and side>=0 or `age` is missing"])
def test_rules_and_segments_may_name_columns_that_the_model_does_not_read(cli, stock, rule):
    result = cli(
        "evaluate", "stock.txt", "rows.parquet", "--cold-when", rule, "--by", "side", "--json"
    )
    rows = pd.read_parquet("rows.parquet").query("side == 1")
    mixed = rcrank.metrics.ndcg(rows.label * (rows.age < 10), rows.old, rows.qid)
    assert overall(result).query("side == 1 and view == 'mixed'").value.item() == pytest.approx(
        mixed
    )


def test_a_model_reads_new_data_as_it_read_its_own(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = click_log(600, 1 / PLACES)
    rows = log.X.assign(won=log.y, search=log.qid, item=log.item, position=log.position - 1)
    rows.to_csv("train.csv", index=False)
    cli("train", "train.csv", "--label", "won", "--qid", "search", "--trees", 5, "--out", "m.json")
    kept = log.position > 1
    rows.assign(clicked=1 - log.y, session_id=log.qid // 9)[kept].to_csv("test.csv", index=False)
    ranker, test = rcrank.load("m.json"), log.take(kept)
    weights = 1 / ranker.position_bias_.at(test.position)
    expected = rcrank.metrics.ndcg(test.y, ranker.predict(test.X), test.qid, weights=weights)
    assert overall(cli("evaluate", "m.json", "test.csv", "--json")).value.iloc[0] == pytest.approx(
        expected
    )
    assert cli("predict", "m.json", "test.csv").out.splitlines()[-1].startswith("599,")


def test_audit_writes_its_page_once(cli, stock, tmp_path):
    command = "audit", "stock.txt", "rows.parquet", "--exposure", "clicks", "--age", "age"
    assert "A relevant cold row reaches the top 4" in cli(*command, "--out", "a").out
    assert "by age" in (tmp_path / "a" / "by_age.svg").read_text()
    assert "not empty" in cli(*command, "--out", "a").err


def test_explain_gives_lightgbms_contributions(cli, stock):
    first, second = np.flatnonzero(DATA.qid == 7)[:2]
    items = "--why", DATA.item[first], "--against", DATA.item[second]
    printed = cli("explain", "stock.txt", "rows.parquet", *items).out
    scores, parts = stock.predict(X), stock.predict(X, pred_contrib=True)
    assert f"ranks {1 + (scores[DATA.qid == 7] > scores[first]).sum()} of 12 in query 7" in printed
    effect = float(re.search(r"clicks .* (\S+)\n", printed)[1])
    assert effect == pytest.approx(parts[first, 2] - parts[second, 2], abs=1e-4)
    assert "not in query 8" in cli("explain", "stock.txt", "rows.parquet", *items, "--query", 8).err


def test_position_bias_is_printed_and_drawn(cli, stock, tmp_path):
    log = click_log(3000, 1 / PLACES)
    log.X[[]].assign(clicked=log.y, qid=log.qid, item=log.item, position=log.position).to_parquet(
        "log.parquet"
    )
    printed = cli("position-bias", "log.parquet", "--plot", "bias.svg").out
    assert float(re.search(r"\n +2 +(\S+)", printed)[1]) == pytest.approx(0.5, abs=0.05)
    assert "raw click rate" in (tmp_path / "bias.svg").read_text()
    assert "--position" in cli("position-bias", "rows.parquet").err
