"""How much of the frozen solution's gain survives a finite anchor."""

from typing import NamedTuple

import numpy as np

from theory.change import RiskChange
from theory.inputs import number
from theory.problem import RidgeProblem
from theory.targets import TargetLike


class FiniteAnchor(NamedTuple):
    """A finite anchor beside the frozen solution. ρ is s_max / (s_max + μ).

    Attributes
    ----------
    distance, distance_bound : ‖w_C(μ) − w¹‖ in the anchor's own norm, and its bound ρ·‖d‖.
    risk_gap, risk_gap_bound : R(μ) − R(∞), and the bound 2aρ + bρ² on its size.
    frozen_gain : R(0) − R(∞). The anchor helps exactly when `risk_gap` is under it.
    safe_anchor : every anchor above it strictly helps. Infinite where freezing does not.
    """

    distance: float
    distance_bound: float
    risk_gap: float
    risk_gap_bound: float
    frozen_gain: float
    safe_anchor: float


def finite_anchor(
    problem: RidgeProblem, anchor: float, target: TargetLike = "hidden", space: str = "euclidean"
) -> FiniteAnchor:
    """With u_k = s_k / (s_k + μ) and h = g − G·1, R(μ) − R(∞) = 2·hᵀu + uᵀGu exactly.

    Each u_k is at most ρ, which gives the bound with a = Σ|h_k| and b = Σ|G_kl|.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    anchor : float
        The strength μ, from 0 to infinity.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.
    space : {"euclidean", "prediction"}
        Whether the anchor holds the content weights, or the predictions that they make.

    Returns
    -------
    FiniteAnchor
        How far the weights and the risk are from the frozen ones, with bounds on both.

    Examples
    --------
    >>> import theory
    >>> round(theory.finite_anchor(theory.worked_example(), 1.0).risk_gap, 3)
    0.104
    """
    change = RiskChange(problem, target, space)
    stiffness, c = change.path.stiffness, problem.n_content
    left = stiffness / (stiffness + number("anchor", anchor, np.inf))
    modes = change.path.modes[:, :c]
    # The modes are orthogonal in the anchor's norm.
    weighted = modes if space == "euclidean" else modes @ problem.covariance[:c, :c]
    squares = (modes * weighted).sum(axis=1).clip(min=0)
    lean = change.pull - change.bend.sum(axis=1)
    a, b, rho = np.abs(lean).sum(), np.abs(change.bend).sum(), left.max()
    gain = 2 * change.pull.sum() - change.bend.sum()
    safe = stiffness.max() * ((a + np.sqrt(a**2 + b * gain)) / gain - 1) if gain > 0 else np.inf
    return FiniteAnchor(
        distance=float(np.sqrt(squares @ left**2)),
        distance_bound=float(rho * np.sqrt(squares.sum())),
        risk_gap=float(2 * lean @ left + left @ change.bend @ left),
        risk_gap_bound=float(2 * a * rho + b * rho**2),
        frozen_gain=float(gain),
        safe_anchor=float(max(safe, 0)),
    )
