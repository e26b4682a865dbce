import numpy as np
import pandas as pd
import pytest

import rcrank
from rcrank import InputError
from rcrank.cli.log_options import LogColumns
from rcrank.logs.events import read_events
from rcrank.logs.inputs import Layout, codes_in

START = 1_700_000_000
LOG = pd.DataFrame(
    {"user": [1, 1, 2, 3], "item": [7, 8, 7, 9], "time": START + 3600 * np.arange(4)}
)


@pytest.fixture(params=["frame", "csv", "parquet"])
def read(request, tmp_path):
    def run(frame, **options):
        path = tmp_path / f"log.{request.param}"
        if request.param != "frame":
            getattr(frame, f"to_{request.param}")(path, index=False)
        return read_events(frame if request.param == "frame" else path, Layout.of(**options))

    return run


@pytest.mark.parametrize("name", ["click", "is_clicked", "Purchased", "label", "liked", "rating"])
@pytest.mark.parametrize("values", [[1, 0, 0, 1], [True, False, False, True], [1, None, -1, 1]])
def test_only_clicks_are_positives(read, name, values):
    for options in ({}, {"rating": name}, {"label": name}):
        events = read(LOG.assign(**{name: values}), **options)
        assert events.frame.label.tolist() == [1, 0, 0, 1]
        assert f"{name} is above 0" in str(events)


def test_an_empty_outcome_makes_no_row_a_positive(tmp_path):
    LOG.assign(clicked=None).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InputError, match="positive"):
        rcrank.prepare(tmp_path / "log.csv")


@pytest.mark.parametrize("nobody", ["n/a", "N/A", "None", "null"])
def test_a_user_spelled_as_missing_is_a_guest(read, nobody):
    events = read(LOG.assign(user=["1", nobody, "2", nobody]))
    assert events.frame.user.isna().tolist() == [False, True, False, True]


def test_a_rating_of_zero_stars_is_a_positive_unless_there_is_a_threshold(read):
    rated = LOG.assign(rating=[0, 5, 2, 4])
    assert read(rated, rating="rating").frame.label.tolist() == [1, 1, 1, 1]
    assert read(rated, min_rating=4).frame.label.tolist() == [0, 1, 0, 1]
    assert read(rated.assign(click=[1, 0, 1, 1]), min_rating=4).frame.label.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("name", ["event_type", "what"])
def test_event_types_are_asked_about_and_then_graded(read, name):
    log = LOG.assign(**{name: ["view", "Cart", "view", "purchase"]})
    with pytest.raises(InputError, match=r"view \(2\).*--grades"):
        read(log)
    assert read(log, grades={"view": 0, "cart": 1, "purchase": 3}).frame.label.tolist() == [
        0,
        1,
        0,
        3,
    ]
    assert read(log, drop=name).frame.label.tolist() == [1, 1, 1, 1]
    events = read(log, grades={"purchase": 1})
    assert events.frame.label.tolist() == [0, 0, 0, 1]
    assert read_events(log[:1], events.layout).frame.label.tolist() == [0]
    with pytest.raises(InputError, match="Did you mean 'purchase'"):
        read(log, grades={"cart": 1, "purchse": 3})


def test_numbered_event_types_and_outcome_columns_are_graded(read):
    assert read(LOG.assign(behavior_type=[1, 4, 1, 2]), grades={4: 2}).frame.label[1] == 2
    log = LOG.assign(clicked=[1, 1, 0, 1], purchased=[0, 1, 0, 0])
    with pytest.raises(InputError, match="clicked and purchased could each"):
        read(log)
    assert read(log, grades={"clicked": 1, "purchased": 3}).frame.label.tolist() == [1, 3, 0, 1]
    with pytest.raises(InputError, match="no column 'carted'"):
        read(log, grades={"clicked": 1, "carted": 2})


@pytest.mark.parametrize("users", [[1, None, 2, None], ["a", None, "b", None]])
def test_guests_are_kept_with_no_user(read, users):
    events = read(LOG.assign(user=users))
    assert events.frame.user.dropna().tolist() == users[::2]
    assert codes_in(pd.Index(users[::2]), events.frame.user).tolist() == [0, -1, 1, -1]
    assert "no user" in str(events)


@pytest.mark.parametrize("stray", [0, -1, "1970-01-01", "9999-12-31"])
def test_a_stray_time_is_refused_with_its_line(tmp_path, stray):
    times = LOG.time.tolist() if isinstance(stray, int) else ["2024-01-01"] * 4
    LOG.assign(time=[*times[:2], stray, times[3]]).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InputError, match="line 4: time is"):
        read_events(tmp_path / "log.csv", Layout())


def test_times_counted_from_zero_are_fine(read):
    assert read(LOG.assign(time=[0, 1, 5, 9e7])).frame.time.tolist() == [0, 1, 5, 9e7]


@pytest.mark.parametrize(
    "lists",
    [[[7, 8], [], [9], [7]], ["[7 8]", "[]", "[9]", "[7]"], ["7|8", None, "9", "7"]],
)
def test_lists_are_unpacked(read, lists):
    frame = read(LOG.drop(columns="item").assign(seen_items=lists), item="seen_items").frame
    assert frame[["user", "item"]].to_numpy().tolist() == [[1, 7], [1, 8], [2, 9], [3, 7]]


def test_recbole_headers_are_understood(tmp_path):
    header = ["user_id:token", "item_id:token", "timestamp:float"]
    LOG.to_csv(tmp_path / "log.inter", sep="\t", index=False, header=header)
    assert read_events(tmp_path / "log.inter", Layout()).frame.time.tolist() == LOG.time.tolist()


def test_a_log_may_have_an_order_or_nothing_and_parts_follow_each_other(read):
    log = LOG.drop(columns="time")
    assert list(read(log).frame) == ["user", "item", "label"]
    frame = read(log.assign(part=["train", "test", "train", "valid"], order=[3, 0, 1, 0])).frame
    assert frame.order[0] < frame.order[1]
    assert frame.part.tolist() == [0, 2, 0, 1]


def test_a_time_under_another_name_is_never_overlooked(read):
    log = LOG.drop(columns="time")
    assert "time" in read(log.assign(viewed_at=LOG.time)).frame
    assert "time" in read(log.assign(quand=pd.to_datetime(LOG.time, unit="s"))).frame
    with pytest.raises(InputError, match="--time quand"):
        read(log.assign(quand=LOG.time))
    assert "time" not in read(log.assign(quand=LOG.time), drop="quand").frame


def test_options_are_checked():
    assert LogColumns(grades="view=0, buy").keywords()["grades"] == {"view": 0, "buy": 1}
    for options, message in [
        ({"usr": 1}, "Did you mean 'user'"),
        ({"grades": {"a": -1}}, "at least 0"),
        ({"grades": "click"}, "mapping"),
    ]:
        with pytest.raises(InputError, match=message):
            Layout.of(**options)
