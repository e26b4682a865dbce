"""The XGBoost dump that the Elasticsearch and OpenSearch LTR plugins take (model/xgboost+json)."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from rcrank.data.features import Schema
from rcrank.model.export.plain_splits import plain_roots
from rcrank.model.export.written import Written, json_bytes, short
from rcrank.model.export.xgboost_json import as_less_than
from rcrank.model.nodes import Node
from rcrank.model.tree import Tree

MOST_DEPTH = 495  # The servers' JSON parser stops at 1,000 levels, and a split takes two.
UNMATCHED = (
    "A feature whose query does not match is a missing value. To route it as in training takes "
    "the plugin 1.5.9 or later for Elasticsearch, or 3.8 or later for OpenSearch."
)


def write_ltr_plugin(trees: Sequence[Tree], schema: Schema) -> Written:
    def dump(node: Node, number: int, depth: int, numbers: Iterator[int]) -> dict[str, Any]:
        if node.split is None:
            return {"nodeid": number, "leaf": short(node.value)}
        if depth > MOST_DEPTH:
            raise RecursionError
        condition, yes, no, missing_yes = as_less_than(node, node.split)
        first, second = next(numbers), next(numbers)
        return {
            "nodeid": number,
            "depth": depth,
            "split": schema.names[node.split.feature],
            "split_condition": condition,
            "yes": first,
            "no": second,
            "missing": first if missing_yes else second,
            "children": [
                dump(yes, first, depth + 1, numbers),
                dump(no, second, depth + 1, numbers),
            ],
        }

    roots = plain_roots(trees, schema, keep_categories=False)
    content = json_bytes([dump(root, 0, 0, count(1)) for root in roots])
    lowest = sum(tree.leaf_value.min() for tree in trees)
    notes = [
        "Scores can be negative, which Lucene does not allow in a query. "
        f"A further shift of {math.ceil(-lowest)} (--shift) keeps them all at or above 0."
    ] * bool(lowest < 0)
    nodes = sum(len(root.descendants()) for root in roots)
    return Written(content, nodes, schema.names, [*notes, UNMATCHED])
