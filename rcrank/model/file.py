"""The model file: one JSON document with a version and a checksum. See docs/model-file.md."""

import base64
import hashlib
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rcrank.data.cold import TESTS, ColdRule
from rcrank.data.features import Schema
from rcrank.data.rule_text import check_size
from rcrank.errors import InputError
from rcrank.files import PathLike, atomic_file
from rcrank.json_codec import from_json, to_json
from rcrank.model.model import Gate, Model
from rcrank.model.tree import (
    ARRAYS,
    LEAF_ARRAYS,
    MOST_LEAVES,
    SPLIT_ARRAYS,
    Forest,
    Tree,
    clear_of_zero,
)

FORMAT = "rcrank-model"
VERSION = 2
STORED_ARRAYS = {"leaves": "<i8", **ARRAYS}
REMEDY = "Copy it again from its source, or train the model again."


def save_model(model: Model, details: dict[str, Any], path: PathLike) -> None:
    """Write the model, with any `details` that `to_json` takes, whole or not at all."""
    schema = model.schema
    body = to_json(
        {
            "features": schema.names,
            "named": schema.named,
            "categories": [schema.categories.get(i) for i in range(len(schema.names))],
            "no_history": asdict(model.no_history),
            "cold": asdict(model.cold),
            "gate": model.gate and asdict(model.gate),
            "cold_boost": model.cold_boost,
            "details": details,
            "content": _write_trees(model.content),
            "history": _write_trees(model.history),
            "base": _write_trees(model.base),
        }
    )
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(body), "model": body}
    with atomic_file(path) as scratch:
        scratch.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")


