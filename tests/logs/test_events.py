from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import rcrank
from rcrank import InputError, prepare
from tests.event_logs import DAY, START, catalogue, uniform_log

SPLIT = (START + 45 * DAY, START + 52 * DAY)


def rows_of(part):
    return part.X.assign(qid=part.qid, item=part.item, user=part.user, time=part.time, y=part.y)


def table(prepared):
    return pd.concat([rows_of(part) for part in prepared.split if len(part)], ignore_index=True)


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("repeats", [False, True])
def test_features_and_labels_equal_a_count_over_the_events(dated, repeats):
    (log, listed), items = uniform_log(repeats=repeats), catalogue()
    items = items.assign(listed=listed) if dated else items
    made = prepare(log, items, rating="rating", min_rating=3, split=SPLIT, repeats=repeats)
    rows, items, past = rows_of(made.valid), items.set_index("item"), log[log.time < SPLIT[0]]
    later = log[(log.time >= SPLIT[0]) & (log.time < SPLIT[1]) & (log.rating >= 3)]
    for row in pd.concat([rows.sample(100, random_state=0), rows[rows.y > 0][:30]]).itertuples():
        own = past[past.item == row.item]
        born = items.listed[row.item] if dated else own.time.min() if len(own) else SPLIT[0]
        assert born < SPLIT[1]
        liked = items.loc[past.item[(past.user == row.user) & (past.rating >= 3)]]
        this = items.loc[row.item]
        cosines = [v @ this.vector / np.linalg.norm(v) for v in liked.vector]
        expected = {
            "y": ((later.user == row.user) & (later.item == row.item)).any(),
            "item_events": len(own),
            "item_events_7d": (own.time >= SPLIT[0] - 7 * DAY).sum(),
            "item_mean_rating": own.rating.mean() if len(own) else 0,
            "item_positive_rate": (own.rating >= 3).mean() if len(own) else 0,
            "item_age_days": max(SPLIT[0] - born, 0) / DAY,
            "user_item_events": (own.user == row.user).sum(),
            "user_events": len(liked),
            "price_gap": this.price - liked.price.mean(),
            "brand_affinity": (liked.brand == this.brand).mean(),
            "vector_affinity": pd.Series(cosines, dtype=float).mean() / np.linalg.norm(this.vector),
        }
        found = {name: getattr(row, name) for name in expected}
        assert found == pytest.approx({n: float(v) for n, v in expected.items()}, 1e-4, 1e-4, True)
    assert rows.user_item_events.any() == repeats
    assert ("item_age_days" in made.train.exposure) != dated
    assert not rows.duplicated(["qid", "item"]).any()
    cold = rows[rows.item_events == 0]
    assert len(cold)
    assert not cold[list(made.valid.exposure)].to_numpy().any()


@pytest.mark.filterwarnings("ignore:The .* part has no query")
@pytest.mark.parametrize("day", [31, 45, 52])
@pytest.mark.parametrize("change", ["delete", "scramble"])
@pytest.mark.parametrize("items", [catalogue(), None], ids=["catalogue", "none"])
def test_later_events_change_no_earlier_row(day, change, items):
    (log, _), moment = uniform_log(), START + day * DAY
    other = log[log.time < moment]
    if change == "scramble":
        scrambled = uniform_log(3000, items=200, users=90, seed=1)[0]
        other = pd.concat([other, scrambled[scrambled.time >= moment]])
    before, after = (
        table(prepare(events, items, rating="rating", split=SPLIT, holdout=0.1, negatives=3))
        for events in (log, other)
    )
    assert (before.time < moment).sum() > 500
    assert_frame_equal(before[before.time < moment], after[after.time < moment], check_exact=True)


def test_text_of_later_items_changes_no_training_feature():
    (log, listed), items = uniform_log(), catalogue()
    items["listed"] = listed
    other = items.assign(title=items.title.where(listed < SPLIT[0], "something else entirely"))
    assert not other.title.equals(items.title)
    assert_frame_equal(*(prepare(log, one, split=SPLIT).train.X for one in (items, other)))


