"""Turn any table of features into the matrix that a model expects."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rcrank.errors import InputError, suggest


def as_frame(X: Any) -> pd.DataFrame:
    """A pandas view of a frame, array or sparse matrix. Bare columns are named x0, x1, ..."""
    table = _native(X)
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(table, columns=[f"x{i}" for i in range(table.shape[1])], copy=False)


@dataclass(frozen=True)
class Schema:
    """The features that a model was trained on.

    `categories` maps a feature's position to its labels; a label's code is its index.
    `named` is False where the names were made up for a bare array.
    """

    names: tuple[str, ...]
    categories: dict[int, tuple[Any, ...]] = field(default_factory=dict)
    named: bool = True

    @classmethod
    def of(cls, X: Any) -> "Schema":
        table = _native(X)
        frame = as_frame(table)
        names = _unique_names(frame)
        if not names:
            raise InputError("X has no feature columns. Give at least one.")
        categories = {
            position: _labels(frame.iloc[:, position], names[position])
            for position, dtype in enumerate(frame.dtypes)
            if not pd.api.types.is_numeric_dtype(dtype) and _is_categorical(frame.iloc[:, position])
        }
        return cls(names, categories, named=table is frame)

    def positions(self, features: Any, role: str = "exposure") -> tuple[int, ...]:
        """The positions of features given by name or by 0-based position."""
        several = isinstance(features, Iterable) and not isinstance(features, str)
        found = (self._position(one, role) for one in (features if several else [features]))
        return tuple(dict.fromkeys(found))

    def select(self, frame: pd.DataFrame) -> pd.DataFrame:
        """These features of `frame`, in order. One that a LETOR file never mentions is 0."""
        if frame.columns.equals(self._index):
            return frame
        frame = frame.set_axis(_unique_names(frame), axis=1)
        missing = self._index.difference(frame.columns, sort=False).tolist()
        if frame.attrs.get("omitted_is_zero"):
            missing = [name for name in missing if not re.fullmatch(r"f\d+", name)]
        if missing:
            raise InputError(
                f"The data lacks {len(missing)} of the model's features: "
                f"{', '.join(map(repr, missing[:8]))}. Columns are matched by name; add or "
                "rename them."
            )
        return frame.reindex(columns=self._index, fill_value=0.0)

    def encode(self, X: Any) -> np.ndarray:
        """A float32 or float64 matrix in this schema's order. It may be X's own memory."""
        table = _native(X)
        if isinstance(table, pd.DataFrame) and self.named:
            table = self.select(table)
        elif table.shape[1] != len(self.names):
            raise InputError(
                f"X has {table.shape[1]} columns, but the model was trained on "
                f"{len(self.names)}. Give the same features in the same order."
            )
        if isinstance(table, np.ndarray):
            if table.dtype.kind in "biuf":
                # Numbers in a bare array are category codes, as in LightGBM.
                return table if table.dtype in (np.float32, np.float64) else table.astype(float)
            table = as_frame(table)
        dtypes = set(table.dtypes)
        if not self.categories and dtypes in ({np.dtype("f4")}, {np.dtype("f8")}):
            return table.to_numpy()
        narrow = all(
            position in self.categories or dtype in (np.float32, np.bool_)
            for position, dtype in enumerate(table.dtypes)
        )
        matrix = np.empty(table.shape, np.float32 if narrow else np.float64, order="F")
        for position, (_, column) in enumerate(table.items()):
            matrix[:, position] = self._numbers(position, column)
        return matrix

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names)

    @cached_property
    def _label_indexes(self) -> dict[int, pd.Index]:
        return {position: pd.Index(labels) for position, labels in self.categories.items()}

    def _position(self, feature: Any, role: str) -> int:
        if isinstance(feature, Integral) and not isinstance(feature, bool):
            if not 0 <= int(feature) < len(self.names):
                raise InputError(
                    f"{role} position {feature} is out of range: there are {len(self.names)} "
                    f"columns, and positions count from 0 to {len(self.names) - 1}. "
                    f"Names work too, such as {self.names[-1]!r} for the last."
                )
            return int(feature)
        if feature not in self.names:
            remedy = suggest(feature, self.names)
            if not self.named:
                remedy = "X has no column names: give 0-based positions, or pass a DataFrame."
            raise InputError(f"{role} feature {feature!r} is not a column of X. {remedy}")
        return self.names.index(feature)

    def _numbers(self, position: int, column: pd.Series) -> np.ndarray:
        if position in self.categories:
            return self._codes(position, column)
        try:
            if column.dtype.kind in "mMc":
                raise TypeError(f"its type is {column.dtype}")
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Feature {self.names[position]!r} must hold numbers ({error}). "
                "Convert it, or drop it."
            ) from None

    def _codes(self, position: int, column: pd.Series) -> np.ndarray:
        known = self._label_indexes[position]
        codes, labels = _factorize(column)
        places = known.get_indexer(labels)
        if len(labels) and (places < 0).all():
            # A file can spell as text what training held as numbers, and the reverse.
            if pd.api.types.is_numeric_dtype(known):
                places = known.get_indexer(pd.to_numeric(labels, errors="coerce"))
            elif (spelled := known.astype(str)).is_unique:
                places = spelled.get_indexer(labels.astype(str))
        return np.append(np.where(places < 0, np.nan, places), np.nan)[codes]


def _native(X: Any) -> pd.DataFrame | np.ndarray:
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "to_pandas"):  # Polars and Arrow
        X = X.to_pandas()
        if isinstance(X, pd.DataFrame):
            return X
    try:
        array = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
    except ValueError:
        raise InputError("The rows of X differ in length. Give each the same features.") from None
    if array.ndim != 2:
        raise InputError(
            f"X must be a table with one row per candidate; got {type(X).__name__} of shape "
            f"{array.shape}. For a single row, pass [row]."
        )
    return array


def _unique_names(frame: pd.DataFrame) -> tuple[str, ...]:
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        raise InputError(f"Column {names[names.duplicated()][0]!r} appears twice. Rename one.")
    return tuple(names)


def _is_categorical(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    return pd.api.types.infer_dtype(column) == "string"


def _factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes (-1 where missing) and labels that JSON can hold."""
    values = column.array if isinstance(column.dtype, pd.CategoricalDtype) else None
    if values is None:
        values = pd.Categorical(column)
    labels = values.categories
    if labels.inferred_type not in ("string", "integer", "floating", "boolean"):
        labels = labels.astype(str)
    return values.codes, labels


def _labels(column: pd.Series, name: str) -> tuple[Any, ...]:
    labels = _factorize(column)[1]
    if labels.has_duplicates:
        raise InputError(f"Feature {name!r} mixes text and numbers. Convert it to one type.")
    return tuple(labels.tolist())
