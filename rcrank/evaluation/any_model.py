"""Take whatever the user gives as a `model`."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.errors import InputError
from rcrank.evaluation.boosters import (
    LightGBMPredictor,
    XGBoostPredictor,
    load_lightgbm,
    load_xgboost,
)
from rcrank.evaluation.fitted import Fitted, fitted, load_fitted
from rcrank.evaluation.predictors import GivenScores, Predictor, RcrankPredictor
from rcrank.files import PathLike
from rcrank.threads import thread_count


class Predicts(Protocol):
    """A fitted rcrank, LightGBM or XGBoost model."""

    @property
    def predict(self) -> Callable[..., Any]: ...


type AnyModel = (
    Predicts | Callable[[pd.DataFrame], ArrayLike] | PathLike | ArrayLike | Fitted | Predictor
)


def as_predictor(model: AnyModel, n_jobs: int | None = None) -> Predictor:
    """Adapt an rcrank, LightGBM or XGBoost model or file, a function of X, or scores.

    Text is a file's path if there is such a file, and otherwise the name of a column of scores.
    """
    if isinstance(model, Predictor):
        return model
    if isinstance(model, os.PathLike) or (isinstance(model, str) and _is_path(model)):
        return _from_file(Path(model), n_jobs)
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "lightgbm" in libraries:
        return LightGBMPredictor(model, thread_count(n_jobs))
    if "xgboost" in libraries:
        return XGBoostPredictor(model)
    if "rcrank" in libraries or hasattr(model, "model_"):
        return RcrankPredictor(fitted(model))
    if callable(model):
        return Predictor(model)
    if isinstance(model, str) or np.ndim(model):  # type: ignore[arg-type]
        return GivenScores(model)
    raise InputError(
        f"A {type(model).__name__} is not a model that rcrank knows. Give an rcrank, LightGBM or "
        "XGBoost model or file, the scores, or a function such as lambda X: model.predict(X)."
    )


def _is_path(text: str) -> bool:
    return os.path.isfile(text) or bool(re.search(r"[/\\]|\.(json|txt|ubj|model|pkl|gz)$", text))


def _from_file(path: Path, n_jobs: int | None) -> Predictor:
    if not path.is_file():
        raise InputError(f"Cannot read the model {path}: there is no such file. Check the path.")
    with path.open("rb") as file:
        head = file.read(64)
    if re.match(rb"tree\r?\n", head):
        return load_lightgbm(path, thread_count(n_jobs))
    if re.match(rb'\s*\{\s*"learner"|\{L.{8}learner', head, re.DOTALL):
        return load_xgboost(path)
    if head.startswith(b"\x80"):
        raise InputError(
            f"{path} is a pickle, and loading one can run code. Save the model with its own "
            "save_model, or load it yourself and pass it in Python."
        )
    return RcrankPredictor(load_fitted(path, n_jobs))
