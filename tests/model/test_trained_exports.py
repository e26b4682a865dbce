"""Rankers trained end to end, scored by the engines that take their exports."""

from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from rcrank.model.tree import Forest
from tests.model.engines import ENGINES
from tests.toys import small

ODD_NAMES = ["<script>alert(1)</script>", "=1+1", "$x_$", "prix, été"]
KINDS = {
    "curriculum": (2, 0.0, {}),
    "boosted": (2, 0.0, {"cold_boost": 0.3, "cold_when": ["e1"]}),
    "gated and boosted": (2, 0.0, {"anchor": "gate", "cold_boost": -0.2}),
    "missing is cold": (2, np.nan, {"anchor": "gate", "gate_share": 1.0, "cold_boost": 0.3}),
    "30 exposure features": (30, -1.0, {"anchor": "gate", "gate_share": 0.0, "cold_boost": 0.3}),
}


def shop(n_exposure=2, cold_value=0.0, rows=900):
    """Odd names, NaN, a category, and history that is absent whole or in part."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 4)).astype(np.float32), columns=ODD_NAMES)
    brand, unknown = rng.integers(0, 12, rows), rng.random(rows) < 0.2
    merit = X.to_numpy().sum(axis=1) / 2 + np.sin(5 * brand) + unknown + rng.normal(size=rows)
    X.loc[unknown, "=1+1"] = np.nan
    X["brand"] = pd.Series([f"b{code}" for code in brand], dtype="category").mask(brand == 11)
    history = np.exp(merit[:, None] / 2 + rng.normal(size=(rows, n_exposure))).astype(np.float32)
    history[(rng.random((rows, 1)) < 0.3) | (rng.random(history.shape) < 0.1)] = cold_value
    X[[f"e{i}" for i in range(n_exposure)]] = history
    return X, np.digitize(merit, [0, 1, 2]), np.arange(rows) // 15


@cache
def trained(kind):
    n_exposure, cold_value, settings = KINDS[kind]
    X, y, qid = shop(n_exposure, cold_value)
    exposure = list(X.columns[5:])
    sizes = {"curriculum_depth": 8, "n_estimators": 14, "min_data_per_group": 10}
    return small(exposure=exposure, cold_value=cold_value, **sizes, **settings).fit(
        X, y, qid=qid
    ), X


def on_thresholds(model, X):
    """The rows as they are, then with values on and beside thresholds, or missing."""
    rng, forest = np.random.default_rng(1), Forest.of([*model.content, *model.history])
    matrix = model.schema.encode(X[:300]).astype(np.float32)
    moved = matrix.copy()
    for feature in set(range(matrix.shape[1])) - set(model.schema.categories):
        cuts = forest.threshold[forest.split_feature == feature]
        cuts = cuts[(np.abs(cuts) > 1e-30) & (np.abs(cuts) < 1e30)].astype(np.float32)
        pool = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), np.nan]
        chosen = rng.random(len(moved)) < 0.3
        moved[chosen, feature] = rng.choice(pool, chosen.sum())
    # Cold but for one feature, each in turn.
    nearly = matrix[: len(model.no_history.features)].copy()
    model.no_history.impose(nearly)
    nearly[np.arange(len(nearly)), model.no_history.features] = 2.0
    return np.vstack([matrix, moved, nearly])


@pytest.mark.parametrize("format", ENGINES)
@pytest.mark.parametrize("kind", KINDS)
def test_engines_give_the_rankers_scores(kind, format, tmp_path):
    (ranker, X), path = trained(kind), tmp_path / "model.json"
    model = ranker.model_
    matrix = on_thresholds(model, X)
    assert 50 < model.no_history.holds(matrix).sum() < 300
    assert Forest.of(model.content).category_words.any()
    assert ranker.export(path, format, matrix).changed_rows == 0
    by_name = {"names": model.schema.names} if format in ("solr", "elasticsearch") else {}
    scores = ENGINES[format](path, matrix, **by_name)
    tolerance = 1e-12 if format == "lightgbm" else 2e-6
    np.testing.assert_allclose(scores, ranker.predict(matrix), rtol=0, atol=tolerance)


def test_frames_are_matched_by_label(tmp_path):
    ranker, X = trained("gated and boosted")
    X = X.assign(brand=X.brand.cat.reorder_categories(X.brand.cat.categories[::-1]))
    expected = ranker.predict(X)
    np.testing.assert_allclose(ranker.to_lightgbm().predict(X), expected, atol=1e-12)
    ranker.export(tmp_path / "model.txt")
    stock = lightgbm.Booster(model_file=tmp_path / "model.txt")
    unseen = X.assign(brand=X.brand.cat.rename_categories({"b3": "unseen"}))
    np.testing.assert_allclose(stock.predict(unseen), ranker.predict(unseen), atol=1e-12)
    renamed = ranker.export(tmp_path / "model.json", "xgboost").renamed
    booster = xgboost.Booster({"nthread": 1}, model_file=tmp_path / "model.json")
    scores = booster.inplace_predict(X.rename(columns=renamed))
    np.testing.assert_allclose(scores, expected, atol=2e-6)


@pytest.mark.parametrize("format", ["xgboost", "onnx"])
def test_epoch_times_are_counted_and_ages_are_safe(format, tmp_path):
    X, y, qid = shop()
    seconds = 100 * y + np.random.default_rng(0).integers(0, 400, len(y))
    for origin in 1.7e9, 0.0:
        timed = X.assign(listed=origin + seconds)
        ranker = small(exposure=["e0", "e1"], anchor="gate").fit(timed, y, qid=qid)
        report = ranker.export(tmp_path / "model.json", format, timed)
        scores = ENGINES[format](tmp_path / "model.json", ranker.model_.schema.encode(timed))
        assert report.changed_rows == (np.abs(scores - ranker.predict(timed)) > 1e-5).sum()
        assert report.changed_by == (("listed",) if origin else ())


@cache
def on_decimals(width):
    """Unseen values of 2 to 4 decimals often lie on a threshold, midway between two seen ones."""
    rng = np.random.default_rng(0)
    scales = [(5, 2), (300, 2), (1, 3), (20, 3), (0.05, 4), (2, 4)]
    X = np.column_stack([rng.normal(0, size, 103_000).round(places) for size, places in scales])
    X[rng.random(len(X)) < 0.2, 5] = 0
    y = np.digitize((X / X.std(axis=0)).sum(axis=1) + rng.normal(size=len(X)), [0, 1, 2])
    X = pd.DataFrame(X.astype(width), columns=[f"f{i}" for i in range(6)])
    ranker = small(exposure=["f5"], anchor="gate", n_estimators=16, num_leaves=31)
    return ranker.fit(X[:3000], y[:3000], qid=np.arange(3000) // 15), X[3000:].to_numpy()


@pytest.mark.parametrize("format", ["xgboost", "elasticsearch", "solr", "onnx"])
@pytest.mark.parametrize("width", [np.float64, np.float32])
def test_every_unseen_row_of_short_decimals_scores_the_same(width, format, tmp_path):
    (ranker, X), path = on_decimals(width), tmp_path / "model.json"
    thresholds = Forest.of(ranker.model_.content).threshold.astype(np.float32)
    assert np.isin(X.astype(np.float32), thresholds[np.abs(thresholds) > 1e-9]).sum() > 500
    assert ranker.export(path, format, X).changed_rows == 0
    np.testing.assert_allclose(ENGINES[format](path, X), ranker.predict(X), rtol=0, atol=2e-6)
