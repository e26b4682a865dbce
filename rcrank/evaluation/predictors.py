"""One face for every kind of `model` that a user can bring."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema, as_frame
from rcrank.data.queries import numbers
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.errors import InputError, suggest
from rcrank.evaluation.fitted import Fitted
from rcrank.evaluation.views import score_hidden
from rcrank.model.model import Model
from rcrank.model.shap import shap_values


class Predictor:
    """Scores rows, and tells what else it can of the model.

    Attributes
    ----------
    kind : such as "LightGBM model", for reports.
    schema : the features that it reads, where it says.
    fitted : the rcrank model, if it is one.
    column : the column that holds its scores, if that is all it is.
    rescores : whether it can score rows that were changed. Given scores cannot.
    """

    kind = "function"
    schema: Schema | None = None
    fitted: Fitted | None = None
    column: str | None = None
    rescores = True

    def __init__(self, function: Callable[[pd.DataFrame], ArrayLike]) -> None:
        self._function = function

    def predict(self, X: pd.DataFrame) -> Floats:
        """One finite score for each row of `X`."""
        return numbers(f"The {self.kind}'s output", self._function(X.copy(deep=False)), len(X))

    def rows(self, data: RankingData) -> pd.DataFrame:
        """The table that it reads. A model that names its features may find some in `extra`."""
        named = self.schema is not None and self.schema.named
        return all_columns(data) if named and data.extra is not None else features(data)

    def score(self, data: RankingData) -> Floats:
        """One finite score for each row of `data`."""
        return self.predict(self.rows(data))

    def score_hidden(self, data: RankingData, erased: Mapping[str, Any]) -> Floats | None:
        """The scores when each feature of `erased` holds that value, or None if there are none."""
        X = self.rows(data).copy(deep=False)
        for name in X.columns[X.columns.astype(str).isin(erased)]:
            value, dtype = erased[str(name)], X[name].dtype
            kept = not pd.isna(value) or isinstance(dtype, pd.CategoricalDtype)
            exact = kept and not (dtype.kind in "biu" and value % 1)
            X[name] = pd.Series(value, X.index, dtype if exact else None)
        return self.predict(X) if erased else None

    def contributions(self, X: pd.DataFrame) -> Floats | None:
        """SHAP values of shape (rows, features of `schema`), if the model gives them."""
        return None

    def split_gains(self) -> Floats | None:
        """The total split gain of each feature of `schema`, if the model has trees."""
        return None

    def columns(self, X: pd.DataFrame) -> list[str]:
        """What `X` calls each feature of `schema`."""
        named = self.schema is not None and self.schema.named
        return list(map(str, self.schema.names if self.schema and named else X.columns))


class GivenScores(Predictor):
    """An array of scores, or the name of the column that holds them."""

    kind, rescores = "column of scores", False

    def __init__(self, scores: Any) -> None:
        self.column = scores if isinstance(scores, str) else None
        self._scores = scores

    def score(self, data: RankingData) -> Floats:
        features(data)
        if self.column is None:
            return numbers("The array of scores", self._scores, len(data))
        role = "The model is no file, and"
        return numbers(f"The score {self.column!r}", column_of(data, self.column, role), len(data))

    def score_hidden(self, data: RankingData, erased: Mapping[str, Any]) -> None:
        return None


class RcrankPredictor(Predictor):
    """A `CurriculumRanker`, or its file."""

    kind = "rcrank model"
    schema: Schema
    fitted: Fitted

    def __init__(self, own: Fitted) -> None:
        self.fitted, self.schema = own, own.model.schema

    def predict(self, X: pd.DataFrame, stage: str = "full") -> Floats:
        return self.fitted.model.score(self.schema.encode(X), stage, self.fitted.threads)

    def score_hidden(self, data: RankingData, erased: Mapping[str, Any]) -> Floats:
        X, categories = self.rows(data), self.schema.categories
        values = {}
        for place, name in enumerate(self.columns(X)):
            if name in erased and place in categories:
                labels = categories[place]
                values[place] = labels.index(erased[name]) if erased[name] in labels else np.nan
            elif name in erased:
                values[place] = erased[name]
        score = partial(self.fitted.model.score, threads=self.fitted.threads)
        rule = ColdRule(tuple(values), tuple(values.values()))
        return score_hidden(score, self.schema.encode(X), rule)

    def contributions(self, X: pd.DataFrame) -> Floats:
        trees = self.fitted.model.as_trees()
        return shap_values(trees, self.schema.encode(X), threads=self.fitted.threads)

    def split_gains(self) -> Floats:
        return split_gains(self.fitted.model)


def split_gains(model: Model) -> Floats:
    """The total split gain of each feature."""
    gains = np.zeros(len(model.schema.names))
    for tree in (*model.base, *model.content, *model.history):
        np.add.at(gains, tree.split_feature, tree.split_gain)
    return gains


def features(data: RankingData) -> pd.DataFrame:
    """The features of `data` as a frame, with one row for each label."""
    if not isinstance(data, RankingData):
        raise InputError(
            f"data must be a RankingData; got {type(data).__name__}. Use rcrank.read(path), or "
            "rcrank.RankingData(X, y, qid)."
        )
    X = as_frame(data.X)
    if len(X) != len(data):
        raise InputError(f"X has {len(X)} rows, but there are {len(data)} labels. Match them.")
    return X


def all_columns(data: RankingData) -> pd.DataFrame:
    """The features of `data`, and then its extra columns."""
    X = features(data).rename(columns=str).reset_index(drop=True)
    if data.extra is None:
        return X
    others = data.extra.drop(columns=X.columns, errors="ignore").reset_index(drop=True)
    return X.join(others).rename_axis(columns=X.columns.name)


def column_of(data: RankingData, name: str, role: str) -> pd.Series:
    """A feature or an extra column. `role` opens the message if there is none."""
    table = all_columns(data)
    if name not in table:
        raise InputError(
            f"{role} {name!r} is not a column of the data. {suggest(name, table.columns)} To "
            f"bring along a column that is no feature, use rcrank.read(path, extra=[{name!r}])."
        )
    return table[name]
