"""Repeats of a training, which show how much of a result is the luck of one fit."""

import numpy as np
import pandas as pd
from scipy.stats import t as student

from rcrank.data.queries import group_queries
from rcrank.data.ranking_data import Floats, Mask, RankingData
from rcrank.evaluation.intervals import Estimate

# A seed alone barely changes a default fit, so a repeat also leaves some queries out.
SAMPLED_SHARE = 0.8


def sampled_rows(data: RankingData, seed: int) -> Mask:
    """The rows of a random `SAMPLED_SHARE` of the queries."""
    queries = group_queries(data.qid, len(data))
    places = np.random.default_rng([seed, 1]).permutation(len(queries))
    return (places < SAMPLED_SHARE * len(queries))[queries.codes]


def over_runs(values: Floats, level: float = 0.95, least: int = 2) -> Estimate:
    """Means over a last axis of independent runs, with Student's intervals given `least` runs."""
    flat = pd.DataFrame(values.reshape(-1, values.shape[-1]))
    count, mean = flat.count(axis=1), flat.mean(axis=1)
    error = flat.sem(axis=1).where(count >= least)
    reach = student.isf((1 - level) / 2, count - 1) * error
    p_value = 2 * student.sf(abs(mean / error), count - 1)
    found = mean, mean - reach, mean + reach, p_value, count
    return Estimate(*(np.array(part).reshape(values.shape[:-1]) for part in found))
