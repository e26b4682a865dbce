"""Paired bootstrap intervals, p-values and Holm's correction."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr, stdtrit

from rcrank.data.ranking_data import Floats, Ints

# With fewer independent units, resampling says nothing about the spread.
MIN_UNITS = 5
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

    def estimate(self, values: Floats, level: float = 0.95) -> Estimate:
        """Means over the last axis, of queries, leaving out NaN. For a comparison, pass `a - b`.

        The percentiles are widened as Student's t widens a normal interval, since plain ones
        are too narrow on few units. Under `MIN_UNITS` the interval is NaN and the p-value is 1.
        """
        shape = values.shape[:-1]
        sums, counts = self._by_bucket(values)
        queries, units = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
        enough = units >= MIN_UNITS

        with np.errstate(divide="ignore", invalid="ignore"):
            mean = sums.sum(axis=1) / queries
            errors = (sums - mean[:, None] * counts) @ self._draws
            errors = np.sort(errors / np.maximum(counts @ self._draws, 1))
            widening = np.sqrt(units / (units - 1))
            tail = ndtr(widening * stdtrit(units - 1, (1 - level) / 2))
            t = np.abs(mean) / (widening * errors.std(axis=1))
        rank = np.where(enough, tail * _RESAMPLES, 0).astype(np.int64)
        each = np.arange(len(rank))
        low, high = (np.where(enough, mean + errors[each, at], np.nan) for at in (rank, -1 - rank))
        # Rounding must not turn an end that is exactly 0 into a sign.
        low, high = (np.where(abs(end) < 1e-12 * abs(mean), 0, end) for end in (low, high))

        # However alike they are, m differences all take one sign by chance 2 times in 2^m.
        by_signs = np.exp2(1.0 - np.count_nonzero(sums, axis=1))
        p_value = np.where(enough, np.fmax(2 * stdtr(units - 1, -t), by_signs).clip(max=1), 1.0)
        p_value = np.where(queries > 0, p_value, np.nan)
        parts = mean, low, high, p_value, queries.astype(np.int64)
        return Estimate(*(part.reshape(shape) for part in parts))

    def resample(self, values: Floats) -> Floats:
        """The mean over the last axis in each resample, along a new last axis."""
        sums, counts = self._by_bucket(values) @ self._draws
        with np.errstate(invalid="ignore"):
            return (sums / counts).reshape(*values.shape[:-1], -1)

    def _by_bucket(self, values: Floats) -> Floats:
        """The sums and the counts of the values that are not NaN: (2, series, buckets)."""
        totals = np.empty((2, int(np.prod(values.shape[:-1])), self._size))
        for place, index in enumerate(np.ndindex(values.shape[:-1])):
            counted = ~np.isnan(values[index])
            for kind, part in enumerate((np.where(counted, values[index], 0), counted)):
                totals[kind, place] = np.bincount(self._bucket, part, self._size)
        return totals


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment along the first axis. A NaN is no test, and stays NaN."""
    order = np.argsort(p_values, axis=0)
    ranked = np.take_along_axis(p_values, order, axis=0)
    remaining = np.cumsum(~np.isnan(ranked[::-1]), axis=0)[::-1]
    adjusted = np.empty_like(ranked)
    np.put_along_axis(adjusted, order, np.maximum.accumulate(ranked * remaining, axis=0), axis=0)
    return adjusted.clip(max=1)
