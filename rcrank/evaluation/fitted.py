"""What evaluation needs of a trained ranker."""

from typing import Any, NamedTuple

import pandas as pd

from rcrank.data.propensity import DEFAULT_CLIP, DEFAULT_DECAY
from rcrank.data.ranking_data import RankingData
from rcrank.errors import InputError
from rcrank.files import PathLike
from rcrank.model.file import load_model
from rcrank.model.model import Model
from rcrank.threads import thread_count


class Fitted(NamedTuple):
    model: Model
    training_items: Any
    position_decay: float
    propensity_clip: float
    threads: int


def fitted(ranker: Any) -> Fitted:
    """From a fitted `CurriculumRanker`."""
    if isinstance(ranker, Fitted):
        return ranker
    if not hasattr(ranker, "model_"):
        raise InputError(
            f"This {type(ranker).__name__} is not a fitted CurriculumRanker. Call fit first, or "
            "rcrank.load for a saved model. For the scores of any other model, use rcrank.metrics."
        )
    weighting = ranker.position_decay, ranker.propensity_clip
    return Fitted(ranker.model_, ranker.training_items_, *weighting, thread_count(ranker.n_jobs))


def load_fitted(path: PathLike, n_jobs: int | None = None) -> Fitted:
    """From a model file, without waiting for scikit-learn and LightGBM to be imported."""
    model, details = load_model(path)
    settings, items = details.get("settings", {}), details.get("training_items")
    if not isinstance(settings, dict) or not isinstance(items, list | None):
        raise InputError(f"{path}: its settings are damaged. Save it again.")
    return Fitted(
        model,
        None if items is None else pd.Series(items).to_numpy(),
        settings.get("position_decay", DEFAULT_DECAY),
        settings.get("propensity_clip", DEFAULT_CLIP),
        thread_count(n_jobs),
    )


def features_of(data: RankingData, model: Model) -> Any:
    """The matrix that `model` scores, with one row for each label of `data`."""
    if not isinstance(data, RankingData):
        raise InputError(
            f"data must be a RankingData; got {type(data).__name__}. Use rcrank.read(path), or "
            "rcrank.RankingData(X, y, qid)."
        )
    matrix = model.schema.encode(data.X)
    if len(matrix) != len(data):
        raise InputError(f"X has {len(matrix)} rows, but there are {len(data)} labels. Match them.")
    return matrix
