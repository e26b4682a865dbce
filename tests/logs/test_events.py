from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import rcrank
from rcrank import InputError, prepare
from tests.event_logs import DAY, START, catalogue, uniform_log

SPLIT = (START + 45 * DAY, START + 52 * DAY)


def table(prepared):
    parts = [
        part.X.assign(qid=part.qid, item=part.item, user=part.user, time=part.time, y=part.y)
        for part in prepared.split
    ]
    return pd.concat([part for part in parts if len(part)], ignore_index=True)


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("repeats", [False, True])
def test_features_equal_a_count_over_the_earlier_events(dated, repeats):
    (log, listed), items = uniform_log(repeats=repeats), catalogue()
    items = items.assign(listed=listed) if dated else items
    rows = table(prepare(log, items, rating="rating", min_rating=3, negatives=4))
    items = items.set_index("item")
    first = log.groupby("item").time.min()
    for row in rows.sample(150, random_state=0).itertuples():
        past = log[log.time < row.time]
        born = items.listed[row.item] if dated else first[row.item]
        assert born <= row.time if dated else born < row.time
        own = past[(past.item == row.item) & (dated | (past.time > born))]
        liked = items.loc[past.item[(past.user == row.user) & (past.rating >= 3)]]
        this = items.loc[row.item]
        cosines = [v @ this.vector / np.linalg.norm(v) for v in liked.vector]
        expected = {
            "item_events": len(own),
            "item_events_7d": (own.time >= row.time - 7 * DAY).sum(),
            "item_mean_rating": own.rating.mean() if len(own) else 0,
            "item_positive_rate": (own.rating >= 3).mean() if len(own) else 0,
            "item_age_days": (row.time - born) / DAY,
            "user_item_events": (own.user == row.user).sum() * repeats,
            "user_events": len(liked),
            "price_gap": this.price - liked.price.mean(),
            "brand_affinity": (liked.brand == this.brand).mean(),
            "vector_affinity": pd.Series(cosines, dtype=float).mean() / np.linalg.norm(this.vector),
        }
        found = {name: getattr(row, name) for name in expected}
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-4, nan_ok=True)
        assert repeats or row.item not in set(past.item[past.user == row.user])
    assert (rows.groupby("qid").y.sum() == 1).all()
    assert not rows.duplicated(["qid", "item"]).any()
    assert (rows.item_events == 0).any()


@pytest.mark.filterwarnings("ignore:The .* part has no query")
@pytest.mark.parametrize("day", [12, 30, 48])
@pytest.mark.parametrize("change", ["delete", "scramble"])
def test_later_events_change_no_earlier_row(day, change):
    (log, _), moment = uniform_log(), START + day * DAY
    later = log.time > moment
    other = log[~later]
    if change == "scramble":
        scrambled = uniform_log(3000, items=200, users=90, seed=1)[0]
        other = pd.concat([other, scrambled[scrambled.time > moment]])
    before, after = (
        table(prepare(events, catalogue(), rating="rating", split=SPLIT, negatives=5))
        for events in (log, other)
    )
    assert (before.time <= moment).sum() > 500
    assert_frame_equal(before[before.time <= moment], after[after.time <= moment], check_exact=True)


def test_text_of_later_items_changes_no_training_feature():
    (log, listed), items = uniform_log(), catalogue()
    items["listed"] = listed
    other = items.assign(title=items.title.where(listed < SPLIT[0], "something else entirely"))
    assert not other.title.equals(items.title)
    assert_frame_equal(*(prepare(log, one, split=SPLIT).train.X for one in (items, other)))


@pytest.mark.parametrize("repeats", [False, True])
def test_nothing_can_be_learned_from_uniform_choices(repeats):
    log, listed = uniform_log(12_000, items=300, users=400, repeats=repeats)
    data = prepare(log, catalogue(300).assign(listed=listed), negatives=6)
    ranker = rcrank.CurriculumRanker(curriculum_depth=0, n_estimators=25, n_jobs=1).fit(data.train)
    aucs = [rcrank.metrics.auc(p.y, ranker.predict(p), p.qid) for p in (data.valid, data.test)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.02)


def test_spelling_order_and_duplicates_change_nothing(tmp_path):
    log = uniform_log(600)[0]
    stamps = pd.to_datetime(log.time, unit="s", utc=True)
    expected = table(prepare(log))
    for time in (log.time * 1000, stamps.dt.tz_convert("Asia/Kolkata").map(pd.Timestamp.isoformat)):
        messy = pd.concat([log.assign(time=time)] * 2).sample(frac=1, random_state=0)
        messy.to_csv(tmp_path / "log.csv", index=False)
        prepared = prepare(tmp_path / "log.csv")
        assert_frame_equal(table(prepared), expected)
        assert prepared.dropped["duplicates"] == len(log)


