import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import rcrank
from tests.toys import small, toy

SMALL = ["--trees", 20, "--leaves", 7, "--learning-rate", 0.2, "--jobs", 1]


@pytest.fixture
def table(tmp_path):
    data = toy()
    data.X.assign(qid=data.qid, label=data.y, time=data.qid).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_letor_ids_name_the_exposure_and_the_model_is_pythons(cli, tmp_path):
    data, path = toy(), tmp_path / "train.txt"
    dump_svmlight_file(data.X, data.y, str(path), zero_based=False, query_id=data.qid)
    options = ["--exposure", "2,4-4", "--depth", "25%", "--param", "lambda_l2=1", *SMALL]
    assert cli("train", path, *options, "--out", tmp_path / "m.json").code == 0
    read = rcrank.read(path)
    expected = small(exposure=[1, 3], curriculum_depth=5, lambda_l2=1).fit(read).predict(read)
    np.testing.assert_array_equal(rcrank.load(tmp_path / "m.json").predict(read), expected)


def test_tdro_gate_and_early_stopping_from_options(cli, table, tmp_path):
    options = ["--exposure", "Clicks,dwell", "--anchor", "gate", "--groups", 3, *SMALL]
    outputs = ["--trace", tmp_path / "trace.svg", "--out", tmp_path / "m.json"]
    run = cli("train", table, *options, "--early-stopping", 5, "--cold-when", "clicks=0", *outputs)
    ranker = rcrank.load(tmp_path / "m.json")
    assert (ranker.reweighting, ranker.anchor) == (rcrank.TDRO(n_groups=3), "gate")
    assert "on 960 rows" in run.out
    assert "cold when clicks is 0:" in run.out
    assert "Group 2" in (tmp_path / "trace.svg").read_text(encoding="utf-8")


def test_a_model_is_replaced_only_when_asked_or_by_itself(cli, table, tmp_path):
    command = ["train", table, *SMALL, "--out", tmp_path / "m.json"]
    resumable = [*command, "--checkpoint", tmp_path / "progress"]
    assert cli(*resumable).code == cli(*resumable).code == 0
    first = (tmp_path / "m.json").read_bytes()
    with pytest.warns(UserWarning, match="other data or settings"):
        assert cli(*resumable, "--leaves", 3).code == cli(*command).code == 2
    assert (tmp_path / "m.json").read_bytes() == first
    assert cli(*command, "--leaves", 3, "--overwrite").code == 0
    assert (tmp_path / "m.json").read_bytes() != first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--exposure", "clcks"], "Did you mean 'clicks'"),
        (["--exposure", "137"], "LETOR id"),
        (["--exposure", "clicks", "--depth", "21"], "over the 20 trees"),
        (["--depth", "half"], "not a number"),
        (["--param", "boosting=dart"], "frozen content trees"),
        (["--preset", "mslr"], "'f134' is not a column"),
        (["--trace", "t.png"], "--tdro"),
    ],
)
def test_bad_options_get_one_message(cli, table, tmp_path, options, message):
    run = cli("train", table, *SMALL, *options, "--out", tmp_path / "m.json")
    assert (run.code, message in run.err) == (2, True)
    assert not (tmp_path / "m.json").exists()


def test_odd_feature_names_stay_text_everywhere(cli, tmp_path):
    data, names = toy(300), ["<script>alert(1)</script>", "=1+1", "$x_$", "prix, été", "c"]
    table = data.X.set_axis(names, axis=1).assign(qid=data.qid, label=data.y)
    table.to_csv(tmp_path / "t.csv", index=False)
    common = [tmp_path / "t.csv", *SMALL, "--exposure", "prix, été", "--exposure", "=1+1"]
    trace = ["--shift-strength", 0, "--trace", tmp_path / "trace.svg"]
    assert cli("train", *common, *trace, "--out", tmp_path / "m.json").code == 0
    assert list(rcrank.load(tmp_path / "m.json").feature_names_in_) == names
    assert "$x_$" in (tmp_path / "trace.svg").read_text(encoding="utf-8")
    common += ["--exposure", names[0]]
    assert cli("sweep", *common, "--depths", 10, "--out", tmp_path / "sweep").code == 0
    assert cli("compare", *common, "--methods", "gate", "--out", tmp_path / "compare").code == 0
    for study in ("sweep", "compare"):
        page = (tmp_path / study / "report.html").read_text(encoding="utf-8")
        assert "<script>" not in page
        assert "prix, été, =1+1, &lt;script&gt;" in page
        assert pd.read_csv(tmp_path / study / "summary.csv").value.notna().any()


def test_help_imports_nothing_heavy():
    heavy = "{'numpy', 'lightgbm', 'distributed'} & set(sys.modules)"
    code = f"import sys, rcrank.cli.app; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_like_takes_a_models_settings_and_columns(cli, table, tmp_path):
    pd.read_csv(table).rename(columns={"label": "won"}).to_csv(table, index=False)
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    options = ["--label", "won", "--drop", "c", "--exposure", "clicks", "--groups", 3, *SMALL]
    assert cli("train", table, *options, "--param", "max_depth=2", "--out", old).code == 0
    assert cli("train", table, "--like", old, "--out", new).code == 0
    X = toy().X
    np.testing.assert_array_equal(rcrank.load(new).predict(X), rcrank.load(old).predict(X))
    changes = ["--trees", 9, "--periods", 2, "--overwrite"]
    assert cli("train", table, "--like", old, *changes, "--out", new).code == 0
    changed = {"n_estimators": 9, "reweighting": rcrank.TDRO(n_groups=3, n_periods=2)}
    assert rcrank.load(new).get_params(False) == rcrank.load(old).get_params(False) | changed


def test_init_model_takes_a_lightgbm_file(cli, table, tmp_path):
    small(n_estimators=4).fit(toy()).export(tmp_path / "stock.txt")
    options = ["--init-model", tmp_path / "stock.txt", "--out", tmp_path / "m.json"]
    assert "added to the 4 trees" in cli("train", table, *SMALL, *options).out
    assert rcrank.load(tmp_path / "m.json").to_lightgbm().num_trees() == 24
