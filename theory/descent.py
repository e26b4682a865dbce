"""Staged gradient descent in closed form: the linear twin of a boosted curriculum."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from theory.inputs import Floats, number, sequence, whole
from theory.problem import RidgeProblem
from theory.targets import TargetLike


class DepthCurve(NamedTuple):
    """One entry, or one row of final weights, for each depth."""

    depth: np.ndarray
    source_risk: Floats
    cold_risk: Floats
    weights: Floats
    learning_rate: float


def depth_curve(
    problem: RidgeProblem,
    depths: ArrayLike | None = None,
    steps: int = 100,
    learning_rate: float | None = None,
    target: TargetLike = "hidden",
) -> DepthCurve:
    """From w = 0, take M steps on the content weights and then T − M on all, for each depth M.

    A step is w ← w − η·(A·w − Σβ), with A = Σ + λI, so

        v = (I − (I − η·A_CC)^M)·w¹,    w = w_full + (I − η·A)^(T − M)·((v, 0) − w_full).

    η defaults to a tenth of 1 / A's largest eigenvalue, and `depths` to 101 from 0 to T.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    depths : array of int, optional
        The values of M.
    steps, learning_rate : int, float
        T and η.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.

    Returns
    -------
    DepthCurve
        `depth`, `source_risk`, `cold_risk` and `weights` for each M, and the `learning_rate`.

    Examples
    --------
    >>> import theory
    >>> curve = theory.depth_curve(theory.worked_example(), [0, 100])
    >>> bool(curve.cold_risk[1] < curve.cold_risk[0])
    True
    """
    steps = whole("steps", steps, 1, 10**9)
    if depths is None:
        depths = np.unique(np.linspace(0, steps, 101).round())
    depths = sequence("depth", depths, steps)
    if (depths % 1).any():
        raise ValueError(f"A depth is a whole number of steps; got {depths[depths % 1 > 0][0]:g}.")
    c = problem.n_content
    penalised = problem.covariance + problem.ridge * np.eye(len(problem.beta))
    everything, content = np.linalg.eigh(penalised), np.linalg.eigh(penalised[:c, :c])
    limit = 2 / everything.eigenvalues[-1]
    rate = float(limit / 20) if learning_rate is None else number("learning_rate", learning_rate)
    if not 0 < rate < limit:
        raise ValueError(
            f"learning_rate must be above 0 and under {limit:.4g} (2 / the largest eigenvalue of "
            f"covariance + ridge·I), or the descent never converges; got {rate:g}."
        )

    def descend(start: Floats, goal: Floats, spectrum: Any, counts: Floats) -> Floats:
        values, vectors = spectrum
        covered = 1 - (1 - rate * values) ** counts[:, None]
        return start + ((goal - start) @ vectors * covered) @ vectors.T

    weights = np.zeros((len(depths), len(problem.beta)))
    weights[:, :c] = descend(weights[:, :c], problem.content_only()[:c], content, depths)
    weights = descend(weights, problem.full(), everything, steps - depths)
    risks = problem.source_risk(weights), problem.cold_risk(weights, target)
    return DepthCurve(depths.astype(np.int64), *risks, weights, rate)
