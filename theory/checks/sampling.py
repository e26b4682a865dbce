"""The experiment itself: draw rows, fit on them, and score. No closed form is used here."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theory.inputs import Floats, sequence, whole
from theory.problem import RidgeProblem
from theory.targets import Mixture, Target, TargetLike

_BLOCK_CELLS = 2_000_000


def simulate_risk(
    problem: RidgeProblem,
    w: ArrayLike,
    target: TargetLike = "hidden",
    rows: int = 100_000,
    seed: int | np.random.Generator = 0,
) -> tuple[Any, Any]:
    """Monte Carlo excess risk and its standard error, for one weight vector or a row of each.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    w : array of shape (n_features,) or (n, n_features)
        One weight vector, or a row for each of several.
    target : {"hidden", "zeroed", "source"}, Target or Mixture
        The rows on which cold risk is measured.
    rows : int
        How many rows to draw.
    seed : int or Generator
        Fixes the draws.

    Returns
    -------
    risk, standard_error : float or array

    Examples
    --------
    >>> import theory
    >>> problem = theory.worked_example()
    >>> risk, error = theory.simulate_risk(problem, problem.full())
    >>> bool(abs(risk - problem.cold_risk(problem.full())) < 4 * error)
    True
    """
    problem.cold_risk(w, target)  # Only to refuse what it refuses.
    weights, rng = np.asarray(w, dtype=float), np.random.default_rng(seed)
    rows = whole("rows", rows, 2)
    block = max(1, _BLOCK_CELLS // (len(problem.beta) + weights.size // len(problem.beta)))
    total = squares = 0.0
    for start in range(0, rows, block):
        seen, signal = _draw(problem, target, min(block, rows - start), rng)
        noise = rng.normal(0, np.sqrt(problem.noise), len(signal))
        excess = (signal + noise - weights @ seen.T) ** 2 - noise**2
        total, squares = total + excess.sum(axis=-1), squares + (excess**2).sum(axis=-1)
    mean = total / rows
    return mean, np.sqrt(np.maximum(squares / rows - mean**2, 0) / (rows - 1))


def fit_on_rows(
    problem: RidgeProblem,
    anchors: ArrayLike,
    space: str = "euclidean",
    rows: int = 10_000,
    seed: int | np.random.Generator = 0,
) -> tuple[Floats, Floats]:
    """Both stages fitted on one sample: stage 1's weights, and a row of stage 2's per anchor.

    Penalties are added as extra rows, and a general least-squares solver does the rest.

    Parameters
    ----------
    problem : RidgeProblem
        The training distribution and its ridge.
    anchors : array
        The strengths to fit stage 2 with.
    space : {"euclidean", "prediction"}
        Whether the anchor holds the content weights, or the predictions that they make.
    rows : int
        How many rows to draw.
    seed : int or Generator
        Fixes the draws.

    Returns
    -------
    first : array of shape (n_features,)
    second : array of shape (n_anchors, n_features)

    Examples
    --------
    >>> import theory
    >>> problem = theory.worked_example()
    >>> np.allclose(theory.fit_on_rows(problem, [1])[1], problem.curriculum(1), atol=0.05)
    True
    """
    problem.path(space)  # Only to refuse what it refuses.
    c, size = problem.n_content, len(problem.beta)
    rows, rng = whole("rows", rows, size + 1), np.random.default_rng(seed)
    x, signal = _draw(problem, "source", rows, rng)
    y = signal + rng.normal(0, np.sqrt(problem.noise), rows)
    # Rotating the rows changes no sum of squares, and leaves only size + 1 that are not 0.
    rotated = np.linalg.qr(np.column_stack([x, y]), mode="r") / np.sqrt(rows)
    x, y = rotated[:, :-1], rotated[:, -1]

    def fit(design: Floats, labels: Floats) -> Floats:
        shrink = np.sqrt(problem.ridge) * np.eye(design.shape[1])
        return np.linalg.lstsq(np.vstack([design, shrink]), np.r_[labels, np.zeros(len(shrink))])[0]

    first = fit(x[:, :c], y)
    held = np.eye(size)[:c] if space == "euclidean" else x * (np.arange(size) < c)

    def second(anchor: float) -> Floats:
        if np.isinf(anchor):
            return np.r_[first, fit(x[:, c:], y - x[:, :c] @ first)]
        pull = np.sqrt(anchor) * held
        return fit(np.vstack([x, pull]), np.r_[y, pull[:, :c] @ first])

    stage_two = np.array([second(anchor) for anchor in sequence("anchor", anchors)])
    return np.r_[first, np.zeros(size - c)], stage_two


def _draw(
    problem: RidgeProblem, target: TargetLike, rows: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The features as the model sees them, and the label before its noise."""
    if isinstance(target, Mixture):
        cold = rng.binomial(rows, target.cold_share)
        parts = _draw(problem, target.cold, cold, rng), _draw(problem, "source", rows - cold, rng)
        return np.vstack([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
    if isinstance(target, tuple):
        target = Target(*target)
    world = target if isinstance(target, Target) else problem
    x = rng.multivariate_normal(
        np.zeros(len(world.beta)), world.covariance, rows, method="eigh", check_valid="ignore"
    )
    if target == "zeroed":
        x[:, problem.n_content :] = 0
    signal = x @ world.beta
    if not (target.sees_history if isinstance(target, Target) else target == "source"):
        x[:, problem.n_content :] = 0
    return np.pad(x, ((0, 0), (0, len(problem.beta) - x.shape[1]))), signal
