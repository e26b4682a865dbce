"""A model's scores on labelled rows, with which rows are cold and how clicks are weighted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.cold import ColdRule, cold_rules
from rcrank.data.features import Schema
from rcrank.data.propensity import DEFAULT_CLIP, position_bias
from rcrank.data.queries import per_row
from rcrank.data.ranking_data import Floats, Mask, RankingData
from rcrank.errors import InputError
from rcrank.evaluation.any_model import AnyModel, as_predictor
from rcrank.evaluation.predictors import all_columns, column_of, features
from rcrank.evaluation.views import VIEWS, Cold, Evaluator, cold_under, find_cold

type Columns = str | int | Sequence[str | int]
type ColdValue = float | Mapping[str, Any]
type ColdWhen = Columns | Mapping[str, Any]

_MOST_SEGMENTS = 50


@dataclass(frozen=True, eq=False)
class Exposure:
    """The exposure features of some rows: a rule for no history, on a matrix with these names."""

    schema: Schema
    matrix: np.ndarray
    no_history: ColdRule

    @property
    def erased(self) -> dict[str, Any]:
        """What each of them holds with no history. For a category, that is a label."""
        found = {}
        for feature, value in zip(self.no_history.features, self.no_history.values, strict=True):
            labels = self.schema.categories.get(feature)
            coded = labels is not None and not np.isnan(value)
            found[self.schema.names[feature]] = labels[int(value)] if labels and coded else value
        return found


class Scored:
    """Everything that `evaluate`, `diagnose`, `reliance` and `audit` measure from.

    What the caller leaves out comes from the first rcrank model that says, and then from the data.

    Attributes
    ----------
    predictors : the model, and then any baseline.
    erased : each exposure feature's value in the hidden view. Compared models lose the same
        history, even if only one of them declares it.
    """

    def __init__(
        self,
        model: AnyModel,
        data: RankingData,
        *,
        baseline: AnyModel | None = None,
        exposure: Columns | None = None,
        cold_value: ColdValue | None = None,
        cold_when: ColdWhen | None = None,
        position_decay: float | None = None,
    ) -> None:
        self.predictors = [as_predictor(one) for one in (model, baseline) if one is not None]
        if model is None:
            raise InputError("The model is None. Give a model, a function of X, or scores.")
        features(data)
        if not len(data):
            raise InputError("There are no rows to evaluate. Give at least one labelled query.")
        self.data, self.scores = data, [one.score(data) for one in self.predictors]
        remembered = [one for one in self.predictors if one.fitted]
        ours = [one.fitted for one in remembered if one.fitted]

        declared: dict[str, Any] = {}
        exposures = []
        for one, own in zip(remembered, ours, strict=True):
            X = one.rows(data)
            schema = Schema(tuple(one.columns(X)), own.model.schema.categories)
            exposures.append(Exposure(schema, own.model.schema.encode(X), own.model.no_history))
            declared = exposures[-1].erased | declared
        if ours and exposure is None and cold_value is None:
            first = next((i for i, own in enumerate(ours) if own.model.cold.features), 0)
            self.exposure, self.erased = exposures[first], declared
            own = ours[first]
            self.cold = find_cold(own.model, self.exposure.matrix, data, own.training_items)
            if cold_when is not None:
                values = {k: v for k, v in declared.items() if not (pd.isna(v) or v == 0)}
                self.cold = _given_rules(data, list(declared), values or None, cold_when)[1]
        else:
            if exposure is None:
                exposure = list(declared or data.exposure)
            self.exposure, self.cold = _given_rules(data, exposure, cold_value, cold_when)
            self.erased = self.exposure.erased

        self.propensity_clip = ours[0].propensity_clip if ours else DEFAULT_CLIP
        stored = [own.position_bias for own in ours if own.position_bias]
        decays = [position_decay, *(own.position_decay for own in ours)]
        if stored and position_decay is None and data.position is not None:
            self.bias = stored[0] if data.propensity is None else None
        else:
            self.bias = position_bias(data, decay=next((d for d in decays if d is not None), None))

    @cached_property
    def hidden_scores(self) -> list[Floats | None]:
        """Each predictor's scores with every history erased, where it can give them."""
        return [one.score_hidden(self.data, self.erased) for one in self.predictors]

    def evaluator(
        self,
        metrics: Sequence[str],
        views: Sequence[str] = VIEWS,
        rows: Mask | None = None,
        **options: Any,
    ) -> Evaluator:
        """An evaluator of all rows, or of those under a mask."""
        data = self.data if rows is None else self.data.take(rows)
        cold = self.cold.rows if rows is None else self.cold.rows[rows]
        options |= {"bias": self.bias, "propensity_clip": self.propensity_clip}
        return Evaluator(data, cold, metrics, views, **options)

    def facts(self) -> dict[str, Any]:
        """What a report says of the rows, as plain values."""
        return {
            "rows": len(self.data),
            "simulated": self.data.simulated,
            "cold_rule": self.cold.rule,
            "cold_share": float(self.cold.rows.mean()),
            "position_bias": self.bias and self.bias.describe(),
            "notes": self._notes(),
        }

    def _notes(self) -> list[str]:
        """Sentences on what cannot be measured, and why."""
        notes = [self.cold.why_none] if self.cold.why_none else []
        if not all(one.rescores for one in self.predictors):
            notes.append(
                "The hidden view and reliance on history cannot be computed from a column of "
                "scores, because they score changed rows. Give the model itself to see them."
            )
        elif any(scores is None for scores in self.hidden_scores):
            notes.append("The hidden view needs the exposure features: give exposure (--exposure).")
        return notes


