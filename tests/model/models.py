"""Small stock LightGBM models on awkward data, and rcrank models made of their trees."""

from functools import cache

import lightgbm
import numpy as np

from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema
from rcrank.model.model import Model
from rcrank.model.tree import ZERO, Forest, parse_trees

WIDTH, CATEGORY, LABELS = 8, 4, 70
EXPOSURE = (6, 7)


def table(rows=1500, seed=0):
    """Signed numbers, NaN, many zeros, categories, and two features that are often 0 together."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, WIDTH))
    X[rng.random(rows) < 0.2, 1] = np.nan
    X[rng.random(rows) < 0.4, 2] = 0
    X[:, 3] = rng.integers(-2, 5, rows)
    X[:, CATEGORY] = np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, LABELS, rows))
    X[:, 6:] = rng.poisson(2, (rows, 2)) * (rng.random((rows, 1)) < 0.6)
    filled = np.nan_to_num(X, nan=1.5)
    y = np.sin(3 * filled).sum(axis=1) + (X[:, 2] == 0) + filled[:, 0] * filled[:, 6] / 2
    return X, y


@cache
def booster(trees=20, categories=True, columns=tuple(range(WIDTH)), rows=1500, **parameters):
    X, y = table(rows)
    X = X.astype(np.float32)  # So that float32 probes beside a threshold have one right side.
    data = lightgbm.Dataset(
        X[:, columns], y, categorical_feature=[CATEGORY] * categories, params={"verbose": -1}
    )
    defaults = {"num_leaves": 15, "min_data_in_leaf": 2, "min_data_per_group": 5, "num_threads": 1}
    return lightgbm.train(defaults | {"verbose": -1} | parameters, data, trees)


def trees_of(stock):
    return parse_trees(stock.model_to_string())


def model(categories=True, cold_values=(0.0, 0.0), parameters=None, **settings):
    rule = ColdRule(EXPOSURE, cold_values)
    labels = {CATEGORY: tuple(f"c{code}" for code in range(LABELS))} if categories else {}
    parts = {
        "schema": Schema(tuple(f"f{i}" for i in range(WIDTH)), labels),
        "no_history": rule,
        "cold": rule,
        "content": tuple(trees_of(booster(8, categories, tuple(range(6)), **parameters or {}))),
        "history": tuple(trees_of(booster(12, categories, **parameters or {}))),
    }
    return Model(**parts | settings)


def probes(trees, dtype=np.float64, rows=700, special=None, seed=1):
    """Rows with values on and beside the trees' thresholds, and every odd value."""
    rng = np.random.default_rng(seed)
    X = table(rows, seed)[0].astype(dtype)
    forest = Forest.of(trees)
    if special is None:
        special = [np.nan, np.inf, -np.inf, -0.0, ZERO, -ZERO, 1e-36, -1e-36, 2e-35, -2e-35]
        special += [-0.5, -1, 2.5, 31, 32, 96, 1e30]
    for feature in range(WIDTH):
        on = forest.threshold[(forest.split_feature == feature) & (forest.category_words == 0)]
        on = on[np.abs(on) < 1e38].astype(dtype)
        beside = [np.nextafter(on, dtype(way)) for way in (-np.inf, np.inf)]
        for pool, share in (np.concatenate([on, *beside]), 0.3), (np.array(special), 0.1):
            if len(pool):
                chosen = rng.random(rows) < share
                X[chosen, feature] = rng.choice(pool, chosen.sum())
    return X