def test_every_event_is_a_query_or_is_counted_and_ties_stay_together():
    log = uniform_log()[0]
    log["time"] = log.time // DAY * DAY
    prepared = prepare(log, catalogue()[:100], min_rating=2, max_queries=500)
    train, valid, test = prepared.split
    assert table(prepared).y.sum() + sum(prepared.dropped.values()) == len(log)
    assert train.time.max() < valid.time.min() <= valid.time.max() < test.time.min()
    assert "no content: 20 items" in str(prepared) or log.item.nunique() < 120
    assert test.X.price[test.item >= "i100"].isna().all()


def test_a_saved_history_gives_the_training_features_and_takes_new_items(tmp_path):
    log, items = uniform_log()[0], catalogue()
    test = prepare(log, items, rating="rating", out=tmp_path / "data").test
    history = rcrank.load_history(tmp_path / "data")
    query = test.take(test.qid == test.qid[-1])
    again = history.features(query.user[0], query.item, query.time[0])
    assert_frame_equal(again.reset_index(drop=True), query.X)
    assert_frame_equal(rcrank.read(tmp_path / "data", part="test").X, test.X)

    event = pd.DataFrame({"user": [7], "item": ["i001"], "time": [START + 99 * DAY], "rating": [5]})
    later = history.updated(event, items[:1].assign(item="new"))
    rows = later.features("7", ["new", "i000", "i001"])
    assert not rows.loc["new", list(test.exposure)].any()
    assert rows.title_1["new"] == rows.title_1["i000"]
    assert rows.item_events["i001"] == history.features(7, ["i001"]).item_events.iloc[0] + 1
    with pytest.raises(InputError, match="neither the catalogue nor the log"):
        history.features(7, ["new"])


def test_kinds_of_columns_are_told_apart_and_totals_are_left_out(tmp_path):
    items = catalogue().assign(total_sales=range(120), updated="2024-01-02")
    items["vector"] = items.vector.map(lambda vector: str(vector.tolist()))
    items["styles"] = items.styles.str.replace("|", ", ")
    items[[f"emb_{n}" for n in range(50)]] = np.random.default_rng(0).normal(size=(120, 50))
    items.to_csv(tmp_path / "items.csv", index=False)
    prepared = prepare(uniform_log()[0], tmp_path / "items.csv")
    assert {name: kind for name, (kind, _) in prepared.history.recipe.plan.items()} == {
        "price": "numbers", "brand": "categories", "styles": "tags", "title": "text",
        "vector": "embeddings", "emb": "embeddings",
    }  # fmt: skip
    assert set(prepared.left_out) == {"total_sales", "updated"}
    assert {"styles=wool", "emb_8", "vector_3"} <= set(prepared.train.X)
    assert "emb_9" not in prepared.train.X


def test_ids_that_lost_their_zeros_still_match():
    log, items = uniform_log()[0], catalogue()[["item", "price"]]
    log["item"], items["item"] = log.item.str[1:], items.item.str[1:].astype(int)
    assert prepare(log, items).train.X.price.notna().all()


@pytest.mark.parametrize(
    ("log", "items", "message"),
    [
        (lambda log: log.assign(time="01/02/2024"), None, "ambiguous"),
        (lambda log: log.assign(time=START), None, "share one time"),
        (lambda log: log.rename(columns={"user": "who"}), None, "--user"),
        (lambda log: log.assign(item=log.item.mask(log.index == 5)), None, "needs an id"),
        (lambda log: log, catalogue().assign(item=range(120)), "No item of the log"),
        (lambda log: log, catalogue().assign(item="i001"), "describes otherwise"),
        (lambda log: log, catalogue().assign(item_age_days=range(120)), "Rename or drop"),
        (lambda log: log.assign(item="i001"), None, "train part has no query"),
    ],
)
def test_bad_input_is_refused_with_its_cause(log, items, message):
    with pytest.raises(InputError, match=message):
        prepare(log(uniform_log(300)[0]), items)


def test_an_infinite_rating_is_refused():
    log, _ = uniform_log()
    with pytest.raises(InputError, match="no rating"):
        prepare(log.assign(rating=log["rating"].where(log.index != 7, np.inf)), rating="rating")


def test_a_constant_column_is_left_out():
    prepared = prepare(uniform_log()[0], catalogue().assign(currency="EUR"), negatives=2)
    assert prepared.left_out == {"currency": "the same for every item"}


def test_a_history_of_format_1_gives_the_features_that_were_stored_with_it():
    folder = Path(__file__).parent / "events_v1"
    stored = rcrank.read(folder, part="test")
    query = stored.take(stored.qid == stored.qid[0])
    made = rcrank.load_history(folder).features(query.user[0], query.item, query.time[0])
    assert_frame_equal(made.reset_index(drop=True), query.X, check_dtype=False)
