import pandas as pd


def test_a_small_run_writes_its_report(cli, tmp_path):
    size = ("--seeds", 1, "--weeks", 2, "--traffic", 100, "--jobs", 1)
    result = cli("feedback", "--out", tmp_path, "--markets", "Busy", "--policies", "gate", *size)
    assert result.code == 0 and "simulated" in result.out
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert set(summary["policy"]) == {"plain", "gate"} and set(summary["market"]) == {"busy"}
    assert (tmp_path / "report.html").is_file()
    assert "not empty" in cli("feedback", "--out", tmp_path).err


def test_an_unknown_name_is_refused(cli, tmp_path):
    result = cli("feedback", "--out", tmp_path / "out", "--policies", "gate,sdro")
    assert result.code == 2 and "Did you mean 's-dro'" in result.err
    assert not (tmp_path / "out").exists()
