"""Estimating a problem from a table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import rcrank
import theory
from rcrank.data.ranking_data import RankingData
from rcrank.studies.theory import study_theory
from rcrank.studies.theory_input import problem_from_data

from_data = theory.RidgeProblem.from_data


def table(rows=400):
    """Rows of the worked example, with the history column first."""
    truth, rng = theory.worked_example(), np.random.default_rng(0)
    x = rng.multivariate_normal(np.zeros(3), truth.covariance, rows)
    frame = pd.DataFrame(x, columns=["a", "b", "clicks"])[["clicks", "a", "b"]]
    return frame, x @ truth.beta + rng.normal(size=rows)


def test_it_recovers_the_problem_behind_the_rows():
    X, y = table(100_000)
    found, truth = from_data(X + 7, y - 3, ["clicks"], scale="none"), theory.worked_example()
    assert (found.columns, found.n_content) == (("a", "b", "clicks"), 2)
    assert_allclose(found.covariance, truth.covariance, atol=0.02)
    assert_allclose([*found.beta, found.noise], [*truth.beta, truth.noise], atol=0.02)


def test_its_solutions_are_scikit_learns_on_the_same_rows():
    X, y = table()
    X = X.assign(twin=X.a * 1e9, constant=5.0)
    problem = from_data(X, y, "clicks", shrink=False)
    rows = scale(X[list(problem.columns)]) * np.sqrt((len(X) - 1) / len(X))
    ridge = Ridge(alpha=0.1 * (len(X) - 1))
    assert_allclose(problem.full(), ridge.fit(rows, y).coef_, atol=1e-9)
    assert_allclose(problem.content_only()[:-1], ridge.fit(rows[:, :-1], y).coef_, atol=1e-9)


def verdicts(problem):
    return [bool(theory.helps_along_path(problem, space=s)) for s in ("euclidean", "prediction")]


def test_it_finds_nothing_in_noise_even_where_a_querys_rows_go_together():
    rng, qid, found = np.random.default_rng(0), np.arange(1200) // 30, []
    for _ in range(60):
        x = rng.normal(size=(1200, 6)) + rng.normal(size=(1200, 1))
        # Each query has slopes of its own, which average to 0 and say nothing of a new query.
        y = np.sum(x * rng.normal(size=(40, 6))[qid], axis=1) + rng.normal(size=1200)
        found.append([any(verdicts(from_data(x, y, [5], qid=qid, shrink=s))) for s in (1, 0)])
    shrunken, plain = np.mean(found, axis=0)
    assert shrunken <= 0.05 and plain > 0.5


def test_it_keeps_a_real_effect_and_drops_a_history_that_adds_nothing():
    X, y = table()
    assert verdicts(from_data(X, y, "clicks")) == [True, True]
    idle = from_data(X, y - X.clicks, "clicks", scale="none")
    assert idle.beta == pytest.approx([0.5, 0.3, 0], abs=0.12) and idle.beta[2] == 0
    assert "not shown to add" in str(idle.evidence)


def test_shrinking_brings_many_weak_coefficients_nearer_the_truth():
    rng = np.random.default_rng(0)
    x, truth = rng.normal(size=(300, 100)), np.append(rng.normal(0, 0.05, 99), 0.5)
    y = x @ truth + rng.normal(size=300)
    errors = [np.linalg.norm(from_data(x, y, [99], shrink=s).beta - truth) for s in (True, False)]
    assert errors[0] < 0.75 * errors[1]


def test_mslr_shows_an_effect_only_with_its_own_labels(samples):
    data, exposure = rcrank.read(samples / "mslr/mslr_sample.txt"), ["f134", "f135", "f136"]
    assert problem_from_data(data, exposure).beta[-3:].all()
    shuffled = replace(data, y=np.random.default_rng(0).permutation(data.y))
    study = study_theory(problem_from_data(shuffled, exposure), rows=100)
    assert not study.tables["conditions"].holds.any() and "no anchor can help" in str(study)


def test_what_a_query_shares_is_ignored():
    X, y = table()
    qid = np.arange(len(y)) % 20
    plain = from_data(X, y, [0], qid=qid)
    shifted = from_data(X.add(qid**2, axis=0).to_numpy(), y - 9 * qid, 0, qid=qid.astype(str))
    assert_allclose(shifted.curriculum(), plain.curriculum())


def test_rank_scale_sees_only_order():
    X, y = table()
    plain, warped = (from_data(x, y, [0], scale="rank") for x in (X, np.exp(5 * X)))
    assert_allclose(warped.curriculum(), plain.curriculum())


def test_categories_and_gaps_in_exposure_stay_exposure():
    X, y = table()
    X = X.assign(clicks=X.clicks.where(X.b > 0), kind=np.where(X.a > 0, "new", "used"))
    problem = problem_from_data(RankingData(X, y, np.arange(len(y)) // 10), ["clicks"])
    assert set(problem.columns[: problem.n_content]) == {"a", "b", "kind = new", "kind = used"}
    assert set(problem.columns[problem.n_content :]) == {"clicks", "clicks is missing"}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X, y: from_data(X, y, ["views"]), "'views' is not a column"),
        (lambda X, y: from_data(X, y, [3]), "3 is not a column"),
        (lambda X, y: from_data(X, y, []), "Name at least one"),
        (lambda X, y: from_data(X, y, [0, 1, 2]), "at least one as content"),
        (lambda X, y: from_data(X, y[1:], [0]), "one label for each row"),
        (lambda X, y: from_data(X[:4], y[:4], [0]), "Too few rows"),
        (lambda X, y: from_data(X, 0 * y, [0]), "y never varies"),
        (lambda X, y: from_data(X.assign(a=np.nan), y, [0]), "X has NaN"),
        (lambda X, y: from_data(X.assign(a="red"), y, [0]), "X must be real numbers"),
        (lambda X, y: from_data(X.assign(c=X.a), y, [0], ridge=0), "singular"),
        (lambda X, y: from_data(X, y, [0], qid=[1]), "qid has shape"),
        (lambda X, y: from_data(X, y, [0], qid=y * np.nan), "qid has missing"),
        (lambda X, y: from_data(X, y, [0], scale="log"), "scale must be"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(*table())
