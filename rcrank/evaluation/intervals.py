"""Paired intervals and p-values over queries and training seeds, and Holm's correction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr, stdtrit

from rcrank.data.ranking_data import Floats, Ints

# With fewer independent units, resampling says nothing about the spread.
MIN_UNITS = 5
# A p-value speaks of the tails, which take more units to see.
MIN_UNITS_TO_TEST = 20
_RESAMPLES = 2000
# Past this many, units are dealt at random into buckets, which are as independent as they are.
_BUCKETS = 1000


class Estimate(NamedTuple):
    """Means with their intervals, two-sided p-values against 0, and the queries that counted."""

    mean: Floats
    low: Floats
    high: Floats
    p_value: Floats
    queries: Ints

    def as_share(self) -> Estimate:
        """For what lies between 0 and 1, as every metric does. A change has no such bounds."""
        mean, low, high = (part.clip(0, 1) for part in (self.mean, self.low, self.high))
        return self._replace(mean=mean, low=low, high=high)


class Bootstrap:
    """One fixed set of resamples, so that everything estimated with it is paired.

    `units` has an id for each query: its user's where known, else its own. The queries of a unit
    are drawn together.
    """

    def __init__(self, units: np.ndarray, seed: int = 0) -> None:
        # Sorted, so that the order of the queries does not change an interval.
        codes, ids = pd.factorize(np.asarray(units), sort=True)
        rng = np.random.default_rng(seed)
        self._size = size = max(1, min(len(ids), _BUCKETS))
        self._bucket = (rng.permutation(len(ids)) % size)[codes]
        picks = rng.integers(size, size=(_RESAMPLES, size)) + size * np.arange(_RESAMPLES)[:, None]
        self._draws = np.bincount(picks.ravel(), minlength=picks.size).reshape(-1, size).T * 1.0

    def estimate(self, values: Floats, level: float = 0.95, *, seeds: bool = False) -> Estimate:
        """Means over the last axis, of queries, leaving out NaN. For a comparison, pass `a - b`.

        With `seeds`, the first axis holds repeats of the training, and the interval covers their
        noise as well. One seed shows no noise, so its interval covers the queries alone.

        Under `MIN_UNITS` the interval is NaN, and under `MIN_UNITS_TO_TEST` so is the p-value.
        """
        by_seed = values if seeds else values[None]
        averaged = mean_over_seeds(by_seed)
        sums, counts = self._by_bucket(averaged)
        queries, units = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = sums.sum(axis=1) / queries
            errors = (sums - mean[:, None] * counts) @ self._draws
            errors = np.sort(errors / np.maximum(counts @ self._draws, 1))
            # Plain percentiles are too narrow on few units: widen them as Student's t would.
            widening = np.sqrt(units / (units - 1))
            tail = ndtr(widening * stdtrit(units - 1, (1 - level) / 2))
            rank = np.where(units >= MIN_UNITS, tail * _RESAMPLES, 0).astype(np.int64)
            reach = np.abs(errors[np.arange(len(rank)), [rank, -1 - rank]])
            spread = widening * errors.std(axis=1)
            p_value = 2 * stdtr(units - 1, -np.abs(mean) / spread)
            if len(by_seed) > 1:
                of_seeds, of_both = self._seed_variances(by_seed, averaged)
                lasting = np.fmax(1 - of_both / spread**2, 0)
                parts = (lasting * spread**2, units - 1), (of_seeds, len(by_seed) - 1)
                p_value = np.fmax(p_value, _banerjee_p_value(mean, parts))
                by_chance = stdtrit(len(by_seed) - 1, (1 - level) / 2) ** 2 * of_seeds
                reach = np.fmax(reach, np.sqrt(lasting * reach**2 + by_chance))
        ends = np.where(units >= MIN_UNITS, mean + [[-1], [1]] * reach, np.nan)
        # Rounding must not turn an end that is exactly 0 into a sign.
        low, high = np.where(abs(ends) < 1e-12 * abs(mean), 0, ends)
        # However alike they are, m differences all take one sign by chance 2 times in 2^m.
        by_signs = np.exp2(1.0 - np.count_nonzero(sums, axis=1))
        p_value = np.where(units >= MIN_UNITS_TO_TEST, np.fmax(p_value, by_signs), np.nan)
        found = mean, low, high, p_value.clip(max=1), queries.astype(np.int64)
        return Estimate(*(part.reshape(averaged.shape[:-1]) for part in found))

    def resample(self, values: Floats, *, seeds: bool = False) -> Floats:
        """The mean over the last axis in each resample, along a new last axis.

        With `seeds`, the first axis is averaged, and each resample also moves by Student's t
        times the seeds' standard error. All series move together, so they stay paired.
        """
        by_seed = values if seeds else values[None]
        sums, counts = self._by_bucket(mean_over_seeds(by_seed)) @ self._draws
        with np.errstate(invalid="ignore"):
            drawn = sums / counts
            if (count := len(by_seed)) > 1:
                sums, counts = self._by_bucket(by_seed).sum(axis=2).reshape(2, count, -1)
                rng = np.random.default_rng(count)
                mix = rng.normal(size=(count, _RESAMPLES))
                mix /= np.sqrt(count * rng.chisquare(count - 1, _RESAMPLES))
                drawn += (sums / counts).T @ (mix - mix.mean(axis=0))
        return drawn.reshape(*by_seed.shape[1:-1], -1)

    def _seed_variances(self, by_seed: Floats, averaged: Floats) -> tuple[Floats, Floats]:
        """The mean's variance from seeds, and the part of it that resampling queries also sees.

        That part comes from seeds that help one query and hurt another.
        """
        count = len(by_seed)
        of_seeds, of_both = np.zeros((2, averaged[..., 0].size))
        for one in by_seed:
            sums, counts = self._by_bucket(one - averaged)
            queries = counts.sum(axis=1)
            shift = sums.sum(axis=1) / queries
            of_seeds += shift**2
            of_both += ((sums - shift[:, None] * counts) ** 2).sum(axis=1) / queries**2
        return of_seeds / (count * (count - 1)), of_both / (count * (count - 1))

    def _by_bucket(self, values: Floats) -> Floats:
        """The sums and the counts of the values that are not NaN: (2, series, buckets)."""
        totals = np.empty((2, int(np.prod(values.shape[:-1])), self._size))
        for place, index in enumerate(np.ndindex(values.shape[:-1])):
            counted = ~np.isnan(values[index])
            for kind, part in enumerate((np.where(counted, values[index], 0), counted)):
                totals[kind, place] = np.bincount(self._bucket, part, self._size)
        return totals


def mean_over_seeds(values: Floats) -> Floats:
    """The mean along the first axis, leaving out NaN."""
    if len(values) == 1:
        return values[0]
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)


def ratio_terms(top: Floats, bottom: Floats) -> Floats:
    """Values by query whose mean is Σ top / Σ bottom, and whose spread is that ratio's."""
    with np.errstate(divide="ignore", invalid="ignore"):
        total = np.nansum(bottom, axis=-1, keepdims=True)
        ratio = np.nansum(top, axis=-1, keepdims=True) / total
        count = np.isfinite(bottom).sum(axis=-1, keepdims=True)
        return ratio + (top - ratio * bottom) * count / total


def _banerjee_p_value(mean: Floats, parts: Sequence[tuple[Floats, Ints | int]]) -> Floats:
    """The p at which Σ t²(p) · variance reaches mean², over (variance, degrees of freedom).

    Giving each variance its own t keeps the level with three seeds, where pooling the degrees of
    freedom as Satterthwaite does misses twice as often as it should.
    """
    low, high = np.full(len(mean), -60.0), np.zeros(len(mean))
    for _ in range(20):
        middle = (low + high) / 2
        squared = sum(stdtrit(free, np.exp(middle) / 2) ** 2 * variance for variance, free in parts)
        shown = squared < mean**2
        low, high = np.where(shown, low, middle), np.where(shown, middle, high)
    return np.exp(high)


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment along the first axis. A NaN is no test, and stays NaN."""
    order = np.argsort(p_values, axis=0)
    ranked = np.take_along_axis(p_values, order, axis=0)
    remaining = np.cumsum(~np.isnan(ranked[::-1]), axis=0)[::-1]
    adjusted = np.empty_like(ranked)
    np.put_along_axis(adjusted, order, np.maximum.accumulate(ranked * remaining, axis=0), axis=0)
    return adjusted.clip(max=1)
