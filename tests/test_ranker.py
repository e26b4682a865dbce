import pickle
from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rcrank
from rcrank import TDRO, CurriculumRanker, InputError
from rcrank.metrics import ndcg
from tests.toys import EXPOSURE, small, timed, toy

DATA, TEST = toy(), toy(queries=400, seed=1)
same = np.testing.assert_array_equal


def split_features(node):
    if "split_feature" not in node:
        return set()
    below = split_features(node["left_child"]) | split_features(node["right_child"])
    return {node["split_feature"]} | below


@pytest.mark.parametrize("depth", [0, 8, 20])
def test_the_first_trees_never_see_exposure(depth):
    ranker = small(curriculum_depth=depth, colsample_bytree=0.7).fit(DATA)
    trees = ranker.to_lightgbm().dump_model()["tree_info"]
    seen = [bool(split_features(tree["tree_structure"]) & {1, 3}) for tree in trees]
    assert len(seen) == 20 and not any(seen[:depth]) and all(seen[depth : depth + 1])
    scrambled = DATA.X.assign(clicks=DATA.X["clicks"].to_numpy()[::-1], dwell=np.nan)
    same(ranker.predict(scrambled, stage="content"), ranker.predict(DATA, stage="content"))


def test_full_depth_equals_training_without_the_exposure_columns():
    content = replace(DATA, X=DATA.X.drop(columns=EXPOSURE))
    blind = small(exposure=None, colsample_bytree=0.7).fit(content)
    same(
        small(curriculum_depth=1.0, colsample_bytree=0.7).fit(DATA).predict(TEST),
        blind.predict(TEST),
    )


def test_depth_zero_matches_lightgbm():
    data = toy(queries=300)
    stock = lgb.LGBMRanker(n_estimators=20, num_leaves=7, learning_rate=0.2, verbose=-1, n_jobs=1)
    stock.fit(data.X, data.y, group=[15] * 300)
    expected = ndcg(TEST.y, stock.predict(TEST.X), TEST.qid, k=10)
    assert small(curriculum_depth=0).fit(data).score(TEST) == pytest.approx(expected, abs=0.004)


def test_row_order_and_sorted_labels_do_not_hurt():
    data = toy(queries=600)
    expected = small().fit(data).score(TEST)
    for order in (np.lexsort((-data.y, data.qid)), np.random.default_rng(0).permutation(len(data))):
        assert small().fit(data.take(order)).score(TEST) == pytest.approx(expected, abs=0.004)


def test_the_seed_alone_decides_the_model():
    data = timed(toy(queries=1500))

    def scores(**more):
        ranker = small(subsample=0.8, reweighting=TDRO(), subsample_for_bin=5000, **more)
        return ranker.fit(data).predict(TEST)

    same(scores(n_jobs=1), scores(n_jobs=2))
    assert (scores(random_state=1) != scores()).any()


def test_bins_from_a_sample_serve_all_rows():
    data = toy(queries=400)
    data.X.loc[::7, "a"] = np.nan
    data = replace(data, X=data.X.assign(kind=pd.Categorical(data.y + data.qid % 2)))
    sampled, whole = (small(subsample_for_bin=n).fit(data).score(data) for n in (1000, 10_000))
    assert sampled == pytest.approx(whole, abs=0.005)


@pytest.mark.parametrize(
    "ids", [lambda q: 1000 - 7 * q, lambda q: [f"red hat {i}" for i in q], lambda q: q / 3]
)
def test_query_ids_of_any_type(ids):
    expected = small().fit(DATA.X, DATA.y, group=[15] * 80).predict(TEST)
    same(small().fit(DATA.X, DATA.y.astype(int), qid=ids(DATA.qid)).predict(TEST), expected)


@pytest.mark.parametrize(
    "convert",
    [np.ascontiguousarray, sparse.csr_matrix, pl.from_pandas, pa.Table.from_pandas, np.asarray],
)
def test_any_kind_of_table(convert):
    ranker = small(exposure=[1, 3]).fit(convert(DATA.X), DATA.y, qid=DATA.qid)
    same(ranker.predict(convert(TEST.X)), small().fit(DATA).predict(TEST))


