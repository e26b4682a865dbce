import json
import os

import numpy as np
import pandas as pd
import pytest

import rcrank
from rcrank import TDRO, InputError
from rcrank.data.splits import make_splits
from rcrank.metrics import ndcg
from rcrank.studies.depth import DepthStudy
from rcrank.studies.seeds import sampled_rows
from rcrank.training.grower import Grower
from rcrank.training.run import Callback
from tests.toys import small, timed, toy

DATA, TEST = timed(toy()), toy(seed=1)


def sweep(ranker, *data, **options):
    return rcrank.sweep(ranker, *data or (DATA, TEST), **{"progress": False, "seeds": 1} | options)


@pytest.fixture
def grown(monkeypatch):
    """The rounds that were grown. Pages are left out: they take longer than the training."""
    rounds, grow = [], Grower.grow
    monkeypatch.setattr(Grower, "grow", lambda *call: (rounds.append(call[1]), grow(*call)))
    monkeypatch.setattr(DepthStudy, "_write", lambda *_: None)
    return rounds


@pytest.mark.parametrize("more", [{}, {"anchor": "gate", "reweighting": TDRO()}])
def test_each_depth_equals_a_separate_fit(more):
    settings = {"subsample": 0.7, "colsample_bytree": 0.7, **more}
    study = sweep(small(n_jobs=2, **settings), depths=[0, 7, 0.5, 20], seeds=[3])
    table = study.summary.query("view == 'overall' and metric == 'ndcg@10'")
    for depth in (0, 7, 10, 20):
        alone = small(curriculum_depth=depth, random_state=3, **settings).fit(DATA)
        np.testing.assert_array_equal(study.model(depth).predict(TEST), alone.predict(TEST))
        assert table[table["depth"] == depth]["value"].iloc[-1] == pytest.approx(alone.score(TEST))
    plain = small(curriculum_depth=0, random_state=3, subsample=0.7, colsample_bytree=0.7).fit(DATA)
    np.testing.assert_allclose(table["value"] - table["delta"], plain.score(TEST))


def test_folds_and_seeds_are_pooled_by_query():
    study = sweep(small(subsample=0.7), toy(), depths=[20], folds=3, seeds=2)

    def fit(train, seed):
        sample = train.take(sampled_rows(train, seed)) if seed else train
        return small(subsample=0.7, curriculum_depth=20, random_state=seed).fit(sample)

    by_query = [
        ndcg(test.y, fit(train, seed).predict(test), test.qid, k=3, per_query=True)
        for train, _, test in make_splits(toy(), 3)
        for seed in (0, 1)
    ]
    row = study.summary.query("depth == 20 and view == 'overall' and metric == 'ndcg@3'").iloc[0]
    assert row["value"] == pytest.approx(pd.concat(by_query).mean())
    assert row["queries"] == 80 and row["delta_low"] < row["delta"] < row["delta_high"]
    assert len(study.per_query) == 80 * 2 * 2 * 5


def test_intervals_cover_training_noise_although_a_seed_alone_changes_little():
    many_queries = toy(40), toy(1500, seed=1)
    one, five = (sweep(small(), *many_queries, depths=[5], seeds=n) for n in (1, 5))
    values = five.per_query.query("view == 'overall'").groupby(["depth", "seed"])["ndcg@10"].mean()
    changes = values[5] - values[0]
    own, both = (
        s.summary.query("view == 'overall' and metric == 'ndcg@10'").iloc[1] for s in (one, five)
    )
    assert changes[0] == pytest.approx(own.delta) and changes.mean() == pytest.approx(both.delta)
    assert both.delta_high - both.delta > 2.7 * changes.sem() > own.delta_high - own.delta
    assert rcrank.sweep.__kwdefaults__["seeds"] == 5


def test_the_hidden_view_and_the_plain_baseline_are_what_they_say():
    study = sweep(small(cold_weight=3.0, exposure_dropout=0.2), depths=[10])
    table = study.summary.query("metric == 'ndcg@10'").set_index(["depth", "view"])["value"]
    erased = study.model(10).predict(TEST.X.assign(clicks=0.0, dwell=0.0))
    assert table[10, "hidden"] == pytest.approx(ndcg(TEST.y, erased, TEST.qid))
    assert table[0, "overall"] == pytest.approx(small(curriculum_depth=0).fit(DATA).score(TEST))


