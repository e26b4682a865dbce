import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from rcrank import InputError
from rcrank.data.cold import ColdRule, cold_rules
from rcrank.data.features import Schema
from rcrank.model.export import export, plain_splits
from rcrank.model.export.ltr_plugin import UNMATCHED
from rcrank.model.model import Gate, Model
from rcrank.model.nodes import Node, TreeSplit, to_tree
from rcrank.model.tree import BELOW_ZERO, ZERO
from tests.model.engines import ENGINES, read_strict_json, run_ltr_plugin, run_solr
from tests.model.models import CATEGORY, EXPOSURE, LABELS, model, probes, table, trees_of

GATED = {"gate": Gate(0.5, -0.3), "cold_boost": 0.25}


def ruled(cold_when=None):
    """Settings for a gated, boosted model under the default rule for no history."""
    no_history, cold = cold_rules(model(categories=False).schema, EXPOSURE, None, cold_when)
    return {"categories": False, "no_history": no_history, "cold": cold, **GATED}


MODELS = {
    "0 or missing": ruled(),
    "comparisons": ruled("f6 < 2 and f3 >= 1 or f3 == -1 or f1 is missing and 0 < f0 <= 0.7"),
    "base trees": {"base": model().history, **GATED},
    "plain": {"categories": False, "parameters": {"use_missing": False}},
    "missing values": {"categories": False},
    "categories": {},
    "zero is missing": {"categories": False, "parameters": {"zero_as_missing": True}},
    "all at once": {"parameters": {"zero_as_missing": True, "num_leaves": 6}, **GATED},
    "gated": {"categories": False, **GATED},
    "odd cold values": {"categories": False, "cold_values": (np.nan, 0.1), **GATED},
    "negative cold values": {"categories": False, "cold_values": (-1.0, -0.25), **GATED},
    "cold category": {"cold": ColdRule((CATEGORY,), (3.0,)), "cold_boost": 1.0},
    "no trees": {"content": (), "history": ()},
}
FINITE = [np.nan, -0.0, 1e-7, -1e-7, 1e-12, -1e-12, -1, 31, 32, 96, 1e7]


def awkward_rows(subject, format):
    largest = float(np.finfo(np.float32).max)
    X = probes(subject.as_trees(), np.float32, 400, special=[*FINITE, largest, -largest])
    subject.no_history.impose(X, slice(0, 60))
    X[:60:5, 7] = 2
    X[:60:3, 6] = np.nan
    X[:, CATEGORY] = np.trunc(X[:, CATEGORY])  # Codes are whole numbers.
    if format == "solr":  # The stated limits of its 1e-6: values next to 0, -1/4, -1/2, -1, ...
        X[np.abs(X) < 2e-13] = 0
        X[np.frexp(X)[0] == np.nextafter(np.float32(-1), 0)] = 0
    return X


def stump(threshold, name="x"):
    tree = to_tree(Node.fork(TreeSplit(0, threshold, threshold >= 0), Node(0.0, 1), Node(1.0, 1)))
    return Model(Schema((name,)), ColdRule(), ColdRule(), (tree,), ())


@pytest.mark.parametrize("format", ENGINES)
@pytest.mark.parametrize("kind", MODELS)
def test_engines_give_the_models_scores(kind, format, tmp_path):
    subject, path = model(**MODELS[kind]), tmp_path / "model.json"
    X = awkward_rows(subject, format)
    report = export(subject, format, path, X)
    # Values within 1e-35 of 0 are 0 to any tree, and so to an export's gate.
    expected = subject.score(np.where(np.abs(X) <= ZERO, 0, X))
    tolerance = 1e-12 if format == "lightgbm" else 3e-6
    np.testing.assert_allclose(ENGINES[format](path, X), expected, rtol=0, atol=tolerance)
    assert (report.sample_rows, report.changed_rows) == (400, 0)
    assert (report.trees, report.bytes) == (len(subject.as_trees()), path.stat().st_size)


