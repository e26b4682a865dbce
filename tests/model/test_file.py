import base64
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rcrank
from rcrank import InputError
from rcrank.model.export import export
from rcrank.model.file import STORED_ARRAYS, VERSION, checksum, load_model, save_model
from rcrank.model.lightgbm_text import to_booster
from rcrank.model.model import Gate
from rcrank.model.shap import shap_values
from rcrank.model.tree import Forest
from tests.model.models import model, probes

STORED = Path(__file__).with_name("stored")
TEXT = (STORED / f"version-{VERSION}.json").read_bytes()
FUZZ = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("file") / "model.json"


def stored_rows(version=1):
    exact = {"score": float, "content_score": float}
    return pd.read_csv(STORED / f"version-{version}.csv", converters=exact)


def seal(body, path):
    """Write `body` with a right checksum, so that only the loader's own checks stand in its way."""
    document = json.loads(TEXT) | {"model": body, "sha256": checksum(body)}
    path.write_text(json.dumps(document))


def load_and_use(path):
    """Whatever loads must score and explain as LightGBM does, and export or be refused."""
    try:
        subject = load_model(path)[0]
    except InputError as error:
        assert str(path) in str(error)
        return
    with suppress(InputError):
        rcrank.load(path)
    X = np.random.default_rng(0).integers(-1, 12, (20, len(subject.schema.names))) / 1.0
    X[::3, 5:], X[::4, 1] = 0, np.nan
    scores = subject.score(X)
    assert np.isfinite(scores).all()
    assert np.array_equal(subject.score(X[:2]), scores[:2])  # Few rows take the other kernel.
    size = sum(np.abs(tree.leaf_value).max() for tree in subject.as_trees())
    np.testing.assert_allclose(to_booster(subject).predict(X), scores, atol=1e-12 * size)
    shap_values(subject.as_trees(), X)
    for format in "xgboost", "solr":
        with suppress(InputError):
            export(subject, format, path.with_name("export.json"))


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_stored_model_of_each_version_keeps_its_scores(version):
    ranker, rows = rcrank.load(STORED / f"version-{version}.json"), stored_rows(version)
    assert np.array_equal(ranker.predict(rows), rows.score)
    assert np.array_equal(ranker.predict(rows, stage="content"), rows.content_score)


def test_the_stored_model_uses_every_part_of_the_format():
    subject, rows = load_model(STORED / "version-1.json")[0], stored_rows()
    forest = Forest.of([*subject.content, *subject.history])
    assert subject.gate and subject.cold_boost and subject.content and subject.history
    assert forest.category_words.any() and (forest.missing_left != (forest.threshold >= 0)).any()
    assert rows["=1+1"].isna().any() and rows.brand.isna().any() and "unseen" in set(rows.brand)
    assert 0 < subject.cold.holds(subject.schema.encode(rows)).mean() < 1


@pytest.mark.parametrize("name", ["zeros", "by-feature"])
def test_version_1_keeps_its_exact_rule_and_its_settings_also_when_saved_again(name, path):
    """The files and their scores were written by the release that had version 1."""
    rows = pd.read_csv(STORED / "version-1-rules.csv", converters={name: float})
    assert {False, True} == set(rows.ctr[rows.clicks == 0].isna())
    first = rcrank.load(STORED / f"version-1-{name}.json")
    first.save(path)
    for ranker in first, rcrank.load(path):
        assert np.array_equal(ranker.predict(rows), rows[name])
        if name == "by-feature":
            assert ranker.cold_when == {1: 0} and np.isnan(ranker.cold_value["ctr"])
            assert isinstance(ranker.reweighting, rcrank.TDRO)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_documented_layout_is_enough_to_score(version):
    """A reader that follows docs/model-file.md and uses none of rcrank."""
    body = json.loads((STORED / f"version-{version}.json").read_bytes())["model"]
    rows = stored_rows(version)

    def holds(rule, x):
        size, failed = len(rule["features"]), set()
        tests, clauses = rule.get("tests", ["=="] * size), rule.get("clauses", [0] * size)
        for held, value, test, clause in zip(
            x[rule["features"]], rule["values"], tests, clauses, strict=True
        ):
            passed = {
                "==": lambda a, b: a == b,
                "0": lambda a, _: a == 0,
                "<": lambda a, b: a < b,
                ">=": lambda a, b: a >= b,
            }[test.split()[0]](held, value)
            if not (passed or (test.endswith("or missing") and np.isnan(held))):
                failed.add(clause)
        return failed != set(clauses)

    def total(stage, x):
        a = {
            name: np.frombuffer(base64.b64decode(text), STORED_ARRAYS[name]).tolist()
            for name, text in body[stage].items()
        }
        split = word = first_leaf = score = 0
        for size in a["leaves"]:
            leaf = 0
            for new in range(1, size):
                value, words = x[a["split_feature"][split]], a["category_words"][split]
                if words:
                    own = a["category_bits"][word : word + words]
                    bits = sum(part << 32 * place for place, part in enumerate(own))
                    left = not np.isnan(value) and bits >> int(value) & 1
                elif np.isnan(value) or (a["zero_missing"][split] and value == 0):
                    left = a["missing_left"][split]
                else:
                    left = value <= a["threshold"][split]
                leaf = new if leaf == a["split_leaf"][split] and not left else leaf
                split, word = split + 1, word + words
            score, first_leaf = score + a["leaf_value"][first_leaf + leaf], first_leaf + size
        return score

    rows["brand"] = rows.brand.map({label: i for i, label in enumerate(body["categories"][4])})
    for x, expected in zip(rows[body["features"]].to_numpy(), rows.score, strict=True):
        new, cold = holds(body["no_history"], x), holds(body["cold"], x)
        content, gate = total("content", x), body["gate"]
        score = content + gate["offset"] if new else gate["share"] * content + total("history", x)
        score += total("base", x) if version > 1 else 0
        assert score + cold * body["cold_boost"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"gate": Gate(0.5, -0.3), "cold_boost": 0.25, "cold_values": (np.nan, -np.inf)},
        {"parameters": {"zero_as_missing": True}},
        {"content": (), "history": ()},
    ],
)
def test_a_round_trip_changes_no_bit(parts, path):
    subject, details = model(**parts), {"note": "été", "limits": [np.inf, 1, None]}
    save_model(subject, details, path)
    loaded, kept = load_model(path)
    X = probes(subject.as_trees())
    assert np.array_equal(loaded.score(X), subject.score(X))
    assert (loaded.schema, kept) == (subject.schema, details)
    save_model(loaded, kept, path.with_name("again.json"))
    assert path.with_name("again.json").read_bytes() == path.read_bytes()


