"""Pareto curves, the frontier, the best anchor and the depth path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import theory
from theory.checks.brute_force import solve_directly
from theory.checks.suite import run_descent
from theory.path import SPACES


@pytest.mark.parametrize("space", SPACES)
def test_one_decomposition_serves_a_thousand_anchors(space, monkeypatch):
    problem = theory.random_problem(np.random.default_rng(0), size=500)
    anchors = np.geomspace(1e-3, 1e3, 1000)
    calls = []

    def count(home, name):
        real = getattr(home, name)
        monkeypatch.setattr(home, name, lambda *given: calls.append(name) or real(*given))

    count(np.linalg, "eigh")
    count(np.linalg, "solve")
    count(theory.path, "eigh")
    curve = theory.pareto_curve(problem, anchors, space=space)
    theory.pareto_curve(problem, anchors, "zeroed", space)
    assert calls == ["solve", "eigh"]
    direct = solve_directly(problem, anchors[::999], space)[1:-1]
    assert_allclose(curve.weights[::999], direct, atol=1e-8)
    assert_allclose(curve.cold_risk[::999], [problem.cold_risk(w) for w in direct])


@pytest.mark.parametrize("seed", range(6))
def test_the_frontier_is_what_an_optimiser_finds(seed):
    problem = theory.random_problem(np.random.default_rng(seed))
    target = ["hidden", "zeroed", theory.Mixture(0.5)][seed % 3]
    frontier = theory.pareto_frontier(problem, [0, 0.3, 1], target)
    for share, source, cold, _ in zip(*frontier, strict=True):
        mixture = theory.Mixture(share, target)
        found = minimize(problem.cold_risk, 0 * problem.beta, (mixture,), jac="3-point", tol=1e-9)
        assert (1 - share) * source + share * cold == pytest.approx(found.fun, abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_with_no_ridge_the_prediction_anchor_traces_the_frontier(seed):
    problem = theory.random_problem(np.random.default_rng(seed), ridge=0)
    anchors = np.array([0, 0.1, 1, 10])
    frontier = theory.pareto_frontier(problem, [*anchors / (1 + anchors), 1])
    assert_allclose(
        frontier.weights, problem.curriculum([*anchors, np.inf], "prediction"), atol=1e-8
    )


@pytest.mark.parametrize("space", SPACES)
def test_no_anchor_on_a_fine_grid_beats_the_best(space):
    rng = np.random.default_rng(0)
    for _ in range(40):
        problem = theory.random_problem(rng, ridge=rng.choice([0, 0.1, 1]))
        target = ["hidden", "zeroed", theory.Mixture(0.4)][rng.integers(3)]
        grid = solve_directly(problem, np.geomspace(1e-5, 1e5, 1000), space)
        price = problem.source_risk(grid) - problem.source_risk(grid[0])
        budget = rng.uniform(0, 1.3) * abs(price.max())
        best = theory.best_anchor(problem, budget, target, space)
        assert best.source_risk <= problem.source_risk(grid[0]) + budget + 1e-10
        assert best.cold_risk <= problem.cold_risk(grid[price <= budget], target).min() + 1e-10


def test_the_ends_of_the_budget():
    problem = theory.worked_example(ridge=0)
    assert theory.best_anchor(problem, 0).anchor == pytest.approx(0, abs=1e-9)
    assert theory.best_anchor(problem, np.inf).anchor == np.inf
    assert theory.best_anchor(problem, np.inf, "zeroed").anchor == 0


@pytest.mark.parametrize("seed", range(6))
def test_the_depth_path_is_the_descent_run(seed):
    rng = np.random.default_rng(seed)
    problem = theory.random_problem(rng, ridge=rng.choice([0, 0.1]))
    # Up to the limit of stability, where the steps overshoot and alternate.
    rate = (0.2, 1, 1.9)[seed % 3] / (np.linalg.norm(problem.covariance, 2) + problem.ridge)
    curve = theory.depth_curve(problem, [0, 1, 17, 40], steps=40, learning_rate=rate)
    assert_allclose(
        curve.weights, [run_descent(problem, m, 40, rate) for m in curve.depth], atol=1e-10
    )


def test_content_is_starved_at_depth_zero_until_the_descent_converges():
    problem = theory.worked_example()
    curve = theory.depth_curve(problem, range(0, 101, 10))
    assert curve.weights[0, 0] < 0.6 * curve.weights[-1, 0]
    assert (np.diff(curve.cold_risk) < 0).all() and (np.diff(curve.source_risk) > 0).all()
    long = theory.depth_curve(problem, [0, 5000, 10_000], steps=10_000)
    assert_allclose(long.weights, [problem.full(), problem.full(), problem.content_only()])
