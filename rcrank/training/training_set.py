"""Training rows, checked and grouped by query."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rcrank.data.cold import ColdRule, cold_rules
from rcrank.data.features import Schema, as_frame
from rcrank.data.leaks import refuse_copies
from rcrank.data.propensity import PositionBias, inverse_propensity, position_bias
from rcrank.data.queries import Queries, factorize, group_queries, labels, numbers, per_row
from rcrank.data.ranking_data import Floats, Ints, Mask, RankingData
from rcrank.errors import InputError
from rcrank.io.times import to_seconds
from rcrank.model.stock import base_trees
from rcrank.model.tree import Tree, starts
from rcrank.training.communicator import Communicator

MAX_ROWS_PER_QUERY = 100_000


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Rows stay in the caller's order, so `matrix` can be the caller's own memory.

    `weight` includes inverse propensities. `item` and `item_group` are codes into `item_ids`
    and `group_ids`. Stage 1 learns from `content_rows`. `base` holds the trees to go on from.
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
    content_rows: Mask | None = None
    base: tuple[Tree, ...] = ()
    bias: PositionBias | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def content_columns(self) -> list[int]:
        return [c for c in range(len(self.schema.names)) if c not in self.no_history.features]

    def informative(self, among: Mask | None = None) -> Mask:
        """Rows of queries whose labels differ. No other row ever has a gradient."""
        queries = queries_among(self.queries, among)
        ordered, starts = self.y[queries.order], queries.starts[:-1]
        varies = np.maximum.reduceat(ordered, starts) > np.minimum.reduceat(ordered, starts)
        found = np.zeros(len(self), bool)
        found[queries.order] = np.repeat(varies, queries.sizes)
        return found


def queries_among(queries: Queries, among: Mask | None) -> Queries:
    """The same queries, whose `order` lists only these rows. Those left with none are dropped."""
    if among is None:
        return queries
    sizes = np.bincount(queries.codes[among], minlength=len(queries))
    order = queries.order[among[queries.order]]
    return Queries(queries.ids[sizes > 0], queries.codes, order, starts(sizes[sizes > 0]))


def training_set(
    data: RankingData,
    own: Mapping[str, Any],
    item_group: Any,
    schema: Schema | None,
    init_model: Any,
    comm: Communicator,
) -> TrainingSet:
    """Check `data`, whose fields may still be whatever the user passed, under parameters `own`."""
    schema = schema or Schema.of(data.X)
    schema, base = (schema, ()) if init_model is None else base_trees(init_model, schema)
    matrix = schema.encode(data.X)
    size = len(matrix)
    if not size:
        raise InputError("There are no rows to train on. Check the file, or the filter.")
    y = labels(data.y, size)
    queries = group_queries(data.qid, size)
    refuse_copies(as_frame(data.X), data.y, data.qid)
    if queries.sizes.max() > MAX_ROWS_PER_QUERY:
        raise InputError(
            f"Query {queries.ids[queries.sizes.argmax()]!s} has {queries.sizes.max():,} rows, over "
            f"the limit of {MAX_ROWS_PER_QUERY:,}. Check the query ids, or sample its negatives."
        )
    item, item_ids = (None, None) if data.item is None else factorize("item", data.item, size)
    group, group_ids = (
        (None, None) if item_group is None else factorize("item_group", item_group, size)
    )
    time = None if data.time is None else per_row("time", data.time, size)
    if time is not None:
        time = numbers("time", time if time.dtype.kind in "iuf" else to_seconds(time, "time"), size)
    exposure = data.exposure if own["exposure"] is None else own["exposure"]
    rules = cold_rules(
        schema,
        exposure,
        own["cold_value"],
        own["cold_when"],
        recorded=data.cold_value,
        matrix=matrix,
    )
    among = None if data.content_rows is None else per_row("content_rows", data.content_rows, size)
    if among is not None:
        if not np.isin(among, (0, 1)).all():
            raise InputError("content_rows must be True or False for each row. Give a mask.")
        among = among.astype(bool)
    if data.position is not None:
        per_row("position", data.position, size)
    # Workers must agree, so all take what the first has found in its rows.
    bias, (no_history, cold) = comm.gather(
        (position_bias(data, decay=own["position_decay"]), rules)
    )[0]
    weight = row_weights(data, bias, own)
    return TrainingSet(
        matrix,
        y,
        queries,
        schema,
        no_history,
        cold,
        weight,
        time,
        item,
        item_ids,
        group,
        group_ids,
        among,
        base,
        bias,
    )


def row_weights(
    data: RankingData, bias: PositionBias | None, own: Mapping[str, Any]
) -> Floats | None:
    """Sample weights times inverse propensities; None if there are neither.

    `bias` is that of the training rows. Where they had none, `data` shows its own.
    """
    for name in ("position", "propensity"):
        if getattr(data, name) is not None:
            per_row(name, getattr(data, name), len(data))
    bias = bias or position_bias(data, decay=own["position_decay"])
    weights = inverse_propensity(data.position, data.propensity, bias, clip=own["propensity_clip"])
    if data.weight is None:
        return weights
    given = numbers("sample_weight", data.weight, len(data), low=0)
    if not 1e-20 < given.max() < 1e20:
        raise InputError(f"The largest sample_weight is {given.max():g}. Scale them to about 1.")
    return given if weights is None else given * weights
