"""Spell "only for the rows under this rule" as plain trees."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema
from rcrank.model.nodes import Node, Split, to_nodes, to_tree
from rcrank.model.tree import ZERO, Tree, clear_of_zero


class RuleChain:
    """A run of splits that a row passes only if the rule holds for it."""

    def __init__(self, rule: ColdRule, schema: Schema) -> None:
        # The rule matches a value as either float width holds it, and trees cannot tell which.
        with np.errstate(over="ignore"):
            self._values = {
                feature: sorted([float(value), float(np.float32(value))])
                for feature, value in zip(rule.features, rule.values, strict=True)
            }
        self._links = [
            link
            for feature, (low, high) in self._values.items()
            for link in _links(feature, low, high, schema.categories.get(feature))
        ]

    def restrict(self, trees: Sequence[Tree], constant: float) -> list[Tree]:
        """Trees that sum to `trees` plus `constant` where the rule holds, and to 0 elsewhere."""
        if not self._links:
            return []
        roots = [to_nodes(tree, self._prune) for tree in trees]
        constant += sum(root.value for root in roots if root.split is None)
        roots = [root for root in roots if root.split is not None]
        if constant:
            roots.append(Node(constant, len(self._links)))
        return [to_tree(self._chain(root)) for root in roots]

    def _prune(self, split: Split, left: Node, right: Node) -> Node:
        """Drop a split whose outcome the rule settles."""
        sides = {_goes_left(split, value) for value in self._values.get(split.feature, ())}
        if len(sides) == 1:
            return left if sides.pop() else right
        return Node.fork(split._replace(gain=0.0), left, right)  # The original keeps the credit.

    def _chain(self, node: Node) -> Node:
        # SHAP needs counts, and the model does not know them: let half the rows leave the chain.
        leaving = max(1, node.count // len(self._links))
        for split, passes_left in reversed(self._links):
            off = Node(0.0, leaving)
            node = Node.fork(split, node, off) if passes_left else Node.fork(split, off, node)
        return node


def _links(
    feature: int, low: float, high: float, labels: Sequence | None
) -> Iterator[tuple[Split, bool]]:
    """Splits that pick out the values from `low` to `high`, each with whether those go left."""
    if labels is not None:
        if math.isnan(low):
            yield Split(feature, categories=tuple(range(len(labels)))), False
        else:
            yield Split(feature, categories=(int(low),) if low in range(len(labels)) else ()), True
    elif math.isnan(low):
        yield Split(feature, math.inf), False
    else:
        if abs(low) <= ZERO:
            low = -ZERO
        above, below = clear_of_zero(np.array([high, math.nextafter(low, -math.inf)])).tolist()
        yield Split(feature, above), True
        if low > -math.inf:
            # NaN has left the chain by now, so it may go the way that 0 does, as engines prefer.
            yield Split(feature, below, missing_left=below > 0), False


def _goes_left(split: Split, value: float) -> bool:
    if split.categories is not None:
        return math.isfinite(value) and int(value) in split.categories
    if math.isnan(value) or (split.zero_missing and abs(value) <= ZERO):
        return split.missing_left
    return value <= split.threshold
