from dataclasses import replace

import numpy as np
import pytest

import rcrank
from rcrank import InputError
from rcrank.data.ranking_data import Split
from rcrank.evaluation.views import Evaluator
from rcrank.studies.candidates import Candidate
from rcrank.studies.choice import weigh
from rcrank.studies.frontier import BoostSearch, _lead
from rcrank.training import Trainer
from tests.toys import small, toy

FEW = ["gate", "dropout"]


@pytest.fixture(scope="module")
def split():
    return Split(toy(200), toy(300, seed=1), toy(300, seed=2))


def compare(split, budget=0.02, **options):
    return rcrank.compare(small(), split, budget, **{"methods": FEW, "progress": False} | options)


def test_the_saved_model_has_the_reported_gain_and_cost(split, tmp_path):
    study = compare(split, out=tmp_path)
    best, plain = rcrank.load(tmp_path / "model.json"), small(curriculum_depth=0).fit(split.train)
    test, verdict = split.test, study.verdict
    assert best.cold_boost > 0
    cold_gain = test.y * (test.X.clicks == 0)
    mixed = [rcrank.metrics.ndcg(cold_gain, one.predict(test), test.qid) for one in (best, plain)]
    assert verdict["gain"] == pytest.approx(mixed[0] - mixed[1])
    assert verdict["loss"] == pytest.approx(1 - best.score(test) / plain.score(test))
    assert 1 - best.score(split.valid) / plain.score(split.valid) < 0.02
    refit = rcrank.CurriculumRanker(**best.get_params(deep=False)).fit(split.train)
    np.testing.assert_array_equal(refit.predict(test), best.predict(test))
    assert study.sentences()[0].startswith("Ship ")
    assert study.sentences()[0] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_test_labels_play_no_part_in_the_choice(split):
    flipped = split._replace(test=replace(split.test, y=3 - split.test.y))
    assert compare(split).best.get_params() == compare(flipped).best.get_params()


def test_a_method_wins_where_training_has_no_cold_row(split):
    study = compare(split._replace(train=toy(200, cold_share=0)))
    assert study.verdict["outcome"] == "win"
    assert study.verdict["method"] in FEW


def test_a_boost_does_not_spend_a_lead_that_may_not_last():
    data, random = toy(600), np.random.default_rng(0)
    cold = (data.X.clicks == 0).to_numpy()
    evaluator = Evaluator(data, cold, ["ndcg@10"], ["overall", "mixed"])
    scores = [data.y + noise * random.normal(size=len(data)) for noise in (1.5, 1.0)]
    measures = [{"full": own, "hidden": own} for own in scores]
    tried, scales = [Candidate("plain", "", {})] * 2, BoostSearch(evaluator, cold, True)

    def cost_of_boost(timed):
        boost = weigh(tried, measures, scales, 0.01, timed)[1].boost
        with_it, without = (
            rcrank.metrics.ndcg(data.y, scores[1] + b * cold, data.qid) for b in (boost, 0)
        )
        return 1 - with_it / without

    assert 0 < cost_of_boost(timed=True) < 0.01 < 0.03 < cost_of_boost(timed=False)


def test_too_few_cold_queries_are_said_so(split):
    study = compare(split._replace(valid=toy(100, seed=1, cold_share=0.02)))
    assert study.verdict["outcome"] == "too few queries"
    assert study.best.cold_boost == study.best.curriculum_depth == 0
    assert f"about {study.verdict['queries_needed']:,}" in str(study)


def test_another_budget_trains_nothing_again(split, tmp_path, monkeypatch):
    tight = compare(split, 0.01, out=tmp_path)
    monkeypatch.setattr(Trainer, "train", None)
    assert compare(split, 0.1, out=tmp_path).verdict["gain"] > tight.verdict["gain"]


def test_the_lead_is_against_plain_at_the_same_overall_quality():
    # Plain gives 0.3 at 0.80 overall and 0.5 at 0.70, so 0.4 at 0.75.
    assert _lead(np.array([0.75, 0.8, 0.7]), np.array([0.45, 0.3, 0.5])) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"budget": 1}, "0.01 is 1%"), ({"view": "new"}, "view"), ({"methods": ["tdro"]}, "time")],
)
def test_bad_settings_are_refused(split, options, message):
    with pytest.raises(InputError, match=message):
        compare(split, **options)
