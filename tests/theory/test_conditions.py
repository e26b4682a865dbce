"""The guarantee, its counterexamples, and the edges that random problems never reach."""

import numpy as np
import pytest
from scipy.stats import ortho_group

import theory
from theory.checks.brute_force import risk_difference, solve_directly
from theory.path import SPACES

PATH_CONDITIONS = theory.helps_for_small_anchor, theory.helps_along_path, theory.falls_along_path


def test_the_guarantee_and_its_exact_gain():
    rng = np.random.default_rng(0)
    for _ in range(50):
        problem = theory.random_problem(rng, ridge=0)
        assert all(holds(problem, space="prediction") for holds in PATH_CONDITIONS)
        c = problem.n_content
        taken = problem.covariance[:c, c:] @ problem.beta[c:]
        gain = taken @ np.linalg.solve(problem.covariance[:c, :c], taken)
        for space in SPACES:
            assert theory.helps_at_anchor(problem, np.inf, space=space).value == pytest.approx(
                -gain
            )
            assert not theory.helps_at_anchor(problem, 10 ** rng.uniform(-3, 3), "zeroed", space)


def test_rounding_at_a_condition_number_of_1e10_does_not_pass_for_a_rise():
    rng = np.random.default_rng(0)
    for _ in range(200):
        rotation = ortho_group.rvs(6, random_state=rng)
        covariance = rotation * np.geomspace(1e-10, 1, 6) @ rotation.T
        problem = theory.RidgeProblem(covariance, rng.normal(size=6), 2, ridge=0)
        assert theory.falls_along_path(problem, space="prediction")


@pytest.mark.parametrize("case", theory.counterexamples(), ids=lambda case: case.dropped)
def test_each_counterexample_drops_one_assumption_and_loses_the_gain(case):
    _, problem, anchor, target, space = case
    c = problem.n_content
    kept = [
        problem.ridge == 0,
        space == "prediction",
        target == "hidden",
        (problem.covariance[:c, c:] @ problem.beta[c:]).any(),
    ]
    assert sum(kept) == 3
    full, anchored, _ = solve_directly(problem, np.array([min(anchor, 1e12)]), space)
    verdict = theory.helps_at_anchor(problem, anchor, target, space)
    assert not verdict
    assert verdict.value == pytest.approx(risk_difference(problem, target, anchored, full))


def test_the_slope_is_the_derivative_of_the_risk():
    problem, step = theory.worked_example(), 1e-7
    before, after = problem.cold_risk(solve_directly(problem, np.array([step]), "euclidean")[:2])
    verdict = theory.helps_for_small_anchor(problem)
    assert verdict.value == pytest.approx((after - before) / step, rel=1e-5)
    assert str(verdict).startswith("yes: the slope of cold risk is -0.79")


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(
    "problem",
    [
        theory.two_features(0, 1),
        theory.two_features(0.5, 0, ridge=0),
        # 0.1·3 − 0.3·1 is 0, but not in floating point.
        theory.RidgeProblem([[1, 0.1, 0.3], [0.1, 1, 0], [0.3, 0, 1]], [1, 3, -1], 1, ridge=0),
    ],
)
def test_no_change_is_not_a_strict_gain(problem, space):
    assert not any(holds(problem, space=space) for holds in PATH_CONDITIONS)
    assert not theory.helps_at_anchor(problem, 1, space=space)
    assert theory.best_anchor(problem, 1, space=space).anchor == 0
    assert theory.finite_anchor(problem, 1, space=space).safe_anchor == np.inf


def test_a_zero_slope_is_decided_by_the_second_derivative():
    verdict = theory.helps_for_small_anchor(theory.worked_example(ridge=0), "zeroed")
    assert not verdict and verdict.value > 0 and "second derivative" in verdict.quantity


def test_a_failed_path_names_an_anchor_that_hurts():
    rng, failures = np.random.default_rng(0), 0
    for _ in range(100):
        problem, target = theory.random_problem(rng), theory.Mixture(0.4)
        if not (verdict := theory.helps_along_path(problem, target)):
            anchor = np.clip([verdict.anchor], 1e-7, 1e12)
            full, anchored, _ = solve_directly(problem, anchor, "euclidean")
            assert risk_difference(problem, target, anchored, full) > 0
            failures += 1
    assert failures > 10


def test_a_finite_anchor_nears_the_frozen_one_as_one_over_the_anchor():
    problem = theory.worked_example()
    near, nearer, frozen = (theory.finite_anchor(problem, mu) for mu in (1e4, 1e5, np.inf))
    assert near.distance / nearer.distance == pytest.approx(10, rel=1e-3)
    assert frozen.distance == frozen.risk_gap == frozen.risk_gap_bound == 0
    at_one = theory.finite_anchor(problem, 1)
    assert at_one.risk_gap == pytest.approx(0.720377 - 0.616412, abs=2e-6)
    assert at_one.frozen_gain == pytest.approx(0.994552 - 0.616412, abs=2e-6)
    expected = np.hypot(0.970940 - 0.766724, 0.459829 - 0.373037)
    assert at_one.distance == pytest.approx(expected, abs=2e-6)
