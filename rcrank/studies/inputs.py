"""What a study starts from: a ranker, splits of the data, and held-out rows to measure on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.features import Schema
from rcrank.data.queries import seconds
from rcrank.data.ranking_data import ROW_FIELDS, Floats, RankingData, Split
from rcrank.data.splits import LazySplits, hold_out, make_splits
from rcrank.errors import InputError
from rcrank.evaluation.predictors import all_columns
from rcrank.evaluation.views import (
    DEFAULT_METRICS,
    VIEWS,
    Cold,
    Evaluator,
    find_cold,
    readable,
    score_hidden,
)
from rcrank.files import PathLike
from rcrank.io.read import read, read_splits
from rcrank.model.model import Model
from rcrank.ranker import CurriculumRanker
from rcrank.studies.store import Measures
from rcrank.training import Trainer, TrainingSet, fingerprint

type Data = RankingData | PathLike | pd.DataFrame
type Source = Data | Split | Sequence[Split]

_OWN_SPLITS = "This data comes with its own splits, so leave the test data out."


def parameters_of(ranker: CurriculumRanker) -> dict[str, Any]:
    if not isinstance(ranker, CurriculumRanker):
        raise InputError(f"A study starts from a CurriculumRanker; got {type(ranker).__name__}.")
    if ranker.get_params()["early_stopping_rounds"]:
        raise InputError(
            "A study compares models with the same number of trees. Leave out "
            "early_stopping_rounds, and set n_estimators to what it found."
        )
    # A study can be resumed and repeated, so it never draws a seed.
    return ranker.get_params(deep=False) | {"random_state": ranker.random_state or 0}


def loaded(
    source: Source, test: Data | None, needed: Sequence[str] = (), **options: Any
) -> tuple[Any, RankingData | None]:
    """Read a path or a frame into data or splits. `needed` columns come along in any case."""
    if isinstance(source, str) or not isinstance(source, RankingData | Sequence):
        path, parts = source, None if test is not None else read_splits(source, **options)
        # The first fold is read for its columns, and kept until another is asked for.
        unused = {0: parts[0]} if parts else {}
        first = unused[0].train if parts else read(source, **options)
        if absent := [name for name in needed if name not in all_columns(first)]:
            return loaded(path, test, **options | {"extra": [*options.get("extra", ()), *absent]})

        def fold(number: int) -> Split:
            if number:
                unused.clear()
            return unused.get(number) or (parts or ())[number]

        if parts:
            return LazySplits(len(parts), fold), None
        source = first
    if isinstance(test, RankingData | None):
        return source, test
    if not isinstance(source, RankingData):
        raise InputError(_OWN_SPLITS)
    options |= {"schema": Schema.of(source.X), "reading": source.reading}
    options["extra"] = () if source.extra is None else list(source.extra)
    return source, read(test, part="test", **options)


def splits_of(
    source: Source, test: Data | None, folds: int | None, seed: int, validation: bool
) -> Sequence[Split]:
    """The user's own splits if they gave any, or else new ones."""
    if test is not None and folds is not None:
        raise InputError("Both test data and folds were given. Choose one of them.")
    data, test = loaded(source, test)
    if isinstance(data, RankingData):
        if test is None:
            return make_splits(data, folds or 1, seed, validation)
        data = Split(data, None, test)
    elif test is not None:
        raise InputError(_OWN_SPLITS)
    splits: Sequence[Split] = [data] if isinstance(data, Split) else data
    if folds not in (None, len(splits)):
        raise InputError(f"This data comes with {len(splits)} fold(s) of its own. Leave folds out.")
    if validation:
        train, valid, held = splits[0]
        return [Split(*(hold_out(train, 0.25, seed) if valid is None else (train, valid)), held)]
    return splits


def joined(parts: Sequence[RankingData]) -> RankingData:
    """These parts as one. Queries are numbered anew, since each part may count from 0."""
    fields = [name for name in ROW_FIELDS if all(getattr(one, name) is not None for one in parts)]
    columns: dict[str, Any] = dict.fromkeys(ROW_FIELDS)
    columns |= {name: np.concatenate([getattr(one, name) for one in parts]) for name in fields}
    codes = [pd.factorize(np.asarray(one.qid))[0] * len(parts) + at for at, one in enumerate(parts)]
    first = parts[0].X
    X = pd.concat(
        [first, *(Schema.of(first).select(one.X) for one in parts[1:])], ignore_index=True
    )
    X = X.astype(dict.fromkeys(first.select_dtypes("category"), "category"))
    columns["qid"] = np.concatenate(codes)
    return replace(parts[0], X=X, extra=None, **columns)


class EvalSet:
    """Held-out rows, ready to measure the models of one training set on."""

    def __init__(
        self,
        data: RankingData,
        trainer: Trainer,
        metrics: Sequence[str] = DEFAULT_METRICS,
        views: Sequence[str] = VIEWS,
    ) -> None:
        train = trainer.rows
        self.matrix = train.schema.encode(data.X)
        self.time = None if data.time is None else seconds(data.time, len(data))
        self._untrained = Model(train.schema, train.no_history, train.cold, (), ())
        self.cold = find_cold(self._untrained, self.matrix, data, train.item_ids)
        bias = {"bias": train.bias, "propensity_clip": trainer.settings()["propensity_clip"]}
        self.evaluator = evaluator = Evaluator(data, self.cold.rows, metrics, views, **bias)
        rows = self.matrix, evaluator.y, evaluator.queries.codes, evaluator.weights, self.cold.rows
        self.key = fingerprint(*rows, evaluator.metrics, "hidden" in views)

    def scores(self, model: Model, threads: int) -> Measures:
        """The rows' scores from stage 1 alone, in full, and if need be with no history."""
        content = model.score(self.matrix, stage="content", threads=threads)
        score = partial(model.score, threads=threads)
        scores = {"content": content, "full": score(self.matrix, content_scores=content)}
        if "hidden" in self.evaluator.views:
            scores["hidden"] = score_hidden(score, self.matrix, model.no_history, content)
        return scores

    def boosted(self, scores: Measures, boost: float) -> Measures:
        """The scores that the same model gives with this `cold_boost`."""
        cold: Measures = {"full": self.cold.rows, "hidden": self._cold_when_hidden}
        return {name: scores[name] + boost * rows for name, rows in cold.items()}

    @cached_property
    def _cold_when_hidden(self) -> Floats:
        model = self._untrained
        return score_hidden(
            lambda rows, **_: model.cold.holds(rows).astype(float), self.matrix, model.no_history
        )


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
