"""Stock LightGBM and XGBoost models, scored by their own libraries."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.features import Schema
from rcrank.data.queries import numbers
from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError
from rcrank.evaluation.predictors import Predictor


class LightGBMPredictor(Predictor):
    """A `lightgbm.Booster`, or an estimator that holds one."""

    kind = "LightGBM model"
    schema: Schema

    def __init__(self, model: Any, threads: int) -> None:
        self._booster = booster = _booster_of(model, "booster_") if hasattr(model, "fit") else model
        self._threads = threads
        names = tuple(booster.feature_name())
        self._labels = [tuple(labels) for labels in booster.pandas_categorical or ()]
        # LightGBM stores the labels of a frame's categories in order, but not their columns.
        listed = re.search(r"^\[categorical_feature: ([\d,]+)", booster.model_to_string(1), re.M)
        places = sorted(map(int, listed[1].split(","))) if listed else []
        categories = dict(zip(places, self._labels)) if len(places) == len(self._labels) else {}  # noqa: B905
        self.schema = Schema(names, categories, named=names[0] != "Column_0")

    def predict(self, X: pd.DataFrame) -> Floats:
        scores = self._booster.predict(self._matrix(X), raw_score=True, num_threads=self._threads)
        return numbers(f"The {self.kind}'s output", scores, len(X))

    def contributions(self, X: pd.DataFrame) -> Floats | None:
        if "is_linear=1" in self._booster.model_to_string(1):
            return None
        matrix = self._matrix(X)
        return self._booster.predict(matrix, pred_contrib=True, num_threads=self._threads)[:, :-1]

    def split_gains(self) -> Floats:
        return self._booster.feature_importance("gain")

    def columns(self, X: pd.DataFrame) -> list[str]:
        spelled = {str(name).replace(" ", "_"): str(name) for name in X.columns}
        return [name if name in X else spelled.get(name, name) for name in super().columns(X)]

    def _matrix(self, X: pd.DataFrame) -> np.ndarray:
        schema = self.schema
        if schema.named:
            schema = replace(schema, names=tuple(self.columns(X)))
        if self._labels:
            places = _categorical(schema, X)
            if len(places) == len(self._labels):
                schema = replace(schema, categories=dict(zip(places, self._labels, strict=True)))
            elif not schema.categories:
                raise InputError(
                    f"The LightGBM model was trained on {len(self._labels)} categorical columns, "
                    f"but the data has {len(places)}. Give the same ones the dtype 'category'."
                )
        return schema.encode(X)


class XGBoostPredictor(Predictor):
    """An `xgboost.Booster`, or an estimator that holds one."""

    kind = "XGBoost model"
    schema: Schema

    def __init__(self, model: Any) -> None:
        wrapped = hasattr(model, "fit")
        booster = _booster_of(model, "get_booster")() if wrapped else model
        self._missing = model.missing if wrapped else np.nan
        # An estimator stops at its best round, as its own predict does. A booster does not.
        best = booster.attr("best_iteration") if wrapped or booster.attr("scikit_learn") else None
        self._booster, self._rounds = booster, (0, 0 if best is None else int(best) + 1)
        self._types = booster.feature_types or []
        stored = []
        if "c" in self._types and hasattr(booster, "get_categories"):
            found = booster.get_categories(export_to_arrow=True)
            stored = [] if found.empty() else [labels for _, labels in found.to_arrow()]
        categories = {i: tuple(one.to_pylist()) for i, one in enumerate(stored) if one is not None}
        names = booster.feature_names or [f"f{place}" for place in range(booster.num_features())]
        self.schema = Schema(tuple(names), categories, named=bool(booster.feature_names))

    def predict(self, X: pd.DataFrame) -> Floats:
        return numbers(f"The {self.kind}'s output", self._run(X, output_margin=True), len(X))

    def contributions(self, X: pd.DataFrame) -> Floats:
        return self._run(X, pred_contribs=True)[:, :-1].astype(float)

    def split_gains(self) -> Floats:
        gains = self._booster.get_score(importance_type="total_gain")
        return np.array([gains.get(name, 0.0) for name in self.schema.names])

    def _run(self, X: pd.DataFrame, **options: bool) -> np.ndarray:
        import xgboost

        if "c" in self._types and not self.schema.categories and _categorical(self.schema, X):
            raise InputError(
                "The XGBoost model does not record the labels of its categories (XGBoost "
                "does from 3.1). Give their codes as numbers, or give a function of X."
            )
        rows = xgboost.DMatrix(
            self.schema.encode(X),
            missing=self._missing,
            feature_names=self._booster.feature_names,
            feature_types=self._types or None,
            enable_categorical=True,
        )
        return self._booster.predict(rows, iteration_range=self._rounds, **options)


def load_lightgbm(path: Path, threads: int) -> LightGBMPredictor:
    """From the text that `Booster.save_model` writes."""
    import lightgbm

    try:
        text = path.read_text(encoding="utf-8")
        if "end of trees" not in text:
            raise ValueError("it is cut short")
        # With sizes that no longer fit, as after a change of line ends, LightGBM aborts.
        booster = lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))
    except (ValueError, lightgbm.basic.LightGBMError) as error:
        raise InputError(f"{path} is a damaged LightGBM model: {error}. Save it again.") from None
    return LightGBMPredictor(booster, threads)


def load_xgboost(path: Path) -> XGBoostPredictor:
    """From the JSON or UBJSON that `save_model` writes."""
    try:
        import xgboost
    except ImportError:
        raise InputError(f"{path} is an XGBoost model. To read it: pip install xgboost") from None
    try:
        return XGBoostPredictor(xgboost.Booster(model_file=bytearray(path.read_bytes())))
    except ValueError:
        raise InputError(f"{path} is a damaged XGBoost model. Save it again.") from None


def _categorical(schema: Schema, X: pd.DataFrame) -> list[int]:
    """The features of `schema` that hold categories in `X`."""
    return list(Schema.of(schema.select(X) if schema.named else X).categories)


def _booster_of(estimator: Any, name: str) -> Any:
    if not estimator.__sklearn_is_fitted__():
        raise InputError(f"This {type(estimator).__name__} is not fitted. Call fit first.")
    return getattr(estimator, name)