def test_columns_and_categories_are_matched_by_name():
    X = DATA.X.assign(kind=pd.Categorical(np.array(["x", "y", "z", "z"])[DATA.y.astype(int)]))
    ranker = small().fit(X, DATA.y, qid=DATA.qid)
    expected = ranker.predict(X)
    assert ranker.feature_importances_.argmax() == 5
    other = X.assign(kind=X["kind"].cat.reorder_categories(["z", "x", "y"]), extra="-").iloc[
        :, ::-1
    ]
    same(ranker.predict(other), expected)
    same(ranker.predict(X.astype({"kind": str})), expected)
    same(ranker.predict(X.assign(kind="new")), ranker.predict(X.assign(kind=None)))
    with pytest.raises(InputError, match="'dwell'"):
        ranker.predict(X.drop(columns="dwell"))


@pytest.mark.parametrize(
    "more",
    [
        {"reg_lambda": 2.0, "monotone_constraints": np.array([1, 1, 0, 0, 0])},
        {"anchor": "gate", "cold_boost": 0.3, "cold_when": {"dwell": 0}, "reweighting": TDRO()},
        {"cold_value": {"clicks": np.nan}, "exposure": range(1, 4, 2), "cold_boost": 1},
    ],
)
@pytest.mark.filterwarnings("ignore:No row is cold")
def test_saved_pickled_and_stock_copies_score_alike(more, tmp_path):
    ranker = small(**more).fit(timed(DATA))
    expected = ranker.predict(TEST)
    ranker.save(tmp_path / "model.json")
    loaded = rcrank.load(tmp_path / "model.json")
    same(loaded.predict(TEST), expected)
    same(clone(loaded).fit(timed(DATA)).predict(TEST), expected)
    same(pickle.loads(pickle.dumps(ranker)).predict(TEST), expected)
    np.testing.assert_allclose(ranker.to_lightgbm().predict(TEST.X), expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore:No row is cold")
def test_grid_search_over_a_pipeline_routes_qid():
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), small(max_depth=5))
    grid = {"curriculumranker__curriculum_depth": [20, 0], "curriculumranker__reg_lambda": [1]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=GroupKFold(3), error_score="raise")
        search.fit(DATA.X, DATA.y, groups=DATA.qid, qid=DATA.qid)
    best = search.best_estimator_[-1].get_params()
    assert (best["curriculum_depth"], best["reg_lambda"], best["max_depth"]) == (0, 1, 5)


@pytest.mark.parametrize("anchor", ["trees", "gate"])
def test_early_stopping_keeps_the_best_round(anchor):
    ranker = small(n_estimators=200, curriculum_depth=8, early_stopping_rounds=6, anchor=anchor)
    history = ranker.fit(DATA, eval_set=[(TEST.X, TEST.y, TEST.qid)]).evals_result_
    history = history["valid_0"]["ndcg@10"]
    assert ranker.n_estimators_ == ranker.best_iteration_ == np.argmax(history) + 1
    assert len(history) == ranker.best_iteration_ + 6 < 200
    assert ranker.score(TEST) == pytest.approx(max(history), abs=1e-12)


def test_early_stopping_may_keep_stage_one_alone():
    misleading = replace(TEST, X=TEST.X.assign(clicks=1 / (TEST.X["clicks"] + 0.01), dwell=1.0))
    ranker = small(curriculum_depth=10, early_stopping_rounds=3).fit(DATA, eval_set=misleading)
    assert ranker.n_estimators_ == 10


@pytest.mark.parametrize("cold_share", [0.3, 0])
@pytest.mark.filterwarnings("ignore:No row is cold")
def test_the_gate_scores_cold_rows_by_content_plus_one_offset(cold_share):
    data, cold = toy(cold_share=cold_share), TEST.X["clicks"] == 0
    ranker = small(anchor="gate", n_estimators=40).fit(data)
    lift = ranker.predict(TEST) - ranker.predict(TEST, stage="content")
    assert np.ptp(lift[cold]) < 1e-12 < abs(lift[cold][0]) and np.ptp(lift[~cold]) > 1
    assert ranker.score(TEST) > small(curriculum_depth=1.0).fit(data).score(TEST) + 0.05