@pytest.mark.filterwarnings("ignore:No row is cold")
def test_anchors_and_thinning_equal_separate_fits():
    study = sweep(small(), depths=[10, 20], anchors=[0, 1], cold_kept=[0, 1])
    table = study.summary.query("view == 'overall' and metric == 'ndcg@10'")
    table = table.set_index(["cold_kept", "depth", "anchor_strength"])
    for kept, train in ((1, DATA), (0, DATA.take((DATA.X.clicks > 0).to_numpy()))):
        alone = small(curriculum_depth=10, anchor_strength=1.0).fit(train)
        change = alone.score(TEST) - small(curriculum_depth=0).fit(train).score(TEST)
        assert table.delta[kept, 10, 1] == pytest.approx(change)
        own = study.model(10, anchor_strength=1, cold_kept=kept)
        np.testing.assert_array_equal(own.predict(TEST), alone.predict(TEST))
    assert len(table) == 8 and "With none of the cold training rows kept" in str(study)
    assert {"anchors", "map"} < set(study.plot())
    assert study.theory.source_risk.iloc[-1] > study.theory.source_risk.iloc[0]


def test_a_frame_and_a_glob_give_the_same_study(tmp_path):
    frame = TEST.X.assign(label=TEST.y, qid=TEST.qid)
    for number, piece in frame.groupby(frame.qid // 40):
        piece.to_parquet(tmp_path / f"day{number}.parquet", index=False)
    sources = TEST, frame, str(tmp_path / "day*.parquet"), tmp_path
    first, *others = (sweep(small(), source, depths=[10]).summary for source in sources)
    for other in others:
        pd.testing.assert_frame_equal(other, first)


def test_stage_one_is_grown_once_and_a_new_depth_trains_only_itself(tmp_path, grown):
    sweep(small(), depths=[0, 10, 20], out=tmp_path)
    assert len(grown) == 20 + 20 + 10
    grown.clear()
    more = sweep(small(), depths=[0, 10, 15, 20], out=tmp_path)
    assert grown == [15, 16, 17, 18, 19]
    pd.testing.assert_frame_equal(more.summary, sweep(small(), depths=[0, 10, 15, 20]).summary)


def test_other_data_or_settings_never_mix_with_old_results(tmp_path, grown):
    sweep(small(), depths=[10], out=tmp_path)
    before = (tmp_path / "summary.csv").read_bytes()
    for changed in ((small(num_leaves=5),), (small(), DATA, toy(seed=2))):
        with pytest.raises(InputError, match="other data or settings"):
            sweep(*changed, depths=[10], out=tmp_path)
    assert (tmp_path / "summary.csv").read_bytes() == before
    replaced = sweep(small(num_leaves=5), depths=[10], out=tmp_path, overwrite=True)
    pd.testing.assert_frame_equal(replaced.summary, sweep(small(num_leaves=5), depths=[10]).summary)


@pytest.mark.parametrize("writes", [0, 2, 5, 9])
def test_a_full_disk_loses_nothing_and_shows_no_half_result(tmp_path, grown, monkeypatch, writes):
    ranker, left = small(subsample=0.7, reweighting=TDRO()), iter(range(writes, -99, -1))
    expected = sweep(ranker, depths=[7]).summary

    def fsync(_):
        if next(left) <= 0:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Callback, "wants_run", lambda _: True)
        patch.setattr(os, "fsync", fsync)
        sweep(ranker, depths=[7], out=tmp_path)
    assert all(path.name.startswith(".") for path in tmp_path.iterdir())
    pd.testing.assert_frame_equal(sweep(ranker, depths=[7], out=tmp_path).summary, expected)


def test_data_with_no_cold_row_is_reported_as_such(tmp_path):
    study = sweep(small(), toy(cold_share=0), depths=[10])
    study.save(tmp_path / "study")
    assert study.summary.query("view == 'cold'")["value"].isna().all()
    assert "No query has a relevant cold row" in (tmp_path / "study/report.html").read_text()
    assert json.loads((tmp_path / "study/manifest.json").read_text())["depths"] == [0, 10]
    with pytest.raises(InputError, match="not empty"):
        study.save(tmp_path / "study")


@pytest.mark.parametrize(
    ("ranker", "options", "message"),
    [
        (small(), {"depths": [21]}, "over the 20 trees"),
        (small(), {"folds": 3}, "Both test data and folds"),
        (small(), {"seeds": 0}, "seeds must be"),
        (small(), {"cold_kept": [10]}, "cold_kept must be"),
        (small(), {"anchors": 0.1}, "must be a list"),
        (small(), {"anchors": [0, 1], "depths": [0, 20]}, "both stages"),
        (small(exposure=None), {}, "needs exposure features"),
        (small(early_stopping_rounds=3), {}, "same number of trees"),
    ],
)
def test_refusals_leave_no_folder(tmp_path, ranker, options, message):
    with pytest.raises(InputError, match=message):
        sweep(ranker, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
