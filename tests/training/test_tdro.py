from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rcrank
from rcrank import TDRO, InputError
from tests.toys import small, timed, toy
from tests.training import slow


@pytest.mark.parametrize(
    ("depth", "parts", "literal"), [(0, 1, False), (10, 1, False), (10, 3, False), (10, 1, True)]
)
def test_update_equals_a_slow_transcription(depth, parts, literal, monkeypatch):
    monkeypatch.setattr("rcrank.training.tdro._LEAST_ROWS_IN_A_PART", 1200 // parts)
    data = timed(toy(queries=30, size=40))
    size, rounds = len(data), 20
    group, period = ((data.X["a"] > 0) * 1 + (data.X["b"] > 1)).to_numpy(), data.qid // 10
    tdro = TDRO(3, 3, 0.4, steepness=0.7, step_size=0.5, smoothing=0.3, literal=literal)
    ranker = small(reweighting=tdro, curriculum_depth=depth, n_estimators=rounds)
    booster = ranker.fit(data, item_group=group).to_lightgbm()
    leaves = booster.predict(data.X, pred_leaf=True)
    keys = np.random.default_rng([0, 0, 1]).permutation(size)
    kinds = [(1, group, 0.5, ranker.group_trace_), (0, period, 1.0, ranker.period_trace_)]
    assert (ranker.period_trace_.empty) == literal

    streamed, logs = np.zeros((2, 3)), np.zeros((2, 3))
    for done in range(5, rounds + 1, 5):
        scores = booster.predict(data.X, num_iteration=done)
        loss, wins, g = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3, 5, 7))
        in_turn = data.qid % parts == done // 5 % parts
        for row in np.flatnonzero(in_turn):
            beaten = (data.qid == data.qid[row]) & (data.y < data.y[row])
            if beaten.any():
                loss[group[row], period[row]] += np.logaddexp(
                    0, scores[beaten] - scores[row]
                ).mean()
                wins[group[row], period[row]] += 1
        for better, worse, push, _ in slow.pairs(data.y, scores, data.qid, keys):
            push *= in_turn[better]
            g[group[better], period[better], range(5), leaves[better, done - 5 : done]] -= push
            g[group[better], period[better], range(5), leaves[worse, done - 5 : done]] += push
        g, divisor = g.reshape(3, 3, -1), wins if literal else np.ones((3, 3))
        trend = sum(np.exp(0.7 * (e + 1)) * g[j, e] / divisor[j, e] for j, e in np.ndindex(3, 3))

        for axis, member, step, trace in kinds[: 1 if literal else 2]:
            streamed[axis] = 0.7 * streamed[axis] + 0.3 * loss.sum(axis) / wins.sum(axis)
            own, worst = g.sum(axis), streamed[axis]
            if literal:
                shift = own @ trend / wins.sum(axis)
            else:
                shift = own @ trend / np.linalg.norm(own, axis=1) / np.linalg.norm(trend)
                worst, logs[axis] = worst / worst.mean(), 0.9 * logs[axis]
            logs[axis] += step * (0.6 * worst + 0.4 * shift)
            weights = np.exp(logs[axis]) / (np.bincount(member) if literal else 1)

            seen = trace.query(f"round == {done}")
            np.testing.assert_allclose(seen["loss"], worst, rtol=1e-8)
            np.testing.assert_allclose(seen["shift"], shift, atol=1e-4)
            np.testing.assert_allclose(seen["weight"], weights / weights[member].mean(), rtol=1e-4)


@pytest.mark.parametrize("anchor", ["trees", "gate"])
def test_step_size_zero_is_exactly_the_unweighted_model(anchor):
    data = timed(toy())
    weights = np.random.default_rng(0).exponential(size=len(data))

    def scores(tdro):
        ranker = small(reweighting=tdro, anchor=anchor, subsample=0.7)
        return ranker.fit(data, sample_weight=weights).predict(data)

    np.testing.assert_array_equal(scores(TDRO(step_size=0)), scores(None))
    assert (scores(TDRO()) != scores(None)).any()


def test_the_defaults_forget_a_taste_that_has_turned():
    def turned(data):
        return replace(data, X=data.X.assign(a=-data.X["a"]))

    old, new = toy(120), turned(toy(30, seed=1))
    X, y = pd.concat([old.X, new.X], ignore_index=True), np.r_[old.y, new.y]
    data = timed(rcrank.RankingData(X[["a", "b", "c"]], y, np.r_[old.qid, new.qid + 120]))
    plain, weighed = (
        small(exposure=[], n_estimators=60, reweighting=one).fit(data) for one in (None, TDRO())
    )
    last = weighed.period_trace_.query("round == 20").set_index("period")["weight"]
    assert last.idxmax() == 9 and last.mean() == pytest.approx(1, abs=0.02)
    future = turned(toy(200, seed=2))
    assert weighed.score(future) > plain.score(future) + 0.1
    backward = small(exposure=[], n_estimators=60, reweighting=TDRO()).fit(data, time=-data.time)
    assert backward.score(future) < plain.score(future) + 0.01


def test_only_the_shifting_factor_needs_time():
    with pytest.raises(InputError, match="has no time"):
        small(reweighting=TDRO()).fit(toy())
    ranker = small(exposure=None, reweighting=TDRO(shift_strength=0)).fit(toy())
    assert len(ranker.group_trace_) == 4 * 5


def test_groups_use_item_features_and_survive_heavy_tails():
    data, random = toy(), np.random.default_rng(1)
    item = random.integers(0, 200, len(data))
    X = data.X.assign(price=random.pareto(0.3, 200)[item], size=random.normal(size=200)[item])
    ranker = small(reweighting=TDRO(n_groups=4, shift_strength=0))
    groups = ranker.fit(replace(data, X=X, item=item)).groups_
    assert groups["items"].sum() == len(set(item)) and groups["items"].min() > 3
    named = {word for text in groups["description"] for word in text.replace(",", "").split()}
    assert {"price", "size"} <= named and not named & {"a", "b", "c", "clicks"}


def test_more_groups_than_items_is_refused():
    data = toy()
    item = np.arange(len(data)) % 3
    with pytest.raises(InputError, match="only 3 items"):
        small(reweighting=TDRO(shift_strength=0)).fit(replace(data, item=item))


def test_a_group_that_wins_no_pair_and_empty_periods_are_neutral(tmp_path):
    data = toy()
    kind = pd.Categorical(np.where(data.y == 0, "dud", "fine"))
    data = replace(data, X=data.X.assign(kind=kind), time=np.zeros(len(data)))
    small(reweighting=TDRO(group_by="kind")).fit(data).save(tmp_path / "model.json")
    ranker = rcrank.load(tmp_path / "model.json")
    assert ranker.groups_["description"].tolist() == ["kind dud", "kind fine"]
    dud = ranker.group_trace_.query("group == 0")
    assert (dud["loss"] == 1).all() and (dud["shift"] == 0).all()
    assert ranker.reweighting == TDRO(group_by="kind")


def test_equalize_gives_small_groups_more():
    data = toy()
    rare = np.arange(len(data)) % 10 == 0
    tdro = TDRO(shift_strength=0, step_size=0, equalize=True)
    trace = small(reweighting=tdro).fit(data, item_group=rare).group_trace_
    np.testing.assert_allclose(trace["weight"][:2], [0.5 / 0.9, 0.5 / 0.1])
