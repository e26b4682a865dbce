"""Solutions and risks, against worked values, optimisers and exact arithmetic."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import ortho_group
from sklearn.linear_model import Ridge

import theory
from theory.path import SPACES

WORKED = [
    (0, [0.506019, 0.297106, 0.906597], 0.008249, 0.994552, 0.000038),
    (1, [0.766724, 0.373037, 0.743686], 0.056695, 0.720377, 0.084269),
    (np.inf, [0.970940, 0.459829, 0.608625], 0.171903, 0.616412, 0.277438),
]


@pytest.mark.parametrize(("anchor", "weights", "source", "hidden", "zeroed"), WORKED)
def test_worked_values(anchor, weights, source, hidden, zeroed):
    covariance = [[1, 0.2, 0.6], [0.2, 1, 0.3], [0.6, 0.3, 1]]
    problem = theory.RidgeProblem(covariance, [0.5, 0.3, 1], n_content=2, ridge=0.1, noise=1.0)
    w = problem.curriculum(anchor=anchor)
    risks = problem.source_risk(w), problem.cold_risk(w), problem.cold_risk(w, target="zeroed")
    assert_allclose([*w, *risks], [*weights, source, hidden, zeroed], rtol=0, atol=1e-6)
    assert_allclose(problem.full(), WORKED[0][1], rtol=0, atol=1e-6)
    assert_allclose(problem.content_only(), [0.970940, 0.459829, 0], rtol=0, atol=1e-6)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("seed", range(8))
def test_a_generic_optimiser_finds_the_same_weights(seed, space):
    rng = np.random.default_rng(seed)
    problem = theory.random_problem(rng, ridge=rng.choice([0, 0.1, 2]))
    c, size, anchor = problem.n_content, len(problem.beta), 10 ** rng.uniform(-1, 1)
    norm = np.eye(c) if space == "euclidean" else problem.covariance[:c, :c]

    def loss(w):
        return (w - problem.beta) @ problem.covariance @ (w - problem.beta) + problem.ridge * w @ w

    def least(function, n):
        return minimize(function, np.zeros(n), jac="3-point", tol=1e-10).x

    first = least(lambda v: loss(np.r_[v, np.zeros(size - c)]), c)
    anchored = least(lambda w: loss(w) + anchor * (w[:c] - first) @ norm @ (w[:c] - first), size)
    frozen = np.r_[first, least(lambda h: loss(np.r_[first, h]), size - c)]
    assert_allclose(problem.content_only()[:c], first, atol=1e-5)
    assert_allclose(
        problem.curriculum([0, anchor, np.inf], space),
        [least(loss, size), anchored, frozen],
        atol=1e-5,
    )


def test_scikit_learn_converges_on_them_as_the_root_of_n():
    problem, rng, anchor = theory.worked_example(), np.random.default_rng(0), 1.0
    exact = np.r_[problem.content_only()[:2], problem.curriculum(anchor)]

    def squared_error(n):
        x = rng.multivariate_normal(np.zeros(3), problem.covariance, n)
        y = x @ problem.beta + rng.normal(size=n)
        ridge = Ridge(alpha=n * problem.ridge, fit_intercept=False)
        first = ridge.fit(x[:, :2], y).coef_
        pull = np.sqrt(n * anchor) * np.eye(3)[:2]
        second = ridge.fit(np.vstack([x, pull]), np.r_[y, pull[:, :2] @ first]).coef_
        return np.sum((np.r_[first, second] - exact) ** 2)

    repeats = 60
    errors = np.array([[squared_error(n) for _ in range(repeats)] for n in (100, 10_000)])
    power = np.diff(np.log(errors.mean(axis=1)))[0] / (2 * np.log(100))
    spread = np.hypot(*errors.std(axis=1) / errors.mean(axis=1)) / (2 * np.log(100))
    assert abs(power + 0.5) < 4 * spread / np.sqrt(repeats) < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_risks_equal_their_block_forms(seed):
    rng = np.random.default_rng(seed)
    problem = theory.random_problem(rng)
    c, sigma, beta = problem.n_content, problem.covariance, problem.beta
    w = rng.normal(size=len(beta))
    proxy = np.linalg.solve(sigma[:c, :c], sigma[:c, c:])
    error = w[:c] - beta[:c] - proxy @ beta[c:]
    floor = beta[c:] @ (sigma[c:, c:] - sigma[c:, :c] @ proxy) @ beta[c:]
    hidden = error @ sigma[:c, :c] @ error + floor
    zeroed = (w - beta)[:c] @ sigma[:c, :c] @ (w - beta)[:c]
    source = (w - beta) @ sigma @ (w - beta)
    for target, expected in [
        ("hidden", hidden),
        ((sigma, beta), hidden),
        ("zeroed", zeroed),
        (theory.Target(sigma[:c, :c], beta[:c]), zeroed),
        (theory.Target(sigma, beta, sees_history=True), source),
        (theory.Mixture(0.2, "zeroed"), 0.2 * zeroed + 0.8 * source),
    ]:
        assert problem.cold_risk(w, target) == pytest.approx(expected)
        simulated, standard_error = theory.simulate_risk(problem, w, target, 20_000, rng)
        assert abs(simulated - expected) < 4.5 * standard_error


def solve_exactly(matrix, vector):
    rows = np.column_stack([matrix, vector])
    for i in range(len(rows)):
        rows[i] = rows[i] / rows[i, i]
        others = np.arange(len(rows)) != i
        rows[others] -= np.outer(rows[others, i], rows[i])
    return rows[:, -1]


def exact_curriculum(problem, anchor, space):
    """The normal equations in rational arithmetic, which does not round."""
    exact, c = np.vectorize(Fraction, otypes=[object]), problem.n_content
    sigma, identity = exact(problem.covariance), exact(np.eye(len(problem.beta)))
    matrix, moments = sigma + Fraction(problem.ridge) * identity, sigma @ exact(problem.beta)
    first = solve_exactly(matrix[:c, :c], moments[:c])
    penalty = Fraction(anchor) * (identity if space == "euclidean" else sigma)[:c, :c]
    matrix[:c, :c] += penalty
    moments[:c] += penalty @ first
    return solve_exactly(matrix, moments).astype(float)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("ridge", [0, 1e-11, 1e-3])
@pytest.mark.parametrize("cause", ["collinear", "scales"])
def test_a_condition_number_of_1e10_keeps_five_digits(cause, ridge, space):
    rng = np.random.default_rng(0)
    for n_content in (1, 2, 3, 4, 5):
        if cause == "collinear":
            rotation = ortho_group.rvs(6, random_state=rng)
            covariance = rotation * np.geomspace(1e-10, 1, 6) @ rotation.T
        else:
            scales = rng.permutation(np.geomspace(1e-5, 1, 6))
            covariance = (0.6 * np.eye(6) + 0.4) * np.outer(scales, scales)
        assert np.linalg.cond(covariance) > 0.99e10
        problem = theory.RidgeProblem(covariance, rng.normal(size=6), n_content, ridge)
        for anchor in (0, 1e-9, 1e-4, 1, 1e6):
            exact = exact_curriculum(problem, anchor, space)
            found = problem.curriculum(anchor, space)
            assert_allclose(found, exact, rtol=0, atol=1e-5 * np.abs(exact).max())


@pytest.mark.parametrize("space", SPACES)
def test_a_ridge_makes_duplicate_features_solvable(space):
    problem = theory.RidgeProblem([[1, 1, 0.5], [1, 1, 0.5], [0.5, 0.5, 1]], [1, 0, 1], 2, 0.1)
    assert_allclose(problem.curriculum(3, space), exact_curriculum(problem, 3, space), atol=1e-9)


def test_later_changes_to_arrays_cannot_reach_the_problem():
    covariance = np.array([[1, 0.5], [0.5, 1]])
    problem = theory.RidgeProblem(covariance, [1, 1], 1)
    covariance[:] = 0
    problem.full()[:] = 0
    assert_allclose(problem.full(), [1.5 / 1.6] * 2)
    with pytest.raises(AttributeError, match="ridge is fixed"):
        problem.ridge = 1


def test_only_numpy_and_scipy_are_imported():
    script = """
import sys
import numpy, scipy.linalg, scipy.optimize, scipy.special
before = set(sys.modules)
import theory
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert set(run.stdout.split()) - {"numpy", "scipy"} == {"theory"}
