"""The populations that weights are scored on, and the risk on each."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from theory.inputs import Floats, gaussian, number


class Target:
    """Rows x ~ N(0, covariance) with y = betaᵀx + noise, scored with their history set to 0.

    Parameters
    ----------
    covariance, beta : array
        Both cover every feature, or the content features alone.
    sees_history : bool
        Let the rows keep their history, which makes this an ordinary shift of distribution.

    Examples
    --------
    >>> import theory
    >>> target = theory.Target([[1, 0], [0, 1]], beta=[1, 2])
    >>> theory.worked_example().cold_risk([0, 0, 0], target)
    5.0
    """

    def __init__(
        self, covariance: ArrayLike, beta: ArrayLike, *, sees_history: bool = False
    ) -> None:
        self.covariance, self.beta, _ = gaussian(covariance, beta)
        self.sees_history = sees_history


@dataclass(frozen=True)
class Mixture:
    """Traffic in which `cold_share` of the rows come from `cold`, and the rest from the source.

    Parameters
    ----------
    cold_share : float
        From 0 to 1.
    cold : str or Target
        The cold rows.

    Examples
    --------
    >>> import theory
    >>> problem = theory.worked_example()
    >>> round(problem.cold_risk(problem.full(), theory.Mixture(0.5)), 3)
    0.501
    """

    cold_share: float
    cold: TargetLike = "hidden"

    def __post_init__(self) -> None:
        object.__setattr__(self, "cold_share", number("cold_share", self.cold_share, 1))


TargetLike = str | Target | Mixture | tuple[Any, Any]


class _Part(NamedTuple):
    """A population. The model sees its first `seen` features."""

    share: float
    covariance: Floats
    beta: Floats
    seen: int

    def error(self, weights: Floats) -> Floats:
        error = np.broadcast_to(-self.beta, (*weights.shape[:-1], len(self.beta))).copy()
        error[..., : self.seen] += weights[..., : self.seen]
        return error


class Risk:
    """Excess squared error on a target, a convex quadratic in the weights.

    Each population adds share · eᵀΣe, where e is the weights on what the model sees, less beta.
    """

    def __init__(self, target: TargetLike, covariance: Floats, beta: Floats, n_content: int):
        self._size = len(beta)
        self._parts = _parts(target, _Part(1.0, covariance, beta, len(beta)), n_content)

    def __call__(self, weights: Floats) -> Any:
        total: Any = 0.0
        for part in self._parts:
            error = part.error(weights)
            total += part.share * np.einsum("...i,...i", error @ part.covariance, error)
        return np.maximum(total, 0)

    def half_gradient(self, weights: Floats) -> Floats:
        total = np.zeros(self._size)
        for part in self._parts:
            total[: part.seen] += part.share * (part.covariance[: part.seen] @ part.error(weights))
        return total

    def half_hessian(self) -> Floats:
        total = np.zeros((self._size, self._size))
        for share, covariance, _, seen in self._parts:
            total[:seen, :seen] += share * covariance[:seen, :seen]
        return total


def _parts(target: TargetLike, source: _Part, n_content: int) -> list[_Part]:
    if isinstance(target, Mixture):
        cold = _parts(target.cold, source, n_content)
        warm = source._replace(share=1 - target.cold_share)
        return [warm, *(part._replace(share=part.share * target.cold_share) for part in cold)]
    if isinstance(target, tuple) and len(target) == 2:
        target = Target(*target)
    if isinstance(target, Target):
        size = len(target.beta)
        if size not in (n_content, source.seen):
            raise ValueError(
                f"The target has {size} features. Give all {source.seen} of the problem's, "
                f"or its {n_content} content features alone."
            )
        return [
            _Part(1.0, target.covariance, target.beta, size if target.sees_history else n_content)
        ]
    content = slice(n_content)
    named = {
        "source": source,
        "hidden": source._replace(seen=n_content),
        "zeroed": _Part(1.0, source.covariance[content, content], source.beta[content], n_content),
    }
    if not isinstance(target, str) or target not in named:
        raise ValueError(
            "target must be 'hidden', 'zeroed', 'source', a Target, a Mixture or a "
            f"(covariance, beta) pair; got {target!r}."
        )
    return [named[target]]
