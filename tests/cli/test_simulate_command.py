import shlex

import numpy as np
import pytest

import rcrank


@pytest.mark.parametrize("kind", ["grades", "clicks"])
def test_the_folder_reads_back_as_the_simulation(cli, tmp_path, kind):
    result = cli("simulate", "--out", tmp_path, "--kind", kind, "--queries", 100, "--drift", 2)
    assert result.code == 0
    (split,) = rcrank.read_splits(tmp_path)
    expected = rcrank.simulate(100, labels=kind, drift=2)
    assert [len(part) for part in split] == [1200, 400, 400]
    assert (np.vstack([part.X for part in split]) == expected.X.to_numpy()).all()
    assert (np.concatenate([part.y for part in split]) == expected.y).all()
    assert split.test.simulated and split.test.exposure == expected.exposure
    assert (split.train.propensity is not None) == (kind == "clicks")


@pytest.mark.parametrize("log", [("events", "--events", 1000), ("impressions", "--queries", 300)])
def test_the_suggested_next_step_prepares_the_log(cli, tmp_path, monkeypatch, log):
    monkeypatch.chdir(tmp_path)
    result = cli("simulate", "--out", "a log", "--kind", *log)
    assert cli(*shlex.split(result.out.partition("Next: rcrank")[2])).code == 0
    assert rcrank.read("prepared").y.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--arrival-rate", 15), "arrival_rate"),
        (("--events", 500), "--kind events"),
        (("--kind", "events", "--queries", 500), "--events sizes"),
        (("--queries", 1), "Cannot cut"),
    ],
)
def test_a_refusal_writes_nothing(cli, tmp_path, options, message):
    result = cli("simulate", "--out", tmp_path / "out", *options)
    assert result.code == 2 and message in result.err
    assert not any(tmp_path.iterdir())
