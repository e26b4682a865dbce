"""The conditions the slow way: one linear solve for each anchor of a grid, then look."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from theory import conditions
from theory.checks.claims import Claim
from theory.examples import random_problem
from theory.finite import finite_anchor
from theory.inputs import Floats
from theory.path import SPACES
from theory.problem import RidgeProblem
from theory.targets import Mixture, Target, TargetLike

_COARSE, _FINE = np.geomspace(1e-5, 1e5, 61), np.geomspace(1e-9, 1e8, 5000)


def solve_directly(problem: RidgeProblem, anchors: Floats, space: str) -> Floats:
    """The normal equations at anchor 0, at each of the finite `anchors`, and frozen."""
    c, size = problem.n_content, len(problem.beta)
    matrix = problem.covariance + problem.ridge * np.eye(size)
    moments = problem.covariance @ problem.beta
    first = np.r_[np.linalg.solve(matrix[:c, :c], moments[:c]), np.zeros(size - c)]
    penalty = np.zeros((size, size))
    penalty[:c, :c] = np.eye(c) if space == "euclidean" else problem.covariance[:c, :c]
    systems = matrix + np.r_[0, anchors][:, None, None] * penalty
    # The unknown is w − w¹, so that a large anchor does not swamp the right-hand side.
    rest = moments - matrix @ first
    frozen = np.r_[np.zeros(c), np.linalg.solve(matrix[c:, c:], rest[c:])]
    return first + np.vstack([np.linalg.solve(systems, rest), frozen])


def risk_difference(problem: RidgeProblem, target: TargetLike, new: Floats, old: Floats) -> Floats:
    """R(new) − R(old) as E[(new − old)ᵀx · ((new + old)ᵀx − 2y)], which keeps tiny differences."""
    if isinstance(target, Mixture):
        cold, warm = (risk_difference(problem, part, new, old) for part in (target.cold, "source"))
        return target.cold_share * cold + (1 - target.cold_share) * warm
    world = target if isinstance(target, Target) else problem
    content = np.arange(len(problem.beta)) < problem.n_content
    seen = content | (target.sees_history if isinstance(target, Target) else target == "source")
    beta = world.beta * content if target == "zeroed" else world.beta
    return (((new - old) * seen) @ world.covariance * ((new + old) * seen - 2 * beta)).sum(axis=-1)


def check_conditions(problems: int, seed: int) -> Iterator[Claim]:
    """Each verdict and bound on random problems, of every kind of target, ridge and anchor."""
    rng = np.random.default_rng(seed)
    said, seen, bounded = zip(*(_trial(rng) for _ in range(problems)), strict=True)
    names = "a small anchor helps", "every anchor helps", "risk only falls", "a given anchor helps"
    for name, ours, theirs in zip(names, np.transpose(said), np.transpose(seen), strict=True):
        yield Claim(f"{name} ({theirs.sum():,} do): right verdicts", problems, sum(ours == theirs))
    names = "exact risk gap", "risk bound", "distance bound", "safe anchor"
    for name, held in zip(names, np.transpose(bounded), strict=True):
        yield Claim(f"finite anchor: {name} holds", problems, held.sum())


def _trial(rng: np.random.Generator) -> tuple[list[Any], ...]:
    problem = random_problem(rng, ridge=float(rng.choice([0, 0.1, 1])))
    other = random_problem(rng, size=len(problem.beta))
    own = Target(other.covariance, problem.beta, sees_history=rng.random() < 0.5)
    targets: list[TargetLike] = ["hidden", "hidden", "zeroed", Mixture(rng.random()), own]
    target, space = targets[rng.integers(len(targets))], SPACES[rng.integers(2)]
    anchor = float(10 ** rng.uniform(-2, 2))
    said = [
        conditions.helps_for_small_anchor(problem, target, space).holds,
        conditions.helps_along_path(problem, target, space).holds,
        conditions.falls_along_path(problem, target, space).holds,
    ]
    # A coarse grid can step over a narrow bump, so the fine one has the last word in a dispute.
    for grid in (_COARSE, _FINE):
        path = solve_directly(problem, grid, space)
        change = risk_difference(problem, target, path[1:], path[0])
        steps = risk_difference(problem, target, path[1:], path[:-1])
        if (seen := [change[0] < 0, (change < 0).all(), (steps < 0).all()]) == said:
            break
    full, anchored, frozen = solve_directly(problem, np.array([anchor]), space)
    said.append(conditions.helps_at_anchor(problem, anchor, target, space).holds)
    seen.append(risk_difference(problem, target, anchored, full) < 0)

    finite, c = finite_anchor(problem, anchor, target, space), problem.n_content
    gap, offset = risk_difference(problem, target, anchored, frozen), (anchored - frozen)[:c]
    square = offset @ (offset if space == "euclidean" else problem.covariance[:c, :c] @ offset)
    slack = 1 + 1e-6  # With one content feature the bounds are attained.
    bounded = [
        abs(finite.risk_gap - gap) <= 1e-8 * (1 + abs(gap)),
        abs(gap) <= slack * finite.risk_gap_bound + 1e-12,
        np.sqrt(square) <= slack * finite.distance_bound + 1e-12,
        (change[np.r_[grid, np.inf] > slack * finite.safe_anchor] < 0).all(),
    ]
    return said, seen, bounded