@pytest.mark.parametrize("clock", ["time", "order", None])
def test_nothing_can_be_learned_from_uniform_choices(clock):
    random = np.random.default_rng(0)
    items = catalogue(400)
    log = pd.DataFrame({"user": random.integers(1500, size=15_000)})
    log["item"] = random.choice(items.item, len(log))
    data = prepare(log.assign(**{clock: log.index * 600} if clock else {}), items)
    ranker = rcrank.CurriculumRanker(curriculum_depth=0, n_estimators=25, n_jobs=1).fit(data.train)
    aucs = [rcrank.metrics.auc(p.y, ranker.predict(p), p.qid) for p in (data.valid, data.test)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.03)


def test_hidden_items_shape_no_signal_and_are_labels():
    log = uniform_log(repeats=False)[0][["user", "item"]]
    held, none = (rows_of(prepare(log, catalogue(), holdout=share).train) for share in (0.3, 0))
    cold = held[held.item_events == 0]
    assert not cold[["ease_score", "neighbours_score", "second_hop_share"]].to_numpy().any()
    assert cold.y.sum() > 20 * none.y[none.item_events == 0].sum() + 100


def test_spelling_order_and_duplicates_change_nothing(tmp_path):
    log = uniform_log(600)[0]
    stamps = pd.to_datetime(log.time, unit="s", utc=True)
    expected = table(prepare(log, catalogue()))
    for time in (log.time * 1000, stamps.dt.tz_convert("Asia/Kolkata").map(pd.Timestamp.isoformat)):
        messy = pd.concat([log.assign(time=time)] * 2).sample(frac=1, random_state=0)
        messy.to_csv(tmp_path / "log.csv", index=False)
        prepared = prepare(tmp_path / "log.csv", catalogue()[::-1])
        assert_frame_equal(table(prepared), expected)
        assert f"counted once: {len(log)} events" in str(prepared)


def test_parts_follow_time_and_items_outside_the_catalogue_have_no_content():
    log = uniform_log()[0]
    prepared = prepare(log.assign(time=log.time // DAY * DAY), catalogue()[10:], max_queries=30)
    train, valid, test = prepared.split
    assert train.time.max() < valid.time.min() <= valid.time.max() < test.time.min()
    assert [len(set(part.qid)) for part in prepared.split] == [30, 30, 30]
    assert (test.item < "i010").any()
    assert test.X.price[test.item < "i010"].isna().all()


def test_guests_count_for_their_items_and_make_no_query():
    log = uniform_log()[0]
    guests = log.assign(user=log.user.where(log.user >= 10))
    made = prepare(guests, split=SPLIT)
    counts = log[log.time < SPLIT[0]].item.value_counts()
    assert made.valid.user.min() >= 10
    assert made.valid.X.item_events.tolist() == counts[made.valid.item].tolist()


def test_a_saved_history_gives_the_prepared_features_and_takes_new_items(tmp_path):
    log, items = uniform_log()[0], catalogue()
    test = prepare(log, items, rating="rating", split=SPLIT, out=tmp_path / "data").test
    history = rcrank.load_history(tmp_path / "data")
    query = test.take(test.qid == test.qid[-1])
    again = history.features(query.user[0], query.item, SPLIT[0])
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
    history = rcrank.load_history(folder)
    for part in ("train", "test"):
        stored = rcrank.read(folder, part=part)
        for qid in np.unique(stored.qid)[::5]:
            query = stored.take(stored.qid == qid)
            made = history.features(query.user[0], query.item, query.time[0])
            assert_frame_equal(made.reset_index(drop=True), query.X, check_dtype=False)
    assert history.exposure == stored.exposure
    ranker = rcrank.CurriculumRanker(n_estimators=3, min_child_samples=2).fit(stored)
    assert rcrank.full_ranking(ranker, folder, k=1000).value[0] == 1
