import io
import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import rcrank
from rcrank import InputError, Recommender

TOPICS = ["violin concerto", "mountain bicycle", "garden tomato", "linux kernel", "chess opening"]


def shop(users=400, items=300, seed=0):
    """Each user keeps to one topic, which the titles tell. The last 50 items have no event."""
    random = np.random.default_rng(seed)
    titles = [f"{TOPICS[n % 5]} word{random.integers(40)} x{n}" for n in range(items)]
    user = random.integers(users, size=10 * users)
    item = 5 * random.integers((items - 50) // 5, size=len(user)) + user % 5
    events = pd.DataFrame({"user": user, "item": item}).drop_duplicates(ignore_index=True)
    return events, pd.DataFrame({"item": range(items), "title": titles})


def quick(**settings):
    return Recommender(rcrank.CurriculumRanker(n_estimators=25, **settings), n_jobs=1)


@pytest.fixture(scope="module")
def fitted():
    return quick(curriculum_depth=0).fit(*shop())


def on_topic(top):
    return (top["user"] % 5 == top["item"] % 5).mean()


@pytest.mark.parametrize("clock", ["time", "order", None])
@pytest.mark.parametrize("settings", [{}, {"anchor": "gate"}], ids=["curriculum", "gate"])
def test_warm_and_new_items_follow_each_users_taste(clock, settings):
    events, items = shop()
    events = events.assign(**{clock: 1000 + events.index * 7} if clock else {})
    made = quick(**settings)
    made.holdout = 0.15
    made.fit(events, items)
    assert on_topic(made.recommend(range(50), 5)) > 0.9
    assert on_topic(made.recommend(range(50), 5, among=range(250, 300))) > 0.9


def test_lists_are_ordered_full_and_leave_out_what_they_should(fitted):
    events, first = shop()[0], fitted.recommend([7, 3], 4)
    top = fitted.recommend([7, 3, "nobody", 7], 150, exclude=first)
    assert top["user"].unique().tolist() == [7, 3, "nobody"]
    assert top["rank"].tolist() == [*range(1, 151)] * 3
    assert top.groupby("user", sort=False)["score"].is_monotonic_decreasing.all()
    pairs = set(zip(top["user"], top["item"], strict=True))
    assert len(pairs) == 450
    for unwanted in (events, first):
        assert pairs.isdisjoint(zip(unwanted["user"], unwanted["item"], strict=True))
    own = events["item"][events["user"] == 7]
    assert fitted.recommend(7, among=own).empty
    assert set(fitted.recommend("7", among=own, repeats=True)["item"]) == set(own)


def test_scores_are_the_rankers_on_the_historys_features(fitted):
    top = fitted.recommend(3)
    assert not fitted.tilts_
    assert (fitted.ranker_.predict(fitted.history_.features(3, top["item"])) == top["score"]).all()


def test_odd_requests_get_a_sensible_list_or_a_clear_error(fitted):
    for nothing in (fitted.recommend([1], among=[]), fitted.recommend([])):
        assert list(nothing) == ["user", "item", "rank", "score"]
        assert nothing.empty
    assert len(fitted.recommend("nobody", 10_000)) == 300
    with pytest.raises(InputError, match="Item 999 is in neither"):
        fitted.recommend([1], among=[999])
    with pytest.raises(InputError, match="k must be"):
        fitted.recommend([1], 0)
    with pytest.raises(InputError, match="not fitted"):
        Recommender().recommend([1])


@pytest.mark.parametrize("clock", ["time", "order", None])
@pytest.mark.parametrize("size", [1, 4])
def test_one_user_gets_lists_without_trees(clock, size, tmp_path):
    events = pd.DataFrame({"user": "ann", "item": np.arange(size) * 5})
    events = events.assign(**{clock: 1_000 * np.arange(1, size + 1)} if clock else {})
    with pytest.warns(rcrank.TrainingWarning, match="too few for trees"):
        made, bare = (Recommender().fit(events, items) for items in (shop()[1], None))
    made.save(tmp_path / "saved")
    assert (Recommender.load(tmp_path / "saved").recommend("ann", 5)["item"] % 5 == 0).all()
    assert bare.recommend("ann").empty
    assert len(bare.recommend("bob")) == size


def test_test_events_change_nothing_and_validation_events_are_no_features():
    events, items = shop()
    part = np.array(["train"] * 8 + ["valid", "test"])[events.index % 10]
    other = events.assign(item=events["item"].where(part != "test", 7777), part=part)
    given = quick().fit(events[part == "train"], items, events[part == "valid"])
    assert_frame_equal(*(one.recommend(range(99)) for one in (given, quick().fit(other, items))))
    counts = given.history_.features(0, range(250))["item_events"]
    assert counts.tolist() == np.bincount(events["item"][part == "train"], minlength=250).tolist()


@pytest.mark.filterwarnings("error::rcrank.DataWarning")  # The walks have no cold row.
def test_an_order_that_only_sorts_the_items_is_dropped_and_a_real_one_is_kept():
    events, items = shop()
    held = events.index % 5 == 0
    by_id = events.assign(order=events["item"])
    assert "order is not used" in str(quick().fit(by_id[~held], items, by_id[held]))
    parts = np.select([held, events.index % 5 == 1], ["valid", "test"], "train")
    assert "order is not used" in str(rcrank.prepare(by_id.assign(part=parts), items))
    user, order = np.divmod(np.arange(3000), 10)
    walks = pd.DataFrame({"user": user, "item": (user + order) % 300, "order": order})
    made = quick().fit(walks[order < 9], None, walks[order == 9])
    assert made.recommend(range(5), 1)["item"].tolist() == [9, 10, 11, 12, 13]


def test_a_new_item_whose_id_is_text_joins_numbered_ones(fitted):
    arrival = pd.DataFrame({"item": ["new"], "title": ["chess opening"]})
    before = fitted.history_.features(3, [5, 260])
    after = fitted.history_.updated(items=arrival).features(3, [5, 260, "new"])
    np.testing.assert_allclose(after[:2], before, atol=1e-6)
    assert after["item_events"].iloc[2] == 0
    assert "new" not in fitted.history_.log.items


def test_updates_reach_the_lists_and_survive_saving(fitted, tmp_path):
    fitted.save(tmp_path / "first")
    made, before = Recommender.load(tmp_path / "first"), fitted.recommend(range(20))
    assert_frame_equal(made.recommend(range(20)), before)
    made.update(
        items=pd.DataFrame({"item": [-1, 1000], "title": ["chess opening", "linux kernel"]})
    )
    assert made.recommend([3, 4], 1, among=[-1, 1000])["item"].tolist() == [1000, -1]
    quickly = made.history_.features(3, [5, 260, -1, 1000])
    refitted = made.history_.updated(items=shop()[1][-1:]).features(3, [5, 260, -1, 1000])
    assert_frame_equal(quickly, refitted, atol=1e-5)

    made.update(pd.DataFrame({"user": "newcomer", "item": [2, 7, 12, 5000]}))
    top = made.recommend(["newcomer", 3], 5)
    assert (top["item"][:5] % 5 == 2).all()
    made.save(tmp_path / "first", overwrite=True)
    assert_frame_equal(Recommender.load(tmp_path / "first").recommend(["newcomer", 3], 5), top)


@pytest.mark.parametrize(
    "file", ["recommender.json", "signals.npz", "model.json", "history/events.parquet"]
)
def test_a_damaged_folder_is_refused(fitted, tmp_path, file):
    fitted.save(tmp_path / "saved")
    path = tmp_path / "saved" / file
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match="damaged"):
        Recommender.load(tmp_path / "saved")
    path.unlink()
    with pytest.raises(InputError):
        Recommender.load(tmp_path / "saved")


