from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest

import rcrank
from rcrank import InputError
from rcrank.data.ranking_data import Split
from rcrank.methods import METHODS, Method
from rcrank.metrics import ndcg
from rcrank.studies.comparison import Comparison
from rcrank.studies.inputs import joined
from rcrank.training.grower import Grower
from tests.toys import small, toy

FEW = ["gate", "dropout"]


@pytest.fixture(scope="module")
def split():
    return Split(toy(200), toy(300, seed=1), toy(300, seed=2))


def compare(split, budget=0.02, ranker=None, **options):
    usual = {"methods": FEW, "progress": False, "seeds": 1}
    return rcrank.compare(ranker or small(), split, budget, **usual | options)


def mixed(data, scores):
    return ndcg(data.y * (data.X.clicks == 0), scores, data.qid)


def test_the_saved_model_has_the_reported_gain_and_cost(split, tmp_path):
    study = compare(split, out=tmp_path, seeds=3, finalists=1)
    best, plain = rcrank.load(tmp_path / "model.json"), small(curriculum_depth=0).fit(split.train)
    test, verdict = split.test, study.verdict
    assert best.cold_boost > 0
    gain = mixed(test, best.predict(test)) - mixed(test, plain.predict(test))
    assert verdict["gain_low"] < verdict["gain"] == pytest.approx(gain)
    assert verdict["loss"] == pytest.approx(1 - best.score(test) / plain.score(test))
    own = study.frontiers[study.frontiers.boost == best.cold_boost].iloc[0]
    assert own.loss == pytest.approx(1 - best.score(split.valid) / plain.score(split.valid))
    assert own.loss < 0.02
    again = rcrank.CurriculumRanker(**best.get_params(deep=False)).fit(split.train)
    np.testing.assert_array_equal(again.predict(test), best.predict(test))
    assert study.sentences()[0].startswith("Ship ")
    assert study.sentences()[0] in (tmp_path / "report.html").read_text(encoding="utf-8")

    once = study.methods.query("seeds == 1")["method"]
    assert len(once) == 2  # The method that is no finalist, and imputation.
    claims = study.methods.set_index("method").loc[once].filter(regex="low|high|holm")
    summary = study.summary[study.summary.method.isin(once)].filter(regex="low|high|holm")
    assert claims.isna().all(axis=None) and summary.isna().all(axis=None)

    refit = rcrank.load(tmp_path / "refit.json")
    whole = rcrank.CurriculumRanker(**refit.get_params(deep=False)).fit(joined(split))
    np.testing.assert_array_equal(whole.predict(test), refit.predict(test))
    shown = [ndcg(1.0 * (test.X.clicks == 0), one.predict(test), test.qid) for one in (best, refit)]
    assert shown[0] == pytest.approx(shown[1], abs=0.003) and refit.cold_boost != best.cold_boost


def test_test_labels_play_no_part_in_the_choice(split):
    flipped = split._replace(test=replace(split.test, y=3 - split.test.y))
    own, other = (compare(one, seeds=2).best.get_params() for one in (split, flipped))
    assert own == other


def test_a_method_wins_where_training_has_no_cold_row_but_only_if_the_test_data_agrees(split):
    shifted = split._replace(train=toy(200, cold_share=0))
    study = compare(shifted, seeds=5)
    assert study.verdict["outcome"] == "win" and study.verdict["method"] in FEW
    random, cold = np.random.default_rng(0), (split.test.X.clicks == 0).to_numpy()
    y = split.test.y.copy()
    y[cold] = random.permutation(y[cold])
    doubted = compare(shifted._replace(test=replace(split.test, y=y)), seeds=5)
    assert doubted.verdict["outcome"] == "unconfirmed" and "not been shown" in str(doubted)
    assert doubted.best.get_params() == study.best.get_params()


@pytest.mark.parametrize("part", ["valid", "test"])
def test_too_few_cold_queries_are_said_so(split, part):
    study = compare(split._replace(**{part: toy(100, seed=1, cold_share=0.02)}))
    assert study.verdict["outcome"] == "too few queries"
    assert study.best.cold_boost == study.best.curriculum_depth == 0
    assert f"About {study.verdict['queries_needed']:,}" in str(study)


