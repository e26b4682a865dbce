"""What evaluation needs of a trained rcrank model, from a ranker or from its file."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.propensity import DEFAULT_CLIP, PositionBias
from rcrank.data.reading import Reading
from rcrank.errors import InputError
from rcrank.files import PathLike
from rcrank.model.file import load_model
from rcrank.model.model import Model
from rcrank.threads import thread_count


class Fitted(NamedTuple):
    """A model, with what it remembers of its training."""

    model: Model
    training_items: np.ndarray | None = None
    position_decay: float | None = None
    propensity_clip: float = DEFAULT_CLIP
    position_bias: PositionBias | None = None
    reading: Reading | None = None
    threads: int = 1


def fitted(ranker: Any) -> Fitted:
    """From a fitted `CurriculumRanker`."""
    if isinstance(ranker, Fitted):
        return ranker
    if not hasattr(ranker, "model_"):
        raise InputError(
            f"This {type(ranker).__name__} is not a fitted CurriculumRanker. Call fit first, or "
            "rcrank.load for a saved model."
        )
    return Fitted(
        ranker.model_,
        ranker.training_items_,
        ranker.position_decay,
        ranker.propensity_clip,
        ranker.position_bias_,
        ranker.reading_,
        thread_count(ranker.n_jobs),
    )


def load_fitted(path: PathLike, n_jobs: int | None = None) -> Fitted:
    """From a model file, without waiting for scikit-learn and LightGBM to be imported."""
    model, details = load_model(path)
    settings = details.get("settings", {})
    items, bias, reading = map(details.get, ("training_items", "position_bias", "reading"))
    return Fitted(
        model,
        None if items is None else pd.Series(items).to_numpy(),
        settings.get("position_decay"),
        settings.get("propensity_clip", DEFAULT_CLIP),
        None if bias is None else PositionBias.from_json(bias),
        None if reading is None else Reading.from_dict(reading),
        thread_count(n_jobs),
    )