def segments(data: RankingData, by: str | ArrayLike) -> dict[Any, Mask]:
    """The rows of each value of a column, or of an array with a value for each row."""
    if isinstance(by, str):
        values = column_of(data, by, "by")
    else:
        values = pd.Series(per_row("by", by, len(data)))
    codes, labels = pd.factorize(values, sort=True)
    if len(labels) > _MOST_SEGMENTS:
        raise InputError(
            f"by has {len(labels):,} different values, over the limit of {_MOST_SEGMENTS} "
            "segments. Group them first, as pandas.qcut does for numbers."
        )
    found = {label: codes == code for code, label in enumerate(labels)}
    return found | ({"(missing)": codes < 0} if (codes < 0).any() else {})


def _given_rules(
    data: RankingData, exposure: Any, cold_value: Any, cold_when: Any
) -> tuple[Exposure, Cold]:
    table = all_columns(data)
    schema = Schema.of(table) if table.shape[1] else Schema(())
    recorded = data.cold_value
    if isinstance(recorded, dict):
        recorded = {name: value for name, value in recorded.items() if name in table}
    rules = cold_rules(schema, exposure, cold_value, cold_when, recorded=recorded)
    # Only the columns that the rules read are filled, so the others take no memory.
    matrix = np.zeros(table.shape, order="F")
    for feature in {*rules[0].features, *rules[1].features}:
        labels = {0: schema.categories[feature]} if feature in schema.categories else {}
        column = Schema((schema.names[feature],), labels).encode(table)[:, 0]
        # A float32 0.1 must stay equal to the 0.1 that a rule spells.
        narrow = column.dtype == np.float32
        matrix[:, feature] = _widened(column, rules, feature) if narrow else column
    no_history, cold = cold_rules(
        schema, exposure, cold_value, cold_when, recorded=recorded, matrix=matrix
    )
    return Exposure(schema, matrix, no_history), cold_under(cold, matrix, schema, data)


def _widened(column: np.ndarray, rules: Sequence[ColdRule], feature: int) -> Floats:
    wide = column.astype(float)
    for rule in rules:
        for value in np.array(rule.values)[np.array(rule.features, int) == feature]:
            wide[column == np.float32(value)] = value
    return wide
