"""Each check passes on the real formulas, and fails when one is made wrong."""

import numpy as np
import pytest

import theory
from theory import conditions
from theory.checks import brute_force, suite
from theory.path import AnchorPath
from theory.targets import Risk

CHECKS = {
    "risks": lambda: suite.check_risks(theory.worked_example(), 0),
    "fits": lambda: suite.check_fits(theory.worked_example(), 0),
    "descent": lambda: suite.check_descent(theory.worked_example()),
    "frontier": lambda: suite.check_frontier(theory.worked_example()),
    "conditions": lambda: brute_force.check_conditions(60, 0),
    "counterexamples": lambda: suite.check_counterexamples(0),
}


def fails(check, claim):
    return any(claim in found.claim and not found.agrees for found in CHECKS[check]())


def test_every_claim_holds_with_thousands_of_random_problems():
    claims = theory.verify(seed=1)
    assert [claim for claim in claims if not claim.agrees] == []
    assert max(claim.simulation for claim in claims) >= 2000


def test_the_tolerance_is_the_standard_error():
    assert theory.Claim("", 1, 1.04, 0.01).agrees
    assert not theory.Claim("", 1, 1.05, 0.01).agrees
    assert not theory.Claim("", 1, 1.000001).agrees
    assert not theory.Claim("", np.nan, 1, 0.01).agrees


def test_the_standard_error_is_the_spread_of_repeats():
    problem = theory.worked_example()
    runs = np.array(
        [theory.simulate_risk(problem, problem.full(), rows=500, seed=s) for s in range(300)]
    )
    assert runs[:, 0].std() == pytest.approx(runs[:, 1].mean(), rel=0.15)


def test_a_risk_that_is_three_percent_off(monkeypatch):
    real = Risk.__call__
    monkeypatch.setattr(Risk, "__call__", lambda self, w: 1.03 * real(self, w))
    assert fails("risks", "hidden risk")


def test_an_anchor_counted_twice(monkeypatch):
    real = AnchorPath.progress
    monkeypatch.setattr(AnchorPath, "progress", lambda self, mu: real(self, 2 * mu))
    assert fails("fits", "anchor 2")
    assert fails("conditions", "a given anchor helps")


def test_a_first_stage_that_ignores_the_correlation(monkeypatch):
    monkeypatch.setattr(theory.RidgeProblem, "content_only", lambda self: self.full() * [1, 1, 0])
    assert fails("fits", "stage 1")
    assert fails("fits", "power of n")
    assert fails("descent", "depth 30")


def test_a_descent_that_is_one_step_long(monkeypatch):
    def wrong(problem, depths, steps):
        return theory.depth_curve(problem, depths, steps + 1)

    monkeypatch.setattr(suite, "depth_curve", wrong)
    assert fails("descent", "depth 0")


def test_wrong_derivatives_of_the_risk(monkeypatch):
    real = Risk.half_hessian
    monkeypatch.setattr(Risk, "half_hessian", lambda self: 1.1 * real(self))
    assert fails("frontier", "80% cold")
    assert fails("counterexamples", "drives the label")


@pytest.mark.parametrize(
    ("name", "wrong", "claim"),
    [
        ("helps_for_small_anchor", conditions.helps_along_path, "a small anchor helps"),
        ("helps_along_path", conditions.helps_for_small_anchor, "every anchor helps"),
        ("falls_along_path", conditions.helps_along_path, "risk only falls"),
    ],
)
def test_one_condition_mistaken_for_another(name, wrong, claim, monkeypatch):
    monkeypatch.setattr(conditions, name, wrong)
    assert fails("conditions", claim)


@pytest.mark.parametrize(
    ("field", "claim"),
    [
        ("risk_gap", "exact risk gap"),
        ("risk_gap_bound", "risk bound"),
        ("distance_bound", "distance bound"),
    ],
)
def test_a_finite_anchor_formula_that_is_one_percent_low(field, claim, monkeypatch):
    def wrong(*given):
        real = theory.finite_anchor(*given)
        return real._replace(**{field: 0.99 * getattr(real, field)})

    monkeypatch.setattr(brute_force, "finite_anchor", wrong)
    assert fails("conditions", claim)


def test_calling_every_anchor_safe(monkeypatch):
    def wrong(*given):
        return theory.finite_anchor(*given)._replace(safe_anchor=0)

    monkeypatch.setattr(brute_force, "finite_anchor", wrong)
    assert fails("conditions", "safe anchor")
