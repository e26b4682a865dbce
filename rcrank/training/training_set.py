"""Training rows, checked and grouped by query."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema
from rcrank.data.queries import Queries
from rcrank.data.ranking_data import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Rows stay in the caller's order, so `matrix` can be the caller's own memory.

    `weight` includes inverse propensities. `item` and `item_group` are codes into `item_ids`
    and `group_ids`.
    """

    matrix: np.ndarray
    y: Floats
    queries: Queries
    schema: Schema
    no_history: ColdRule
    cold: ColdRule
    weight: Floats | None = None
    time: Floats | None = None
    item: Ints | None = None
    item_ids: np.ndarray | None = None
    item_group: Ints | None = None
    group_ids: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def content_columns(self) -> list[int]:
        return [c for c in range(len(self.schema.names)) if c not in self.no_history.features]

    def informative(self) -> Mask:
        """Rows of queries whose labels differ. No other row ever has a gradient."""
        ordered, starts = self.y[self.queries.order], self.queries.starts[:-1]
        varies = np.maximum.reduceat(ordered, starts) > np.minimum.reduceat(ordered, starts)
        return varies[self.queries.codes]

    def identity(self) -> list[Any]:
        """What a model depends on, for `fingerprint`."""
        per_row = (self.y, self.queries.codes, self.weight, self.time, self.item, self.item_group)
        return [self.matrix, *per_row, self.schema, self.no_history, self.cold]
