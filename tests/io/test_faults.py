"""Guesses that would change a result are shown or refused, and leaks are found by value."""

import gzip
import json
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rcrank import InputError, read
from rcrank.data.features import Schema
from rcrank.data.leaks import is_id, refuse_copies
from rcrank.data.reading import Reading
from rcrank.errors import DataWarning

ROWS = 1200
ROW = np.arange(ROWS)
RNG = np.random.default_rng(0)
PRICE = RNG.random(ROWS).round(3)
Y = (RNG.random(ROWS) < 0.4 * PRICE).astype(int)
NOISE = RNG.random(ROWS)
pytestmark = pytest.mark.filterwarnings("ignore:.*left out of the features")


def frame_of(without=(), **columns):
    usual = {"qid": ROW // 10, "label": Y, "price": PRICE}
    return pd.DataFrame(usual | columns).drop(columns=list(without))


@pytest.fixture(params=["frame", "csv"])
def table(request, tmp_path):
    def write_and_read(frame, **options):
        if request.param == "frame":
            return read(frame, **options)
        frame.to_csv(tmp_path / "rows.csv", index=False)
        return read(tmp_path / "rows.csv", **options)

    return write_and_read


@pytest.mark.parametrize(
    ("role", "columns"),
    [
        ("label", {"clicked": Y, "grade": ROW % 5}),
        ("label", {"relevance": ROW % 3, "purchased": Y}),
        ("qid", {"query": ROW // 10, "session_id": ROW // 50}),
        ("qid", {"query_id": ROW // 50, "session_id": ROW // 10}),
    ],
)
def test_rivals_that_differ_are_refused_by_name(table, role, columns):
    first, second = columns
    with pytest.raises(InputError, match=f"'{first}' and '{second}' could each.*--{role}"):
        table(frame_of([role], **columns))


@pytest.mark.parametrize(
    ("role", "columns"),
    [
        ("label", {"clicked": Y, "target": Y}),
        ("label", {"clicked": Y, "grade": np.array(["A", "B"])[ROW % 2]}),
        ("label", {"label": Y, "clicked": ROW % 2}),
        ("qid", {"query": ROW // 10, "session_id": ROW // 10 + 7}),
        ("qid", {"search_id": ROW // 10, "session_id": ROW // 50, "impression_id": ROW}),
    ],
)
def test_rivals_that_leave_no_doubt_are_read(table, role, columns):
    data = table(frame_of([role] * (role not in columns), **columns))
    assert data.reading.roles[role] == next(iter(columns))


def test_a_number_is_a_feature_unless_name_and_values_agree(table):
    small = RNG.integers(1, 12, ROWS)
    columns = {"time": small * 7, "day": small, "key": small, "grade": small, "rank": NOISE}
    columns |= {"bytes": 1_700_000_000 + small, "load_time": 2e7 + 3e6 * small, "pscore": small}
    data = table(frame_of(**columns, seen_at_ts=1_700_000_000 + small, dt=20240100 + small))
    assert list(data.X) == ["price", *columns]
    assert data.reading.left_out == {"seen_at_ts": "a time", "dt": "a time"}
    assert data.time is None
    np.testing.assert_array_equal(table(frame_of(time=ROW // 10 % 7)).time, ROW // 10 % 7)


def test_more_names_of_roles(table):
    frame = frame_of(propensity_score=1 / (ROW % 10 + 1), shop=ROW % 3, item_id=ROW)
    types = {"qid": "token", "shop": "token", "item_id": "token"}
    data = table(frame.rename(columns=lambda name: f"{name}:{types.get(name, 'float')}"))
    np.testing.assert_allclose(data.propensity, frame["propensity_score"])
    assert data.reading.roles["item"] == "item_id:token"
    assert data.X.dtypes.astype(str).to_dict() == {
        "price:float": "float64",
        "shop:token": "category",
    }


def test_an_item_twice_in_a_query_is_told_with_its_line(tmp_path):
    (tmp_path / "rows.csv").write_text("qid,item,label,x\n1,a,1,2\n2,a,1,2\n\n1,a,0,2\n")
    with pytest.warns(DataWarning, match="line 5: item a appears again in query 1"):
        read(tmp_path / "rows.csv")


LEAKS = {
    "event type": np.where(Y, "buy", np.where(NOISE < 0.5, "view", "skip")),
    "status code": np.where(Y, 302, np.where(NOISE < 0.5, 200, 404)),
    "funnel step": Y | (NOISE < 0.4),
    "funnel step, negated": ~(Y | (NOISE < 0.2)).astype(bool),
    "funnel stage": np.where(Y | (NOISE < 0.1), "cart", np.where(NOISE < 0.2, "view", "none yet")),
    "seconds on the page": np.where(Y | (NOISE < 0.1), 1 + 50 * PRICE, np.nan),
    "amount on some positives": np.where(
        Y & (NOISE < 0.3), PRICE + 1, np.where(ROW % 2, 0, np.nan)
    ),
    "coupon on some positives": np.where(Y & (NOISE < 0.3), "SPRING", None),
    "score above a threshold": Y + 0.9 * NOISE,
    "copy with a lost event": np.where(Y.argmax() == ROW, 0, Y),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_left_out_under_any_name_and_keep_brings_it_back(table, leak):
    frame = frame_of(z=LEAKS[leak])
    assert table(frame).reading.left_out["z"].startswith("gives the label away")
    assert list(table(frame, keep="z").X) == ["price", "z"]


def test_a_copy_of_a_continuous_label_is_a_leak(table):
    assert list(table(frame_of(label=NOISE, z=-5 * NOISE)).X) == ["price"]


def test_strong_and_rare_features_are_no_leaks(table):
    columns = {
        "strong": Y + RNG.normal(0, 0.35, ROWS),
        "in_stock": Y | (NOISE < 0.8),
        "exact_match": np.where(Y, NOISE < 0.7, NOISE < 0.03),
        "rare": np.isin(ROW, np.flatnonzero(Y)[:3]),
        "of_the_query": pd.Series(Y).groupby(ROW // 10).transform("max"),
        "brand": [f"b{n}" for n in RNG.integers(0, 300, ROWS)],
    }
    assert table(frame_of(**columns)).reading.left_out == {}


def test_no_feature_of_the_public_files_is_lost(samples):
    files = [samples / "mslr/mslr_sample.txt", *(samples / "formats").glob("*")]
    skipped = (".json", ".query", ".group", ".position", "no_features.txt")
    for file in [file for file in files if not file.name.endswith(skipped)]:
        data = read(file)
        for label in (data.y, data.y >= 2, data.y >= 3):
            assert read(data.X.assign(qid=data.qid, label=label)).reading.left_out == {}, file


def test_a_column_with_one_value_for_each_item_is_an_id(table):
    item = RNG.permutation(100)[ROW % 100]
    columns = {"picture": [f"p{n}.jpg" for n in item], "number": (item * 37) % 100 + 5000}
    data = table(frame_of(item=item, cents=item**2, **columns))
    assert (list(data.reading.left_out), list(data.X)) == ([*columns], ["price", "cents"])
    assert not is_id(pd.Series(np.random.default_rng(1).integers(0, 50_000, 100_000)))


def test_the_label_or_query_id_among_the_features_is_refused():
    frame = frame_of().rename(columns={"label": "won", "qid": "search"})
    for name in ("won", "search"):
        with pytest.raises(InputError, match=f"'{name}' is the .* itself"):
            refuse_copies(frame[["price", name]], Y, ROW // 10)
    refuse_copies(pd.DataFrame({"x": [1, 0]}), [1, 0], [5, 5])  # Equal by chance.


def test_a_reading_is_replayed(table):
    columns = {"won": Y, "search": ROW // 10, "clicked": ROW % 2, "session_id": ROW // 50}
    frame = frame_of(["label", "qid"], **columns, slot=ROW % 10, timestamp=ROW)
    first = table(frame, label="won", qid="search", position="slot", drop="timestamp")
    reading = Reading.from_dict(json.loads(json.dumps(first.reading.to_dict())))
    assert reading == first.reading
    alike = {"schema": Schema.of(first.X), "reading": reading}
    later = frame[frame["slot"] > 0].rename(columns=str.upper)
    again = table(later, **alike)
    for field in ("y", "qid", "position"):
        np.testing.assert_array_equal(getattr(again, field), getattr(first, field)[ROW % 10 > 0])
    assert again.time is None
    np.testing.assert_array_equal(table(later, label="clicked", **alike).y, later["CLICKED"])
    with pytest.raises(InputError, match="no column 'won', which was the label"):
        table(later.drop(columns="WON"), **alike)
    with pytest.raises(InputError, match="damaged"):
        Reading.from_dict({"features": [], "roles": 3})


def test_the_spelling_of_training_settles_what_a_file_leaves_open(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_bytes("qid;label;date;größe\n1;1;02/01/1970;1.250\n".encode("cp1252"))
    reading = read(file, time_format="%d/%m/%Y", decimal=",", encoding="cp1252").reading
    again = read(file, reading=reading)
    assert (again.time[0], again.X["größe"][0]) == (86_400, 1250)
    file.write_text("qid,label,date,größe\n1,1,1970-01-03,1.250\n", encoding="utf-8")
    assert read(file, reading=reading).X["größe"][0] == 1.25


def test_commands_show_the_reading(cli, tmp_path):
    frame_of(z=LEAKS["event type"]).to_csv(tmp_path / "rows.csv", index=False)
    done = cli("train", tmp_path / "rows.csv", "--trees", 2, "--out", tmp_path / "model.json")
    assert "  label     label\n  qid       qid\n  features  price\n  left out  z (gives" in done.err


def test_a_log_without_features_is_read_only_on_request(table):
    with pytest.raises(InputError, match="no feature columns"):
        table(frame_of(["price"]))
    assert table(frame_of(["price"]), need_features=False).X.shape == (ROWS, 0)


def test_extra_columns_travel_with_their_rows(table):
    frame = frame_of(Country=np.array(["de", "fr", "it"])[ROW % 3], old=NOISE)
    with warnings.catch_warnings(action="error"):
        data = table(frame, extra=["country", "old"]).take(np.array([4, 2]))
    assert (list(data.X), list(data.extra["country"])) == (["price"], ["fr", "it"])
    np.testing.assert_array_equal(data.extra["old"], NOISE[[4, 2]])


@pytest.mark.parametrize(
    ("trained", "scored", "codes"),
    [
        (["01234", "90210"], [90210.0, np.nan, 1234.0, 5.0], [1, np.nan, 0, np.nan]),
        (["10", "1.5", "XL"], [10.0, 1.5], [1, 0]),
        ([7, 8], ["8", "007", "x"], [1, 0, np.nan]),
        (["maybe", "true"], [True, False], [1, np.nan]),
        (["07", "7"], ["07", "7", "007"], [0, 1, np.nan]),
    ],
)
def test_category_labels_match_whatever_type_a_file_gave_them(trained, scored, codes):
    schema = Schema.of(pd.DataFrame({"zip": pd.Categorical(trained)}))
    np.testing.assert_array_equal(schema.encode(pd.DataFrame({"zip": scored}))[:, 0], codes)


def test_letor_ids_that_do_not_line_up_are_refused(tmp_path):
    one, zero = tmp_path / "one.txt", tmp_path / "zero.txt"
    one.write_text("1 qid:1 1:5 2:6 3:7\n")
    zero.write_text("1 qid:1 0:5 1:6 2:7\n")
    for trained, scored in ((one, zero), (zero, one)):
        with pytest.raises(InputError, match="do not line up"):
            Schema.of(read(trained).X).encode(read(scored).X)
    narrow = read(one, drop=3)
    with pytest.raises(InputError, match="do not line up"):
        read(zero, schema=Schema.of(narrow.X), reading=narrow.reading)


def test_stray_quotes_swallow_no_row(tmp_path):
    rows = ["qid,label,name,x", "1,1,lamp,1", '1,0,"Best lamp,2', "2,1,rug,3", '2,0,24 in",4']
    (tmp_path / "rows.tsv").write_text("\n".join(rows).replace(",", "\t"))
    assert list(read(tmp_path / "rows.tsv").X["x"]) == [1, 2, 3, 4]
    (tmp_path / "rows.csv").write_text("\n".join(rows))
    with pytest.raises(InputError, match="line 3: a cell opens with a quote"):
        read(tmp_path / "rows.csv")


def _write(frame, kind, folder):
    pieces = [frame[:500], frame[500:500], *(frame[n : n + 70] for n in range(500, ROWS, 70))]
    if kind == "jsonl":
        lines = (json.dumps(row | {"qid": str(row["qid"])}) for row in frame.to_dict("records"))
        (folder / "rows.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
        return folder / "rows.jsonl.gz"
    if kind == "stored index":
        frame.set_index([pd.Index(NOISE, name="draw"), "qid"]).to_parquet(folder / "rows.parquet")
        return folder / "rows.parquet"
    if kind in ("arrow", "polars"):
        return pa.table(frame) if kind == "arrow" else pytest.importorskip(kind).from_pandas(frame)
    (folder / "_SUCCESS").touch()
    suffix = "csv" if kind == "glob" else kind
    for number, piece in enumerate(pieces):
        getattr(piece, f"to_{suffix}")(folder / f"part-{number}.{suffix}", index=False)
    return folder / "part-*" if kind == "glob" else folder


@pytest.mark.parametrize(
    "kind", ["csv", "parquet", "glob", "jsonl", "stored index", "arrow", "polars"]
)
def test_every_container_gives_the_same_rows(tmp_path, kind):
    frame = frame_of(brand=np.array(["a", "b"])[ROW % 2], ctr=np.where(ROW % 3, NOISE, np.nan))
    data = read(_write(frame, kind, tmp_path))
    expected = frame[["price", "brand", "ctr"]].astype({"brand": "category"})
    pd.testing.assert_frame_equal(
        data.X, expected, check_categorical=False, check_column_type=False
    )
    np.testing.assert_array_equal([data.qid, data.y], [ROW // 10, Y])


def test_odd_cells_and_odd_sources_are_left_out_or_refused():
    data = read(frame_of(raw=[b"\xff"] * ROWS, record=[{"a": 1}] * ROWS))
    assert list(data.reading.left_out) == ["raw", "record"]
    with pytest.raises(InputError, match="Give a path or a data frame"):
        read({"qid": [1]})


def test_partition_folders_become_columns(tmp_path):
    frame = frame_of(shop=np.where(ROW < 600, "east", "west"))
    frame.to_parquet(tmp_path / "run=3", partition_cols=["shop"])
    data = read(tmp_path / "run=3")
    assert (list(data.X), list(data.X["shop"])) == (["price", "shop"], list(frame["shop"]))


def test_files_that_are_no_pieces_are_not_joined(tmp_path):
    frame_of().to_csv(tmp_path / "a_train.csv", index=False)
    frame_of(z=1).to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(InputError, match="only one has the column 'z'"):
        read(tmp_path)
    frame_of().to_csv(tmp_path / "a_test.csv", index=False)
    with pytest.raises(InputError, match="several parts"):
        read(tmp_path / "a_*.csv")


@pytest.mark.parametrize("name", ["{}/part-{}.parquet", "data/{}-0000{}-of-00002.parquet"])
def test_parts_may_come_in_pieces(tmp_path, name):
    for number, part in enumerate(["train", "train", "test"]):
        (file := tmp_path / name.format(part, number)).parent.mkdir(exist_ok=True)
        frame_of()[400 * number : 400 * (number + 1)].to_parquet(file)
    assert [len(read(tmp_path, part=part)) for part in ("train", "test")] == [800, 400]


def test_a_column_of_vectors_is_unpacked():
    vectors = [None, *np.column_stack([NOISE, -PRICE])[1:]]
    frame = frame_of(features=vectors, tags=[["a"]] * ROWS, seen=[[1] * (n % 3) for n in ROW])
    data = read(frame)
    assert list(data.X) == ["price", "features_0", "features_1"]
    np.testing.assert_array_equal(data.X["features_1"], [np.nan, *-PRICE[1:]])
    assert list(read(frame, features="features").X) == ["features_0", "features_1"]
    assert list(read(frame, drop="features").X) == ["price"]