def test_weights_promote_the_rows_that_carry_them():
    cold = TEST.X["clicks"] == 0

    def lead(ranker, **more):
        scores = ranker.fit(DATA, **more).predict(TEST)
        return scores[cold].mean() - scores[~cold].mean()

    weighted = lead(small(), sample_weight=np.where(DATA.X["clicks"] == 0, 5, 1))
    assert weighted == lead(small(cold_weight=5)) > lead(small()) + 0.3
    assert lead(small(cold_boost=0.5)) == pytest.approx(lead(small()) + 0.5)


def test_recency_and_position_are_sample_weights():
    data = timed(DATA)
    recency = 0.5 ** ((79 - data.time) / 79 / 0.25)
    by_hand = small().fit(data, sample_weight=recency / recency.mean()).predict(TEST)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.time, unit="D")
    np.testing.assert_allclose(
        small(recency_half_life=0.25).fit(data, time=dates).predict(TEST), by_hand, atol=1e-6
    )
    position = np.arange(len(DATA)) % 15 + 1
    by_hand = small().fit(DATA, sample_weight=position).predict(TEST)
    np.testing.assert_allclose(
        small(position_decay=1).fit(DATA, position=position).predict(TEST), by_hand
    )


def test_a_query_of_over_ten_thousand_rows_trains():
    data = toy(queries=1, size=10_001)
    assert small(n_estimators=5).fit(data).score(data) > 0.7


@pytest.mark.parametrize(
    ("qid", "y"),
    [([1, 2, 2], [1, 0, 2]), ([1, 1, 2, 2], [0, 0, 0, 1]), ([1, 1, 1], [0.2, 0.7, 0]), ([1], [0])],
)
def test_tiny_data_warns_and_still_predicts(qid, y):
    X = np.arange(len(y), dtype=float)[:, None]
    with pytest.warns(UserWarning, match="min_child_samples"):
        ranker = CurriculumRanker(n_estimators=9, subsample=0.3).fit(X, y, qid=qid)
    same(ranker.predict(X), 0)


