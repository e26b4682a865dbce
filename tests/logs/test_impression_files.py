import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import rcrank
from rcrank import InputError, prepare
from rcrank.logs.impressions import prepare as preparing
from rcrank.logs.impressions import scan
from rcrank.logs.impressions.reader import holds_shown_lists
from tests.logs.impression_logs import HOUR, random_items, random_log, table

LOG = random_log(400)
BARE = LOG.drop(columns=["match", "device", "position"])


def by_list(**more):
    return BARE.groupby(["search_id", "user", "query", "time"], as_index=False).agg(**more)


def clicked_ids(items):
    return items[LOG.clicked[items.index] == 1].tolist()


def joined(items):
    return "|".join(map(str, items))


SHAPES = {
    "flags": lambda: by_list(items=("item", list), clicked=("clicked", list)),
    "ids": lambda: by_list(shown_items=("item", list), clicked_items=("item", clicked_ids)),
    "text": lambda: by_list(
        item_ids=("item", joined), clicks=("item", lambda i: joined(clicked_ids(i)))
    ),
    "marked": lambda: by_list(
        impressions=("item", lambda i: " ".join(f"{v}-{LOG.clicked[n]}" for n, v in i.items()))
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("saved", [False, True])
def test_a_row_for_each_list_gives_the_same_as_a_row_for_each_item(shape, saved, tmp_path):
    log = SHAPES[shape]()
    log.to_csv(tmp_path / "log.csv", index=False)
    prepared = prepare(tmp_path / "log.csv" if saved else log)
    assert_frame_equal(table(prepared), table(prepare(BARE)))
    assert prepared.train.position.tolist() == LOG.position[: len(prepared.train)].tolist()


def test_clicks_as_rows_of_their_own_are_joined_to_what_was_shown():
    clicks = LOG[LOG.clicked == 1].assign(event="click", match=np.nan)
    log = pd.concat([clicks, LOG.assign(event="view")]).drop(columns="clicked")
    prepared = prepare(log, qid="search_id", grades={"view": 0, "click": 1})
    assert_frame_equal(table(prepared), table(prepare(LOG)))


def test_own_features_stay_but_leaks_and_ids_do_not():
    log = LOG.assign(seconds=LOG.clicked * LOG.match.abs(), url="p" + LOG["item"].astype(str))
    prepared = prepare(log.assign(sold=LOG["item"] % 3), exposure="sold")
    assert set(prepared.left_out) == {"seconds", "url"}
    assert list(prepared.train.X)[:3] == ["match", "device", "sold"]
    assert "sold" in prepared.train.exposure
    assert "seconds" in prepare(log, keep="seconds").train.X
    assert prepare(LOG, drop="position").train.position is None


def test_a_total_in_the_catalogue_is_left_out():
    log, items = random_log(1500, items=120), random_items(120)
    total = log.groupby("item").clicked.sum().reindex(items["item"], fill_value=0)
    assert set(prepare(log, items.assign(x=total.values), signals=False).left_out) == {"x"}


def test_guests_count_for_items_alone_and_queries_ignore_case():
    messy = LOG.assign(
        user=LOG.user.mask(LOG.user == 0),
        query=LOG["query"].mask(LOG.search_id % 2 == 0, LOG["query"].str.upper()),
    )
    found, expected = (table(prepare(log, signals=False)) for log in (messy, LOG))
    guests = found.qid.isin(LOG.search_id[LOG.user == 0])
    assert not found.user_item_shown[guests].any()
    assert_frame_equal(found[~guests], expected[~guests])


@pytest.mark.parametrize("cut", ["daily", "scattered"])
def test_files_become_pieces_with_the_same_rows(cut, tmp_path, monkeypatch):
    for name, limit in (
        (preparing, "ROWS_IN_MEMORY"),
        (scan, "_ROWS_KEPT"),
        (scan, "ROWS_AT_ONCE"),
    ):
        monkeypatch.setattr(name, limit, 400)
    (tmp_path / "log").mkdir()
    for key, rows in LOG.groupby(LOG.time // 86_400 if cut == "daily" else LOG.index % 3):
        rows.to_parquet(tmp_path / "log" / f"{key}.parquet", index=False)
    expected = prepare(LOG, random_items(), delay="1h", out=tmp_path / "out")
    expected = table(expected)
    found = prepare(
        tmp_path / "log", random_items(), delay="1h", out=tmp_path / "out", overwrite=True
    )
    pieces = [pd.read_parquet(file) for file in (tmp_path / "out" / "train").iterdir()]
    assert len(pieces) > 2
    assert sum(piece.qid.nunique() for piece in pieces) == len(set(found.train.qid))
    assert_frame_equal(table(found), expected)


def test_a_saved_history_serves_the_training_features_and_can_be_updated(tmp_path):
    items, last = random_items(), LOG[LOG.search_id == 399]
    whole = prepare(LOG, items, delay="30min", out=tmp_path / "all").test
    expected = (
        whole.X[whole.qid == 399].drop(columns=["match", "device"]).set_axis(last["item"].values)
    )
    ask = last.user.iloc[0], last["item"], last.time.iloc[0]
    found = rcrank.load_history(tmp_path / "all").features(*ask, query=last["query"].iloc[0])
    assert_frame_equal(found, expected)

    history = prepare(LOG[:1500], items, delay="30min").history
    history.updated(LOG[1400:]).save(tmp_path / "later")
    history = rcrank.load_history(tmp_path / "later")
    assert_frame_equal(history.features(*ask, query=last["query"].iloc[0]), expected)

    rows = history.updated(items=items[:1].assign(item="new")).features(None, ["new", "0", "what"])
    assert rows.item_shown.tolist() == [0, (LOG["item"] == 0).sum(), 0]
    np.testing.assert_array_equal(rows.price, np.float32([items.price[0]] * 2 + [np.nan]))


def test_late_clicks_reach_lists_that_are_already_stored():
    clicks = LOG.loc[LOG.clicked == 1, ["search_id", "item"]]
    history = prepare(LOG.drop(columns="clicked"), clicks=clicks[::2]).history
    rows = history.updated(clicks=clicks).features(0, range(5))
    assert rows.item_clicks.tolist() == clicks["item"].value_counts()[range(5)].tolist()


@pytest.mark.parametrize("damage", ["cut", "other", "version"])
def test_a_damaged_history_is_refused(damage, tmp_path):
    prepare(LOG, out=tmp_path)
    folder = tmp_path / "history"
    if damage == "cut":
        (folder / "rows.parquet").write_bytes(b"PAR1")
    elif damage == "other":
        (pd.read_parquet(folder / "rows.parquet") + 99).to_parquet(folder / "rows.parquet")
    else:
        (folder / "impressions.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(InputError, match="newer" if damage == "version" else "damaged"):
        rcrank.load_history(tmp_path)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG.assign(search_id=LOG.search_id % 200), {}, "more than one list"),
        (LOG.assign(user=LOG.index % 2), {}, "several users"),
        (LOG.drop(columns="time"), {}, "--time"),
        (LOG, {"qid": "search_id", "negatives": 5}, "is for a log of events"),
        (LOG.drop(columns="clicked"), {"delay": 0}, "what was clicked"),
        (LOG.assign(match=LOG.match.astype(str).mask(LOG.index == 9, "x")), {}, "Row 9"),
        (LOG.assign(clicked=0), {}, "No row"),
        (LOG.assign(purchased=0), {}, "could each be the label"),
        (LOG.assign(item_ctr=LOG.match), {}, "Rename that column"),
        (LOG, {"clicks": pd.DataFrame({"search_id": ["x"], "item": [1]})}, "No click"),
        (LOG, {"split": (1e9, 1.1e9)}, "train part has no list"),
        (LOG, {"exposure": "nope"}, "no column 'nope'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(log, options, message):
    with pytest.raises(InputError, match=message):
        prepare(log, **options)


def test_a_delay_that_hides_all_history_is_warned_of():
    with pytest.warns(rcrank.errors.DataWarning, match="longer than the training part"):
        prepare(LOG, delay=1000 * HOUR)


def test_shown_lists_are_told_from_events_by_the_header(tmp_path):
    events = LOG.rename(columns={"search_id": "session_id"})
    for log, expected in ((LOG, True), (events, False), (LOG.drop(columns="clicked"), False)):
        log.to_csv(tmp_path / "log.csv", index=False)
        log.to_parquet(tmp_path / "log.parquet")
        sources = (log, tmp_path / "log.csv", tmp_path / "log.parquet")
        assert [holds_shown_lists(source) for source in sources] == [expected] * 3


def test_the_command_prepares_impressions_and_says_how(cli, tmp_path):
    LOG.drop(columns="clicked").to_csv(tmp_path / "log.csv", index=False)
    LOG[LOG.clicked == 1][["search_id", "item"]].to_csv(tmp_path / "clicks.csv", index=False)
    options = ["--clicks", tmp_path / "clicks.csv", "--windows", "30min,2", "--no-ranks"]
    command = ["prepare", tmp_path / "log.csv", *options, "--out", tmp_path / "out", "--delay"]
    assert "cannot be read" in cli(*command, "soon").err
    assert "as it stood 1h before" in cli(*command, "60min").out
    expected = prepare(LOG, delay="1h", windows=["30min", "2d"], ranks=False).test
    assert_frame_equal(rcrank.read(tmp_path / "out", part="test").X, expected.X)
    assert not any(name.endswith("_rank_in_list") for name in expected.X)
