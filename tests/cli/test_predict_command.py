import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import pytrec_eval

import rcrank
from tests.toys import small, toy


@pytest.fixture(scope="module")
def ranker():
    return small(anchor="gate", cold_boost=0.1).fit(toy())


@pytest.fixture
def table(ranker, tmp_path, monkeypatch):
    """Rows of mixed queries with the columns in another order, beside model.json."""
    monkeypatch.chdir(tmp_path)
    ranker.save("model.json")
    data = toy(12, seed=1)
    rows = data.X.assign(qid=[f"q{q}" for q in data.qid], item=np.arange(len(data)), label=data.y)
    rows = rows.sample(frac=1, random_state=0).iloc[:, ::-1]
    rows.to_parquet("rows.parquet", index=False)
    return rows


def scores_in(text):
    return pd.read_csv(io.StringIO(text), converters={"score": float})


@pytest.mark.parametrize("stage", ["full", "content"])
def test_scores_come_in_the_files_order_and_need_no_labels(cli, ranker, table, stage):
    table.drop(columns="label").to_csv("rows.csv", index=False)
    result = cli("predict", "model.json", "rows.csv", "--stage", stage)
    found = scores_in(result.out)
    assert (result.code, list(found)) == (0, ["qid", "score", "item"])
    assert found.item.tolist() == table.item.tolist()
    assert found.qid.tolist() == table.qid.tolist()
    assert np.array_equal(found.score, ranker.predict(table, stage=stage))


def test_a_file_holds_what_is_printed_and_is_replaced_only_on_request(cli, table, tmp_path):
    out, predict = tmp_path / "scores.csv", ("predict", "model.json", "rows.parquet")
    out.write_text("mine")
    refused = cli(*predict, "--out", out)
    assert (refused.code, out.read_text()) == (2, "mine") and "--overwrite" in refused.err
    assert cli(*predict, "--out", out, "--overwrite").out == ""
    assert out.read_text() == cli(*predict).out


def test_trec_eval_reads_the_run(cli, ranker, table):
    lines = cli("predict", "model.json", "rows.parquet", "--format", "trec").out.splitlines()
    judged = {
        qid: {str(row.item): int(row.label) for row in rows.itertuples()}
        for qid, rows in table.groupby("qid")
    }
    theirs = pytrec_eval.RelevanceEvaluator(judged, {"ndcg"}).evaluate(pytrec_eval.parse_run(lines))
    ours = rcrank.metrics.ndcg(table.label, ranker.predict(table), table.qid, k=15, gain="linear")
    # The two break ties differently.
    assert np.mean([value["ndcg"] for value in theirs.values()]) == pytest.approx(ours, abs=2e-3)
    assert [int(line.split()[3]) for line in lines] == [*range(1, 16)] * 12


def test_letor_rows_of_another_width_line_up_by_feature_id(cli, tmp_path):
    data = toy()
    ranker = small(exposure=["f2", "f4"])
    ranker.fit(data.X.set_axis([f"f{i}" for i in range(1, 6)], axis=1), data.y, qid=data.qid)
    ranker.save(tmp_path / "model.json")
    for line, row in ("1:0.5 2:3", [0.5, 3, 0, 0, 0]), ("4:9 8:1", [0, 0, 0, 9, 0]):
        (tmp_path / "rows.txt").write_text(f"0 qid:7 {line}\n")
        found = scores_in(cli("predict", tmp_path / "model.json", tmp_path / "rows.txt").out)
        assert found.to_numpy().tolist() == [[7, *ranker.predict([row])]]


def test_a_folder_is_scored_on_its_test_part_unless_told_otherwise(cli, tmp_path):
    folder, model = tmp_path / "data", tmp_path / "model.json"
    cli("simulate", "--out", folder, "--queries", 50)
    (split,) = rcrank.read_splits(folder)
    ranker = small(exposure=None).fit(split.train)
    ranker.save(model)
    for options, part in ((), split.test), (("--part", "valid"), split.valid):
        found = scores_in(cli("predict", model, folder, *options).out)
        assert np.array_equal(found.score, ranker.predict(part))


def test_query_ids_that_are_not_found_are_announced_and_formulas_stay_text(cli, table):
    table.drop(columns="qid").assign(basket="=1+1").to_parquet("rows.parquet")
    with pytest.warns(UserWarning, match="name it with --qid"):
        assert set(scores_in(cli("predict", "model.json", "rows.parquet").out).qid) == {0}
    named = cli("predict", "model.json", "rows.parquet", "--qid", "basket")
    assert set(scores_in(named.out).qid) == {"'=1+1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("rows.parquet", "model.json"), "not an rcrank model"),
        (("model.json", "absent.csv"), "absent.csv"),
        (("model.json", "narrow.parquet"), "lacks 1 of the model's features: 'dwell'"),
        (("model.json", "rows.parquet", "--format", "trec", "--item", "c"), "appears twice"),
    ],
)
def test_a_refusal_prints_no_scores(cli, table, arguments, message):
    table.drop(columns="dwell").to_parquet("narrow.parquet")
    table.assign(c=1.0).to_parquet("rows.parquet")
    result = cli("predict", *arguments)
    assert (result.code, result.out) == (2, "") and message in result.err


def test_scoring_waits_for_no_training_library(table):
    blocked = "import sys; sys.modules.update(sklearn=None, lightgbm=None)"
    script = f"{blocked}; from rcrank.cli.app import main; main()"
    run = [sys.executable, "-c", script, "predict", "model.json", "rows.parquet"]
    printed = subprocess.run(run, capture_output=True, text=True, check=True).stdout
    assert len(scores_in(printed)) == len(table)