def test_a_reformatted_file_still_loads(path):
    text = json.dumps(json.loads(TEXT), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert np.array_equal(rcrank.load(path).predict(stored_rows(2)), stored_rows(2).score)


def test_every_truncation_is_refused(path):
    for length in [*range(0, len(TEXT) - 1, 13), len(TEXT) - 2]:
        path.write_bytes(TEXT[:length])
        with pytest.raises(InputError, match="cut short"):
            load_model(path)


@FUZZ
@given(st.integers(0, len(TEXT) - 1), st.integers(0, 3), st.binary(max_size=3))
def test_changed_bytes_are_refused_or_change_nothing(path, place, removed, added):
    path.write_bytes(TEXT[:place] + added + TEXT[place + removed :])
    with suppress(InputError):
        load_model(path)
        assert json.loads(path.read_bytes()) == json.loads(TEXT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace(b'"version": 2', b'"version": 9'), "format version 9.*Upgrade rcrank"),
        (TEXT.replace(b'"version": 2', b'"version": "1"'), "no format version"),
        (TEXT.replace(b'"cold_boost": 0.25', b'"cold_boost": 0.26'), "checksum does not match"),
        (TEXT.replace(b'"sha256"', b'"sum"'), "lacks the field 'sha256'"),
        (b"tree\nversion=v4\n", "not an rcrank model"),
        (b'{"learner": {}}', "not an rcrank model"),
        (b"qid,label\n1,0\n", "not an rcrank model"),
        (b'{"a":' * 100_000, "damaged"),
    ],
    ids=range(8),
)
def test_a_refusal_says_why(content, message, path):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        rcrank.load(path)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for wrong in tmp_path, tmp_path / "absent.json":
        with pytest.raises(InputError, match="Cannot read the model"):
            rcrank.load(wrong)


@FUZZ
@given(st.sampled_from(["content", "history"]), st.sampled_from(list(STORED_ARRAYS)), st.data())
def test_any_number_in_the_trees_is_refused_or_safe(path, stage, name, data):
    body, kind = json.loads(TEXT)["model"], np.dtype(STORED_ARRAYS[name])
    raw = bytearray(base64.b64decode(body[stage][name]))
    near = st.floats() if kind.kind == "f" else st.integers(-2, 8)
    entry = near.map(lambda number: np.array(number).astype(kind).tobytes())
    entry |= st.binary(min_size=kind.itemsize, max_size=kind.itemsize) | st.binary(max_size=9)
    place = kind.itemsize * data.draw(st.integers(0, len(raw) // kind.itemsize))
    raw[place : place + kind.itemsize] = data.draw(entry)
    body[stage][name] = base64.b64encode(raw).decode()
    seal(body, path)
    load_and_use(path)


ODD = [None, True, -1, 0, 4, 10**400, 1e308, float("nan"), "", "\ud800", "\n", [], [[]], {}]
ODD += [{"$float": "nan"}, {"$float": "-inf"}, {"$float": []}, {"tdro": 1}, {"pairs": [1]}]


def places(value, above=()):
    """The keys that lead to each value, bar most entries of a list and the arrays of stage 2."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        if above != ("history",) and (isinstance(key, str) or key in (0, 4)):
            yield (*above, key)
            yield from places(value[key], (*above, key))


@FUZZ
@given(st.sampled_from(list(places(json.loads(TEXT)["model"]))), st.sampled_from([*ODD, ...]))
def test_any_value_in_any_field_is_refused_or_safe(path, keys, value):
    holder = body = json.loads(TEXT)["model"]
    for key in keys[:-1]:
        holder = holder[key]
    if value is ...:
        del holder[keys[-1]]
    else:
        holder[keys[-1]] = value
    seal(body, path)
    load_and_use(path)
