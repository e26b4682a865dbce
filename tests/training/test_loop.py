"""Details of the boosting loop that a model's overall quality would not show."""

from dataclasses import replace

import numpy as np
import pytest

from rcrank.metrics import ndcg
from rcrank.training import Trainer
from rcrank.training.grower import Grower
from tests.toys import small, timed, toy

DATA, TEST = toy(), toy(queries=200, seed=1)


def trainer(data=DATA, **more):
    return Trainer(data, small().get_params(), **more)


def test_dropout_erases_its_share_of_the_histories():
    ranker = small(curriculum_depth=0, exposure_dropout=0.2, num_leaves=63, n_estimators=1)
    stripes = replace(DATA, X=DATA.X.assign(clicks=1 + DATA.y, dwell=1.0, a=0.0, b=0.0, c=0.0))
    with pytest.warns(UserWarning, match="No row is cold"):
        booster = ranker.fit(stripes).to_lightgbm()
    (leaf,) = booster.predict(stripes.X[:1] * 0, pred_leaf=True).ravel()
    assert ranker.model_.history[0].leaf_count[leaf] / len(DATA) == pytest.approx(0.2, abs=0.04)


def test_bins_of_erased_rows_are_not_shared_between_rates_or_seeds():
    shared = trainer()
    for changes in ({}, {"random_state": 1}, {"random_state": 1, "exposure_dropout": 0.6}):
        settings = shared.settings(**{"exposure_dropout": 0.2} | changes)
        scores = shared.model(settings, shared.train(settings)).score(shared.rows.matrix)
        np.testing.assert_array_equal(scores, small(**settings.parameters).fit(DATA).predict(DATA))


def test_the_gate_trains_on_the_scores_that_it_serves():
    ranker = small(anchor="gate", gate_share=0.5).fit(DATA, eval_set=TEST)
    assert ranker.evals_result_["valid_0"]["ndcg@10"][-1] == pytest.approx(ranker.score(TEST))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_gates_offset_follows_how_good_cold_rows_are(sign):
    cold = (DATA.X["clicks"] == 0).to_numpy()
    ranker = small(anchor="gate").fit(DATA, DATA.y + 2 * (cold == (sign > 0)))
    assert sign * ranker.model_.gate.offset > 0.5


def test_the_default_gate_learns_content_at_twice_the_pace():
    default, given = (trainer().settings(anchor="gate", curriculum_depth=d) for d in (None, 0.5))
    assert (default.depth, default["content_pace"], given["content_pace"]) == (10, 2, 1)


def test_a_sample_stands_for_all_rows(monkeypatch):
    totals, grow = [], Grower.grow
    monkeypatch.setattr(Grower, "grow", lambda s, n, g: (totals.append(g[1].sum()), grow(s, n, g)))
    for share in (1, 0.3):
        small(n_estimators=1, gradient_sampling=share).fit(toy(queries=400))
    assert totals[1] == pytest.approx(totals[0], rel=0.1)


def test_validation_undoes_position_bias():
    propensity = 1 / (np.arange(len(TEST)) % 15 + 1)
    ranker = small().fit(DATA, eval_set=replace(TEST, propensity=propensity))
    expected = ndcg(TEST.y, ranker.predict(TEST), TEST.qid, weights=1 / propensity)
    assert ranker.evals_result_["valid_0"]["ndcg@10"][-1] == pytest.approx(expected)


def test_the_default_penalty_follows_the_size_and_the_weights():
    scores = small().fit(DATA).predict(TEST)
    np.testing.assert_allclose(small(lambda_l2=0.6).fit(DATA).predict(TEST), scores, atol=1e-6)
    heavy = small().fit(DATA, sample_weight=np.full(len(DATA), 64))
    np.testing.assert_allclose(heavy.predict(TEST), scores, atol=1e-6)


def test_whatever_changes_the_model_changes_the_key_of_the_rows():
    rows = np.arange(len(DATA))
    changes = {"y": DATA.y[::-1], "qid": rows // 10, "X": DATA.X * 2, "weight": 1.0 + rows}
    changes |= {"content_rows": rows % 2 == 0, "propensity": 1 / (1 + rows % 3)}
    keys = [trainer(replace(DATA, **{name: value})).key for name, value in changes.items()]
    keys += [trainer(init_model=small(n_estimators=n).fit(DATA)).key for n in (1, 2)]
    keys += [trainer().key, trainer(timed(DATA)).key]
    assert len(set(keys)) == len(keys) and trainer().key in keys
