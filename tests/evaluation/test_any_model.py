import pickle
from dataclasses import replace
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

import rcrank
from rcrank import InputError, metrics
from rcrank.errors import DataWarning
from rcrank.evaluation.any_model import as_predictor
from tests.evaluation.toy_ranking import toy, trained


def shop(seed):
    """With a text category, a category of numbers and a space in a name."""
    data = toy(seed)
    rng = np.random.default_rng(seed)
    known = np.where(rng.random(720) < 0.7, data.y, 0).astype(int)
    X = data.X.rename(columns={"quality": "text match"}).assign(
        shop=pd.Categorical(np.array(["z", "m", "a"])[known], ["z", "m", "a"]),
        zip=pd.Categorical(np.array([30, 10, 20])[rng.integers(2, size=720) + (data.y > 1)]),
    )
    return replace(data, X=X)


@cache
def stock(library):
    data = shop(0)
    kind = lightgbm.LGBMRegressor if library == "lightgbm" else xgboost.XGBRegressor
    more = {"verbose": -1} if library == "lightgbm" else {"enable_categorical": True}
    return kind(n_estimators=8, n_jobs=1, **more).fit(data.X, data.y)


@pytest.mark.parametrize("form", ["estimator", "booster", "file", "other file"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_stock_models_score_as_their_library_does(library, form, tmp_path):
    model, data = stock(library), shop(1)
    booster = model.booster_ if library == "lightgbm" else model.get_booster()
    path = tmp_path / ("model.ubj" if form == "other file" else "model.json")
    booster.save_model(path)
    if form == "other file" and library == "lightgbm":
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    predictor = as_predictor({"estimator": model, "booster": booster}.get(form, str(path)), 1)
    as_read = data.X.astype({"shop": str, "zip": int}).iloc[:, ::-1].assign(unused=1)
    for X in (data.X, as_read):
        assert predictor.score(replace(data, X=X)) == pytest.approx(model.predict(data.X))
    hidden = predictor.score_hidden(data, {"text match": 0.0, "shop": "m"})
    erased = data.X.assign(**{"text match": 0.0})
    erased.loc[:, "shop"] = "m"
    assert hidden == pytest.approx(model.predict(erased))
    total = predictor.contributions(data.X).sum(axis=1) - model.predict(data.X)
    assert np.ptp(total) < 1e-4
    with pytest.raises(InputError, match="lacks 1 of the model's features: 'clicks'"):
        predictor.score(replace(data, X=data.X.rename(columns={"clicks": "taps"})))


def test_a_model_without_names_goes_by_position():
    data = toy(1)
    model = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(data.X.to_numpy(), data.y)
    assert as_predictor(model).score(data) == pytest.approx(model.predict(data.X.to_numpy()))
    with pytest.raises(InputError, match="2 columns, but the model was trained on 3"):
        rcrank.evaluate(model, replace(data, X=data.X.iloc[:, :2]))


def test_every_form_of_one_model_gets_the_same_table(tmp_path):
    ranker, data = trained(), toy(1)
    ranker.save(tmp_path / "model.json")
    scores, expected = ranker.predict(data.X), rcrank.evaluate(ranker, data)
    data = replace(data, extra=pd.DataFrame({"old": scores}))
    for model in (ranker.predict, tmp_path / "model.json"):
        pd.testing.assert_frame_equal(rcrank.evaluate(model, data, exposure=["clicks"]), expected)
    for model in (scores, scores.tolist(), pd.Series(scores), "old"):
        table = rcrank.evaluate(model, data, exposure="clicks")
        pd.testing.assert_frame_equal(table[:4], expected[:4])
        assert np.isnan(table.loc["hidden", "auc"])
        assert "cannot be computed from a column of scores" in table.attrs["notes"][0]
    against = rcrank.evaluate("old", data, baseline=ranker)
    assert against.queries["cold", "auc"] > 0 and not against.delta.any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rule_may_read_a_column_that_is_no_feature(dtype):
    data = toy(1)
    tenths = np.arange(720) % 7
    data = replace(data, extra=pd.DataFrame({"age": (tenths / 10).astype(dtype)}))
    table = rcrank.evaluate(trained(), data, cold_when="age <= 0.1 or clicks > 3")
    cold = (tenths <= 1) | (data.X.clicks > 3)
    mixed = metrics.ndcg(data.y * cold, trained().predict(data.X), data.qid)
    assert table.loc["mixed", "ndcg@10"] == pytest.approx(mixed)
    assert table.loc["hidden"].equals(rcrank.evaluate(trained(), data).loc["hidden"])
    with pytest.warns(DataWarning, match="No row is cold.*age runs from 0 to 0.6"):
        rcrank.evaluate(trained(), data, cold_when="age > 5")


def test_each_segment_is_measured_as_if_alone():
    data = toy(1)
    country = np.array(["se", "de", None])[data.qid % 3]
    data = replace(data, extra=pd.DataFrame({"country": country}))
    table = rcrank.evaluate(trained(), data, by="country")
    assert table.index.unique("country").tolist() == ["de", "se", "(missing)"]
    alone = rcrank.evaluate(trained(), data.take(country == "se"))
    pd.testing.assert_frame_equal(table.loc["se"], alone)
    whole, parts = (
        rcrank.evaluate(trained(), rows, baseline=-data.y[keep], by=by, metrics="ndcg@10")
        for rows, keep, by in [
            (data.take(country == "se"), country == "se", None),
            (data, ..., country),
        ]
    )
    assert parts.delta["se", "overall", "ndcg@10"] == whole.delta["overall", "ndcg@10"]
    assert parts.p_holm["se", "overall", "ndcg@10"] > whole.p_holm["overall", "ndcg@10"]


def test_bad_models_are_refused(tmp_path):
    data = toy(1)
    (tmp_path / "a.pkl").write_bytes(pickle.dumps([1]))
    (tmp_path / "cut.txt").write_text(stock("lightgbm").booster_.model_to_string()[:1500])
    (tmp_path / "cut.json").write_text('{"learner": {')
    for model, options, message in [
        (np.ones(7), {}, "7 values, but there are 720 rows"),
        (np.full(720, np.nan), {}, "is nan in row 0"),
        (lambda X: X, {}, r"function's output has shape \(720, 3\)"),
        ("qualty", {}, "no file.*Did you mean 'quality'"),
        ("gone.json", {}, "no such file"),
        (tmp_path / "a.pkl", {}, "pickle"),
        (tmp_path / "cut.txt", {}, "damaged LightGBM"),
        (tmp_path / "cut.json", {}, "damaged XGBoost"),
        (lightgbm.LGBMRanker(), {}, "not fitted"),
        (object(), {}, "not a model"),
        ("quality", {"exposure": ["click"]}, "Did you mean 'clicks'"),
        ("quality", {"cold_when": "age < 3"}, "names 'age'"),
        ("quality", {"by": "noise"}, "limit of 50 segments"),
    ]:
        with pytest.raises(InputError, match=message):
            rcrank.evaluate(model, data, **options)
