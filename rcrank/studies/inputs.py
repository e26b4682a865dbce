"""What a study starts from: a ranker, splits of the data, and held-out rows to measure on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, RankingData, Split
from rcrank.data.splits import hold_out, make_splits
from rcrank.errors import InputError
from rcrank.evaluation.views import (
    DEFAULT_METRICS,
    VIEWS,
    Cold,
    Evaluator,
    find_cold,
    readable,
    score_hidden,
)
from rcrank.model.model import Model
from rcrank.ranker import CurriculumRanker
from rcrank.training import TrainingSet, fingerprint

Source = RankingData | Split | Sequence[Split]


def parameters_of(ranker: CurriculumRanker) -> dict[str, Any]:
    if not isinstance(ranker, CurriculumRanker):
        raise InputError(f"A study starts from a CurriculumRanker; got {type(ranker).__name__}.")
    if ranker.get_params()["early_stopping_rounds"]:
        raise InputError(
            "A study compares models with the same number of trees. Leave out "
            "early_stopping_rounds, and set n_estimators to what it found."
        )
    return ranker.get_params(deep=False)


def splits_of(
    source: Source, test: RankingData | None, folds: int | None, seed: int, validation: bool
) -> Sequence[Split]:
    """The user's own splits if they gave any, or else new ones."""
    if test is not None and folds is not None:
        raise InputError("Both test data and folds were given. Choose one of them.")
    if isinstance(source, RankingData) and test is None:
        return make_splits(source, folds or 1, seed, validation)
    if isinstance(source, RankingData) and isinstance(test, RankingData):
        source = Split(source, None, test)
    elif test is not None or not isinstance(source, Sequence):
        raise InputError(
            "Give training and test data as RankingData (see rcrank.read), or give data that "
            "comes with its own splits and no test data."
        )
    splits: Sequence[Split] = [source] if isinstance(source, Split) else source
    if folds not in (None, len(splits)):
        raise InputError(f"This data comes with {len(splits)} fold(s) of its own. Leave folds out.")
    if validation:
        train, valid, held = splits[0]
        return [Split(*(hold_out(train, 0.25, seed) if valid is None else (train, valid)), held)]
    return splits


class EvalSet:
    """Held-out rows, ready to measure models of one training set on."""

    def __init__(
        self,
        data: RankingData,
        train: TrainingSet,
        own: dict[str, Any],
        metrics: Sequence[str] = DEFAULT_METRICS,
        views: Sequence[str] = VIEWS,
    ) -> None:
        self.matrix = train.schema.encode(data.X)
        untrained = Model(train.schema, train.no_history, train.cold, (), ())
        self.cold = find_cold(untrained, self.matrix, data, train.item_ids)
        bias = {name: own[name] for name in ("position_decay", "propensity_clip")}
        self.evaluator = evaluator = Evaluator(data, self.cold.rows, metrics, views, **bias)
        rows = (
            self.matrix,
            evaluator.y,
            evaluator.queries.codes,
            evaluator.weights,
            self.cold.rows,
        )
        self.key = fingerprint(*rows, evaluator.metrics, evaluator.views)

    def scores(self, model: Model, threads: int) -> dict[str, Floats]:
        """The rows' scores from stage 1 alone, in full, and with every history erased."""
        content = model.score(self.matrix, stage="content", threads=threads)
        return {
            "content": content,
            "full": model.score(self.matrix, content_scores=content, threads=threads),
            "hidden": score_hidden(model.score, self.matrix, model.no_history, content),
        }


def per_query_table(
    evaluator: Evaluator, labels: Sequence[dict[str, Any]], values: Floats
) -> pd.DataFrame:
    """The `values` of labelled candidates, with a row for each candidate, view and query."""
    ids = evaluator.queries.ids
    ids = np.array(list(map(str, ids))) if ids.dtype == object else ids
    columns = values.transpose(2, 0, 1, 3).reshape(len(evaluator.metrics), -1)
    keys = pd.DataFrame([{**label, "view": view} for label in labels for view in evaluator.views])
    table = keys.astype({"method": "category", "view": "category"}).loc[keys.index.repeat(len(ids))]
    measured = dict(zip(evaluator.metrics, columns, strict=True))
    return table.assign(qid=np.tile(ids, len(keys)), **measured).reset_index(drop=True)


def source_facts(data: RankingData, rows: TrainingSet, trees: int, title: str) -> dict[str, Any]:
    """What a report says of the data and the models."""
    exposure = [readable(rows.schema.names[c], data) for c in rows.no_history.features]
    return {"source": title, "simulated": data.simulated, "exposure": exposure, "trees": trees}


def measured_facts(held: Sequence[tuple[Evaluator, Cold]]) -> dict[str, Any]:
    """What a report says of the rows that were measured on."""
    cold = np.concatenate([cold.rows for _, cold in held])
    sizes = [evaluator.effective_sample_size() or 0 for evaluator, _ in held]
    return {
        "rows": len(cold),
        "queries": sum(len(evaluator.queries) for evaluator, _ in held),
        "cold_share": float(cold.mean()),
        "cold_rule": held[0][1].rule,
        "effective_sample_size": sum(sizes) or None,
    }
