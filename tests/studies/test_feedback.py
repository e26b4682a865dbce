import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import CensoredData, ecdf, norm

from rcrank import CurriculumRanker, InputError
from rcrank.data.marketplace import Market, World
from rcrank.data.marketplace.world import ATTRACTION, START, WARM_UP_WEEKS, WEEK, positions
from rcrank.studies.deployment import Schedule, deploy
from rcrank.studies.feedback import POLICIES, feedback_loop

SMALL = Market(n_items=100, list_size=10, traffic=150, weeks=4)
RANKER = CurriculumRanker(n_estimators=10, num_leaves=4, learning_rate=0.3)


class ByMatch(CurriculumRanker):
    """Ranks by one content feature, and keeps the logs that it was asked to learn from."""

    logs = None

    def fit(self, log):
        ByMatch.logs.append(log)

    def predict(self, data):
        return data.X["match"].to_numpy(float)


@pytest.fixture
def logs():
    ByMatch.logs = []
    return ByMatch.logs


@pytest.fixture(scope="module")
def study():
    policies = {"twin": POLICIES["plain"], "<b>flood</b>": {"cold_boost": 50.0}}
    return feedback_loop(RANKER, markets={"small": SMALL}, policies=policies, seeds=7, n_jobs=1)


def test_a_policy_learns_only_from_its_window_of_past_clicks(logs):
    deploy(ByMatch(), World(SMALL), Schedule(retrain_every=2, window=3))
    assert [sorted(set((log.time - START) // WEEK)) for log in logs] == [[-3, -2, -1], [-1, 0, 1]]
    for log in logs:
        assert set(log.y) == {0, 1} and log.propensity is not None
        assert set(np.bincount(log.qid)) == {SMALL.list_size}
    own = logs[1].take(logs[1].time >= START)
    assert (own.position.reshape(-1, 10) == positions(own.X["match"].values.reshape(-1, 10))).all()


def test_outcomes_match_a_slow_count(logs):
    world = World(Market(n_items=200, list_size=10, traffic=300, weeks=10))
    outcome = deploy(ByMatch(), world, Schedule(4, 2))
    clicks, found = np.zeros(len(world.merit)), {}
    for week in range(10):
        searches = world.traffic(week)
        position = positions(searches.match)
        attention, utility = np.zeros(200), 0
        for row in np.ndindex(position.shape):
            liking = ATTRACTION[searches.grade[row]]
            attention[searches.slot[row]] += 1 / position[row]
            utility += liking / position[row] / 300
            if searches.look[row] < 1 / position[row] and searches.click[row] < liking:
                clicks[searches.item[row]] += 1
                if clicks[searches.item[row]] == 5:
                    found[searches.item[row]] = week - world.listed[searches.item[row]] + 1
        assert outcome.utility[week] == pytest.approx(utility)
    gaps = sum(abs(a - b) for a, b in permutations(attention, 2))
    assert outcome.gini[-1] == pytest.approx(gaps / (2 * 200 * attention.sum()))

    good = np.flatnonzero((world.listed >= 0) & (norm.cdf(world.merit) > 0.9))
    lives = np.bincount(world.shelves[WARM_UP_WEEKS:].ravel())
    waits = [found.get(item, lives[item]) for item in good]
    sample = CensoredData.right_censored(waits, [item not in found for item in good])
    assert 0 < outcome.discovered[2] < 1
    assert outcome.discovered == pytest.approx(ecdf(sample).cdf.evaluate(np.arange(1, 9)))


def test_policies_share_their_luck_and_differ_by_their_settings(study):
    table = study.summary.set_index(["policy", "metric"])
    assert not table.loc["twin", ["delta", "delta_low", "delta_high"]].to_numpy().any()
    assert table.loc[("<b>flood</b>", "cold_attention"), "delta_low"] > 0.1
    assert table.loc[("<b>flood</b>", "utility"), "delta_high"] < 0
    assert "no policy earned clearly more" in repr(study)
    assert "<b>flood</b> clearly less" in repr(study)

    means = study.runs.groupby(["policy", "metric"])["value"].mean()
    assert means[table.index].to_numpy() == pytest.approx(table["value"].to_numpy())
    last = study.curves.query("curve == 'utility' and week == 4")
    assert last["value"].to_numpy() == pytest.approx(4 * table["delta"][:, "utility"].to_numpy())


def test_the_saved_folder(study, tmp_path):
    study.save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "Simulated data" in page and "&lt;b&gt;flood" in page and "<b>flood" not in page
    assert {png.stem for png in tmp_path.glob("*.png")} == set(study.plot())
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "summary.csv"), study.summary)
    assert json.loads((tmp_path / "manifest.json").read_text())["markets"]["small"]["weeks"] == 4
    with pytest.raises(InputError, match="not empty"):
        study.save(tmp_path)


def test_every_policy_runs_and_threads_change_nothing():
    one, two = (feedback_loop(RANKER, markets={"m": SMALL}, seeds=1, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.runs, two.runs)
    # Plain's first trees may split on content alone, and then the curriculum equals it.
    utility = one.runs.query("metric == 'utility' and policy != 'curriculum'")["value"]
    assert utility.nunique() == len(POLICIES) - 1
    assert "too few seeds" in repr(one)


def test_a_market_with_no_arrivals_has_no_discovery_time(tmp_path):
    closed = Market(n_items=50, list_size=10, traffic=100, weeks=1, arrival_rate=0)
    study = feedback_loop(RANKER, markets={"closed": closed}, policies={}, seeds=1)
    assert study.summary.set_index("metric")["value"].isna()["discovery_weeks"]
    assert study.plot()["discovery"].axes[0].texts[0].get_text() == "No good new item arrived."


@pytest.mark.parametrize(
    "settings", [{"seeds": 0}, {"window": 99}, {"retrain_every": 0}, {"markets": {"a": {}}}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        feedback_loop(**settings)
