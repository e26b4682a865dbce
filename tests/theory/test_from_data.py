"""Estimating a problem from a table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import theory
from rcrank.data.ranking_data import RankingData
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
    problem = from_data(X, y, "clicks")
    rows = scale(X[list(problem.columns)]) * np.sqrt((len(X) - 1) / len(X))
    ridge = Ridge(alpha=0.1 * (len(X) - 1))
    assert_allclose(problem.full(), ridge.fit(rows, y).coef_, atol=1e-9)
    assert_allclose(problem.content_only()[:-1], ridge.fit(rows[:, :-1], y).coef_, atol=1e-9)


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
