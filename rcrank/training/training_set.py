"""Training rows, checked and grouped by query."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rcrank.data.cold import ColdRule, cold_rules
from rcrank.data.features import Schema
from rcrank.data.propensity import inverse_propensity
from rcrank.data.queries import Queries, factorize, group_queries, labels, numbers, per_row
from rcrank.data.ranking_data import Floats, Ints, Mask, RankingData
from rcrank.errors import InputError
from rcrank.io.times import to_seconds

MAX_ROWS_PER_QUERY = 100_000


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


def training_set(
    data: RankingData, own: Mapping[str, Any], item_group: Any = None, schema: Schema | None = None
) -> TrainingSet:
    """Check `data`, whose fields may still be whatever the user passed, under parameters `own`."""
    schema = schema or Schema.of(data.X)
    matrix = schema.encode(data.X)
    size = len(matrix)
    if not size:
        raise InputError("There are no rows to train on. Check the file, or the filter.")
    y = labels(data.y, size)
    queries = group_queries(data.qid, size)
    if queries.sizes.max() > MAX_ROWS_PER_QUERY:
        raise InputError(
            f"Query {queries.ids[queries.sizes.argmax()]!s} has {queries.sizes.max():,} rows, over "
            f"the limit of {MAX_ROWS_PER_QUERY:,}. Check the query ids, or sample its negatives."
        )
    item, item_ids = (None, None) if data.item is None else factorize("item", data.item, size)
    groups = (None, None) if item_group is None else factorize("item_group", item_group, size)
    time = None if data.time is None else per_row("time", data.time, size)
    if time is not None:
        time = numbers("time", time if time.dtype.kind in "iuf" else to_seconds(time, "time"), size)
    weight = row_weights(data, own, size)
    exposure = data.exposure if own["exposure"] is None else own["exposure"]
    rules = cold_rules(
        schema,
        exposure,
        own["cold_value"],
        own["cold_when"],
        recorded=data.cold_value,
        matrix=matrix,
    )
    return TrainingSet(matrix, y, queries, schema, *rules, weight, time, item, item_ids, *groups)


def row_weights(data: RankingData, own: Mapping[str, Any], size: int) -> Floats | None:
    """Sample weights times inverse propensities; None if there are neither."""
    weights = propensity_weights(data, own, size)
    if data.weight is None:
        return weights
    given = numbers("sample_weight", data.weight, size, low=0)
    if not 1e-20 < given.max() < 1e20:
        raise InputError(f"The largest sample_weight is {given.max():g}. Scale them to about 1.")
    return given if weights is None else given * weights


def propensity_weights(data: RankingData, own: Mapping[str, Any], size: int) -> Floats | None:
    decay, clip = own["position_decay"], own["propensity_clip"]
    weights = inverse_propensity(data.position, data.propensity, decay=decay, clip=clip)
    name = "position" if data.propensity is None else "propensity"
    return None if weights is None else per_row(name, weights, size)
