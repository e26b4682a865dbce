"""An ONNX graph of one TreeEnsembleRegressor: float32 `features` in, a column of `scores` out."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from rcrank.data.features import Schema
from rcrank.errors import InputError
from rcrank.model.export.plain_splits import plain_roots
from rcrank.model.export.written import Written
from rcrank.model.nodes import Node
from rcrank.model.tree import Tree, float32_thresholds

NODE_FIELDS = (
    "treeids nodeids modes featureids values truenodeids falsenodeids missing_value_tracks_true"
)


def write_onnx(trees: Sequence[Tree], schema: Schema) -> Written:
    try:
        from onnx import TensorProto, helper
    except ImportError:
        raise InputError(
            "Writing ONNX needs the onnx package. Install it: pip install onnx."
        ) from None

    nodes: list[tuple[Any, ...]] = []
    leaves: list[tuple[int, int, float]] = []
    for tree, root in enumerate(plain_roots(trees, schema, keep_categories=True)):
        _add_tree(tree, root, nodes, leaves)
    keys = (f"nodes_{field}" for field in NODE_FIELDS.split())
    columns: dict[str, Any] = dict(zip(keys, zip(*nodes, strict=True), strict=True))
    columns["nodes_values"] = float32_thresholds(np.array(columns["nodes_values"])).tolist()
    leaf_trees, leaf_nodes, values = zip(*leaves, strict=True)
    ensemble = helper.make_node(
        "TreeEnsembleRegressor",
        ["features"],
        ["scores"],
        domain="ai.onnx.ml",
        n_targets=1,
        target_ids=[0] * len(leaves),
        target_treeids=leaf_trees,
        target_nodeids=leaf_nodes,
        target_weights=values,
        **columns,
    )
    graph = helper.make_graph(
        [ensemble],
        "rcrank",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", len(schema.names)])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["rows", 1])],
    )
    # Old versions, so that any runtime in use loads the file.
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=7, producer_name="rcrank")
    labels = {schema.names[position]: own for position, own in schema.categories.items()}
    helper.set_model_props(
        model, {"features": json.dumps(schema.names), "categories": json.dumps(labels)}
    )
    return Written(model.SerializeToString(), len(nodes), schema.names)


def _add_tree(tree: int, root: Node, nodes: list[tuple[Any, ...]], leaves: list[Any]) -> None:
    """A set of categories is a run of equality tests that share their true child."""
    order = root.descendants()
    sizes = [len(node.split.categories or [0]) if node.split else 1 for node in order]
    first = np.cumsum([0, *sizes]).tolist()
    child = 1
    for number, node in zip(first, order, strict=False):
        if (split := node.split) is None:
            nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0, 0))
            leaves.append((tree, number, node.value))
            continue
        left, right = first[child : child + 2]
        child += 2
        mode, values = "BRANCH_LEQ", [split.threshold]
        if split.categories is not None:
            mode, values = "BRANCH_EQ", [float(code) for code in split.categories] or [-1.0]
        for own, value in enumerate(values, number):
            otherwise = own + 1 if own + 1 < number + len(values) else right
            missing_left = int(split.missing_left)
            nodes.append((tree, own, mode, split.feature, value, left, otherwise, missing_left))
