"""The five views of a ranking: overall, cold, warm, mixed and hidden."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema
from rcrank.data.propensity import DEFAULT_CLIP, PositionBias, inverse_propensity, position_bias
from rcrank.data.queries import factorize, group_queries, labels
from rcrank.data.ranking_data import Floats, Mask, RankingData
from rcrank.errors import InputError, check_choice
from rcrank.evaluation.lists import Lists

if TYPE_CHECKING:
    from rcrank.model.model import Model

VIEWS = ("overall", "cold", "warm", "mixed", "hidden")
DEFAULT_METRICS = ("ndcg@3", "ndcg@10", "auc", "recall@10", "mrr", "map")
UNSEEN = "its item is absent from training"

_BLOCK_CELLS = 1 << 24
_REMEDY = (
    "Name the features that hold history as exposure (--exposure), or give a rule as cold_when "
    "(--cold-when)."
)
_NO_RULE = f"No row is cold, because nothing says which items are new. {_REMEDY}"


class Cold(NamedTuple):
    """The cold rows, and the rule in words that complete "A row is cold when ...".

    If no row is cold, `why_none` says so, and what the rule's `columns` hold.
    """

    rows: Mask
    rule: str
    why_none: str = ""
    columns: tuple[str, ...] = ()


def cold_under(rule: ColdRule, matrix: np.ndarray, schema: Schema, data: RankingData) -> Cold:
    """The rows for which `rule` holds."""
    if not rule.features:
        return Cold(np.zeros(len(data), bool), "a rule says so (none was given)", _NO_RULE)
    rows, names = rule.holds(matrix), [readable(name, data) for name in schema.names]
    why_none = "" if rows.any() else rule.why_no_row(matrix, schema)
    columns = tuple(schema.names[feature] for feature in rule.features)
    return Cold(rows, rule.describe(names, schema.categories), why_none, columns)


def find_cold(
    model: Model, matrix: np.ndarray, data: RankingData, training_items: np.ndarray | None
) -> Cold:
    """Rows under the model's cold rule or, if it has none, rows of items absent from training."""
    if model.cold.features:
        return cold_under(model.cold, matrix, model.schema, data)
    if data.item is None or training_items is None:
        return Cold(
            np.zeros(len(data), bool), f"{UNSEEN} (no item ids were given, so none is)", _NO_RULE
        )
    codes, ids = factorize("item", data.item, len(data))
    items, seen = pd.Index(ids), pd.Index(training_items)
    known = items.isin(seen)
    if items.dtype != seen.dtype:  # One file can spell as text the ids another holds as numbers.
        known |= items.astype(str).isin(seen.astype(str))
    why_none = f"No row is cold: every item was seen in training. {_REMEDY}" * bool(known.all())
    return Cold(~known[codes], UNSEEN, why_none)


def readable(feature: str, data: RankingData) -> str:
    """A feature's name, with its description where the data has one."""
    return f"{feature} ({data.descriptions[feature]})" if feature in data.descriptions else feature


def score_hidden(
    score: Callable[..., Floats],
    matrix: np.ndarray,
    no_history: ColdRule,
    content_scores: Floats | None = None,
) -> Floats:
    """`score` (such as `model.score`) with every history erased, copying one block at a time."""
    scores = np.empty(len(matrix))
    step = max(1, _BLOCK_CELLS // matrix.shape[1])
    for start in range(0, len(matrix), step):
        rows = slice(start, start + step)
        block = matrix[rows].copy(order="K")
        no_history.impose(block)
        known = None if content_scores is None else content_scores[rows]
        scores[rows] = score(block, content_scores=known)
    return scores


class Evaluator:
    """Groups `data` once, then measures any number of scorings of its rows.

    Ask for only the views and metrics that are needed: each view is one pass, and the pass is
    shorter when every metric has a small cut-off. Data with positions or propensities is weighted
    by inverse propensity.

    Attributes
    ----------
    queries : the grouping; `queries.ids` labels the last axis of `per_query`.
    units : for each query, what an interval resamples: its user where known, else itself.
    bias : as given (pass the training data's), else from `position_decay` or these rows.
    weights : the rows' inverse propensities, or None.
    """

    def __init__(
        self,
        data: RankingData,
        cold_rows: Mask,
        metrics: Sequence[str] = DEFAULT_METRICS,
        views: Sequence[str] = VIEWS,
        *,
        gain: str = "exponential",
        empty: str = "skip",
        position_decay: float | None = None,
        bias: PositionBias | None = None,
        propensity_clip: float = DEFAULT_CLIP,
    ) -> None:
        if not len(data):
            raise InputError("There are no rows to evaluate. Give at least one labelled query.")
        for view in views:
            check_choice("view", view, VIEWS)
        self.metrics, self.views = tuple(metrics), tuple(views)
        self.y = y = labels(data.y, len(data))
        self.queries = queries = group_queries(data.qid, len(data))
        self.units = queries.ids
        if data.user is not None:
            codes, users = factorize("user", data.user, len(data))
            self.units = users[codes[queries.order[queries.starts[:-1]]]]
        self.bias = bias or position_bias(data, decay=position_decay)
        self.weights = weights = inverse_propensity(
            data.position, data.propensity, self.bias, clip=propensity_clip
        )

        def lists(view: str) -> Lists:
            keep = {"cold": cold_rows, "warm": ~cold_rows}.get(view)
            if view == "mixed" and not cold_rows.any():
                keep = cold_rows  # An empty view stays empty, even where empty queries score 1.
            earned = y * cold_rows if view == "mixed" else y
            return Lists(
                earned, queries, metrics, keep=keep, weights=weights, gain=gain, empty=empty
            )

        shapes = ["overall" if view == "hidden" else view for view in views]
        built = {shape: lists(shape) for shape in set(shapes)}
        self._lists = [built[shape] for shape in shapes]

    def per_query(self, scores: Floats, hidden_scores: Floats | None = None) -> Floats:
        """Values of shape (views, metrics, queries); NaN is a query left out.

        Their mean over queries is the metric, with weights too. Only the view `hidden` needs
        `hidden_scores`.
        """
        values = np.empty((len(self.views), len(self.metrics), len(self.queries)))
        for place, view in enumerate(self.views):
            given = hidden_scores if view == "hidden" else scores
            if given is None or np.shape(given) != self.y.shape:
                raise ValueError(f"The view {view!r} needs one score for each row.")
            values[place] = self._lists[place].measure(given)
        return values

    def effective_sample_size(self, view: str = "overall") -> float | None:
        """How many equal queries the view's weighted ones are worth, (Σw)² / Σw²; else None."""
        return self._lists[self.views.index(view)].effective_sample_size

    def counts(self) -> pd.DataFrame:
        """By view: the queries that count, those left out, and any effective sample size."""
        table = pd.DataFrame(index=pd.Index(self.views, name="view"))
        table["queries"] = [lists.counted for lists in self._lists]
        table["left_out"] = len(self.queries) - table.queries
        if self.weights is not None:
            table["effective_sample_size"] = [x.effective_sample_size or 0.0 for x in self._lists]
        return table
