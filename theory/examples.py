"""Problems to start from, and a counterexample for each assumption of the guarantee.

The guarantee: with no ridge, the prediction-space anchor, the `hidden` target and Σ_CH·β_H ≠ 0,
every anchor strictly lowers cold risk, and a stronger one lowers it more.
"""

from typing import NamedTuple

import numpy as np

from theory.problem import RidgeProblem
from theory.targets import Mixture, Target, TargetLike


class Counterexample(NamedTuple):
    """With the assumption `dropped` and the others kept, `anchor` does not lower cold risk."""

    dropped: str
    problem: RidgeProblem
    anchor: float
    target: TargetLike = "hidden"
    space: str = "prediction"


def worked_example(ridge: float = 0.1) -> RidgeProblem:
    """Two content features, and a strong history feature that is correlated with both.

    Parameters
    ----------
    ridge : float
        The penalty λ.

    Returns
    -------
    RidgeProblem

    Examples
    --------
    >>> import theory
    >>> theory.worked_example()
    RidgeProblem(2 content, 1 history, ridge=0.1)
    """
    return RidgeProblem([[1, 0.2, 0.6], [0.2, 1, 0.3], [0.6, 0.3, 1]], [0.5, 0.3, 1], 2, ridge)


def two_features(correlation: float, strength: float, ridge: float = 0.1) -> RidgeProblem:
    """A content feature with coefficient 1 and a history feature with coefficient `strength`.

    Parameters
    ----------
    correlation : float
        Between the two features, each of which has variance 1.
    strength : float
        The history feature's coefficient.
    ridge : float
        The penalty λ.

    Returns
    -------
    RidgeProblem

    Examples
    --------
    >>> import theory
    >>> theory.two_features(0.5, 2, ridge=0).content_only().round(2)
    array([2., 0.])
    """
    return RidgeProblem([[1, correlation], [correlation, 1]], [1, strength], 1, ridge)


def random_problem(rng: np.random.Generator, ridge: float = 0.1, size: int = 0) -> RidgeProblem:
    """Correlated features of unequal scale: `size` of them, or else from 2 to 7.

    Parameters
    ----------
    rng : Generator
        The source of the draws.
    ridge : float
        The penalty λ.
    size : int
        The number of features, or 0 to draw it.

    Returns
    -------
    RidgeProblem

    Examples
    --------
    >>> import theory
    >>> len(theory.random_problem(np.random.default_rng(0), size=5).beta)
    5
    """
    size = size or int(rng.integers(2, 8))
    factor = rng.normal(size=(size, size + 2)) * np.exp(rng.normal(0, 0.5, (size, 1)))
    covariance = factor @ factor.T / (size + 2)
    return RidgeProblem(covariance, rng.normal(size=size), int(rng.integers(1, size)), ridge)


def counterexamples() -> list[Counterexample]:
    """Problems that each drop one assumption of the guarantee, and on which an anchor fails.

    Returns
    -------
    list of Counterexample
        One for each assumption of the guarantee.

    Examples
    --------
    >>> import theory
    >>> len(theory.counterexamples())
    6
    """
    plain = two_features(0.6, 1, ridge=0)
    # Two content features of unlike scale, which two history features explain.
    covariance = np.array([[1, 0, 0, -0.5], [0, 25, 4, -2.5], [0, 4, 1, 0], [-0.5, -2.5, 0, 1]])
    skewed = RidgeProblem(covariance, [1, 1, -1, -1], 2, ridge=0)
    return [
        Counterexample("history is correlated with content", two_features(0, 1, ridge=0), np.inf),
        Counterexample("there is no ridge", two_features(-0.3, 0.5, ridge=0.5), np.inf),
        Counterexample("the anchor is in prediction space", skewed, 1.0, space="euclidean"),
        Counterexample("hidden history still drives the label", plain, np.inf, "zeroed"),
        Counterexample(
            "cold rows have the source's covariance",
            plain,
            np.inf,
            Target([[1, 0.1], [0.1, 1]], plain.beta),
        ),
        Counterexample("every scored row is cold", plain, np.inf, Mixture(0.1)),
    ]
