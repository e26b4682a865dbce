import lightgbm
import numpy as np
import pandas as pd
import pytest

from rcrank import InputError
from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema
from rcrank.model.file import load_model, save_model
from rcrank.model.lightgbm_text import to_booster
from rcrank.model.model import Gate, Model
from rcrank.model.stock import base_trees
from tests.model.models import model, table

QUIET = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "min_data_in_leaf": 5}


def shop(rows=600):
    rng = np.random.default_rng(0)
    brand, size, code = rng.integers(0, [40, 4, 9], (rows, 3)).T
    X = pd.DataFrame(
        {
            "unit price": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "brand": pd.Categorical([f"b{one}" for one in brand]).remove_categories("b7"),
            "size": pd.Categorical.from_codes(size - 1, ["S", "M", "L"], ordered=True),
            "threshold": code,  # A name that is also a key of LightGBM's text.
            "unused": 1.0,
        }
    )
    return X, np.sin(brand) + size % 3 + np.sin(3 * code) + X["unit price"].fillna(1)


def trained(X, y, categorical="auto", **parameters):
    return lightgbm.train(
        QUIET | parameters, lightgbm.Dataset(X, y, categorical_feature=categorical), 8
    )


def taken_over(source, X):
    schema, trees = base_trees(source, Schema.of(X))
    return Model(schema, ColdRule(), ColdRule(), (), (), base=trees)


def scores(subject, X):
    return subject.score(subject.schema.encode(X))


@pytest.mark.parametrize("kind", ["booster", "wrapper", "file", "forest", "binary"])
def test_features_match_by_name_and_categories_by_label(kind, tmp_path):
    X, y = shop()
    source = stock = trained(X, y)
    if kind == "wrapper":
        source = stock = lightgbm.LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1).fit(X, y)
    if kind == "file":
        source = tmp_path / "stock.txt"
        source.write_text(stock.model_to_string(), newline="\r\n")
    if kind == "forest":
        source = stock = trained(X, y, boosting="rf", bagging_freq=1, bagging_fraction=0.5)
    if kind == "binary":
        source = stock = trained(X, y > 1, objective="binary")
    expected = stock.predict(X, raw_score=kind != "forest")
    # This week's rows: other columns in another order, a new brand, and few of the old ones.
    now = X.astype({"brand": object, "size": object}).iloc[:, 3::-1].assign(added=0.0)
    subject = taken_over(source, now[:10].assign(brand=["new", *now.brand[:9]]))
    save_model(subject, {}, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")[0]
    np.testing.assert_allclose(scores(loaded, now), expected, atol=1e-12)
    exported = to_booster(loaded).predict(loaded.schema.encode(now))
    np.testing.assert_allclose(exported, expected, atol=1e-12)


def test_codes_in_a_bare_array_match_a_category_column_of_those_numbers():
    X, y = table()
    stock = trained(X, y, [4])
    frame = pd.DataFrame(X).astype({4: "category", 3: "category"})
    assert np.array_equal(scores(taken_over(stock, frame), frame), stock.predict(X))
    with pytest.raises(InputError, match=r"'x4' as a category.*'category' dtype"):
        taken_over(stock, X)


def test_an_rcrank_model_is_taken_with_its_gate_and_boost(tmp_path):
    source, X = model(gate=Gate(0.5, -0.3), cold_boost=0.25), table(200)[0]
    save_model(source, {}, tmp_path / "model.json")
    schema, trees = base_trees(tmp_path / "model.json", source.schema)
    subject = Model(schema, ColdRule(), ColdRule(), (), (), base=trees)
    np.testing.assert_allclose(subject.score(X), source.score(X), atol=1e-12)


def test_what_cannot_be_taken_over_is_refused(tmp_path):
    X, y = shop()
    stock, path = trained(X, y), tmp_path / "stock.txt"
    numbers = X[["unit price", "threshold"]]
    for source, now, message in [
        (stock, X.rename(columns={"brand": "brands"}), "uses: 'brand'.*Did you mean 'brands'"),
        (stock, X.assign(brand=X.brand.cat.codes), "2 columns of the 'category' dtype"),
        (stock, X.assign(brand=X.brand.cat.codes.astype("category")), "text on one side"),
        (stock, np.zeros((2, 3)), "5 features and X has 3"),
        (trained(numbers, y), numbers.astype({"threshold": str}), "here it holds text"),
        (trained(X, X.threshold % 3, objective="multiclass", num_class=3), X, "several classes"),
        (trained(numbers, y, linear_tree=True), X, "linear trees"),
        (lightgbm.LGBMRanker(), X, "fitted LightGBM"),
        (path, X, "Cannot read"),
        (__file__, X, "LightGBM's model text or an rcrank model"),
    ]:
        with pytest.raises(InputError, match=message):
            taken_over(source, now)
    text = stock.model_to_string()
    for damaged in text[: len(text) // 2], text.replace("\nleft_child=", "\nleft_child=0 ", 1):
        path.write_text(damaged)
        with pytest.raises(InputError, match="damaged"):
            taken_over(path, X)
