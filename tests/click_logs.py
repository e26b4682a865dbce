"""Click logs whose position bias is known."""

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import RankingData

PLACES = np.arange(1.0, 11)


def click_log(n, looks, seed=0, *, skill=0.0, noise=0.5):
    """Lists of ten, ranked by each item's quality and, with `skill`, its fit to the query."""
    rng = np.random.default_rng(seed)
    item = np.arange(0, 100, 10) + rng.integers(10, size=(n, 10))
    quality, fit = rng.normal(size=100)[item], rng.normal(size=(n, 10))
    score = quality + skill * fit + noise * rng.normal(size=(n, 10))
    position = np.argsort(np.argsort(-score), axis=1) + 1
    clicked = rng.random((n, 10)) < looks[position - 1] / (1 + np.exp(1 - quality - fit))
    X = pd.DataFrame({"fit": fit.ravel(), "other": rng.normal(size=10 * n)})
    columns = {"item": item.ravel(), "position": position.ravel() * 1.0}
    return RankingData(X, clicked.ravel() * 1.0, np.arange(10 * n) // 10, **columns)