def load_model(path: PathLike) -> tuple[Model, dict[str, Any]]:
    """Read a model and its details, of any version. Every value is checked, and nothing is run.

    Of the details, `settings` is a dict and `training_items` a list or None, where present.
    """
    document = _read_document(path)
    try:
        _require(document["sha256"] == checksum(document["model"]), "its checksum does not match")
        body = from_json(document["model"])
        return _read_model(_from_version_1(body) if document["version"] == 1 else body)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks the field {error}. {REMEDY}") from None
    except (AttributeError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. {REMEDY}") from None


def checksum(body: Any) -> str:
    """Taken over compact JSON, so that indenting the file or changing line ends keeps it valid."""
    return hashlib.sha256(json.dumps(body, separators=(",", ":")).encode()).hexdigest()


def _read_document(path: PathLike) -> dict[str, Any]:
    foreign = f"{path} is not an rcrank model. Give a file from `rcrank train` or `ranker.save`."
    try:
        with Path(path).open("rb") as file:
            head = file.read(4096)
            # Data given in a model's place may be huge: do not read it all to find that out.
            if head and b"{" not in head[:64]:
                raise InputError(foreign)
            text = head + file.read()
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short or damaged ({error}). {REMEDY}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(foreign)
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged: it has no format version. {REMEDY}")
    if version > VERSION:
        raise InputError(
            f"{path} has format version {version}, and this rcrank reads up to version {VERSION}. "
            "Upgrade rcrank."
        )
    return document


def _from_version_1(body: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had exact cold values only, no base trees, and its own tags in the settings."""

    def untagged(value: Any) -> Any:
        match value:
            case {"pairs": pairs}:
                return dict(untagged(pairs))
            case {"float": text}:
                return float(text)
            case list():
                return [untagged(entry) for entry in value]
        return value

    for rule in body["no_history"], body["cold"]:
        rule |= {"tests": ["=="] * len(rule["features"]), "clauses": [0] * len(rule["features"])}
    settings = body["details"].get("settings", {})
    settings |= {name: untagged(value) for name, value in settings.items()}
    return body | {"base": _write_trees(())}


def _read_model(body: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    schema = _read_schema(body)
    gate = body["gate"]
    model = Model(
        schema,
        _read_rule(body["no_history"], schema),
        _read_rule(body["cold"], schema),
        _read_trees(body["content"], schema),
        _read_trees(body["history"], schema),
        None if gate is None else Gate(_finite(gate["share"]), _finite(gate["offset"])),
        _finite(body["cold_boost"]),
        _read_trees(body["base"], schema),
    )
    details = body["details"]
    _require(isinstance(details, dict), "its details are not an object")
    _require(isinstance(details.get("settings", {}), dict), "its settings are not an object")
    _require(isinstance(details.get("training_items"), list | None), "its items are not a list")
    return model, details


def _read_schema(body: dict[str, Any]) -> Schema:
    names = _distinct(body["features"], (str,), "feature names")
    stored = body["categories"]
    _require(isinstance(body["named"], bool), "`named` is neither true nor false")
    _require(isinstance(stored, list) and len(stored) == len(names) > 0, "features are missing")
    categories = {
        position: _distinct(labels, (str, int, float, bool), "category labels")
        for position, labels in enumerate(stored)
        if labels is not None
    }
    return Schema(names, categories, body["named"])


def _read_rule(stored: dict[str, Any], schema: Schema) -> ColdRule:
    kinds = {"features": (int,), "values": (int, float), "tests": (str,), "clauses": (int,)}
    for name, allowed in kinds.items():
        typed = isinstance(stored[name], list) and all(type(v) in allowed for v in stored[name])
        _require(typed and len(stored[name]) == len(stored["features"]), "a cold rule is mistyped")
    features, values, tests, clauses = (tuple(stored[name]) for name in kinds)
    _require(all(0 <= f < len(schema.names) for f in features), "a cold feature does not exist")
    _require(set(tests) <= set(TESTS), "a cold rule has an unknown test")
    rule = ColdRule(features, tuple(map(float, values)), tests, clauses)
    for conditions in check_size(rule.alternatives):
        sized = [c.feature for c in conditions if c.sign != "=="]
        _require(schema.categories.keys().isdisjoint(sized), "a cold rule orders categories")
    return rule


def _write_trees(trees: tuple[Tree, ...]) -> dict[str, str]:
    forest = Forest.of(trees)
    return {name: base64.b64encode(getattr(forest, name)).decode() for name in STORED_ARRAYS}


def _read_trees(stored: dict[str, str], schema: Schema) -> tuple[Tree, ...]:
    arrays = {
        name: np.frombuffer(base64.b64decode(stored[name], validate=True), kind)
        for name, kind in STORED_ARRAYS.items()
    }
    forest = Forest(**arrays)
    check_forest(forest, len(schema.names))
    most_words = np.zeros(len(schema.names), np.int64)
    for position, labels in schema.categories.items():
        most_words[position] = len(labels) // 32 + 1
    allowed = most_words[forest.split_feature]
    _within(forest.category_words, allowed > 0, allowed, "category_words")
    return tuple(forest.trees())


def check_forest(forest: Forest, width: int) -> None:
    """Raise ValueError unless these are trees over `width` features. The kernels check no index."""
    _within(forest.leaves, 1, MOST_LEAVES, "leaves")
    leaves = int(forest.leaves.sum())
    lengths = dict.fromkeys(LEAF_ARRAYS, leaves)
    lengths |= dict.fromkeys(SPLIT_ARRAYS, leaves - len(forest.leaves))
    lengths["category_bits"] = int(forest.category_words.sum(dtype=np.int64))
    for name, length in lengths.items():
        _require(len(getattr(forest, name)) == length, f"{name} has the wrong length")

    _within(forest.split_leaf, 0, forest.new_leaf - 1, "split_leaf")
    _within(forest.split_feature, 0, width - 1, "split_feature")
    for name in ("missing_left", "zero_missing"):
        _within(getattr(forest, name).view(np.uint8), 0, forest.category_words == 0, name)
    for name in ("leaf_value", "split_gain"):
        _within(getattr(forest, name), -1e38, 1e38, name)
    _within(forest.leaf_count, 0, 2**31 - 1, "leaf_count")
    settled = np.array_equal(forest.threshold, clear_of_zero(forest.threshold))
    _require(settled, "threshold is out of range")


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _within(values: np.ndarray, low: Any, high: Any, name: str) -> None:
    _require(((low <= values) & (values <= high)).all(), f"{name} is out of range")


def _finite(value: Any) -> float:
    _require(type(value) in (int, float) and math.isfinite(value), "a setting is not a number")
    return float(value)


def _distinct(values: Any, kinds: tuple[type, ...], name: str) -> tuple[Any, ...]:
    typed = isinstance(values, list) and all(type(v) in kinds and v == v for v in values)
    _require(typed and len(set(values)) == len(values), f"its {name} are repeated or mistyped")
    return tuple(values)
