"""Write a model as LightGBM's text, which a stock Booster loads."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rcrank.data.features import Schema
from rcrank.model.model import Model
from rcrank.model.names import safe_names
from rcrank.model.tree import Forest, Tree, starts

if TYPE_CHECKING:
    import lightgbm


def to_booster(model: Model) -> lightgbm.Booster:
    """One stock Booster with the model's scores, the gate and the boost included."""
    import lightgbm

    return lightgbm.Booster(model_str=lightgbm_text(model.as_trees(), model.schema))


def lightgbm_names(schema: Schema) -> list[str]:
    return safe_names(schema.names, r'[\s\x00-\x1f,:\[\]{}"\\\ud800-\udfff]')


def lightgbm_text(trees: Sequence[Tree], schema: Schema) -> str:
    blocks = list(_tree_blocks(Forest.of(trees)))
    infos = [
        ":".join(map(str, range(-1, len(schema.categories[position]))))
        if position in schema.categories
        else "[-1e300:1e300]"
        for position in range(len(schema.names))
    ]
    header = _lines(
        version=["v4"],
        num_class=[1],
        num_tree_per_iteration=[1],
        label_index=[0],
        max_feature_idx=[len(schema.names) - 1],
        objective=["lambdarank"],
        feature_names=lightgbm_names(schema),
        feature_infos=infos,
        tree_sizes=map(len, blocks),
    )
    labels = json.dumps([labels for _, labels in sorted(schema.categories.items())])
    return (
        f"tree\n{header}\n{''.join(blocks)}end of trees\n\n"
        "parameters:\n[boosting: gbdt]\n[objective: lambdarank]\nend of parameters\n\n"
        f"pandas_categorical:{labels}\n"
    )


def _tree_blocks(forest: Forest) -> Iterator[str]:
    _, left, right = forest.links()
    first_split = forest.split_starts[forest.split_tree]
    first_leaf = forest.leaf_starts[forest.split_tree]
    left, right = (np.where(c < 0, c + first_leaf, c - first_split) for c in (left, right))
    for number, tree in enumerate(forest.trees()):
        own = slice(*forest.split_starts[number : number + 2])
        categorical = tree.category_words > 0
        # Name a missing type only where NaN does not simply go with 0: converters handle it best.
        nan_apart = tree.missing_left != (tree.threshold >= 0)
        missing_type = np.where(tree.zero_missing, 1, 2 * nan_apart)
        counts, values = _inner_nodes(tree)
        block = _lines(
            Tree=[number],
            num_leaves=[len(tree.leaf_value)],
            num_cat=[categorical.sum()],
            split_feature=tree.split_feature,
            split_gain=tree.split_gain,
            threshold=np.where(categorical, categorical.cumsum() - 1, tree.threshold),
            decision_type=np.where(categorical, 9, 2 * tree.missing_left + 4 * missing_type),
            left_child=left[own],
            right_child=right[own],
            leaf_value=tree.leaf_value,
            leaf_weight=tree.leaf_count,
            leaf_count=tree.leaf_count,
            internal_value=values,
            internal_weight=counts,
            internal_count=counts,
        )
        if categorical.any():
            boundaries = starts(tree.category_words[categorical])
            block += _lines(cat_boundaries=boundaries, cat_threshold=tree.category_bits)
        yield f"{block}is_linear=0\nshrinkage=1\n\n\n"


def _inner_nodes(tree: Tree) -> tuple[list[int], list[str]]:
    """The number of rows that reach each split, and their mean score."""
    rows, total = tree.leaf_count.tolist(), (tree.leaf_count * tree.leaf_value).tolist()
    counts, values = [], []
    for leaf in tree.split_leaf.tolist()[::-1]:
        rows[leaf] += rows.pop()
        total[leaf] += total.pop()
        counts.append(rows[leaf])
        values.append(f"{total[leaf] / max(rows[leaf], 1):g}")
    return counts[::-1], values[::-1]


def _lines(**fields: Iterable) -> str:
    return "".join(
        f"{key}={' '.join(map(str, row.tolist() if isinstance(row, np.ndarray) else row))}\n"
        for key, row in fields.items()
    )