def test_no_cold_row_is_said_with_what_the_columns_hold(split, tmp_path):
    scaled = Split(*(replace(part, X=part.X - 0.25) for part in split))
    study = compare(scaled, out=tmp_path)
    assert study.verdict["outcome"] == "no cold rows" and "too few" not in str(study)
    assert "clicks runs from -0.25" in str(study) and "--cold-value" in str(study)


def test_another_budget_trains_only_a_new_choice(split, tmp_path, monkeypatch):
    monkeypatch.setattr(Comparison, "_write", lambda *_: None)
    tight = compare(split, 0.02, out=tmp_path, methods=[], seeds=2)
    monkeypatch.setattr(Grower, "grow", None)
    loose = compare(split, 0.1, out=tmp_path, methods=[], seeds=2)
    assert loose.verdict["gain"] > tight.verdict["gain"]


def test_the_budget_is_set_against_the_baseline(split):
    weak = lightgbm.LGBMRanker(n_estimators=1, num_leaves=3, verbose=-1, n_jobs=1)
    weak.fit(split.train.X, split.train.y, group=[15] * 200)
    study, test = compare(split, 0.01, baseline=weak), split.test
    theirs = ndcg(test.y, weak.predict(test.X), test.qid)
    assert study.verdict["loss"] == pytest.approx(1 - study.best.score(test) / theirs)
    gain = mixed(test, study.best.predict(test)) - mixed(test, weak.predict(test.X))
    assert study.verdict["gain"] == pytest.approx(gain)
    assert gain > compare(split, 0.01).verdict["gain"] + 0.1


def test_a_baseline_that_cannot_be_matched_is_kept(tmp_path):
    data = toy(600)
    study = compare(data, baseline=data.y, out=tmp_path)
    assert study.verdict["outcome"] == "baseline" and str(study).startswith("Keep the baseline")
    own = study.summary.query("method == 'baseline' and metric == 'ndcg@10'").set_index("view")
    assert own.value["overall"] == pytest.approx(1) and np.isnan(own.value["hidden"])


def test_segments_equal_the_metric_on_their_rows(split):
    shop = pd.DataFrame({"shop": np.where(split.test.qid < 100, "a", "b")})
    study = compare(split._replace(test=replace(split.test, extra=shop)), by="shop")
    own, plain = split.test.take(split.test.qid < 100), small(curriculum_depth=0).fit(split.train)
    row = study.segments.set_index("segment").loc["a"]
    assert row.queries == 100
    assert row.loss == pytest.approx(1 - study.best.score(own) / plain.score(own))


def test_a_new_rival_is_one_record(split, monkeypatch):
    record = Method("small trees", "Fewer leaves.", ({"num_leaves": 3},))
    monkeypatch.setitem(METHODS, "small", record)
    table = compare(split, methods=["small"]).methods.set_index("method")
    assert table.setting["small"] == "num_leaves 3"


def test_the_docs_describe_every_method():
    page = (Path(__file__).parents[2] / "docs/studies.md").read_text(encoding="utf-8")
    assert all(f"| `{name}` | {one.explanation} |" in page for name, one in METHODS.items())


def test_a_method_that_the_settings_forbid_is_skipped_unless_asked_for(split):
    ranker = small(monotone_constraints=[0, 1, 0, 0, 0], n_estimators=8)
    tried = set(compare(split, ranker=ranker, methods=None).methods["method"])
    assert "curriculum" in tried and "gate" not in tried
    with pytest.raises(InputError, match="monotone"):
        compare(split, ranker=ranker)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 1}, "0.01 is 1%"),
        ({"view": "new"}, "view"),
        ({"methods": ["tdro"]}, "time"),
        ({"seeds": 0}, "seeds"),
        ({"by": "shop"}, "not a column"),
        ({"baseline": np.zeros(9)}, "comes in parts"),
        ({"baseline": "clicks", "view": "hidden"}, "cannot"),
    ],
)
def test_bad_settings_are_refused(split, options, message):
    with pytest.raises(InputError, match=message):
        compare(split, **options)
