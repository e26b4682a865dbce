"""When the curriculum strictly lowers cold risk. Each verdict carries what decided it."""

from dataclasses import dataclass

import numpy as np

from theory.change import RiskChange
from theory.inputs import ROUNDING, Floats, number
from theory.problem import RidgeProblem
from theory.targets import TargetLike


@dataclass(frozen=True)
class Verdict:
    """Whether a condition holds, and why.

    Parameters
    ----------
    holds : bool
        The answer, which is also the truth value of the verdict.
    value, quantity, anchor : float, str, float
        The number that decided it, its name, and the anchor at which it was taken.

    Examples
    --------
    >>> import theory
    >>> print(theory.helps_for_small_anchor(theory.worked_example()))
    yes: the slope of cold risk is -0.7913 at anchor 0
    """

    holds: bool
    value: float
    quantity: str
    anchor: float

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        answer = "yes" if self else "no"
        return f"{answer}: {self.quantity} is {self.value:.4g} at anchor {self.anchor:.4g}"


def helps_at_anchor(
    problem: RidgeProblem, anchor: float, target: TargetLike = "hidden", space: str = "euclidean"
) -> Verdict:
    """Is cold risk lower at this anchor than at 0? Exactly when −2·gᵀt + tᵀGt < 0.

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
    Verdict
        True or false, with the quantity that decided it.

    Examples
    --------
    >>> import theory
    >>> theory.helps_at_anchor(theory.worked_example(), 1.0, target="zeroed").holds
    False
    """
    anchor = number("anchor", anchor, np.inf)
    change = RiskChange(problem, target, space)
    t = change.path.progress(anchor)
    value = _total(-2 * change.pull * t, t * (change.bend @ t))
    return Verdict(value < 0, value, "the change in cold risk", anchor)


def helps_for_small_anchor(
    problem: RidgeProblem, target: TargetLike = "hidden", space: str = "euclidean"
) -> Verdict:
    """Does every small enough anchor lower cold risk?

    The slope at 0 decides, which is −2·Σ g_k / s_k. Where it is 0, the second derivative does.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.
    space : {"euclidean", "prediction"}
        Whether the anchor holds the content weights, or the predictions that they make.

    Returns
    -------
    Verdict
        True or false, with the quantity that decided it.

    Examples
    --------
    >>> import theory
    >>> theory.helps_for_small_anchor(theory.worked_example()).holds
    True
    """
    return _near_zero(RiskChange(problem, target, space))


def helps_along_path(
    problem: RidgeProblem, target: TargetLike = "hidden", space: str = "euclidean"
) -> Verdict:
    """Is cold risk lower at every anchor above 0, infinity included, than at 0?

    Decided by the largest Δ / τ on the path, where τ = μ / (middle + μ). Where the answer is no,
    the verdict's anchor is one that fails (0 stands for all that are small enough).

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.
    space : {"euclidean", "prediction"}
        Whether the anchor holds the content weights, or the predictions that they make.

    Returns
    -------
    Verdict
        True or false, with the quantity that decided it.

    Examples
    --------
    >>> import theory
    >>> theory.helps_along_path(theory.worked_example()).holds
    True
    """
    change = RiskChange(problem, target, space)
    positions = change.turns(change.mean_slope)
    values = change.mean_slope(positions)
    worst = _largest(change, positions, values)
    holds = _near_zero(change).holds and bool((values[1:] < 0).all())
    return Verdict(holds, worst[0], "the largest mean slope of cold risk", worst[1])


def falls_along_path(
    problem: RidgeProblem, target: TargetLike = "hidden", space: str = "euclidean"
) -> Verdict:
    """Is a stronger anchor always strictly better? Decided by the largest dΔ / dτ on the path.

    Δ is rational, so it falls strictly if its slope is never positive and not always 0.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.
    space : {"euclidean", "prediction"}
        Whether the anchor holds the content weights, or the predictions that they make.

    Returns
    -------
    Verdict
        True or false, with the quantity that decided it.

    Examples
    --------
    >>> import theory
    >>> theory.falls_along_path(theory.worked_example()).holds
    True
    """
    change = RiskChange(problem, target, space)
    positions = change.turns(change.slope)
    values = change.slope(positions)
    # Where the slope is truly 0, as at the frozen end when stage 1 is the target's optimum,
    # rounding can leave it positive. The risk then rises by next to nothing.
    if values[0] <= 0 < values.max():
        moves = np.diff(change.value(change.turns(change.value)))
        if moves[moves > 0].sum() <= -ROUNDING * moves.sum():
            values = values.clip(max=0)
    worst = _largest(change, positions, values)
    holds = bool(values.max() <= 0 and values.min() < 0)
    return Verdict(holds, worst[0], "the largest slope of cold risk", worst[1])


def _near_zero(change: RiskChange) -> Verdict:
    speed = 1 / change.path.stiffness
    if slope := _total(-2 * change.pull * speed):
        return Verdict(slope < 0, slope, "the slope of cold risk", 0.0)
    second = _total(4 * change.pull * speed**2, 2 * speed * (change.bend @ speed))
    return Verdict(second < 0, second, "the second derivative of cold risk", 0.0)


def _largest(change: RiskChange, positions: Floats, values: Floats) -> tuple[float, float]:
    return float(values.max()), float(change.anchors(positions)[values.argmax()])


def _total(*terms: Floats) -> float:
    """The sum, or 0 where the terms cancel to rounding error."""
    joined = np.concatenate(terms)
    return float(joined.sum()) if abs(joined.sum()) > ROUNDING * np.abs(joined).sum() else 0.0
