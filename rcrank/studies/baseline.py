"""The model in production, against which `compare` can set its budget."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import RankingData
from rcrank.errors import InputError
from rcrank.evaluation.predictors import GivenScores, Predictor
from rcrank.evaluation.scored import Exposure
from rcrank.studies.inputs import Source
from rcrank.studies.store import Measures
from rcrank.training import TrainingSet

_COLUMN = "(baseline score)"


def columns_to_read(baseline: Predictor | None, by: str | None) -> dict[str, Any]:
    """The arguments for `loaded`. A column of scores never becomes a feature."""
    schema = baseline and baseline.schema
    needed = [*(schema.names if schema and schema.named else ()), *filter(None, [by])]
    column = baseline.column if isinstance(baseline, GivenScores) else None
    return {"needed": needed, "extra": [column] if column else []}


def splittable(
    baseline: Predictor | None, data: Source, test: RankingData | None
) -> tuple[Predictor | None, Source]:
    """An array of scores becomes a column of `data`, and so follows its rows into the splits."""
    if not isinstance(baseline, GivenScores) or baseline.column:
        return baseline, data
    if not isinstance(data, RankingData) or test is not None:
        raise InputError(
            "An array of baseline scores fits one table, but this data comes in parts. Give the "
            "model itself, or the name of a column that holds its scores in every part."
        )
    extra = pd.DataFrame() if data.extra is None else data.extra
    extra = extra.assign(**{_COLUMN: baseline.score(data)})
    return GivenScores(_COLUMN), replace(data, extra=extra)


def baseline_scores(
    baseline: Predictor, data: RankingData, rows: TrainingSet, view: str
) -> Measures:
    """Its scores in full and with no history. The second are NaN if it cannot give them."""
    hidden = baseline.score_hidden(data, Exposure(rows.schema, rows.matrix, rows.no_history).erased)
    if hidden is None and view == "hidden":
        raise InputError(
            "The hidden view scores rows with their history erased, which this baseline cannot "
            "do. Give the model itself and name the exposure features, or choose another view."
        )
    unknown = np.full(len(data), np.nan)
    return {"full": baseline.score(data), "hidden": unknown if hidden is None else hidden}
