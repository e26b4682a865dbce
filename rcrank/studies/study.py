"""What every study has: folds to run on, held-out rows to measure on, and a folder to write."""

import json
import platform
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from rcrank import __version__
from rcrank.data.ranking_data import Floats, RankingData, Split
from rcrank.data.splits import hold_out, make_splits
from rcrank.errors import InputError
from rcrank.evaluation.views import (
    DEFAULT_METRICS,
    VIEWS,
    Cold,
    Judge,
    find_cold,
    readable,
    score_hidden,
)
from rcrank.files import MANIFEST, PathLike, atomic_folder
from rcrank.model.model import Model
from rcrank.ranker import CurriculumRanker
from rcrank.report.csv import write_csv
from rcrank.training.checkpoint import fingerprint
from rcrank.training.stored_settings import to_json
from rcrank.training.training_set import TrainingSet

Source = RankingData | Split | Sequence[Split]

# The settings that make any ranker plain LambdaMART.
PLAIN = {
    "curriculum_depth": 0,
    "anchor": "trees",
    "content_pace": None,
    "cold_boost": 0.0,
    "cold_weight": 1.0,
    "exposure_dropout": 0.0,
    "recency_half_life": None,
    "reweighting": None,
}
_LIBRARIES = ("lightgbm", "numba", "numpy", "pandas", "scikit-learn")


def variant(ranker: CurriculumRanker, **settings: Any) -> CurriculumRanker:
    if not isinstance(ranker, CurriculumRanker):
        raise InputError(f"A study starts from a CurriculumRanker; got {type(ranker).__name__}.")
    if ranker.get_params()["early_stopping_rounds"]:
        raise InputError(
            "A study compares models with the same number of trees. Leave out "
            "early_stopping_rounds, and set n_estimators to what it found."
        )
    return clone(ranker).set_params(**settings)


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


class Bench:
    """Held-out rows, ready to measure models of one training set on."""

    def __init__(
        self,
        data: RankingData,
        train: TrainingSet,
        ranker: CurriculumRanker,
        metrics: Sequence[str] = DEFAULT_METRICS,
        views: Sequence[str] = VIEWS,
    ) -> None:
        own = ranker.get_params()
        self.matrix = train.schema.encode(data.X)
        untrained = Model(train.schema, train.no_history, train.cold, (), ())
        self.cold = find_cold(untrained, self.matrix, data, train.item_ids)
        bias = {name: own[name] for name in ("position_decay", "propensity_clip")}
        self.judge = judge = Judge(data, self.cold.rows, metrics, views, **bias)
        rows = (self.matrix, judge.y, judge.queries.codes, judge.weights, self.cold.rows)
        self.key = fingerprint(*rows, judge.metrics, judge.views)

    def scores(self, model: Model, threads: int) -> dict[str, Floats]:
        """The rows' scores from stage 1 alone, in full, and with every history erased."""
        content = model.score(self.matrix, stage="content", threads=threads)
        return {
            "content": content,
            "full": model.score(self.matrix, content_scores=content, threads=threads),
            "hidden": score_hidden(model.score, self.matrix, model.no_history, content),
        }


def per_query_table(judge: Judge, labels: Sequence[dict[str, Any]], values: Floats) -> pd.DataFrame:
    """The `values` of labelled candidates, with a row for each candidate, view and query."""
    ids = judge.queries.ids
    ids = np.array(list(map(str, ids))) if ids.dtype == object else ids
    columns = values.transpose(2, 0, 1, 3).reshape(len(judge.metrics), -1)
    keys = pd.DataFrame([{**label, "view": view} for label in labels for view in judge.views])
    table = keys.astype({"method": "category", "view": "category"}).loc[keys.index.repeat(len(ids))]
    measured = dict(zip(judge.metrics, columns, strict=True))
    return table.assign(qid=np.tile(ids, len(keys)), **measured).reset_index(drop=True)


def source_facts(data: RankingData, rows: TrainingSet, trees: int, title: str) -> dict[str, Any]:
    """What a report says of the data and the models."""
    exposure = [readable(rows.schema.names[c], data) for c in rows.no_history.features]
    return {"source": title, "simulated": data.simulated, "exposure": exposure, "trees": trees}


def measured_facts(held: Sequence[tuple[Judge, Cold]]) -> dict[str, Any]:
    """What a report says of the rows that were measured on."""
    cold = np.concatenate([cold.rows for _, cold in held])
    sizes = [judge.effective_sample_size() or 0 for judge, _ in held]
    return {
        "rows": len(cold),
        "queries": sum(len(judge.queries) for judge, _ in held),
        "cold_share": float(cold.mean()),
        "cold_rule": held[0][1].rule,
        "effective_sample_size": sum(sizes) or None,
    }


@dataclass(eq=False, repr=False)
class Study(ABC):
    """`summary` has a row per method, view and metric; `per_query` has what it averages."""

    summary: pd.DataFrame
    per_query: pd.DataFrame
    manifest: dict[str, Any]

    @abstractmethod
    def sentences(self) -> list[str]:
        """The findings in plain words, as the report opens."""

    @abstractmethod
    def plot(self) -> dict[str, Any]:
        """The report's figures, by name."""

    @abstractmethod
    def _write(self, folder: Path) -> None:
        """Write the report, and what else is particular to this kind of study."""

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write the tables, the figures, `report.html` and `manifest.json`: all or none."""
        with atomic_folder(folder, overwrite=overwrite) as scratch:
            write_csv(self.summary, scratch / "summary.csv")
            self.per_query.to_parquet(scratch / "per_query.parquet", index=False)
            text = json.dumps(self.manifest, indent=2, ensure_ascii=False, allow_nan=False)
            (scratch / MANIFEST).write_text(text + "\n", encoding="utf-8")
            self._write(scratch)

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


def manifest(ranker: CurriculumRanker, identity: str, **more: Any) -> dict[str, Any]:
    versions = {"rcrank": __version__, "python": platform.python_version()}
    return {
        "identity": identity,
        **more,
        "settings": {name: to_json(value) for name, value in ranker.get_params(False).items()},
        "versions": versions | {name: version(name) for name in _LIBRARIES},
    }
