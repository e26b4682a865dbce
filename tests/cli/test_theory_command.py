import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import theory
from rcrank.studies.theory import TheoryStudy, help_map
from rcrank.studies.theory_input import read_matrix
from theory.targets import Risk

OWN = ("--covariance", "1,0.6;0.6,1", "--beta", "1,1")


@pytest.fixture
def pareto(cli, tmp_path, monkeypatch):
    """Run `theory pareto` into tmp_path / "out", without the slow figures."""
    monkeypatch.setattr(TheoryStudy, "plot", lambda self: {})
    monkeypatch.setattr("rcrank.studies.theory.help_map", lambda ridge: pd.DataFrame())
    return lambda *given: cli("theory", "pareto", "--out", tmp_path / "out", "--rows", 500, *given)


def test_verify_prints_each_claim_and_exits_1_on_a_mismatch(cli, monkeypatch):
    run = cli("theory", "verify", "--problems", 20)
    assert run.code == 0 and "MISMATCH" not in run.out
    header, *lines = (" ".join(line.split()) for line in run.out.splitlines())
    assert header == "claim closed form simulation standard error verdict"
    assert any(line.startswith("hidden risk, anchor 1 0.720377 0.7") for line in lines)
    real = Risk.__call__
    monkeypatch.setattr(Risk, "__call__", lambda self, w: 1.1 * real(self, w))
    run = cli("theory", "verify", "--problems", 20)
    assert run.code == 1 and "MISMATCH" in run.out


def test_pareto_draws_the_worked_example_with_simulated_points(cli, tmp_path):
    run = cli("theory", "pareto", "--out", tmp_path)
    assert run.code == 0 and "Frozen: cold risk -0.3781 (-17.4%), source risk +0.1637" in run.out
    for name in ("pareto", "depth", "map"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "<svg" in (tmp_path / f"{name}.svg").read_text()
    points = pd.read_csv(tmp_path / "pareto.csv").dropna()
    assert len(points) == 12
    for risk in ("source", "cold"):
        off = (points[f"{risk}_simulated"] - points[f"{risk}_risk"]).abs()
        assert off.between(1e-12, 4.5 * points[f"{risk}_standard_error"]).all()
    again = cli("theory", "pareto", "--out", tmp_path)
    assert again.code == 2 and "--overwrite" in again.err


def test_the_map_with_no_ridge_is_the_square_of_correlation_times_strength():
    cells = help_map(0).set_index("target")
    square = (cells.correlation * cells.strength) ** 2
    assert_allclose(cells.gain["hidden"], square["hidden"], atol=1e-12)
    assert_allclose(cells.gain["zeroed"], -square["zeroed"], atol=1e-12)


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ((), -0.36),
        (("--target", "zeroed"), 0.36),
        (("--target-beta", "1"), 0.36),
        (("--target-covariance", "1,0.1;0.1,1"), 0.24),
        (("--cold-share", 0.1), 0.9 * 0.36 * 0.64 - 0.1 * 0.36),
    ],
)
def test_own_problems_and_targets(pareto, tmp_path, options, change):
    assert pareto(*OWN, "--ridge", 0, *options).code == 0
    cold = pd.read_csv(tmp_path / "out" / "pareto.csv").cold_risk
    assert cold.iloc[-1] - cold.iloc[0] == pytest.approx(change)


def test_matrices_as_other_tools_write_them(tmp_path):
    matrix = theory.worked_example().covariance
    frame = pd.DataFrame(matrix, ["a", "b", "c"], ["a", "b", "c"])
    np.savetxt(tmp_path / "numpy.txt", matrix)
    frame.to_csv(tmp_path / "named.csv")
    frame.to_csv(tmp_path / "header.tsv", sep="\t", index=False)
    frame.rename_axis("feature").to_csv(tmp_path / "corner.csv", sep=";")
    pd.DataFrame(matrix).to_csv(tmp_path / "numbered.csv")
    (tmp_path / "list.json").write_text(str(matrix.tolist()))
    for source in (*tmp_path.iterdir(), matrix.tolist(), matrix):
        assert_allclose(read_matrix(str(source), "--covariance"), matrix)


def test_a_table(pareto, tmp_path):
    rng = np.random.default_rng(0)
    text, clicks = rng.normal(size=(2, 300))
    rows = {"grade": (clicks > 0) * 1, "search": np.arange(300) // 10, "clicks": clicks + text}
    pd.DataFrame(rows | {"text": text}).to_csv(tmp_path / "log.csv", index=False)
    given = tmp_path / "log.csv", "--label", "grade", "--qid", "search"
    assert "--exposure" in pareto(*given).err
    assert "Did you mean 'clicks'" in pareto(*given, "--exposure", "click").err
    assert pareto(*given, "--exposure", "clicks").code == 0
    weights = pd.read_csv(tmp_path / "out" / "weights.csv", index_col="feature")
    assert weights.content_only["clicks"] == 0 and weights.full["clicks"] > 0.2


def test_mslr(pareto, samples):
    run = pareto(samples / "mslr" / "mslr_sample.txt", "--exposure", "134-136")
    assert run.code == 0 and "133 content, 3 history" in run.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--covariance", "1,2;2,1", "--beta", "1,1"), "not positive semidefinite"),
        (("--covariance", "1,0;0", "--beta", "1,1"), "row 2: 1 number,"),
        (("--covariance", "1,x;0,1", "--beta", "1,1"), "'x' is not a number"),
        (("--covariance", "1,0;0,1", "--beta", "x,1,1"), "'x' is not a number"),
        (("--covariance", "absent.csv", "--beta", "1,1"), "neither a text file"),
        (("--covariance", "1,0;0,1", "--beta", "1,0;0,1"), "one row, or one column"),
        (("--beta", "1,1"), "Give both"),
        ((*OWN, "--n-content", 2), "n_content must be"),
        (("--exposure", "3"), "need DATA"),
        (("data.txt", *OWN), "Give DATA or those"),
        (("--ridge", -1), "ridge is negative"),
        (("--budget", -0.5), "budget is negative: -0.5"),
        (("--cold-share", 30), "cold_share is too large"),
        (("--learning-rate", 5), "never converges"),
        (("--target", "zeroed", "--target-beta", "1,1"), "one or the other"),
        (("--target-covariance", "1,0;1,1"), "target's covariance is not symmetric"),
    ],
)
def test_refusals_write_nothing(pareto, tmp_path, options, cause):
    run = pareto(*options)
    assert run.code == 2 and cause in run.err
    assert not (tmp_path / "out").exists()