def test_reported_nodes_are_those_in_the_file(tmp_path):
    path, subject = tmp_path / "model.json", model(**GATED)
    for format, count in {
        "lightgbm": lambda: len(lightgbm.Booster(model_file=path).trees_to_dataframe()),
        "xgboost": lambda: len(xgboost.Booster(model_file=path).trees_to_dataframe()),
        "opensearch": lambda: path.read_text().count('"nodeid"'),
        "solr": lambda: path.read_text().count('"value"') + path.read_text().count('"threshold"'),
    }.items():
        assert export(subject, format, path).nodes == count()


@pytest.mark.parametrize("format", ["xgboost", "elasticsearch", "solr", "onnx"])
def test_the_sample_counts_the_rows_that_epoch_times_change(format, tmp_path):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 5, 500), 1.7e9 + rng.integers(0, 3000, 500)])
    y = X[:, 0] + np.sin(X[:, 1] / 200)
    stock = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 5)
    subject = Model(Schema(("f0", "f1")), ColdRule(), ColdRule(), tuple(trees_of(stock)), ())
    path = tmp_path / "model.json"
    report = export(subject, format, path, X)
    changed = np.abs(ENGINES[format](path, X) - stock.predict(X)) > 1e-5
    assert report.changed_rows == changed.sum() > 0
    assert report.changed_by == ("f1",)
    assert f"{changed.sum()} of 500 sample rows" in str(report)


@pytest.mark.parametrize("format", ENGINES)
def test_odd_names_export(format, tmp_path):
    names = (
        "<script>alert(1)</script>",
        "=1+1",
        "$x_$",
        "prix, été",
        "a b",
        "a_b",
        'q"\\\n[\ud800',
        "",
    )
    subject = model(categories=False, schema=Schema(names), **GATED)
    X, path = table(50)[0].astype(np.float32), tmp_path / "model.json"
    report = export(subject, format, path)
    by_name = {"names": names} if format in ("solr", "elasticsearch") else {}
    np.testing.assert_allclose(ENGINES[format](path, X, **by_name), subject.score(X), atol=3e-6)
    expected = [report.renamed.get(name, name) for name in names]
    if format == "lightgbm":
        assert lightgbm.Booster(model_file=path).feature_name() == expected
        assert expected[:6] == [*names[:3], "prix__été", "a_b_4", "a_b"]
    if format == "xgboost":
        assert xgboost.Booster(model_file=path).feature_names == expected


@pytest.mark.parametrize("label", ["c{}".format, lambda code: 1000 - 7 * code])
def test_xgboost_matches_a_frames_categories_by_label(label, tmp_path):
    labels = tuple(map(label, range(LABELS)))
    subject = model(**GATED)
    subject = replace(subject, schema=replace(subject.schema, categories={CATEGORY: labels}))
    frame = pd.DataFrame(table(60)[0].astype(np.float32), columns=subject.schema.names)
    frame["f4"] = pd.Categorical(np.random.default_rng(0).choice(labels[::2], 60))
    export(subject, "xgboost", tmp_path / "model.json")
    scores = xgboost.Booster(model_file=tmp_path / "model.json").inplace_predict(frame)
    np.testing.assert_allclose(scores, subject.score(subject.schema.encode(frame)), atol=3e-6)


def test_solr_thresholds_part_neighbouring_floats(tmp_path):
    rng = np.random.default_rng(0)
    for threshold in [*(rng.choice([-1, 1], 40) * 10 ** rng.uniform(-3, 9, 40)), 0.5, 16.0]:
        export(stump(threshold, "f0"), "solr", tmp_path / "model.json")
        near = np.float32(threshold)
        X = np.array([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)])[:, None]
        assert np.array_equal(run_solr(tmp_path / "model.json", X), [0, 0, 1])


@pytest.mark.parametrize(("threshold", "expected"), [(ZERO, [0, 0, 1]), (BELOW_ZERO, [0, 1, 1])])
def test_solr_keeps_zero_apart_from_small_values(threshold, expected, tmp_path):
    export(stump(threshold, "f0"), "solr", tmp_path / "model.json")
    X = np.array([[-1e-12], [0.0], [1e-30]])
    assert run_solr(tmp_path / "model.json", X).tolist() == expected


