"""The JSON model that XGBoost loads."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rcrank.data.features import Schema
from rcrank.model.export.plain_splits import plain_roots
from rcrank.model.export.written import Written, json_bytes, short
from rcrank.model.names import safe_names
from rcrank.model.nodes import Node, TreeSplit
from rcrank.model.tree import Tree, float32_thresholds, starts

LARGEST = float(np.finfo(np.float32).max)
NO_PARENT = 2**31 - 1
INT64_ARRAY = 15  # XGBoost's tag for the type of integer labels.


def as_less_than(node: Node, split: TreeSplit) -> tuple[float, Node, Node, bool]:
    """A split as XGBoost tests it: `value < condition`, the yes and no child, and NaN's answer."""
    left, right = node.children
    if split.categories is not None:
        return 0.0, right, left, True  # XGBoost lists the categories that go to "no".
    if split.threshold >= LARGEST:  # Every number goes left, and no float32 is above them all.
        return -LARGEST, right, left, not split.missing_left
    return _float32_above(split.threshold), left, right, split.missing_left


@lru_cache(maxsize=1 << 16)
def _float32_above(threshold: float) -> float:
    return short(float(np.nextafter(float32_thresholds(np.array([threshold]))[0], np.inf)))


def write_xgboost(trees: Sequence[Tree], schema: Schema) -> Written:
    width = len(schema.names)
    roots = plain_roots(trees, schema, keep_categories=True)
    tables = [{"id": number, **_tree(root, width)} for number, root in enumerate(roots)]
    names = safe_names(schema.names, r"[\[\]<\x00-\x1f\ud800-\udfff]")
    kinds = ["c" if position in schema.categories else "float" for position in range(width)]
    labels = _stored_labels(schema)
    forest = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(tables))},
        "iteration_indptr": list(range(len(tables) + 1)),
        "tree_info": [0] * len(tables),
        "trees": tables,
    } | ({"cats": labels} if labels else {})
    learner = {
        "attributes": {},
        "feature_names": names if schema.named else [],
        "feature_types": kinds if schema.categories else [],
        "gradient_booster": {"name": "gbtree", "model": forest},
        "learner_model_param": {
            "base_score": "0",
            "boost_from_average": "0",
            "num_class": "0",
            "num_feature": str(width),
            "num_target": "1",
        },
        "objective": {"name": "rank:ndcg", "lambdarank_param": {}},
    }
    notes = ["XGBoost cannot store these labels: give it codes."] * bool(
        schema.categories and not labels
    )
    content = json_bytes({"learner": learner, "version": [3, 1, 0]})
    return Written(content, sum(len(table["parents"]) for table in tables), names, notes)


def _tree(root: Node, width: int) -> dict[str, Any]:
    # Level by level, since XGBoost takes a right child to follow its left one.
    nodes, parents, rows = [root], [NO_PARENT], []
    sets: dict[int, tuple[int, ...]] = {}
    for number, node in enumerate(nodes):
        if (split := node.split) is None:
            rows.append((-1, -1, 0, short(node.value), 0, 0.0))
            continue
        condition, yes, no, missing_yes = as_less_than(node, split)
        child = len(nodes)
        rows.append((child, child + 1, split.feature, condition, int(missing_yes), split.gain))
        nodes += [yes, no]
        parents += [number, number]
        if split.categories is not None:
            sets[number] = split.categories
    keys = "left_children right_children split_indices split_conditions default_left loss_changes"
    sizes = [len(codes) for codes in sets.values()]
    return dict(zip(keys.split(), zip(*rows, strict=True), strict=True)) | {
        "parents": parents,
        "base_weights": [short(node.value) for node in nodes],
        "sum_hessian": [float(node.count) for node in nodes],
        "split_type": [int(number in sets) for number in range(len(nodes))],
        "categories": [code for codes in sets.values() for code in codes],
        "categories_nodes": list(sets),
        "categories_segments": starts(np.array(sizes))[:-1].tolist(),
        "categories_sizes": sizes,
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(width),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": "1",
        },
    }


def _stored_labels(schema: Schema) -> dict[str, Any] | None:
    """The labels by which XGBoost recodes a frame's categories. It takes ASCII and integers."""
    columns = [schema.categories.get(position, ()) for position in range(len(schema.names))]
    encoded: list[dict[str, Any]] = []
    for labels in columns:
        if all(isinstance(label, str) and label.isascii() for label in labels):
            offsets = starts(np.array([len(label) for label in labels])).tolist() if labels else []
            encoded.append({"offsets": offsets, "values": list("".join(labels).encode())})
        elif all(type(label) is int and abs(label) < 2**63 for label in labels):
            encoded.append({"type": INT64_ARRAY, "values": labels})
        else:
            return None
    order = [i for labels in columns for i in sorted(range(len(labels)), key=labels.__getitem__)]
    segments = starts(np.array([len(labels) for labels in columns])).tolist()
    return {"enc": encoded, "feature_segments": segments, "sorted_idx": order} if order else None
