"""Bad input gets a ValueError that names the cause."""

import numpy as np
import pytest

import theory

GOOD = {"covariance": [[1, 0.5], [0.5, 1]], "beta": [1, 1], "n_content": 1}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"covariance": [[1, 0.5], [0.4, 1]]}, "not symmetric"),
        ({"covariance": [[1e-20, 5e-21], [4e-21, 1e-20]]}, "not symmetric"),
        ({"covariance": [[1, 2], [2, 1]]}, "not positive semidefinite"),
        ({"covariance": [[1, 2], [2, 1]], "ridge": 5}, "not positive semidefinite"),
        ({"covariance": [[1e14, 20e6], [20e6, 1]], "ridge": 1e4}, "not positive semidefinite"),
        ({"covariance": [[1, 1], [1, 1]], "ridge": 0}, "singular and ridge is 0"),
        ({"covariance": np.zeros((2, 2)), "ridge": 0}, "singular and ridge is 0"),
        ({"covariance": [[1, 0], [0, 1e-13]], "ridge": 0}, "badly conditioned"),
        ({"covariance": [[1, 0, 0], [0, 1, 0]]}, "square"),
        ({"covariance": [[1, 0], [0]]}, "regular shape"),
        ({"covariance": [[1, 1j], [-1j, 1]]}, "complex"),
        ({"covariance": [[1, np.nan], [np.nan, 1]]}, r"covariance has NaN .* \[0, 1\]"),
        ({"covariance": [[1]], "beta": [1]}, "a history feature"),
        ({"beta": [1, 1, 1]}, "beta has shape"),
        ({"beta": [1, np.inf]}, "beta has NaN or infinity"),
        ({"beta": [1, 1e200]}, "could overflow"),
        ({"n_content": 0}, "n_content must be from 1"),
        ({"n_content": 2}, "n_content must be from 1"),
        ({"n_content": 0.5}, "whole number"),
        ({"ridge": -1}, "ridge is negative"),
        ({"ridge": np.nan}, "ridge has NaN"),
        ({"ridge": [1, 2]}, "one number"),
        ({"noise": -1}, "noise is negative"),
    ],
)
def test_bad_problems(change, cause):
    with pytest.raises(ValueError, match=cause):
        theory.RidgeProblem(**GOOD | change)


@pytest.mark.parametrize(
    "use",
    [
        theory.RidgeProblem.curriculum,
        theory.helps_at_anchor,
        theory.finite_anchor,
        theory.pareto_curve,
        theory.fit_on_rows,
    ],
)
def test_bad_anchors_and_spaces(use):
    problem = theory.worked_example()
    for anchor, cause in [(-1, "negative"), (-np.inf, "negative"), (np.nan, "NaN"), ("x", "real")]:
        with pytest.raises(ValueError, match=f"anchor .*{cause}"):
            use(problem, anchor)
    with pytest.raises(ValueError, match="space must be"):
        use(problem, 1, space="manhattan")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: p.source_risk([1, 2]), "w has shape"),
        (lambda p: p.cold_risk([1, 2, np.nan]), "w has NaN"),
        (lambda p: p.cold_risk(p.beta, "frozen"), "target must be"),
        (lambda p: p.cold_risk(p.beta, ([[1]], [1])), "target has 1 features"),
        (lambda p: p.cold_risk(p.beta, ([[1, 2], [2, 1]], [1, 1])), "semidefinite"),
        (lambda p: theory.Mixture(1.5), "cold_share is too large"),
        (lambda p: theory.pareto_curve(p, []), "a number in it"),
        (lambda p: theory.pareto_frontier(p, [2]), "cold_share is too large"),
        (lambda p: theory.best_anchor(p, -0.1), "budget is negative"),
        (lambda p: theory.depth_curve(p, [101]), "depth is too large"),
        (lambda p: theory.depth_curve(p, [0.5]), "whole number of steps"),
        (lambda p: theory.depth_curve(p, steps=0), "steps must be"),
        (lambda p: theory.depth_curve(p, steps=10**20), "steps must be"),
        (lambda p: theory.depth_curve(p, learning_rate=2), "never converges"),
        (lambda p: theory.simulate_risk(p, p.beta, rows=1), "rows must be"),
        (lambda p: theory.verify(problems=0), "problems must be"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(theory.worked_example())
