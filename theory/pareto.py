"""Cold risk against source risk: along the anchor path, and at best."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from theory.change import RiskChange
from theory.inputs import ROUNDING, Floats, number, sequence
from theory.problem import RidgeProblem
from theory.targets import TargetLike


class ParetoCurve(NamedTuple):
    """One entry, or one row of weights, for each anchor."""

    anchor: Floats
    source_risk: Floats
    cold_risk: Floats
    weights: Floats


class Frontier(NamedTuple):
    """For each α in `cold_share`, the weights with the least (1 − α)·source + α·cold risk."""

    cold_share: Floats
    source_risk: Floats
    cold_risk: Floats
    weights: Floats


class BestAnchor(NamedTuple):
    anchor: float
    source_risk: float
    cold_risk: float
    weights: Floats


def pareto_curve(
    problem: RidgeProblem,
    anchors: ArrayLike | None = None,
    target: TargetLike = "hidden",
    space: str = "euclidean",
) -> ParetoCurve:
    """Both risks at each anchor; by default at 200 that cover the path from 0 to infinity.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    anchors : array, optional
        The strengths to try.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.
    space : {"euclidean", "prediction"}
        Whether the anchor holds the content weights, or the predictions that they make.

    Returns
    -------
    ParetoCurve
        `anchor`, `source_risk`, `cold_risk` and `weights`, with an entry for each anchor.

    Examples
    --------
    >>> import theory
    >>> theory.pareto_curve(theory.worked_example(), [0, 1]).cold_risk.round(2)
    array([0.99, 0.72])
    """
    anchors = problem.path(space).spread(200) if anchors is None else sequence("anchor", anchors)
    return ParetoCurve(anchors, *_scored(problem, problem.curriculum(anchors, space), target))


def pareto_frontier(
    problem: RidgeProblem, cold_shares: ArrayLike | None = None, target: TargetLike = "hidden"
) -> Frontier:
    """The least cold risk that any weights reach for their source risk. It ignores the ridge.

    Both risks are convex, so minimising their mixtures traces the whole frontier. At each end,
    ties are settled in favour of the other risk.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    cold_shares : array, optional
        The weights α, from 0 to 1, of cold risk in the mixtures to minimise.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.

    Returns
    -------
    Frontier
        `cold_share`, `source_risk`, `cold_risk` and `weights`, with an entry for each α.

    Examples
    --------
    >>> import theory
    >>> theory.pareto_frontier(theory.worked_example(), [0.5]).cold_risk.round(2)
    array([0.66])
    """
    if cold_shares is None:
        cold_shares = np.sin(np.linspace(0, np.pi / 2, 200)) ** 2
    shares = sequence("cold_share", cold_shares, 1)
    risk = problem.risk(target)
    cold = risk.half_hessian()
    # A basis in which both risks are diagonal, without the directions that neither feels.
    scale, vectors = np.linalg.eigh(problem.covariance + cold)
    felt = scale > ROUNDING / 100 * scale[-1]
    basis = vectors[:, felt] / np.sqrt(scale[felt])
    coldness, rotation = np.linalg.eigh(basis.T @ cold @ basis)
    rounding = 1e-15 * scale[-1] / scale[felt].min(initial=np.inf) + ROUNDING
    basis, coldness = (basis @ rotation)[:, coldness > rounding], coldness[coldness > rounding]
    alpha, costly = shares[:, None], coldness < 1 - rounding
    steps = np.ones((len(shares), len(coldness)))
    steps[:, costly] = alpha / ((1 - alpha) * (1 - coldness[costly]) + alpha * coldness[costly])
    weights = problem.beta - steps * (risk.half_gradient(problem.beta) @ basis) @ basis.T
    return Frontier(shares, *_scored(problem, weights, target))


def best_anchor(
    problem: RidgeProblem, budget: float, target: TargetLike = "hidden", space: str = "euclidean"
) -> BestAnchor:
    """The anchor with the least cold risk among those that add at most `budget` to source risk.

    Neither risk need be monotone, so every turning point and every crossing of the budget is
    tried. The answer is 0 where no anchor helps.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    budget : float
        The source risk that the anchor may add.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.
    space : {"euclidean", "prediction"}
        Whether the anchor holds the content weights, or the predictions that they make.

    Returns
    -------
    BestAnchor
        The `anchor`, with its `source_risk`, `cold_risk` and `weights`.

    Examples
    --------
    >>> import theory
    >>> theory.best_anchor(theory.worked_example(), budget=1).anchor
    inf
    """
    budget = number("budget", budget, np.inf)
    source, cold = RiskChange(problem, "source", space), RiskChange(problem, target, space)

    def overspent(position: float) -> float:
        return float(source.value(np.array([position]))[0] - budget)

    crossings = [
        brentq(overspent, start, stop, xtol=1e-300, rtol=1e-15, maxiter=2000)
        for start, stop in pairwise(source.turns(source.value))
        if (overspent(start) > 0) != (overspent(stop) > 0)
    ]
    turns = cold.turns(cold.value)
    positions = np.union1d(turns[source.value(turns) <= budget], crossings)
    values = cold.value(positions)
    # Where the least risk lies at the frozen end, rounding puts a false turn just short of it.
    frozen = positions[-1] == 1 and values[-1] < min(0, (1 - ROUNDING) * values.min())
    anchor = float(cold.anchors(positions)[-1 if frozen else values.argmin()])
    return BestAnchor(anchor, *_scored(problem, problem.curriculum(anchor, space), target))


def _scored(problem: RidgeProblem, weights: Floats, target: TargetLike) -> tuple[Any, Any, Floats]:
    return problem.source_risk(weights), problem.cold_risk(weights, target), weights
