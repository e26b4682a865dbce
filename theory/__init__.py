"""Closed-form Gaussian ridge theory of the curriculum. Needs only numpy and scipy."""

from theory.checks.claims import Claim
from theory.checks.sampling import fit_on_rows, simulate_risk
from theory.checks.suite import verify
from theory.conditions import (
    Verdict,
    falls_along_path,
    helps_along_path,
    helps_at_anchor,
    helps_for_small_anchor,
)
from theory.descent import depth_curve
from theory.examples import counterexamples, random_problem, two_features, worked_example
from theory.finite import finite_anchor
from theory.pareto import best_anchor, pareto_curve, pareto_frontier
from theory.problem import RidgeProblem
from theory.targets import Mixture, Target

__all__ = [
    "Claim",
    "Mixture",
    "RidgeProblem",
    "Target",
    "Verdict",
    "best_anchor",
    "counterexamples",
    "depth_curve",
    "falls_along_path",
    "finite_anchor",
    "fit_on_rows",
    "helps_along_path",
    "helps_at_anchor",
    "helps_for_small_anchor",
    "pareto_curve",
    "pareto_frontier",
    "random_problem",
    "simulate_risk",
    "two_features",
    "verify",
    "worked_example",
]
