from pathlib import Path

import numpy as np
import pytest

from rcrank.cli.export import Format
from rcrank.model.export import WRITERS
from tests.model.engines import ENGINES
from tests.toys import small, toy


@pytest.fixture(scope="module")
def trained():
    """A ranker that leans on an epoch time, and its rows."""
    data = toy()
    seconds = 100 * data.y + np.random.default_rng(0).integers(0, 400, len(data))
    X = data.X.assign(listed=1.7e9 + seconds)
    return small(anchor="gate", cold_boost=0.1).fit(X, data.y, qid=data.qid), X


@pytest.fixture(autouse=True)
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained[0].save("model.json")
    trained[1].to_parquet("rows.parquet")


def test_every_format_is_offered():
    assert list(Format) == list(WRITERS)


@pytest.mark.parametrize("format", ENGINES)
def test_the_engine_scores_the_file_as_the_model_does(cli, trained, format):
    ranker, X = trained
    result = cli("export", "model.json", "--format", format, "--out", "out.json", "--shift", 5)
    assert result.code == 0
    assert f"{format}: {ranker.to_lightgbm().num_trees() + 1} trees" in result.out  # The shift.
    matrix = X.to_numpy(np.float32)
    by_name = {"names": list(X)} if format in ("solr", "elasticsearch") else {}
    scores = ENGINES[format](Path("out.json"), matrix, **by_name)
    np.testing.assert_allclose(scores, ranker.predict(matrix) + 5, atol=1e-5)


def test_the_sample_counts_the_rows_that_float32_changes(cli, trained):
    ranker, X = trained
    options = "--format", "ONNX", "--out", "out.onnx", "--sample", "rows.parquet"
    printed = cli("export", "model.json", *options).out
    changed = np.abs(ENGINES["onnx"]("out.onnx", X.to_numpy()) - ranker.predict(X)) > 1e-5
    assert f"change the score of {changed.sum():,} of 1,200 sample rows" in printed
    assert "too few digits for 'listed'" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("model.json", "--out", "model.json"), "already exists"),
        (("model.json", "--out", "."), "is a folder"),
        (("rows.parquet", "--out", "out"), "not an rcrank model"),
        (("model.json", "--out", "out", "--sample", "absent.csv"), "absent.csv"),
        (("model.json", "--out", "out", "--shift", "nan"), "shift must be a finite number"),
    ],
)
def test_a_refusal_writes_nothing(cli, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("export", *arguments, "--format", "solr")
    assert result.code == 2 and message in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
