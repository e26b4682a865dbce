"""A small data set whose structure the tests know."""

from functools import cache

import numpy as np
import pandas as pd

import rcrank


def toy(seed, queries=60):
    """Labels follow `merit`, which `quality` shows dimly and `clicks` well, except on cold rows."""
    rng = np.random.default_rng(seed)
    n = 12 * queries
    merit, warm = rng.normal(size=n), rng.random(n) < 0.7
    X = pd.DataFrame(
        {
            "quality": merit + rng.normal(size=n),
            "noise": rng.normal(size=n),
            "clicks": warm * np.exp(merit + 0.3 * rng.normal(size=n)),
        }
    )
    y, qid = np.digitize(merit, [0.4, 1.3]).astype(float), rng.permutation(n) % queries
    return rcrank.RankingData(X, y, qid, item=np.arange(n) + seed * n // 2)


@cache
def trained(exposure=("clicks",), depth=4, **settings):
    return rcrank.CurriculumRanker(
        list(exposure),
        depth,
        n_estimators=12,
        num_leaves=7,
        learning_rate=0.3,
        n_jobs=1,
        **settings,
    ).fit(toy(0))
