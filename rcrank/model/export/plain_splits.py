"""Rewrite splits that an engine lacks as plain thresholds, with the same outcome for every row.

A set of categories, or "0 goes with NaN", cuts a feature's axis into intervals that go left and
right in turn. Each interval gets its own copy of the subtree, less the splits that it settles.
"""

import math
from collections.abc import Sequence

from rcrank.data.features import Schema
from rcrank.errors import InputError
from rcrank.model.nodes import Node, TreeSplit, to_nodes
from rcrank.model.tree import BELOW_ZERO, ZERO, Tree

MOST_LEAVES = 1_000_000  # In rewritten trees. Their JSON would pass 100 MB.

# For each feature: the values in (low, high] can reach this node, and whether NaN can.
Reach = dict[int, tuple[float, float, bool]]


def plain_roots(trees: Sequence[Tree], schema: Schema, *, keep_categories: bool) -> list[Node]:
    rewriter = _Rewriter(schema, keep_categories)
    return [
        rewriter.rewrite(to_nodes(tree), {})
        if tree.zero_missing.any() or (tree.category_words.any() and not keep_categories)
        else to_nodes(tree)
        for tree in trees
    ]


class _Rewriter:
    def __init__(self, schema: Schema, keep_categories: bool) -> None:
        self._names, self._keep_categories = schema.names, keep_categories
        self._leaves = 0
        self._copied_for: set[int] = set()

    def rewrite(self, node: Node, reach: Reach) -> Node:
        split = node.split
        if split is None:
            self._count_leaf()
            return node
        if split.categories is not None and self._keep_categories:
            return Node.fork(split, *(self.rewrite(child, reach) for child in node.children))
        cuts, first_left = _intervals(split)
        children = [node.children[(i + first_left + 1) % 2] for i in range(len(cuts) + 1)]
        # NaN follows the last interval that goes its way.
        nan_interval = len(cuts) - (children[-1] is not node.children[not split.missing_left])
        if len(cuts) > 1:
            self._copied_for.add(split.feature)

        def bisect(first: int, last: int, reach: Reach) -> Node:
            if first == last:
                return self.rewrite(children[first], reach)
            middle = (first + last) // 2
            cut, nan_left = cuts[middle], nan_interval <= middle
            low, high, nan = reach.get(split.feature, (-math.inf, math.inf, True))
            halves = [
                (first, middle, (low, min(high, cut), nan and nan_left)),
                (middle + 1, last, (max(low, cut), high, nan and not nan_left)),
            ]
            sides = [
                bisect(start, stop, reach | {split.feature: part})
                for start, stop, part in halves
                if part[0] < part[1] or part[1] == -math.inf or part[2]
            ]
            plain = TreeSplit(split.feature, cut, nan_left, gain=split.gain)
            return Node.fork(plain, *sides) if len(sides) == 2 else sides[0]

        return bisect(0, len(cuts), reach)

    def _count_leaf(self) -> None:
        self._leaves += 1
        if self._leaves > MOST_LEAVES:
            names = ", ".join(repr(self._names[feature]) for feature in sorted(self._copied_for))
            raise InputError(
                f"This format has no split on sets of categories or on 0 as a missing value, and "
                f"spelling those on {names} as thresholds takes over {MOST_LEAVES:,} leaves. Train "
                "with these features as plain numbers or one-hot columns, or export as lightgbm."
            )


def _intervals(split: TreeSplit) -> tuple[list[float], bool]:
    """The cuts at which the side changes, and whether the values up to the first go left."""
    if split.categories is not None:
        changes = set(split.categories) ^ {code + 1 for code in split.categories}
        return [code - 0.25 for code in sorted(changes)], False
    if split.zero_missing and split.missing_left != (split.threshold >= 0):
        cuts = sorted({split.threshold} ^ {BELOW_ZERO, ZERO})
        return cuts, True
    return [split.threshold], True
