"""Fit log(click rate) = an effect of the position + an effect of the item + controls.

It is a Poisson regression with the item effects profiled out, which stays consistent however
few rows each item has. The position's effect is a broken line in log(position). Its bends are
shrunk as far as the marginal likelihood asks, so a small log gives a power law.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from rcrank.data.ranking_data import Floats, Ints

_BEND_SIZES = np.geomspace(0.01, 3, 12)
# Wide priors, which only keep the fit finite where the log says nothing.
_SLOPE_SIZE = _CONTROL_SIZE = 10.0
_MOST_KNOTS = 14
_MOST_FEATURES = 200
_ROWS_PER_FEATURE = 50
_ROWS_FOR_CONTROLS = 50_000


class Effects(NamedTuple):
    """Log propensities against the top position, and their covariance, at the `knots`."""

    knots: Floats
    mean: Floats
    covariance: Floats

    def at(self, position: Floats) -> tuple[Floats, Floats]:
        """The log propensity at these positions, and its standard error."""
        return self._combined(_hats(position, self.knots))

    def average(self, position: Floats) -> tuple[float, float]:
        """The same, for the mean over these positions."""
        mean, error = self._combined(_hats(position, self.knots).mean(axis=0, keepdims=True))
        return float(mean[0]), float(error[0])

    def _combined(self, mix: Floats) -> tuple[Floats, Floats]:
        return mix @ self.mean, np.sqrt(np.sum(mix @ self.covariance * mix, axis=1))


def fit_effects(clicks: Floats, position: Floats, item: Ints, controls: Floats) -> Effects:
    """`item` numbers the rows that share an effect. `position` must take two values or more."""
    places, place = np.unique(position, return_inverse=True)
    knots = _knots(places)
    # The coefficients are the first slope and each change of slope, then those of the controls.
    hinges = np.maximum(np.log(knots)[:, None] - np.log(knots[:-1]), 0)
    design = np.hstack([(_hats(places, knots) @ hinges)[place], controls])
    count = len(knots) - 1
    by_item = csr_array((np.ones(len(item)), (item, np.arange(len(item)))))
    item_clicks = by_item @ clicks
    sizes = np.full((len(_BEND_SIZES), design.shape[1]), _CONTROL_SIZE)
    sizes[:, 0], sizes[:, 1:count] = _SLOPE_SIZE, _BEND_SIZES[:, None]

    found = np.zeros(design.shape[1])
    for _ in range(25):
        rate = np.exp((design @ found).clip(-30, 30))
        expected = rate * (item_clicks / np.maximum(by_item @ rate, 1e-300))[item]
        weighted = design * expected[:, None]
        sums = by_item @ weighted
        curvature = design.T @ weighted - sums.T @ (sums / np.maximum(item_clicks, 1)[:, None])
        pull = design.T @ (clicks - expected) + curvature @ found
        best, covariance = _posterior(curvature, pull, sizes)
        step = np.abs(design @ (best - found)).max()
        found += (best - found) / max(1, step / 3)
        if step < 0.01:
            break
    return Effects(knots, hinges @ found[:count], hinges @ covariance[:count, :count] @ hinges.T)


def feature_controls(X: pd.DataFrame, clicks: Floats, position: Floats, item: Ints) -> Floats:
    """What the features say of a row's position and of its click, as a few columns.

    A ranker puts an item higher for the queries that it suits. With item effects alone, those
    extra clicks would be credited to the position.
    """
    most = min(_MOST_FEATURES, len(X) // _ROWS_PER_FEATURE)
    numeric = X.select_dtypes(["number", "bool"]).iloc[:, :most]
    with np.errstate(over="ignore"):
        values = np.nan_to_num(numeric.to_numpy(np.float32, na_value=0), posinf=0, neginf=0)
    values = np.arcsinh(values, out=values)  # Counts have long tails.
    usual = np.bincount(item, position)[item] / np.bincount(item)[item]
    values = np.column_stack([values, usual.astype(np.float32)])
    rows = slice(None, None, 1 + len(X) // _ROWS_FOR_CONTROLS)
    centre, spread = values[rows].mean(axis=0), values[rows].std(axis=0)
    if not spread[:-1].any():
        return np.empty((len(X), 0))
    values -= centre
    values /= np.where(spread > 0, spread, 1)
    sample, targets = values[rows].astype(float), np.column_stack([position, clicks])[rows]
    gram = sample.T @ sample + np.eye(sample.shape[1])
    guesses = values @ np.linalg.solve(gram, sample.T @ targets).astype(np.float32)
    guesses = (guesses / np.maximum(guesses.std(axis=0), 1e-12)).clip(-3, 3).astype(float)
    return np.hstack([guesses, guesses**2 / 2, guesses**3 / 6])


def _posterior(curvature: Floats, pull: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The coefficients' mean and covariance, over the priors in `sizes` by their evidence."""
    precision = curvature + np.eye(len(pull)) / sizes[:, None] ** 2
    covariances = np.linalg.inv(precision)
    means = covariances @ pull
    evidence = (means @ pull - np.linalg.slogdet(precision)[1]) / 2 - np.log(sizes).sum(axis=1)
    chance = np.exp(evidence - evidence.max())
    chance /= chance.sum()
    apart = means - chance @ means
    return chance @ means, np.tensordot(chance, covariances, 1) + apart.T * chance @ apart


def _knots(places: Floats) -> Floats:
    wanted = np.geomspace(places[0], places[-1], _MOST_KNOTS)
    return np.unique(places[np.abs(places[:, None] - wanted).argmin(axis=0)])


def _hats(position: Floats, knots: Floats) -> Floats:
    """Each position as a mix of the two knots around it."""
    return np.column_stack(
        [np.interp(np.log(position), np.log(knots), one) for one in np.eye(len(knots))]
    )
