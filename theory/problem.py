"""Gaussian ridge regression with content and history features: solutions and risks."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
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

    Parameters
    ----------
    covariance, beta : array
        Σ and β.
    n_content : int
        The first `n_content` features are content. The rest are history (exposure).
    ridge : float
        The penalty λ.
    noise : float
        The variance of ε. Risks are the excess over it, so only simulations use it.

    Attributes
    ----------
    columns, evidence
        From `from_data`: the column behind each weight, and the tests that β passed or failed.

    Examples
    --------
    >>> import theory
    >>> problem = theory.RidgeProblem([[1, 0.6], [0.6, 1]], [1, 1], n_content=1, ridge=0)
    >>> problem.full(), problem.curriculum(1.0).round(2)
    (array([1., 1.]), array([1.37, 0.78]))
    """

    def __init__(
        self,
        covariance: ArrayLike,
        beta: ArrayLike,
        n_content: int,
        ridge: float = 0.1,
        noise: float = 1.0,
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
        X: ArrayLike,
        y: ArrayLike,
        exposure: str | int | Iterable[str | int],
        *,
        qid: ArrayLike | None = None,
        ridge: float = 0.1,
        scale: str = "standard",
        shrink: bool = True,
    ) -> RidgeProblem:
        """Estimate the problem from a table.

        Parameters
        ----------
        X, y : table and array
            Finite features, and a label for each row.
        exposure : list
            Column names or 0-based positions. They move to the end; `.columns` has the order.
        qid : array, optional
            Centre within each query, since a ranking ignores what a query's rows share.
        ridge : float
            The penalty λ.
        scale : {"standard", "rank", "none"}
            Unit variance; normal scores first, which like trees see only order; or as given.
        shrink : bool
            Set the coefficients of history, or all of them, to 0 unless the rows show an effect
            (see `.evidence`), and shrink the rest by cross-validation. False is least squares.

        Returns
        -------
        RidgeProblem

        Examples
        --------
        >>> import theory
        >>> a, b, clicks, noise = np.random.default_rng(0).normal(size=(4, 5000))
        >>> X = np.column_stack([clicks, a, b])
        >>> theory.RidgeProblem.from_data(X, a + 2 * b + noise, exposure=[0]).beta.round(1)
        array([1., 2., 0.])
        """
        found = estimate(X, y, exposure, qid, scale, shrink)
        problem = cls(found.covariance, found.beta, found.n_content, ridge, found.noise)
        problem.columns, problem.evidence = found.columns, found.evidence
        return problem

    def full(self) -> Floats:
        """Ridge on every feature: (Σ + λI)·w = Σβ.

        Returns
        -------
        array of shape (n_features,)

        Examples
        --------
        >>> import theory
        >>> theory.worked_example().full().round(2)
        array([0.51, 0.3 , 0.91])
        """
        return self._full.copy()

    def content_only(self) -> Floats:
        """Stage 1, with zeros for history: (Σ_CC + λI)·w¹ = Σ_CC·β_C + Σ_CH·β_H.

        Returns
        -------
        array of shape (n_features,)

        Examples
        --------
        >>> import theory
        >>> theory.worked_example().content_only().round(2)
        array([0.97, 0.46, 0.  ])
        """
        weights = np.zeros(len(self.beta))
        weights[: self.n_content] = self._full[: self.n_content] - self._gap
        return weights

    def curriculum(self, anchor: ArrayLike = 1.0, space: str = "euclidean") -> Floats:
        """Stage 2: ridge with the added penalty μ·(w_C − w¹)ᵀN(w_C − w¹), where μ is `anchor`.

        Parameters
        ----------
        anchor : float or array
            0 gives `full()`, and infinity freezes the content weights.
        space : {"euclidean", "prediction"}
            N is I, or Σ_CC.

        Returns
        -------
        array of shape (n_features,), or a row of it for each anchor

        Examples
        --------
        >>> import theory
        >>> theory.worked_example().curriculum(1.0).round(2)
        array([0.77, 0.37, 0.74])
        """
        return self.path(space).weights(non_negative("anchor", anchor))

    def source_risk(self, w: ArrayLike) -> Any:
        """(w − β)ᵀΣ(w − β): the squared error over the noise, on rows like those of training.

        Parameters
        ----------
        w : array of shape (n_features,) or (n, n_features)
            One weight vector, or a row for each of several.

        Returns
        -------
        float or array

        Examples
        --------
        >>> import theory
        >>> theory.worked_example().source_risk([0.5, 0.3, 0])
        1.0
        """
        return self.cold_risk(w, "source")

    def cold_risk(self, w: ArrayLike, target: TargetLike = "hidden") -> Any:
        """Squared error over the noise on rows that are scored with x_H = 0.

        Under "hidden", y still depends on the unseen x_H; under "zeroed", x_H is 0 in y too.
        `target` may also be a `Target`, a `(covariance, beta)` pair or a `Mixture`.

        Parameters
        ----------
        w : array of shape (n_features,) or (n, n_features)
            One weight vector, or a row for each of several.
        target : {"hidden", "zeroed", "source"}, Target or Mixture
            The rows on which cold risk is measured.

        Returns
        -------
        float or array

        Examples
        --------
        >>> import theory
        >>> theory.worked_example().cold_risk([0.5, 0.3, 1], "zeroed")
        0.0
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
