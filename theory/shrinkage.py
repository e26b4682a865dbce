"""Coefficients that keep only what the rows really show.

Shrinking alone would not do. The verdicts do not depend on the size of β, so any noise that is
left in it passes for an effect. A block of β that fails its test is therefore exactly 0.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import pinvh
from scipy.sparse import csr_array

from theory.inputs import ROUNDING, Floats

LEVEL = 0.01
_FLIPS = 1999
_MOST_GROUPS, _LEAST_GROUPS = 400, 20
_FOLDS = 5
_PENALTIES = np.geomspace(1e-6, 100, 33)


class Evidence(NamedTuple):
    """P-values against "no feature predicts the label" and "history adds nothing to content"."""

    features: float
    history: float

    def __str__(self) -> str:
        if self.history <= LEVEL:
            return f"History predicts the label beyond what content does (p = {self.history:.2g})."
        if self.features <= LEVEL:
            return (
                f"History is not shown to add to content (p = {self.history:.2g}), so its "
                "coefficients are taken to be 0."
            )
        return (
            f"No feature is shown to predict the label (p = {self.features:.2g}), so every "
            "coefficient is taken to be 0, and no anchor can help."
        )


def shrunken(X: Floats, y: Floats, queries: np.ndarray, n_content: int) -> tuple[Floats, Evidence]:
    """β for centred and standardised `X`, with the tests that decided which blocks to keep."""
    rng = np.random.default_rng(0)
    # The rows of a query are not independent, so whole queries are flipped and held out.
    units = queries if queries.max() + 1 >= _LEAST_GROUPS else np.arange(len(y))
    group = (rng.permutation(units.max() + 1) % _MOST_GROUPS)[units]
    by_group = csr_array((np.ones(len(y)), (group, np.arange(len(y)))))
    flips = rng.choice([-1.0, 1.0], (_FLIPS, by_group.shape[0]))

    def p_value(columns: Floats, target: Floats) -> float:
        """How often the columns fit as well once whole groups of the target change sign."""
        scores = by_group.multiply(target[None]) @ columns
        moments = columns.T @ columns
        metric = pinvh(moments + np.eye(len(moments)) * 0.1 * moments.diagonal().mean())
        sums = np.vstack([scores.sum(axis=0), flips @ scores])
        fits = np.sum(sums @ metric * sums, axis=1)
        return float(np.mean(fits >= fits[0] * (1 - ROUNDING)))

    content, rest = X[:, :n_content], np.column_stack([X[:, n_content:], y])
    left = rest - content @ (pinvh(content.T @ content, rtol=ROUNDING) @ (content.T @ rest))
    left *= left.std(axis=0) > ROUNDING * rest.std(axis=0)
    evidence = Evidence(p_value(X, y), p_value(left[:, :-1], left[:, -1]))
    kept = X.shape[1] if evidence.history <= LEVEL else n_content * (evidence.features <= LEVEL)
    beta = np.zeros(X.shape[1])
    if kept:
        beta[:kept] = _cross_validated_ridge(X[:, :kept], y, group % _FOLDS)
    return beta, evidence


def _cross_validated_ridge(X: Floats, y: Floats, fold: np.ndarray) -> Floats:
    parts = ((X[fold == one], y[fold == one]) for one in range(_FOLDS))
    grams, pulls = map(np.array, zip(*((x.T @ x, x.T @ t) for x, t in parts), strict=True))

    def path(gram: Floats, pull: Floats) -> Floats:
        values, vectors = np.linalg.eigh(gram)
        return (pull @ vectors / (values + len(y) * _PENALTIES[:, None])) @ vectors.T

    errors = np.zeros(len(_PENALTIES))
    for gram, pull in zip(grams, pulls, strict=True):
        betas = path(grams.sum(axis=0) - gram, pulls.sum(axis=0) - pull)
        errors += np.sum(betas @ gram * betas, axis=1) - 2 * betas @ pull
    return path(grams.sum(axis=0), pulls.sum(axis=0))[errors.argmin()]
