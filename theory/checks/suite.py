"""Every closed form beside its independent check."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from theory.checks.brute_force import check_conditions, risk_difference
from theory.checks.claims import Claim
from theory.checks.sampling import fit_on_rows, simulate_risk
from theory.conditions import helps_at_anchor
from theory.descent import depth_curve
from theory.examples import counterexamples, worked_example
from theory.inputs import Floats, whole
from theory.pareto import pareto_frontier
from theory.path import SPACES
from theory.problem import RidgeProblem
from theory.targets import Mixture, Target, TargetLike

_SAMPLE_SIZES = np.array([400, 1600, 6400])
_REPEATS = 100


def verify(seed: int = 0, problems: int = 2000) -> list[Claim]:
    """Run all checks: on the worked example, and for the conditions on `problems` random ones.

    Parameters
    ----------
    seed : int
        Fixes the draws.
    problems : int
        How many random problems to check the conditions on.

    Returns
    -------
    list of Claim

    Examples
    --------
    >>> import theory
    >>> all(claim.agrees for claim in theory.verify(problems=5))
    True
    """
    seed, problems = whole("seed", seed, 0), whole("problems", problems, 1)
    example = worked_example()
    return [
        *check_risks(example, seed),
        *check_fits(example, seed),
        *check_descent(example),
        *check_frontier(example),
        *check_conditions(problems, seed),
        *check_counterexamples(seed),
    ]


def check_risks(problem: RidgeProblem, seed: int) -> Iterator[Claim]:
    """The risk of given weights, against the mean squared error on drawn rows."""
    rng = np.random.default_rng(seed)
    targets: dict[str, TargetLike] = {
        "source": "source",
        "hidden": "hidden",
        "zeroed": "zeroed",
        "30% cold": Mixture(0.3),
        "shifted": Target(problem.covariance + np.eye(len(problem.beta)), problem.beta[::-1]),
    }
    anchors = [0, 1, np.inf]
    weights = problem.curriculum(anchors)
    for name, target in targets.items():
        exact = problem.cold_risk(weights, target)
        simulated = simulate_risk(problem, weights, target, 400_000, rng)
        for anchor, *values in zip(anchors, exact, *simulated, strict=True):
            yield Claim(f"{name} risk, anchor {anchor:g}", *values)


def check_fits(problem: RidgeProblem, seed: int) -> Iterator[Claim]:
    """Weights against fits on sampled rows, whose error must shrink as n^-1/2."""
    rng = np.random.default_rng(seed)
    anchors = [0, 2, np.inf]
    for space in SPACES:
        exact = np.vstack([problem.content_only(), problem.curriculum(anchors, space)])
        fits = np.array(
            [
                [np.vstack(fit_on_rows(problem, anchors, space, n, rng)) for _ in range(_REPEATS)]
                for n in _SAMPLE_SIZES
            ]
        )
        mean, error = fits[-1].mean(axis=0), fits[-1].std(axis=0, ddof=1) / np.sqrt(_REPEATS)
        for i, name in enumerate(["stage 1", *(f"anchor {anchor:g}" for anchor in anchors)]):
            worst = np.argmax(np.abs(exact[i] - mean[i]) / (error[i] + 1e-12))
            values = exact[i, worst], mean[i, worst], error[i, worst]
            yield Claim(f"{space} fit, {name}: worst weight", *values)
        squares = ((fits - exact) ** 2).sum(axis=(2, 3))
        # The slope of log error on log n, with its standard error by the delta method.
        lever = np.log(_SAMPLE_SIZES) - np.log(_SAMPLE_SIZES).mean()
        lever /= 2 * lever @ lever
        relative = squares.std(axis=1, ddof=1) / squares.mean(axis=1) / np.sqrt(_REPEATS)
        slope, spread = lever @ np.log(squares.mean(axis=1)), np.linalg.norm(lever * relative)
        yield Claim(f"{space} fit: error's power of n", -0.5, slope, float(spread))


def run_descent(problem: RidgeProblem, depth: int, steps: int, learning_rate: float) -> Floats:
    """Staged gradient descent, one step at a time."""
    weights = np.zeros(len(problem.beta))
    for step in range(steps):
        gradient = problem.covariance @ (weights - problem.beta) + problem.ridge * weights
        if step < depth:
            gradient[problem.n_content :] = 0
        weights -= learning_rate * gradient
    return weights


def check_descent(problem: RidgeProblem) -> Iterator[Claim]:
    curve = depth_curve(problem, [0, 30, 90, 100], steps=100)
    for depth, exact in zip(curve.depth, curve.weights, strict=True):
        run = run_descent(problem, depth, 100, curve.learning_rate)
        worst = np.argmax(np.abs(exact - run))
        yield Claim(f"descent, depth {depth} of 100: worst weight", exact[worst], run[worst])


def check_frontier(problem: RidgeProblem) -> Iterator[Claim]:
    """The frontier against a general optimiser that searches all weight vectors."""
    zero = np.zeros(len(problem.beta))

    def loss(weights: Floats, mixture: Mixture) -> Floats:
        return risk_difference(problem, mixture, weights, zero)

    frontier = pareto_frontier(problem, [0.2, 0.8])
    for share, weights in zip(frontier.cold_share, frontier.weights, strict=True):
        mixture = Mixture(share)
        found = minimize(loss, zero, (mixture,), jac="3-point", tol=1e-9)
        exact = float(loss(weights, mixture))
        yield Claim(f"frontier, {share:.0%} cold: least risk less w = 0's", exact, found.fun)


def check_counterexamples(seed: int) -> Iterator[Claim]:
    """The change in cold risk in each counterexample, over batches of drawn rows."""
    rng = np.random.default_rng(seed)
    for dropped, problem, anchor, target, space in counterexamples():
        pair = problem.curriculum([0, anchor], space)
        risks = [simulate_risk(problem, pair, target, 4000, rng)[0] for _ in range(_REPEATS)]
        changes = np.diff(risks)
        exact = helps_at_anchor(problem, anchor, target, space).value
        error = changes.std(ddof=1) / np.sqrt(_REPEATS)
        yield Claim(f"risk added unless {dropped}", exact, changes.mean(), error)
