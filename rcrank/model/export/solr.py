"""Solr's MultipleAdditiveTreesModel, with its feature store and a wrapper for SolrCloud."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rcrank.data.features import Schema
from rcrank.errors import InputError
from rcrank.model.export.plain_splits import plain_roots
from rcrank.model.export.written import Written, json_bytes
from rcrank.model.names import safe_names
from rcrank.model.nodes import Node
from rcrank.model.tree import BELOW_ZERO, ZERO, Tree, float32_thresholds

SLACK = np.float32(1e-6)  # Solr adds this to every threshold, in float32.
# Near 0, such sums lie 1e-13 apart: too coarse for thresholds as small as this.
SMALLEST_THRESHOLD = 1e-9
MOST_LABELS = 1000  # Solr allows a query 1,024 clauses by default.
ZOOKEEPER_BYTES = 1_000_000
MODEL_NAME = "rcrank"


def write_solr(trees: Sequence[Tree], schema: Schema, path: Path) -> Written:
    roots = plain_roots(trees, schema, keep_categories=False)
    splits = [node.split for root in roots for node in root.descendants() if node.split]
    for split in splits:
        if -BELOW_ZERO < abs(split.threshold) < SMALLEST_THRESHOLD:
            raise InputError(
                f"Solr cannot hold the threshold {split.threshold:.3g} on "
                f"{schema.names[split.feature]!r}, since it adds 1e-6 to each in float32. "
                "Scale that feature up, and train again."
            )
    thresholds = np.unique([split.threshold for split in splits])
    spelled = dict(zip(thresholds.tolist(), map(_text, _less_slack(thresholds)), strict=True))
    # Solr reads an absent feature as 0. Only a model that tells the two apart needs more.
    nan_apart = any(split.missing_left != (split.threshold >= 0) for split in splits)

    def dump(node: Node) -> dict[str, Any]:
        if (split := node.split) is None:
            return {"value": _text(node.value)}
        left, right = node.children
        return {
            "feature": schema.names[split.feature],
            "threshold": spelled[split.threshold],
            **({"missing": "left" if split.missing_left else "right"} if nan_apart else {}),
            "left": dump(left),
            "right": dump(right),
        }

    parameters: dict[str, Any] = {"isNullSameAsZero": False} if nan_apart else {}
    parameters["trees"] = [{"weight": "1", "root": dump(root)} for root in roots]
    content = json_bytes(
        {
            "class": "org.apache.solr.ltr.model.MultipleAdditiveTreesModel",
            "name": MODEL_NAME,
            "features": [{"name": name} for name in schema.names],
            "params": parameters,
        }
    )
    wrapper = {
        "class": "org.apache.solr.ltr.model.DefaultWrapperModel",
        "name": MODEL_NAME,
        "params": {"resource": path.name},
    }
    store, notes = _feature_store(schema, knows_missing=nan_apart)
    features_path, wrapper_path = companions(path)
    notes = [
        f"Upload {features_path.name} to the feature store, then {path.name} to the model store.",
        f"{'This model is over' if len(content) > ZOOKEEPER_BYTES else 'Mind'} SolrCloud's "
        f"limit of 1 MB for all models together: an upload past it is lost with no error. To avoid "
        f"it, copy {path.name} into $SOLR_HOME/lib/models/ on every node, and upload "
        f"{wrapper_path.name} in its place.",
        *notes,
    ]
    if nan_apart:
        notes.append("The model tells a missing value from 0, so it needs Solr 9.2 or later.")
    beside = {
        features_path: json_bytes(store, indent=2),
        wrapper_path: json_bytes(wrapper, indent=2),
    }
    nodes = 2 * len(splits) + len(roots)
    return Written(content, nodes, schema.names, notes, _threshold_used, beside)


def companions(path: Path) -> tuple[Path, Path]:
    """Where the feature store and the wrapper of the model at `path` go."""
    return path.with_name(f"{path.stem}.features.json"), path.with_name(f"{path.stem}.wrapper.json")


def _feature_store(schema: Schema, *, knows_missing: bool) -> tuple[list[Any], list[str]]:
    """Features that read the document's fields, and notes on those fields."""
    store, notes = [], []
    fields = safe_names(schema.names, r"[^A-Za-z0-9_]")
    for position, (name, field) in enumerate(zip(schema.names, fields, strict=True)):
        kind, parameters = "FieldValueFeature", {"field": field}
        labels = schema.categories.get(position, ())
        if 0 < len(labels) <= MOST_LABELS:
            # Each label scores its code. Any other matches nothing, and so is missing.
            clauses = (f'{field}:"{_escaped(one)}"^={code}' for code, one in enumerate(labels))
            kind, parameters = "SolrFeature", {"q": "{!lucene}" + " OR ".join(clauses)}
            notes.append(f"Index the label of {name!r} in the field {field!r}, as a string.")
        elif labels:
            notes.append(
                f"{name!r} has too many labels for a query. Index each label's code (its place in "
                f"the model file's `categories`) in the field {field!r}, or nothing for any other."
            )
        elif field != name:
            notes.append(f"Feature {name!r} reads the field {field!r}.")
        if knows_missing:
            parameters["defaultValue"] = "NaN"
        store.append(
            {"name": name, "class": f"org.apache.solr.ltr.feature.{kind}", "params": parameters}
        )
    return store, notes


def _escaped(label: Any) -> str:
    """Safe inside quotes, and from Solr's expansion of `${...}`."""
    text = str(label).lower() if isinstance(label, bool) else str(label)
    return re.sub(r'["\\{]', r"\\\g<0>", text)


def _less_slack(thresholds: np.ndarray) -> np.ndarray:
    """What to write so that Solr's sum is the threshold, or else the nearest sum above it."""
    wanted = float32_thresholds(thresholds)
    with np.errstate(over="ignore"):
        written = wanted - SLACK
        written = np.where(written + SLACK < wanted, np.nextafter(written, np.inf), written)
    # The two splits that enclose 0 must keep it on its side.
    written[thresholds == ZERO] = -SLACK
    written[thresholds == BELOW_ZERO] = np.nextafter(-SLACK, -np.inf)
    return written


def _threshold_used(thresholds: np.ndarray) -> np.ndarray:
    return _less_slack(thresholds) + SLACK


def _text(value: float) -> str:
    """As Java's Float.parseFloat reads it."""
    return f"{value:.9g}".replace("inf", "Infinity")
