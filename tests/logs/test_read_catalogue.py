import numpy as np
import pandas as pd
import pytest

from rcrank import DataWarning
from rcrank.logs.catalogue import LISTED, plain_catalogue, read_catalogue
from rcrank.logs.events import read_events
from rcrank.logs.inputs import Layout

START, SIZE = 1_700_000_000, 400
RANDOM = np.random.default_rng(0)
QUALITY = RANDOM.normal(size=SIZE)
APPEAL = np.exp(QUALITY + RANDOM.normal(size=SIZE))
LOG = pd.DataFrame(
    {
        "user": RANDOM.integers(300, size=2500),
        "item": RANDOM.choice(SIZE, 2500, p=APPEAL / APPEAL.sum()),
        "time": START + 600 * np.arange(2500),
        "rating": RANDOM.integers(1, 6, 2500),
    }
)
ITEMS = pd.DataFrame({"item": range(SIZE)})
COUNT = np.bincount(LOG.item, minlength=SIZE)
BY_ITEM = LOG.groupby("item")


def read(items, **options):
    return read_catalogue(items, read_events(LOG, Layout.of(**options)))


def saved(tmp_path, sep=",", **columns):
    tiled = {name: np.resize(np.array(cells, object), SIZE) for name, cells in columns.items()}
    ITEMS.assign(**tiled).to_csv(tmp_path / "items.csv", index=False, sep=sep)
    return tmp_path / "items.csv"


def test_categories_that_differ_only_in_case_are_pointed_out(tmp_path):
    with pytest.warns(DataWarning, match="items.csv: brand holds both 'ACME' and 'Acme'"):
        read(saved(tmp_path, brand=["Acme", "ACME", "Zeta"]))


TOTALS = {
    "count": COUNT,
    "logarithm": np.log1p(COUNT),
    "rank": pd.Series(-COUNT).rank(method="first") / 7,
    "empty where none": np.where(COUNT > 0, COUNT, np.nan),
    "a tenth of the events": RANDOM.binomial(COUNT, 0.1),
    "with other sales": COUNT + RANDOM.poisson(6, SIZE),
    "revenue": COUNT * RANDOM.lognormal(3, 1.5, SIZE),
    "mean rating": BY_ITEM.rating.mean().round(1).reindex(range(SIZE)),
    "days since the last": (LOG.time.max() - BY_ITEM.time.max()).reindex(range(SIZE)) / 86_400,
    "flag": COUNT > 20,
    "tier": np.where(COUNT > 20, "gold", np.where(COUNT > 4, "silver", "tin")),
}


@pytest.mark.parametrize("total", TOTALS)
def test_a_total_is_found_by_its_values_and_can_be_kept(total):
    items = ITEMS.assign(x7=TOTALS[total], quality=QUALITY)
    catalogue = read(items)
    assert list(catalogue.plan) == ["quality"]
    assert "leaks the future" in catalogue.left_out["x7"]
    assert "x7" not in catalogue.frame
    assert "x7" in read(items, keep="x7").plan


@pytest.mark.parametrize("seed", range(5))
def test_real_features_are_kept_even_if_they_predict_sales(seed):
    random = np.random.default_rng(seed)
    real = {
        "quality": QUALITY,
        "hotel_stars": np.digitize(QUALITY + random.normal(size=SIZE), [-1, 0, 1]) + 1,
        "photos": random.poisson(np.exp(QUALITY / 2)),
        "featured": QUALITY > 1,
        "price_cents": random.permutation(90_000)[:SIZE],
        "discount": random.random(SIZE) * (random.random(SIZE) < 0.3),
        "year": random.integers(1990, 2024, SIZE),
    }
    assert list(read(ITEMS.assign(**real)).plan) == list(real)


def test_one_value_for_each_item_is_an_id_but_a_title_is_text():
    number = ITEMS.item.astype(str)
    ids = {"a": "https://x.example/" + number, "b": "ZX-" + number, "c": ITEMS.item[::-1].values}
    items = ITEMS.assign(**ids, name="Lamp" + number, blurb="the lamp no" + number)
    catalogue = read(items)
    assert set(catalogue.left_out) == set(ids)
    assert catalogue.plan == {"name": ("text", ["name"]), "blurb": ("text", ["blurb"])}
    assert "b" in read(items, keep=["b"]).plan


@pytest.mark.parametrize("name", ["genres", "g"])
@pytest.mark.parametrize("pair", ["12,18", "12, 18", "12|18", "12 18", "[12, 18]", "12;18"])
def test_lists_of_ids_are_tags(tmp_path, name, pair):
    catalogue = read(saved(tmp_path, price=[1.5, 2, 7], **{name: [pair, "3"]}))
    assert catalogue.frame[name][:2].tolist() == ["12|18", "3"]


def test_decimal_commas_and_thousands_are_no_tags(tmp_path):
    assert read(saved(tmp_path, ";", price=["12,18", "3"])).frame.price[0] == 12.18
    assert read(saved(tmp_path, size=[1.5, 2], price=["1,200", "3"])).frame.price[0] == 1200


def test_list_cells_are_tags_or_vectors():
    items = ITEMS.assign(a=[[12, 18], [3]] * 200, b=[[0.5, 1.0], []] * 200, c=[[], ["x y"]] * 200)
    catalogue = read(items)
    assert [kind for kind, _ in catalogue.plan.values()] == ["tags", "embeddings", "tags"]
    assert catalogue.frame.a[0] == "12|18"
    assert np.isnan(catalogue.frame.b[1]).all()


@pytest.mark.parametrize("options", [{}, {"tags": "class"}])
def test_spaces_part_tags(tmp_path, options):
    path = saved(tmp_path, "\t", **{"class:token_seq": ["Comedy Drama", "War Drama", "Drama"]})
    assert read(path, **options).frame["class"][0] == "Comedy|Drama"


def test_a_new_item_is_split_as_the_first_ones_were():
    catalogue = read(ITEMS.assign(genres=["Science Fiction|War", "War"] * 200))
    new = pd.DataFrame({"item": [999], "genres": ["Science Fiction"]})
    assert plain_catalogue(new, catalogue.layout, catalogue.plan).genres[0] == "Science Fiction"


@pytest.mark.parametrize("name", ["listed", "Date Added", "uploaded"])
@pytest.mark.parametrize("day", [45_292, "2024-01-01", 1_704_067_200])
def test_listing_dates_in_any_spelling_and_zero_for_none(tmp_path, name, day):
    catalogue = read(saved(tmp_path, **{name: [day, 0]}))
    assert not catalogue.plan
    np.testing.assert_array_equal(catalogue.frame[LISTED][:2], [1_704_067_200, np.nan])


def test_a_catalogue_may_hold_ids_alone(tmp_path):
    catalogue = read(saved(tmp_path))
    assert (len(catalogue.frame), catalogue.plan) == (SIZE, {})


@pytest.mark.parametrize("name", ["amazon-toys", "citeulike", "ranklens", "tdro-micro-video"])
def test_no_feature_of_the_public_catalogues_is_lost(samples, name):
    log = samples / name / ("impressions.parquet" if name == "ranklens" else "events.parquet")
    catalogue = read_catalogue(samples / name / "items.parquet", read_events(log, Layout()))
    assert not catalogue.left_out
    assert catalogue.plan or catalogue.layout.listed
