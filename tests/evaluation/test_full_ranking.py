import numpy as np
import pytest
import pytrec_eval
from scipy.stats import rankdata

import rcrank
from rcrank.evaluation import full_ranking as module
from rcrank.logs import candidates
from tests.event_logs import catalogue, uniform_log


@pytest.fixture(scope="module")
def world():
    log = uniform_log(repeats=False)[0]
    prepared = rcrank.prepare(log, catalogue(), negatives=5)
    return log, prepared, rcrank.CurriculumRanker(n_estimators=60, n_jobs=1).fit(prepared.train)


@pytest.mark.parametrize("items", ["all", "warm", "cold"])
def test_equals_trec_eval_on_each_users_own_features(world, items, monkeypatch):
    log, prepared, ranker = world
    monkeypatch.setattr(module, "USERS_AT_ONCE", 7)
    monkeypatch.setattr(candidates, "SOURCES", dict.fromkeys(candidates.SOURCES, 120))
    frozen, start = prepared.history.recipe.split_times
    warm, everything = set(log.item[log.time < frozen]), set(catalogue().item)
    members = {"all": everything, "warm": warm, "cold": everything - warm}[items]
    qrels, runs = {}, ({}, {})
    for user, own in log.groupby("user"):
        ranked = sorted(members - set(own.item[own.time < start]))
        if relevant := set(own.item[own.time >= start]) & members:
            scores = ranker.predict(prepared.history.features(user, ranked, frozen))
            qrels[str(user)] = dict.fromkeys(relevant, 1)
            # trec_eval breaks ties by id, so they are broken once each way here.
            places = rankdata(scores, "dense")
            for run, nudge in zip(runs, (-0.5, 0.5), strict=True):
                nudged = places + nudge * np.isin(ranked, list(relevant))
                run[str(user)] = dict(zip(ranked, nudged.tolist(), strict=True))
    evaluator = pytrec_eval.RelevanceEvaluator(qrels, {"recall.5", "ndcg_cut.5"})
    theirs = [evaluator.evaluate(run) for run in runs]
    table = rcrank.full_ranking(ranker, prepared, k=5).set_index(["slice", "metric"])
    for ours, name in (("recall@5", "recall_5"), ("ndcg@5", "ndcg_cut_5")):
        worst, best = (np.mean([v[name] for v in one.values()]) for one in theirs)
        assert worst - 1e-9 <= table.value[items, ours] <= best + 1e-9
        assert best - worst < 0.1
        assert table.users[items, ours] == len(qrels) > 5


def test_ties_score_what_a_random_order_would_and_groups_add_up(world):
    log, prepared, _ = world
    table = rcrank.full_ranking("popularity", prepared, k=3).query("metric == 'recall@3'")
    table = table.set_index("slice")
    frozen, start = prepared.history.recipe.split_times
    cold = set(catalogue().item) - set(log.item[log.time < frozen])
    chances = [
        3 / len(cold - set(own.item[own.time < start]))
        for _, own in log.groupby("user")
        if cold & set(own.item[own.time >= start])
    ]
    assert table.value["cold"] == pytest.approx(np.mean(chances))
    shifts = table.loc[list(module.SHIFT_GROUPS)]
    assert np.average(shifts.value, weights=shifts.users) == pytest.approx(table.value["all"])
    assert np.ptp(shifts.users) <= 1
    assert table.value["items, worst group"] == table.value[list(module.POPULARITY_GROUPS)].min()
