import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rcrank import InputError, prepare
from rcrank.logs.durations import to_duration
from rcrank.logs.impressions.features import rank_in_list
from rcrank.logs.impressions.prior import prior_strength
from tests.logs.impression_logs import (
    HOUR,
    START,
    counted,
    random_items,
    random_log,
    table,
)

WINDOWS = {"_1h": HOUR, "_1d": 24 * HOUR}


@pytest.mark.parametrize(("seed", "delay"), [(0, 0), (1, HOUR // 2), (2, 5 * HOUR + 1)])
@pytest.mark.parametrize("late", [False, True])
def test_features_equal_a_slow_count(seed, delay, late):
    log, options = random_log(seed=seed), {"delay": delay, "windows": ["1h", 1]}
    lag = np.random.default_rng(seed).integers(4, size=len(log)) * HOUR // 2 * late
    timed = log.assign(at=(log.time + lag).where(log.clicked == 1))
    if late:
        clicks = timed[["search_id", "item", "at"]].dropna().rename(columns={"at": "time"})
        log, options = log.drop(columns="clicked"), options | {"clicks": clicks}
    found = table(prepare(log.sample(frac=1, random_state=0), **options))
    timed = timed.sort_values(["search_id", "item"], ignore_index=True)
    assert found.y.tolist() == timed.clicked.tolist()
    assert found.match.tolist() == timed.match.tolist()
    sample = timed.sample(60, random_state=0)
    rows = [counted(timed, row, delay, WINDOWS) for row in sample.itertuples()]
    expected = pd.DataFrame(rows, sample.index)
    assert_frame_equal(found.loc[sample.index, expected.columns], expected, check_dtype=False)

    # In so short a log the prior is the rate of all rows, and is worth 20 showings.
    until = sample.time.to_numpy()[:, None] - delay
    mean = ((timed["at"].values < until).sum(1) + 1) / ((timed.time.values < until).sum(1) + 2)
    rate = (expected.item_clicks + 20 * mean) / (expected.item_shown + 20)
    np.testing.assert_allclose(
        found.item_ctr[sample.index], rate.where(expected.item_shown > 0), 1e-5
    )
    pair = (expected.user_item_clicks_1d + 20 * rate) / (expected.user_item_shown_1d + 20)
    pair = pair.where(expected.user_item_shown_1d > 0)
    np.testing.assert_allclose(found.user_item_ctr_1d[sample.index], pair, 1e-5)
    ranks = found.groupby("qid").item_ctr.rank(method="min", ascending=False)
    np.testing.assert_array_equal(found.item_ctr_rank_in_list, ranks)


@pytest.mark.parametrize("delay", [0, 3 * HOUR])
def test_no_click_from_inside_the_delay_or_later_reaches_a_row(delay):
    log, items = random_log(700), random_items()
    moment = log.time.iloc[2000]
    flipped = log.assign(clicked=log.clicked.where(log.time < moment - delay, 1 - log.clicked))
    before, after = (table(prepare(one, items, delay=delay)) for one in (log, flipped))
    early = before.time <= moment
    assert_frame_equal(*(one[early].drop(columns="y") for one in (before, after)), check_exact=True)
    following = before.time == before.time[~early].min()
    assert not before.item_clicks[following].equals(after.item_clicks[following])


def test_later_lists_change_no_earlier_row():
    log, items, split = random_log(700), random_items(), (START + 100 * HOUR, START + 110 * HOUR)
    whole, cut = (table(prepare(one, items, split=split)) for one in (log, log[:2400]))
    early = cut.time < cut.time.max()
    assert_frame_equal(whole[: len(cut)][early], cut[early], rtol=1e-4, atol=1e-5)


def test_a_click_dated_before_its_list_is_not_seen_by_it():
    log = random_log()
    clicks = log.loc[log.clicked == 1, ["search_id", "item", "time"]]
    skewed = prepare(log.drop(columns="clicked"), clicks=clicks.assign(time=clicks.time - 5))
    assert_frame_equal(table(skewed), table(prepare(log)))


@pytest.mark.parametrize("dated", [False, True])
def test_an_item_that_was_never_shown_has_no_exposure(dated):
    items = random_items().assign(listed=START - 86_400) if dated else random_items()
    prepared = prepare(random_log(700), items, delay="1h")
    rows, exposure = table(prepared), list(prepared.train.exposure)
    assert rows[exposure].fillna(0).any(axis=1).equals(rows.item_shown > 0)
    assert ("item_age_days" in exposure) != dated
    assert not dated or np.allclose(rows.item_age_days, 1 + (rows.time - START) / 86_400)


def test_the_highest_grade_is_counted_from_its_own_time():
    log = random_log()
    clicks = log.loc[log.clicked == 1, ["search_id", "item", "time"]].assign(event="click")
    bought = clicks[::3].assign(event="purchase", time=clicks.time + 2 * HOUR)
    grades = {"click": 1, "purchase": 3}
    found = table(
        prepare(log.drop(columns="clicked"), clicks=pd.concat([bought, clicks]), grades=grades)
    )
    assert found.y.value_counts()[[1, 3]].tolist() == [len(clicks) - len(bought), len(bought)]
    for name, events in (("item_clicks", clicks), ("item_conversions", bought)):
        same = events["item"].values == found["item"].values[:, None]
        expected = (same & (events.time.values < found.time.values[:, None])).sum(axis=1)
        np.testing.assert_array_equal(found[name], expected)


@pytest.mark.parametrize("strength", [5, 50])
def test_the_strength_of_a_beta_prior_is_recovered(strength):
    random = np.random.default_rng(0)
    shown, prior = random.integers(200, size=20_000), random.uniform(0.05, 0.2, 20_000)
    clicks = random.binomial(shown, random.beta(strength * prior, strength * (1 - prior)))
    assert prior_strength(shown, clicks, prior) == pytest.approx(strength, rel=0.1)


def test_ranks_of_long_lists_equal_those_of_pandas():
    values = pd.Series(np.random.default_rng(0).integers(50, size=600), dtype="float32")
    values = values.mask(values == 7)
    expected = values.groupby(np.arange(600) >= 20).rank(method="min", ascending=False)
    np.testing.assert_array_equal(rank_in_list(values.values, np.array([0, 20, 600])), expected)


def test_delays_are_read_or_refused():
    spelled = ["1h", "60 min", "1 Hour", "30m 1800s", "3600000ms", 3600, pd.Timedelta(hours=1)]
    assert {to_duration(one, "delay") for one in spelled} == {3600}
    for wrong in ["soon", "60", "-1h", "1M", "1 month", "", -1, np.nan, True, pd.NaT]:
        with pytest.raises(InputError, match=r"delay .* cannot be read"):
            prepare(random_log(20), delay=wrong)


def test_content_predicts_the_rate_and_the_taste_of_items_never_shown():
    """Dear items are clicked more by all, and each user also has a colour."""
    random, size = np.random.default_rng(0), 200
    items = pd.DataFrame({"item": range(size), "price": random.random(size)})
    items["colour"] = np.array(["red", "blue"])[items["item"] % 2]
    lists = np.repeat(np.arange(1000), 8)
    shown = np.concatenate([random.choice(150, 8, replace=False) for _ in range(1000)])
    log = pd.DataFrame({"qid": lists, "user": lists % 20, "time": START + lists, "item": shown})
    chance = 0.3 * items.price.values[shown] + 0.4 * (shown % 2 == log.user % 2)
    history = prepare(log.assign(clicked=random.random(len(log)) < chance), items).history
    new = items[150:]
    for user, colour in enumerate(["red", "blue"]):
        rows = history.features(user, new["item"])
        assert not rows.item_shown.any()
        assert rows.content_ctr.corr(new.price) > 0.7
        taste = rows.taste.groupby(new.colour == colour).mean()
        assert taste[True] - taste[False] == pytest.approx(0.4, abs=0.2)
