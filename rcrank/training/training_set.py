"""Training rows, checked and grouped by query."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema
from rcrank.data.propensity import inverse_propensity
from rcrank.data.queries import Queries, factorize, group_queries, labels, numbers, per_row, seconds
from rcrank.data.ranking_data import Floats, Ints, Mask, RankingData
from rcrank.errors import InputError, check_number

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
    time = None if data.time is None else seconds(data.time, size)
    weight = row_weights(data, own, size)
    rules = cold_rules(schema, data, own)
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


def cold_rules(
    schema: Schema, data: RankingData, own: Mapping[str, Any]
) -> tuple[ColdRule, ColdRule]:
    """The rule for rows with no history, and the user's rule for cold rows."""
    exposure = schema.positions(data.exposure if own["exposure"] is None else own["exposure"])
    if own["cold_value"] is None:
        values = _values_by_position(schema, data.cold_value, exposure, "cold_value")
    else:
        values = _values_by_position(schema, own["cold_value"], exposure, "cold_value")
        if strangers := [schema.names[p] for p in values if p not in exposure]:
            raise InputError(
                f"cold_value names {strangers[0]!r}, which is not an exposure feature. "
                "Add it to exposure, or take it out of cold_value."
            )

    def rule(features: tuple[int, ...], values: Mapping[int, Any]) -> ColdRule:
        return ColdRule(features, tuple(_coded(schema, f, values.get(f, 0)) for f in features))

    no_history, when = rule(exposure, values), own["cold_when"]
    if when is None:
        return no_history, no_history
    if isinstance(when, Mapping):
        values = _values_by_position(schema, when, (), "cold_when")
    return no_history, rule(schema.positions(when, "cold_when"), values)


def _values_by_position(
    schema: Schema, given: Any, features: tuple[int, ...], role: str
) -> dict[int, Any]:
    if isinstance(given, Mapping):
        return {schema.positions([name], role)[0]: value for name, value in given.items()}
    return dict.fromkeys(features, given)


def _coded(schema: Schema, feature: int, value: Any) -> float:
    """A cold value as the matrix holds it: for a category, the code of that label."""
    name, known = schema.names[feature], schema.categories.get(feature)
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return math.nan
    if known is None:
        check_number(f"The cold value of {name!r}", +value if value in (0, 1) else value)
        return float(value)
    if value not in known:
        raise InputError(
            f"{name!r} is categorical, and its cold value {value!r} is none of its labels "
            f"({', '.join(map(repr, known[:6]))}). Set cold_value={{{name!r}: a label or NaN}}."
        )
    return float(known.index(value))
