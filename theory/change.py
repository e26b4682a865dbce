"""How a risk changes along the anchor path, and where that change turns or crosses a level."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev

from theory.inputs import Floats
from theory.problem import RidgeProblem
from theory.targets import TargetLike

# The functions searched are rational, with poles only at μ = −s_k. On a piece of the path whose
# anchors differ by a factor of 4 at most, their Chebyshev coefficients fall as 3^-n, so this many
# nodes represent them to rounding error, and no dip or bump can hide between nodes.
_PIECE_RATIO = 4
_NODES = chebyshev.chebpts1(36)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TO_DERIVATIVE = chebyshev.chebder(_TO_SERIES)


class RiskChange:
    """Δ = R(w(μ)) − R(w(0)) = −2·gᵀt + tᵀGt, where t_k = μ / (s_k + μ).

    g is `pull` and G is `bend`. Methods take the position τ = μ / (middle + μ), which maps the
    whole path, with the frozen end, onto [0, 1].
    """

    def __init__(self, problem: RidgeProblem, target: TargetLike, space: str) -> None:
        self.path = path = problem.path(space)
        risk = problem.risk(target)
        self.pull = path.modes @ risk.half_gradient(path.full)
        self.bend = path.modes @ risk.half_hessian() @ path.modes.T
        self._stiffness = path.stiffness / path.middle

    def anchors(self, positions: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self.path.middle * positions / (1 - positions)

    def value(self, positions: Floats) -> Floats:
        return positions * self.mean_slope(positions)

    def mean_slope(self, positions: Floats) -> Floats:
        """Δ / τ: it has the sign of Δ, and does not vanish at τ = 0."""
        rate = self._rate(positions)
        return ((positions[:, None] * rate @ self.bend - 2 * self.pull) * rate).sum(axis=1)

    def slope(self, positions: Floats) -> Floats:
        """dΔ / dτ."""
        rate = self._rate(positions)
        return 2 * ((positions[:, None] * rate @ self.bend - self.pull) * rate**2) @ self._stiffness

    def turns(self, function: Callable[[Floats], Floats]) -> Floats:
        """Rising positions from 0 to 1, between which `function` is monotone."""
        low, high = self._stiffness.min(), self._stiffness.max()
        inner = np.geomspace(low, high, 1 + int(np.ceil(np.log(high / low) / np.log(_PIECE_RATIO))))
        edges = np.concatenate([[0], inner / (1 + inner), [1]])
        found = [edges]
        for start, stop in pairwise(edges):
            middle, half = (start + stop) / 2, (stop - start) / 2
            series = _TO_DERIVATIVE @ function(middle + half * _NODES)
            size = np.abs(series)
            if size[0] < size[1:].sum():  # Otherwise the derivative cannot reach 0.
                roots = chebyshev.chebroots(chebyshev.chebtrim(series, 1e-13 * size.max()))
                inside = (np.abs(roots.real) < 1) & (np.abs(roots.imag) < 1e-3)
                found.append(middle + half * roots.real[inside])
        return np.unique(np.concatenate(found))

    def _rate(self, positions: Floats) -> Floats:
        """t / τ."""
        return 1 / (self._stiffness * (1 - positions[:, None]) + positions[:, None])
