"""The empirical-Bayes prior of an item's click-through rate."""

import numpy as np
from scipy.optimize import nnls

from rcrank.data.ranking_data import Floats

DEFAULT_STRENGTH, _MOST_STRENGTH = 20.0, 1000.0


def prior_strength(shown: Floats, clicks: Floats, prior: Floats) -> float:
    """The showings that the prior is worth, for a beta-binomial, by the method of moments.

    Around its prior p, an item's clicks have the variance n p (1 - p) (1 + (n - 1) / (s + 1)).
    Each item is divided by its n, so that a few much-shown ones do not decide alone.
    """
    several = shown > 1
    n, p = shown[several], prior[several]
    if len(n) < 10 or not clicks.any():
        return DEFAULT_STRENGTH
    excess = ((clicks[several] - n * p) ** 2 / n - p * (1 - p)).sum() / (
        (n - 1) * p * (1 - p)
    ).sum()
    return float(np.clip(1 / max(excess, 1e-9) - 1, 1, _MOST_STRENGTH))


def fitted_rates(
    guesses: np.ndarray, shown: Floats, clicks: Floats, strength: float, mean: float
) -> Floats:
    """Each item's rate, regressed on those of its neighbours by content, never on its own."""
    weights, known = shown / (shown + strength), guesses > 0
    centres = weights @ guesses / np.maximum(weights @ known, 1e-12)
    centred, roots = (guesses - centres) * known, np.sqrt(weights)
    rates = clicks / shown.clip(min=1)
    centre = weights @ rates / weights.sum() if weights.any() else mean
    slopes = nnls(centred * roots[:, None], (rates - centre) * roots)[0]
    return (centre + centred @ slopes).clip(mean / 10, None)
