"""Which column plays which role, and which become features."""

import warnings

import numpy as np
import pandas as pd
import pytest

from rcrank import InputError, read
from rcrank.data.features import Schema

ROWS = 120
pytestmark = pytest.mark.filterwarnings("ignore:.*left out of the features")


def _numbers(seed=0):
    return np.random.default_rng(seed).integers(1, 9, ROWS)


@pytest.fixture(params=["csv", "parquet"])
def table(request, tmp_path):
    """Write the columns, after a query id, a label and a price, and read them."""

    def write_and_read(columns, without=(), **options):
        usual = {"qid": np.arange(ROWS) // 5, "label": _numbers(1) % 2, "price": _numbers(2) / 4}
        frame = pd.DataFrame(usual | columns).drop(columns=list(without))
        path = tmp_path / f"table.{request.param}"
        getattr(frame, f"to_{request.param}")(path, index=False)
        return read(path, **options)

    return write_and_read


def test_roles_are_found_by_their_usual_names(table):
    columns = {
        "Search ID": np.arange(ROWS) // 6,
        "clicked": _numbers() > 4,
        "productId": [f"{n:03}" for n in range(ROWS)],
        "USER_ID": _numbers(),
        "timestamp": pd.date_range("2024-01-01", periods=ROWS, freq="h"),
        "position": np.arange(ROWS) % 6,
    }
    data = table(columns, without=["qid", "label"])
    assert list(data.X) == ["price"]
    np.testing.assert_array_equal(data.qid, columns["Search ID"])
    np.testing.assert_array_equal(data.y, columns["clicked"])
    np.testing.assert_array_equal(data.user, columns["USER_ID"])
    np.testing.assert_array_equal(data.time, 1704067200 + 3600 * np.arange(ROWS))
    np.testing.assert_array_equal(data.position, columns["position"] + 1)
    assert list(data.item) == columns["productId"]


def test_ids_positions_times_and_outcomes_are_left_out_aloud(table):
    names = (
        "id sellerid brandId id2 item_no product_code isbn row_number rank slot rank_in_list "
        "search_rank_position click_position purchased"
    )
    columns = {name: _numbers() for name in names.split()} | {
        "created_on": 1_700_000_000_000 + _numbers(),
        "dated": [f"Jan {day}, 2024" for day in _numbers()],
        "in_list": np.arange(ROWS) % 5,
        "in_file": np.arange(ROWS),
        "token": [f"t{n}" for n in range(ROWS)],
        "spent": _numbers(1) % 2 * 9.5,
    }
    with pytest.warns(UserWarning, match="left out") as told:
        assert list(table(columns).X) == ["price"]
    assert [name for name in columns if f" {name} (" not in str(told[0].message)] == []


def test_ordinary_features_are_kept_quietly(table):
    names = (
        "sales_rank PageRank avg_position dwell_time days_since_date day_of_week hour age paid bid "
        "grid is_valid has_id id_match is_same_date precision_at clicks ctr score rating "
        "item_weight query_length title_match num_orders"
    )
    columns = {name: _numbers() for name in names.split()}
    columns |= {"bm25_rank": np.arange(ROWS) % 5, "brand": ["a", "b", None] * 40}
    with warnings.catch_warnings(action="error"):
        assert list(table(columns).X) == ["price", *columns]


def test_options_overrule_the_guesses(table):
    columns = {"brand_id": _numbers(), "listed": ["2024-01-01"] * ROWS, "size": _numbers()}
    X = table(columns, keep="listed", categorical="brand_id", drop="size").X
    assert list(X) == ["price", "brand_id", "listed"]
    assert (X["brand_id"].dtype, X["listed"][0]) == ("category", 1704067200)
    assert list(table(columns, features=["size", 3]).X) == ["size", "price"]
    with pytest.raises(InputError, match="cannot be a feature"):
        table(columns, features=["label", "size"], label="label")


def test_a_user_id_is_the_query_id_only_on_request(table):
    columns = {"user_id": _numbers()}
    with pytest.raises(InputError, match=r"--qid user_id.*rcrank prepare"):
        table(columns, without=["qid"])
    data = table(columns, without=["qid"], qid="user_id")
    assert list(data.qid) == list(data.user) == list(columns["user_id"])
    assert list(data.X) == ["price"]


def test_two_candidates_for_a_role_are_refused(table):
    with pytest.raises(InputError, match="'clicked' and 'booked' could each be the label"):
        table({"clicked": _numbers(), "booked": _numbers(1)}, without=["label"])


@pytest.mark.parametrize("twin", ["ACME", "Acme.", "Ａｃｍｅ"])
def test_categories_that_nearly_match_are_pointed_out(table, twin):
    with pytest.warns(UserWarning, match="count as two categories"):
        assert table({"brand": ["Acme", twin] * 60}).X["brand"].nunique() == 2


def test_a_scoring_file_is_read_as_the_training_file_was(table):
    trained = table({"size": ["10", "XL", "S"] * 40, "shop": [3, 4] * 60}, categorical="shop")
    schema = Schema.of(trained.X)
    columns = {"Shop": [4.0, 9.0] * 60, "extra": _numbers(), "size": [10] * ROWS}
    scored = table(columns, without=["label", "qid"], schema=schema, need_labels=False)
    known = schema.encode(trained.X)
    expected = [[known[0, 1], known[1, 2]], [known[0, 1], np.nan]]
    np.testing.assert_array_equal(schema.encode(scored.X)[:2, 1:], expected)
    with pytest.raises(InputError, match="lacks 1 of the model's features: 'shop'"):
        table({"size": _numbers()}, schema=schema)


def test_odd_feature_names_stay_as_they_are(table):
    names = ["<script>alert(1)</script>", "=1+1", "$x_$", "prix, été", 'a "b"', "a;b|c", "7"]
    X = table({name: _numbers(seed) for seed, name in enumerate(names)}).X
    assert list(X) == ["price", *names]
    np.testing.assert_array_equal(X["prix, été"], _numbers(3))
