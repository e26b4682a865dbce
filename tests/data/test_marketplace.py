import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from rcrank import InputError, simulate
from rcrank.data.marketplace import Market, World, simulate_events
from rcrank.data.marketplace.world import ATTRACTION, START, WARM_UP_WEEKS, WEEK, positions

QUICK = {"traffic": 300, "weeks": 10}


def week_of(data):
    return ((data.time - START) // WEEK).astype(int)


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


def test_the_default_data():
    data = simulate()
    cold = data.X["impressions"] == 0
    assert (len(data), len(set(data.qid)), data.simulated) == (60_000, 3000, True)
    assert set(data.y) == {0, 1, 2, 3, 4}
    assert cold.mean() == pytest.approx(0.15, abs=0.02)
    assert not data.X.loc[cold, list(data.exposure)].to_numpy().any()
    assert (np.diff(data.time) >= 0).all()
    assert not pd.DataFrame({"qid": data.qid, "item": data.item}).duplicated().any()
    assert correlation(data.X["click_rate"], data.y) > 0.3


def test_a_seed_fixes_the_world_and_a_draw_only_the_searches():
    first, again = simulate(300, **QUICK), simulate(300, **QUICK)
    assert first.X.equals(again.X) and (first.y == again.y).all()
    assert not first.X.equals(simulate(300, seed=1, **QUICK).X)

    more = simulate(900, draw=1, period=(0.8, 1), **QUICK)
    assert set(week_of(more)) == {8, 9}
    one, other = (
        data.X.drop(columns="match").groupby([data.item, week_of(data)]).first()
        for data in (first, more)
    )
    shared = one.index.intersection(other.index)
    assert len(shared) > 300
    assert one.loc[shared].equals(other.loc[shared])


def test_history_is_a_count_of_the_items_own_earlier_weeks():
    world = World(Market(n_items=12, list_size=4, traffic=15, weeks=5, arrival_rate=0.3))
    impressions, clicks, recent = np.zeros((3, len(world.merit)))
    for week, history, searches, position in world.incumbent_weeks():
        shelf = world.shelves[week + WARM_UP_WEEKS]
        assert (world.listed[shelf] <= week).all()
        assert (history == np.column_stack([impressions, clicks, recent])[shelf]).all()
        if week >= 0:
            assert (world.incumbent_history(searches) == history[searches.slot]).all()
        recent[:] = 0
        for row in np.ndindex(position.shape):
            item, look = searches.item[row], searches.look[row]
            liked = searches.click[row] < ATTRACTION[searches.grade[row]]
            impressions[item] += look < 3 / position[row]
            recent[item] += liked and look < 1 / position[row]
        clicks += recent
    assert clicks.sum() > 20


def test_clicks_are_the_same_rows_seen_through_position_bias():
    graded, log = simulate(6000, **QUICK), simulate(6000, labels="clicks", **QUICK)
    assert log.X.equals(graded.X) and graded.position is None
    assert (np.sort(log.position.reshape(-1, 20)) == np.arange(1, 21)).all()
    assert log.propensity == pytest.approx(1 / log.position)
    unbiased = pd.Series(log.y / log.propensity).groupby(graded.y).mean()
    assert unbiased.to_numpy() == pytest.approx(ATTRACTION, rel=0.15)
    assert log.y[log.position == 1].mean() > 5 * log.y[log.position == 15].mean()


@pytest.mark.parametrize(("drift", "cosine"), [(0, 1), (1, 0), (2, -1)])
def test_drift_turns_the_style_that_is_liked(drift, cosine):
    def liked(period):
        data = simulate(1000, period=period, drift=drift, n_items=5000, **QUICK)
        features = data.X.filter(regex="style|score").assign(constant=1.0)
        weights = np.linalg.lstsq(features, data.y)[0][3:6]
        return weights / np.linalg.norm(weights)

    assert liked((0, 0.02)) @ liked((0.98, 1)) == pytest.approx(cosine, abs=0.2)


def test_arrivals_rise_late():
    data = simulate(2000, arrival_rate=0.02, late_arrival_rate=0.3, weeks=10, traffic=600)
    cold = (data.X["impressions"] == 0).groupby(week_of(data) >= 6).mean()
    assert cold.to_numpy() == pytest.approx([0.02, 0.3], abs=0.035)


def test_history_can_be_pure_noise():
    data = simulate(history_signal=0, n_items=2000, weeks=10)
    for column in (data.X["impressions"] == 0, *(data.X[name] for name in data.exposure)):
        assert abs(correlation(column, data.y)) < 0.04


def test_content_noise_hides_merit():
    for noise in (0, 1, 3):
        world = World(Market(content_noise=noise))
        found = correlation(world.content[:, 0], world.merit)
        assert found == pytest.approx((1 + noise**2) ** -0.5, abs=0.05)


def test_positions_match_scipy():
    scores = np.random.default_rng(0).normal(size=(50, 7))
    assert (positions(scores) == rankdata(-scores, axis=1)).all()


def test_events_are_clicks_on_listed_items():
    events, catalogue = simulate_events(15_000, **QUICK)
    assert list(events) == ["user", "item", "time"] and len(events) == 15_000
    assert events["time"].is_monotonic_increasing and catalogue["item"].is_unique
    assert (events["time"] >= events["item"].map(catalogue.set_index("item")["listed"])).all()
    assert World(Market(**QUICK)).merit[events["item"]].mean() > 0.4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drfit": 1}, "Did you mean 'drift'"),
        ({"drift": -1}, "drift"),
        ({"arrival_rate": 15}, "arrival_rate.*at most 1"),
        ({"n_items": 10}, "list_size.*at most 10"),
        ({"n_queries": 0}, "n_queries"),
        ({"n_queries": 10**9}, "n_queries.*at most"),
        ({"n_items": 10**6, "weeks": 1000}, "too large"),
        ({"traffic": 10**6, "list_size": 500}, "too large"),
        ({"labels": "stars"}, "grades, clicks"),
        ({"period": 0.8}, "a start and an end"),
        ({"period": (0.8, 0.2)}, "period's end"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        simulate(**settings)
