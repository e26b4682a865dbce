"""Gaussian ridge regression with content and history features: solutions and risks."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_solve

from theory.estimation import estimate
from theory.inputs import ROUNDING, Floats, finite, gaussian, non_negative, number, whole
from theory.path import SPACES, AnchorPath
from theory.shrinkage import Evidence
from theory.targets import Risk, TargetLike

# Weights lose about log10(condition) of their 16 digits.
MAX_CONDITION = 1e11


class RidgeProblem:
    """x = (x_C, x_H) ~ N(0, Σ) and y = βᵀx + ε, fitted by minimising E(y − wᵀx)² + λ‖w‖².

    Attributes
    ----------
    covariance, beta : Σ and β.
    n_content : the first `n_content` features are content; the rest are history (exposure).
    ridge : λ.
    noise : the variance of ε. Risks are the excess over it, so only simulations use it.
    columns : for a problem made by `from_data`, the table's column behind each weight.
    """

    def __init__(
        self, covariance: Any, beta: Any, n_content: int, ridge: float = 0.1, noise: float = 1.0
    ) -> None:
        self.covariance, self.beta, eigenvalues = gaussian(covariance, beta)
        if len(self.beta) < 2:
            raise ValueError("A problem needs a content feature and a history feature; got one.")
        self.n_content = whole("n_content", n_content, 1, len(self.beta) - 1)
        self.ridge, self.noise = number("ridge", ridge), number("noise", noise)
        self.columns: tuple[Any, ...] = tuple(range(len(self.beta)))
        self.evidence: Evidence | None = None
        self._paths: dict[str, AnchorPath] = {}
        low, high = eigenvalues[[0, -1]] + self.ridge
        if low <= high / MAX_CONDITION:
            if self.ridge == 0 and low <= 1e-15 * high:
                raise ValueError(
                    "covariance is singular and ridge is 0, so there is no single solution. "
                    "Set a ridge above 0, or drop the features that others determine."
                )
            raise ValueError(
                f"covariance + ridge·I is badly conditioned (eigenvalues from {low:.3g} to "
                f"{high:.3g}, a ratio over {MAX_CONDITION:.0e}), so results would be inaccurate. "
                "Standardise the features, or raise the ridge."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and name not in ("columns", "evidence"):
            raise AttributeError(
                f"{name} is fixed, since solutions are cached. Make a new problem."
            )
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        history = len(self.beta) - self.n_content
        return f"RidgeProblem({self.n_content} content, {history} history, ridge={self.ridge:g})"

    @classmethod
    def from_data(
        cls,
        X: Any,
        y: Any,
        exposure: Any,
        *,
        qid: Any = None,
        ridge: float = 0.1,
        scale: str = "standard",
        shrink: bool = True,
    ) -> "RidgeProblem":
        """Estimate the problem from a table of finite numbers.

        `exposure` holds column names or 0-based positions. Those columns move to the end, and
        `.columns` gives the new order. Features and label are centred, within each query if
        `qid` is given, since a ranking ignores what a query's rows share. `scale` is "standard"
        (unit variance), "rank" (normal scores first: like trees, it sees only each feature's
        order) or "none".
        """
        found = estimate(X, y, exposure, qid, scale, shrink)
        problem = cls(found.covariance, found.beta, found.n_content, ridge, found.noise)
        problem.columns, problem.evidence = found.columns, found.evidence
        return problem

    def full(self) -> Floats:
        """Ridge on every feature: (Σ + λI)·w = Σβ."""
        return self._full.copy()

    def content_only(self) -> Floats:
        """Stage 1, with zeros for history: (Σ_CC + λI)·w¹ = Σ_CC·β_C + Σ_CH·β_H."""
        weights = np.zeros(len(self.beta))
        weights[: self.n_content] = self._full[: self.n_content] - self._gap
        return weights

    def curriculum(self, anchor: Any = 1.0, space: str = "euclidean") -> Floats:
        """Stage 2: ridge with the added penalty μ·(w_C − w¹)ᵀN(w_C − w¹), where μ is `anchor`.

        N is I, or Σ_CC with `space="prediction"`. Anchor 0 gives `full()`, and infinity freezes
        the content weights. An array of anchors gives a row of weights for each.
        """
        return self.path(space).weights(non_negative("anchor", anchor))

    def source_risk(self, w: Any) -> Any:
        """(w − β)ᵀΣ(w − β), for one weight vector or for each row of several."""
        return self.cold_risk(w, "source")

    def cold_risk(self, w: Any, target: TargetLike = "hidden") -> Any:
        """Squared error over the noise on rows that are scored with x_H = 0.

        Under "hidden", y still depends on the unseen x_H; under "zeroed", x_H is 0 in y too.
        `target` may also be a `Target`, a `(covariance, beta)` pair or a `Mixture`.
        """
        weights = finite("w", w)
        if weights.shape[-1:] != self.beta.shape:
            raise ValueError(
                f"w has shape {weights.shape}, but there are {len(self.beta)} features. "
                "Give a weight for each, history included."
            )
        risk = self.risk(target)(weights)
        return float(risk) if weights.ndim == 1 else risk

    def risk(self, target: TargetLike) -> Risk:
        """The risk on `target` as a function of the weights, with its derivatives."""
        return Risk(target, self.covariance, self.beta, self.n_content)

    def path(self, space: str = "euclidean") -> AnchorPath:
        """The decomposition behind `curriculum`, made once for each space."""
        if space not in SPACES:
            raise ValueError(f"space must be 'euclidean' or 'prediction'; got {space!r}.")
        if space not in self._paths:
            self._paths[space] = AnchorPath.solve(
                self.covariance, self.ridge, self._full, self._gap, space
            )
        return self._paths[space]

    @cached_property
    def _factor(self) -> Floats:
        """Upper Cholesky factor of Σ + λI. Its leading block is that of Σ_CC + λI."""
        # numpy's, as in the path: scipy's BLAS has its own threads, which spin against numpy's.
        penalised = self.covariance + self.ridge * np.eye(len(self.beta))
        return np.linalg.cholesky(penalised).T.astype(np.float64)

    @cached_property
    def _full(self) -> Floats:
        # Solving for the smaller of w and β − w loses the least, and gives exactly β at λ = 0.
        if self.ridge > self.covariance.diagonal().max():
            return cho_solve((self._factor, False), self.covariance @ self.beta)
        return self.beta - self.ridge * cho_solve((self._factor, False), self.beta)

    @cached_property
    def _gap(self) -> Floats:
        """d = w_C^full − w¹ = −(Σ_CC + λI)⁻¹·Σ_CH·w_H^full."""
        c = self.n_content
        cross, history = self.covariance[:c, c:], self._full[c:]
        taken = cross @ history
        # What cancels to rounding error must not pass for a strict gain.
        taken[np.abs(taken) <= ROUNDING / 100 * (np.abs(cross) @ np.abs(history))] = 0
        return -cho_solve((self._factor[:c, :c], False), taken)
