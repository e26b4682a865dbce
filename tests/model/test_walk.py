"""The two ways of rcrank/model/walk.py against stock LightGBM."""

import lightgbm as lgb
import numpy as np
import pytest

from rcrank.model.tree import Forest, parse_trees
from rcrank.model.walk import Walk


@pytest.mark.parametrize("zero_as_missing", [False, True])
@pytest.mark.parametrize(("kind", "order"), [("f4", "C"), ("f8", "F")])
@pytest.mark.parametrize("size", [300, 5001])
def test_walks_and_sweeps_score_as_lightgbm_does(size, kind, order, zero_as_missing):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 4)).round(1)
    X[:, 3] = random.integers(0, 40, len(X))
    y = X[:, :3].sum(axis=1) + X[:, 3] % 3
    X[random.random(X.shape) < 0.1] = np.nan
    X = np.asarray(X, kind, order)
    settings = {"verbose": -1, "num_threads": 1, "zero_as_missing": zero_as_missing}
    booster = lgb.train(settings, lgb.Dataset(X, y, categorical_feature=[3]), 6)
    rows, scores = random.permutation(len(X))[:size], np.zeros(size)
    Walk(Forest.of(parse_trees(booster.model_to_string()))).add(X, rows, scores)
    np.testing.assert_array_equal(scores, booster.predict(X[rows]))