def test_solr_asks_for_missing_values_only_when_needed(tmp_path):
    for kind, needed in ("plain", False), ("missing values", True):
        path, store, wrapper = export(model(**MODELS[kind]), "solr", tmp_path / "m.json").files
        assert ("isNullSameAsZero" in read_strict_json(path)["params"]) == needed
        extra = {"defaultValue": "NaN"} if needed else {}
        assert read_strict_json(store)[1]["params"] == {"field": "f1"} | extra
        assert read_strict_json(wrapper)["params"] == {"resource": "m.json"}


def test_the_report_says_when_the_trees_need_a_rank_within_the_list(tmp_path):
    used = stump(1.0, "ctr_rank_in_list")
    assert "needs 'ctr_rank_in_list'" in str(export(used, "solr", tmp_path / "model.json"))
    unused = replace(used, schema=Schema(("ctr", "ctr_rank_in_list")))
    assert "rank_in_list" not in str(export(unused, "solr", tmp_path / "model.json"))


def test_the_report_gives_the_values_that_the_gate_and_the_boost_wait_for(tmp_path):
    def notes(**settings):
        return export(model(categories=False, **settings), "onnx", tmp_path / "model.onnx").notes

    (note,) = notes(**GATED)
    assert "only when f6 is 0 and f7 is 0" in note
    assert notes() == notes(cold_values=(np.nan, np.nan), **GATED) == ()


def test_the_advised_shift_makes_scores_non_negative(tmp_path):
    path, X = tmp_path / "model.json", table(200)[0].astype(np.float32)
    subject = model(categories=False)
    shift = int(export(subject, "opensearch", path).notes[0].split("shift of ")[1].split()[0])
    assert export(subject, "opensearch", path, shift=shift).notes == (UNMATCHED,)
    assert subject.score(X).min() < 0 <= run_ltr_plugin(path, X).min()
    np.testing.assert_allclose(run_ltr_plugin(path, X), subject.score(X) + shift, atol=1e-5)


def test_what_cannot_be_written_is_refused_and_leaves_no_file(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    with pytest.raises(InputError, match=r"Solr cannot hold the threshold 1e-14 on 'x'"):
        export(stump(1e-14), "solr", path)
    with pytest.raises(InputError, match="format must be one of lightgbm, xgboost"):
        export(stump(1.0), "vespa", path)
    with pytest.raises(InputError, match="the most that onnx holds"):
        export(model(cold_boost=1e39), "onnx", path)
    with pytest.raises(InputError, match="X has 3 columns"):
        export(stump(1.0), "onnx", path, np.zeros((2, 3)))
    rule = ColdRule(tuple(range(600)), (0.0,) * 600)
    deep = Model(Schema(tuple(map(str, range(600)))), rule, rule, (), (), cold_boost=1.0)
    for format in "solr", "elasticsearch":
        with pytest.raises(InputError, match="too deep"):
            export(deep, format, path)
    monkeypatch.setattr(plain_splits, "MOST_LEAVES", 500)
    with pytest.raises(InputError, match=r"on 'f4' as thresholds .* one-hot"):
        export(model(), "elasticsearch", path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="pip install onnx"):
        export(stump(1.0), "onnx", path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("format", ENGINES)
def test_a_row_exactly_on_a_rules_value_is_on_the_rules_side(format, tmp_path):
    """Also for values with more digits than float32 has, as a scaler leaves them."""
    schema, path = Schema(("f0",)), tmp_path / "model.json"
    for value in [30.0, 0.1, 0.7, -0.3, 1.0, *np.random.default_rng(0).normal(size=8).tolist()]:
        X = np.array([[value - 1e-3], [value], [value + 1e-3], [np.nan]])
        for sign, expected in {"<": "1000", "<=": "1100", "==": "0100", ">=": "0110"}.items():
            rules = cold_rules(schema, [], None, f"f0 {sign} {value!r}")
            export(Model(schema, *rules, (), (), cold_boost=1.0), format, path)
            assert ENGINES[format](path, X).tolist() == list(map(int, expected)), (sign, value)
