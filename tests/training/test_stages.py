"""What each stage learns from: content rows, the anchor, constraints, and cold rules."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

from rcrank import TDRO, InputError
from rcrank.errors import DataWarning
from rcrank.training import Trainer
from rcrank.training.anchor import with_anchor
from rcrank.training.communicator import Communicator
from tests.toys import EXPOSURE, small, timed, toy

DATA, TEST = toy(), toy(queries=300, seed=1)
same = np.testing.assert_array_equal


def test_stage_one_learns_from_the_content_rows_alone():
    among = np.random.default_rng(0).random(len(DATA)) < 0.6
    among[:15] = False
    misleading = replace(DATA, y=np.where(among, DATA.y, 3 - DATA.y))

    def fit(data, **more):
        return small(curriculum_depth=10, **more).fit(data, content_rows=among)

    same(fit(DATA).predict(TEST, "content"), fit(misleading).predict(TEST, "content"))
    assert fit(DATA).score(TEST) > fit(misleading).score(TEST) + 0.02
    by_field = small(curriculum_depth=10).fit(replace(DATA, content_rows=among))
    same(by_field.predict(TEST), fit(DATA).predict(TEST))
    alone = small(n_estimators=10, curriculum_depth=10).fit(DATA.take(among)).predict(TEST)
    assert np.corrcoef(alone, by_field.predict(TEST, "content"))[0, 1] > 0.97
    one, other = (fit(timed(d), reweighting=TDRO(), anchor="gate") for d in (DATA, misleading))
    same(one.predict(TEST, "content"), other.predict(TEST, "content"))


def test_content_rows_must_be_a_mask_with_something_to_learn():
    with pytest.raises(InputError, match="True or False"):
        small().fit(DATA, content_rows=np.arange(len(DATA)))
    with pytest.raises(InputError, match="content_rows"):
        small().fit(DATA, content_rows=DATA.y == 0)


def test_the_anchor_pulls_erased_rows_toward_stage_one():
    hidden = TEST.X.assign(clicks=0.0, dwell=0.0)
    spread = []
    for strength in (0, 0.3, 3, 100):
        ranker = small(curriculum_depth=10, n_estimators=50, anchor_strength=strength).fit(DATA)
        spread.append(np.std(ranker.predict(hidden) - ranker.predict(hidden, "content")))
        assert ranker.score(TEST) > small(curriculum_depth=1.0).fit(DATA).score(TEST) + 0.05
    assert spread == sorted(spread, reverse=True) and spread[-1] < spread[0] / 10


def test_the_anchors_gradients_by_hand():
    real = np.array([[1, -1], [2, 4]], np.float32)
    both = with_anchor(real, np.array([1.0, 2, 6]), 0.5, 2**-20, Communicator())
    same(both, [[1, -1, -2, -1, 3], [2, 4, 1, 1, 1]])


@pytest.mark.parametrize("scaler", [StandardScaler, RobustScaler])
@pytest.mark.parametrize(
    "method", [{"anchor": "gate"}, {"cold_boost": 1}, {"cold_weight": 2}, {"anchor_strength": 1}]
)
def test_a_scaler_cannot_hide_the_cold_rows(scaler, method):
    pipeline = make_pipeline(scaler().set_output(transform="pandas"), small(**method))
    with pytest.raises(InputError, match="cold_value"):
        pipeline.fit(DATA.X, DATA.y, curriculumranker__qid=DATA.qid)
    pipeline[-1].cold_value = pipeline[0].transform(DATA.X)[EXPOSURE].min().to_dict()
    pipeline.fit(DATA.X, DATA.y, curriculumranker__qid=DATA.qid)


def test_no_cold_row_is_said_with_what_the_columns_hold():
    with pytest.warns(DataWarning, match="No row is cold.*clicks runs from"):
        small().fit(toy(cold_share=0))


def test_missing_history_is_cold_too():
    empty = TEST.X.assign(dwell=TEST.X["dwell"].replace(0, np.nan))
    lift = small(cold_boost=1).fit(DATA).predict(empty) - small().fit(DATA).predict(empty)
    same(lift.round(), TEST.X["clicks"] == 0)


@pytest.mark.parametrize("role", ["label", "search"])
def test_the_label_and_the_query_id_are_no_features(role):
    frame = DATA.X.assign(**{role: DATA.y if role == "label" else DATA.qid})
    with pytest.raises(InputError, match=f"'{role}' is the"):
        small().fit(frame, DATA.y, qid=DATA.qid)


@pytest.mark.parametrize(
    ("name", "plain", "others"),
    [
        ("monotone_constraints", [-1, 0, 0, 0, 1], [{"a": -1, 4: 1}, "-1,0,0,0,1", "[-1,0,0,0,1]"]),
        ("interaction_constraints", [[0, 1], [3]], ["[0,1],[3]", [("a", "clicks"), {"dwell"}]]),
        ("interaction_constraints", [[0, 1]], ["[0,1]", "[[0, 1]]", ["a", "clicks"]]),
        ("feature_contri", [0.1, 1, 1, 1, 1], [{"a": 0.1}]),
        ("lambdarank_norm", False, ["false", "False", 0]),
        ("label_gain", [0, 1, 2, 3], ["0,1,2,3"]),
        ("max_depth", 1, ["1"]),
    ],
)
def test_each_spelling_of_a_lightgbm_parameter_is_honoured(name, plain, others):
    expected = small(**{name: plain}).fit(DATA).predict(TEST)
    assert (expected != small().fit(DATA).predict(TEST)).any()
    for value in others:
        ranker = small()
        setattr(ranker, name, value)
        same(clone(ranker).fit(DATA).predict(TEST), expected)


def test_constraints_reach_the_right_columns_in_stage_one():
    ranker = small(curriculum_depth=10, monotone_constraints={"b": -1}).fit(DATA)
    assert (ranker.predict(TEST.X.assign(b=2)) <= ranker.predict(TEST.X.assign(b=-2))).all()
    ranker = small(curriculum_depth=1.0, interaction_constraints=[["b", "clicks"]]).fit(DATA)
    same(ranker.feature_importances_ > 0, [False, False, True, False, False])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"anchor": "gate", "monotone_constraints": {"clicks": 1}}, "gate cannot keep"),
        ({"anchor": "gate", "anchor_strength": 1}, "one of the two"),
        ({"interaction_constraints": [EXPOSURE]}, "nothing to split on"),
        ({"interaction_constraints": [[0, 9]]}, "out of range"),
        ({"interaction_constraints": "a b"}, "list of lists"),
        ({"monotone_constraints": {"clcks": 1}}, "Did you mean 'clicks'"),
        ({"monotone_constraints": {"clicks": 0.5}}, "whole number"),
        ({"lambdarank_norm": "no"}, "True or False"),
        ({"reweighting": TDRO(equalize="false")}, "True or False"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        small(**settings).fit(timed(DATA))


def test_no_seed_gives_another_model_each_time(tmp_path):
    ranker = small(random_state=None)
    assert (ranker.fit(DATA).predict(TEST) != ranker.fit(DATA).predict(TEST)).any()
    with pytest.raises(InputError, match="random_state"):
        ranker.fit(DATA, checkpoint=tmp_path)


@pytest.mark.parametrize(("width", "bins"), [(20, 255), (64, 128), (400, 63)])
def test_wide_data_keeps_enough_bins(width, bins):
    random = np.random.default_rng(0)
    X = np.zeros((3000, width))
    X[:, :2] = random.random((3000, 2)) * (random.random((3000, 1)) < 0.98)
    data = replace(DATA, X=X, y=(X[:, 0] * 30).round() % 2, qid=np.arange(3000) // 30)
    ranker = small(exposure=[1], num_leaves=63, n_estimators=30, curriculum_depth=0)
    by_feature = Trainer(data, ranker.get_params()).settings().lightgbm["max_bin_by_feature"]
    assert by_feature[:3] == [bins, 255, bins]
    assert ranker.fit(data).score(data) > 0.99  # Thirty stripes take thirty bins.
