"""Score an exported file: with the real engine, or else by the rules in its source."""

import json

import lightgbm
import numpy as np
import onnx
import pytest
import xgboost


def run_lightgbm(path, X):
    return lightgbm.Booster(model_file=path).predict(X)


def run_xgboost(path, X):
    booster = xgboost.Booster({"nthread": 1}, model_file=path)
    types = booster.feature_types
    return booster.predict(
        xgboost.DMatrix(X, feature_names=booster.feature_names, feature_types=types)
    )


def run_onnx(path, X):
    onnx.checker.check_model(path, full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return session.run(["scores"], {"features": X.astype(np.float32)})[0][:, 0]


def run_ltr_plugin(path, X, names=None):
    """The plugin's parser takes these keys and no others; it tests `condition > value`."""
    columns = _columns(X, names)

    def score(node):
        if "leaf" in node:
            assert set(node) == {"nodeid", "leaf"}
            return np.float32(node["leaf"])
        keys = {"nodeid", "depth", "split", "split_condition", "yes", "no", "missing", "children"}
        yes, no = node["children"]
        assert set(node) == keys
        assert node["yes"] == yes["nodeid"] != no["nodeid"] == node["no"]
        assert node["missing"] in (node["yes"], node["no"])
        value = columns[node["split"]]
        less = np.float32(node["split_condition"]) > value
        takes_yes = np.where(np.isnan(value), node["missing"] == node["yes"], less)
        return np.where(takes_yes, score(yes), score(no))

    return sum(map(score, read_strict_json(path)), np.zeros(len(X), np.float32))


def run_solr(path, X, names=None):
    """Solr tests `value <= threshold + 1e-6f`, and reads absent as 0 unless told otherwise."""
    model = read_strict_json(path)
    null_is_zero = model["params"].get("isNullSameAsZero", True)
    assert isinstance(null_is_zero, bool)  # Solr hands it to a boolean setter, unconverted.
    knows_missing = not null_is_zero
    columns = _columns(X if knows_missing else np.where(np.isnan(X), 0, X), names)
    assert [feature["name"] for feature in model["features"]] == list(columns)

    def score(node):
        if "feature" not in node:
            return np.float32(node["value"])
        assert ("missing" in node) == knows_missing
        value = columns[node["feature"]]
        left = value <= np.float32(node["threshold"]) + np.float32(1e-6)
        left |= np.isnan(value) & (node.get("missing") == "left")
        return np.where(left, score(node["left"]), score(node["right"]))

    trees = (np.float32(tree["weight"]) * score(tree["root"]) for tree in model["params"]["trees"])
    return sum(trees, np.zeros(len(X), np.float32))


def read_strict_json(path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(path.read_bytes(), parse_constant=refuse)


def _columns(X, names):
    names = names or [f"f{i}" for i in range(X.shape[1])]
    return dict(zip(names, X.astype(np.float32).T, strict=True))


ENGINES = {
    "lightgbm": run_lightgbm,
    "xgboost": run_xgboost,
    "elasticsearch": run_ltr_plugin,
    "solr": run_solr,
    "onnx": run_onnx,
}
