"""Spell "only for the rows under this rule" as plain trees."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rcrank.data.cold import ColdRule, Condition
from rcrank.data.features import Schema
from rcrank.model.nodes import Node, TreeSplit, to_nodes, to_tree
from rcrank.model.tree import ZERO, Tree, clear_of_zero

# A split, and whether the rows that pass it go left.
Link = tuple[TreeSplit, bool]


class RuleChain:
    """For each clause of a rule, a run of splits that a row passes only if the clause holds."""

    def __init__(self, rule: ColdRule, schema: Schema) -> None:
        clauses = rule.alternatives
        self._chains = [
            [link for c in conditions for link in _links(c, schema.categories.get(c.feature))]
            for conditions in clauses
        ]
        # What a feature can hold in a row under the rule, where that is a few values.
        self._values = {
            c.feature: np.array([*_spellings(c.value), *[math.nan] * c.or_missing])
            for c in (clauses[0] if len(clauses) == 1 else ())
            if c.sign == "=="
        }

    def restrict(self, trees: Sequence[Tree], constant: float) -> list[Tree]:
        """Trees that sum to `trees` plus `constant` where the rule holds, and to 0 elsewhere."""
        if not self._chains:
            return []
        roots = [to_nodes(tree, self._prune) for tree in trees]
        constant += sum(root.value for root in roots if root.split is None)
        roots = [root for root in roots if root.split is not None]
        if constant:
            roots.append(Node(constant, len(self._chains[0])))
        return [to_tree(self._chain(root)) for root in roots]

    def _prune(self, split: TreeSplit, left: Node, right: Node) -> Node:
        """Drop a split whose outcome the rule settles."""
        if split.feature in self._values:
            sides = set(split.goes_left(self._values[split.feature]).tolist())
            if len(sides) == 1:
                return left if sides.pop() else right
        return Node.fork(split._replace(gain=0.0), left, right)  # The original keeps the credit.

    def _chain(self, inside: Node) -> Node:
        # SHAP needs counts, and the model does not know them: let half the rows leave a chain.
        node = Node(0.0, max(1, inside.count // len(self._chains[-1])))
        for links in reversed(self._chains):
            off, node = node, inside  # A row that fails one clause tries the next.
            for split, passes_left in reversed(links):
                node = Node.fork(split, node, off) if passes_left else Node.fork(split, off, node)
        return node


def _spellings(value: float) -> tuple[float, float]:
    """The least and greatest number that stand for `value`: trees do not know a row's width."""
    with np.errstate(over="ignore"):
        narrow = np.float32(value)
    low, high = sorted([float(narrow), float(str(narrow))])
    if value < low:  # A threshold just under `value` would be rounded up past it in float32.
        low = min(value, (float(narrow) + float(np.nextafter(narrow, -np.inf))) / 2)
    return low, max(high, value)


def _links(condition: Condition, labels: Sequence | None) -> Iterator[Link]:
    feature, sign, value, or_missing = condition
    if labels is not None:
        codes = range(len(labels))
        if or_missing or math.isnan(value):
            yield (
                TreeSplit(feature, categories=tuple(code for code in codes if code != value)),
                False,
            )
        else:
            yield TreeSplit(feature, categories=(int(value),) if value in codes else ()), True
        return
    if math.isnan(value):
        yield TreeSplit(feature, math.inf), False
        return
    low, high = _spellings(value)
    if abs(low) <= ZERO:
        low = -ZERO
    above, below = clear_of_zero(np.array([high, math.nextafter(low, -math.inf)])).tolist()
    if sign == "==":
        yield TreeSplit(feature, above, missing_left=or_missing), True
        if low > -math.inf:
            # If NaN has left the chain by now, it may go the way that 0 does, as engines prefer.
            yield TreeSplit(feature, below, missing_left=below > 0 and not or_missing), False
    else:
        passes_left = "<" in sign
        threshold = above if sign in ("<=", ">") else below
        yield TreeSplit(feature, threshold, missing_left=or_missing == passes_left), passes_left
