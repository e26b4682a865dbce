"""Solr's MultipleAdditiveTreesModel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rcrank.data.features import Schema
from rcrank.errors import InputError
from rcrank.model.export.plain_splits import plain_roots
from rcrank.model.export.written import Written, json_bytes
from rcrank.model.nodes import Node
from rcrank.model.tree import BELOW_ZERO, ZERO, Tree, float32_thresholds

SLACK = np.float32(1e-6)  # Solr adds this to every threshold, in float32.
# Near 0, such sums lie 1e-13 apart: too coarse for thresholds as small as this.
SMALLEST_THRESHOLD = 1e-9


def write_solr(trees: Sequence[Tree], schema: Schema) -> Written:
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
    nan_apart = sorted({s.feature for s in splits if s.missing_left != (s.threshold >= 0)})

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
    document = {
        "class": "org.apache.solr.ltr.model.MultipleAdditiveTreesModel",
        "name": "rcrank",
        "features": [{"name": name} for name in schema.names],
        "params": parameters,
    }
    notes = [
        "The model tells a missing value from 0, so it needs Solr 9.2 or later. If training saw "
        'missing values in any of these, give it "defaultValue": "NaN" in the feature store: '
        f"{', '.join(repr(schema.names[feature]) for feature in nan_apart)}."
    ] * bool(nan_apart)
    nodes = 2 * len(splits) + len(roots)
    return Written(json_bytes(document), nodes, schema.names, notes, _threshold_used)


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