def test_a_newer_folder_and_impossible_links_are_refused(fitted, tmp_path):
    fitted.save(tmp_path)
    arrays = dict(np.load(tmp_path / "signals.npz"))
    arrays["indices ease"][0] = 10**6
    np.savez(tmp_path / "signals.npz", **arrays)
    with pytest.raises(InputError, match="damaged"):
        Recommender.load(tmp_path)
    (tmp_path / "recommender.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(InputError, match="newer rcrank"):
        Recommender.load(tmp_path)


def test_the_command_fits_saves_updates_and_lists(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events, items = shop()
    events.to_csv("events.csv", index=False, sep=";")
    items.to_csv("items.csv", index=False)
    fit = cli("recommend", "events.csv", "--items", "items.csv", "--save", "shop", "--out", "a.csv")
    assert "Retrieval reached" in fit.err
    everyone = pd.read_csv("a.csv")
    assert len(everyone) == 20 * events["user"].nunique()
    assert on_topic(everyone) > 0.9

    (tmp_path / "users.txt").write_text("3\n4\n")
    (tmp_path / "new.csv").write_text("item,title\n900,chess opening\n901,linux kernel\n")
    for users in ("3,4", "users.txt"):
        options = "--items", "new.csv", "--among", "900,901", "-k", 1, "--users", users
        top = pd.read_csv(io.StringIO(cli("recommend", "shop", *options).out))
        assert top[["user", "item"]].to_numpy().tolist() == [[3, 901], [4, 900]]
    for wrong in (("--users", "gone.csv"), ("--out", "a.csv"), ("--user", "who")):
        assert cli("recommend", "shop", *wrong).code == 2


@pytest.mark.text
def test_sentence_vectors_match_an_item_that_shares_no_word(tmp_path):
    made = quick()
    made.text_model = "sentence-transformers/all-MiniLM-L6-v2"
    made.fit(*shop()).save(tmp_path)
    titles = ["cello sonata", "cycling trails", "growing cucumbers", "unix systems", "pawn gambit"]
    arrivals = pd.DataFrame({"item": range(500, 505), "title": titles})
    with_vectors, words_only = (
        on_topic(one.update(items=arrivals).recommend(range(50), 1, among=arrivals["item"]))
        for one in (Recommender.load(tmp_path), quick().fit(*shop()))
    )
    # Chance is 0.2. The trees lean on words too, which were enough in training.
    assert words_only < 0.3 and with_vectors > 0.5


def test_after_item_holdout_stage_one_learns_from_cold_rows_alone():
    held_out, kept = (rcrank.prepare(*shop(), holdout=share).train for share in (0.3, 0))
    assert held_out.content_rows.any()
    assert not held_out.X["item_events"][held_out.content_rows].any()
    assert kept.X["item_events"][kept.content_rows].any() and not kept.content_rows.all()
