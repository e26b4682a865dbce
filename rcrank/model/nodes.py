"""Trees as linked nodes: the form in which they are rewritten and exported."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rcrank.model.tree import ZERO, Tree


class TreeSplit(NamedTuple):
    """A test of one feature, as `Tree` describes it. `categories` is None for numbers."""

    feature: int
    threshold: float = ZERO
    missing_left: bool = False
    zero_missing: bool = False
    categories: tuple[int, ...] | None = None
    gain: float = 0.0

    def goes_left(self, values: np.ndarray) -> np.ndarray:
        if self.categories is not None:
            return np.isin(np.trunc(values), self.categories)
        missing = np.isnan(values) | (self.zero_missing & (np.abs(values) <= ZERO))
        return np.where(missing, self.missing_left, values <= self.threshold)


@dataclass(slots=True, eq=False)
class Node:
    """A leaf, or a split with its left and right child.

    `count` is the number of training rows that reach it, and `value` their mean score.
    """

    value: float
    count: int
    split: TreeSplit | None = None
    children: tuple[Node, ...] = field(default=(), repr=False)

    @classmethod
    def fork(cls, split: TreeSplit, left: Node, right: Node) -> Node:
        count = left.count + right.count
        share = right.count / max(count, 1)
        return cls((1 - share) * left.value + share * right.value, count, split, (left, right))

    def descendants(self) -> list[Node]:
        """This node and all below it, level by level, left before right."""
        found = [self]
        for node in found:
            found += node.children
        return found


def splits_of(tree: Tree) -> list[TreeSplit]:
    words = tree.category_words.tolist()
    sets = [tuple(tree.categories(i).tolist()) if n else None for i, n in enumerate(words)]
    numeric = (tree.split_feature, tree.threshold, tree.missing_left, tree.zero_missing)
    return list(
        map(
            TreeSplit,
            *(array.tolist() for array in numeric),
            sets,
            tree.split_gain.tolist(),
            strict=True,
        )
    )


def to_nodes(tree: Tree, join: Callable[[TreeSplit, Node, Node], Node] = Node.fork) -> Node:
    """The root of a tree. It is built from the leaves up, and `join` may rewrite each fork."""
    tops = list(map(Node, tree.leaf_value.tolist(), tree.leaf_count.tolist(), strict=True))
    for leaf, split in zip(tree.split_leaf.tolist()[::-1], splits_of(tree)[::-1], strict=True):
        right = tops.pop()
        tops[leaf] = join(split, tops[leaf], right)
    return tops[0]


def to_tree(root: Node) -> Tree:
    leaves, splits, divided = [root], [], []
    for leaf, node in enumerate(leaves):  # The list grows as it is read.
        while node.split is not None:
            splits.append(node.split)
            divided.append(leaf)
            node, right = node.children
            leaves.append(right)
        leaves[leaf] = node
    bitsets = [_bitset(split.categories) for split in splits]
    return Tree.of(
        split_leaf=divided,
        split_feature=[split.feature for split in splits],
        split_gain=[split.gain for split in splits],
        threshold=[split.threshold for split in splits],
        missing_left=[split.missing_left for split in splits],
        zero_missing=[split.zero_missing for split in splits],
        category_words=[len(bitset) for bitset in bitsets],
        leaf_value=[leaf.value for leaf in leaves],
        leaf_count=[leaf.count for leaf in leaves],
        category_bits=[word for bitset in bitsets for word in bitset],
    )


def _bitset(categories: tuple[int, ...] | None) -> list[int]:
    if categories is None:
        return []
    words = [0] * (max(categories, default=0) // 32 + 1)
    for code in categories:
        words[code // 32] |= 1 << code % 32
    return words