def test_fractional_labels_are_not_rounded():
    assert small().fit(DATA, DATA.y / 10).score(TEST) > 0.85


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"exposure": ["klicks"]}, {}, "Did you mean 'clicks'"),
        ({"exposure": [5]}, {}, "positions count from 0 to 4"),
        ({"exposure": range(5)}, {}, "nothing to split on"),
        ({"curriculum_depth": 21}, {}, "over the 20 trees"),
        ({"curriculum_depth": 5.0}, {}, "share of the trees"),
        ({"anchor": "door"}, {}, "trees, gate"),
        ({"anchor": "gate", "exposure": None}, {}, "needs exposure features"),
        ({"cold_value": {"a": 0}}, {}, "not an exposure feature"),
        ({"cold_value": "none"}, {}, "cold value of 'clicks'"),
        ({"boosting_type": "dart"}, {}, "boosting_type='dart'"),
        ({"objective": "regression"}, {}, "objective="),
        ({"bagging_by_query": True}, {}, "bagging_by_query"),
        ({"use_quantized_grad": True}, {}, "use_quantized_grad"),
        ({"forced_splits": "splits.json"}, {}, "forced_splits"),
        ({"num_iterations": 5}, {}, "override n_estimators"),
        ({"num_leafs": 5}, {}, "Unknown parameter 'num_leafs'"),
        ({"reg_lambda": -1}, {}, "lambda_l2"),
        ({"early_stopping_rounds": 5}, {}, "eval_set"),
        ({"recency_half_life": 0.5}, {}, "needs a time"),
        ({}, {"y": DATA.y - 1}, "label is -1 in row"),
        ({}, {"y": np.r_[np.nan, DATA.y[1:]]}, "label is nan in row 0"),
        ({}, {"y": DATA.y[1:]}, "1199 values, but there are 1200 rows"),
        ({}, {"qid": None}, "Query ids are missing"),
        ({}, {"qid": [None, *DATA.qid[1:]]}, "qid is missing in row 0"),
        ({}, {"qid": None, "group": DATA.qid}, "sums to 47400, but there are 1200 rows"),
        ({}, {"sample_weight": np.ones(80)}, "80 values, but there are 1200 rows"),
        ({}, {"position": np.ones(80)}, "80 values, but there are 1200 rows"),
        ({}, {"X": DATA.X.assign(day=pd.Timestamp("2020-01-01"))}, "'day' must hold numbers"),
    ],
)
def test_refusals_name_the_cause(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        small(**settings).fit(**{"X": DATA.X, "y": DATA.y, "qid": DATA.qid, **arguments})


def test_scoring_needs_a_fit_and_query_ids():
    with pytest.raises(NotFittedError):
        small().predict(DATA.X)
    with pytest.raises(InputError, match="needs query ids"):
        small().fit(DATA).score(DATA.X, DATA.y)


def test_content_pace_is_stage_one_at_a_higher_learning_rate():
    data = toy()
    paced = small(curriculum_depth=10, content_pace=2, learning_rate=0.1).fit(data)
    fast = small(curriculum_depth=10, n_estimators=10, learning_rate=0.2).fit(data)
    np.testing.assert_array_equal(paced.predict(data, stage="content"), fast.predict(data))


@pytest.mark.parametrize("more", [{}, {"anchor": "gate"}, {"anchor_strength": 1}])
def test_training_goes_on_from_a_stock_model(more, tmp_path):
    stock = lgb.LGBMRanker(n_estimators=3, num_leaves=3, verbose=-1, n_jobs=1)
    stock.fit(DATA.X.iloc[:, ::-1], DATA.y, group=[15] * 80)
    old = stock.predict(TEST.X.iloc[:, ::-1])
    ranker = small(**more).fit(DATA, init_model=stock, eval_set=TEST)
    added = replace(ranker.model_, base=()).score(TEST.X.to_numpy())
    np.testing.assert_allclose(ranker.predict(TEST), old + added, atol=1e-12)
    assert ranker.score(TEST) > ndcg(TEST.y, old, TEST.qid) + 0.005
    assert ranker.evals_result_["valid_0"]["ndcg@10"][-1] == pytest.approx(ranker.score(TEST))
    ranker.save(tmp_path / "model.json")
    same(rcrank.load(tmp_path / "model.json").predict(TEST), ranker.predict(TEST))


def test_going_on_from_a_model_equals_one_longer_fit():
    first = small(curriculum_depth=0, n_estimators=10).fit(DATA)
    second = small(curriculum_depth=0, n_estimators=10).fit(DATA, init_model=first)
    whole = small(curriculum_depth=0).fit(DATA)
    np.testing.assert_allclose(second.predict(TEST), whole.predict(TEST), atol=1e-4)


def test_early_stopping_may_keep_the_init_model_alone():
    good = small().fit(DATA)
    ranker = small(curriculum_depth=0, early_stopping_rounds=2, learning_rate=1)
    ranker.fit(replace(DATA, y=3 - DATA.y), init_model=good, eval_set=TEST)
    np.testing.assert_allclose(ranker.predict(TEST), good.predict(TEST), atol=1e-12)


def test_explain_gives_lightgbms_contributions_and_sums_them_by_kind():
    ranker, rows = small(cold_boost=0.3).fit(DATA), TEST.X.iloc[40:90]
    table, kinds = ranker.explain(rows), ranker.explain(rows, by="kind")
    np.testing.assert_allclose(table.sum(axis=1), ranker.predict(rows), atol=1e-9)
    np.testing.assert_allclose(kinds["exposure"], table[EXPOSURE].sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(kinds["content"], table[["a", "b", "c"]].sum(axis=1), atol=1e-12)
    assert table.index.equals(rows.index)
    ranker = small().fit(DATA)
    stock = ranker.to_lightgbm().predict(rows, pred_contrib=True)
    np.testing.assert_allclose(ranker.explain(rows), stock, atol=1e-9)


def test_positions_without_bias_change_nothing_and_the_finding_is_saved(tmp_path):
    data = toy(queries=400)
    ranker = small().fit(data, position=np.arange(len(data)) % 15 + 1)
    same(ranker.predict(TEST), small().fit(data).predict(TEST))
    ranker.save(tmp_path / "model.json")
    assert rcrank.load(tmp_path / "model.json").position_bias_ == ranker.position_bias_
    assert ranker.position_bias_.basis == "flat"
