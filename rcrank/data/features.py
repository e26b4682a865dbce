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

# The name of the column index of LETOR features, among which an id that is absent means 0.
BY_LETOR_ID = "LETOR id"


def as_frame(X: Any) -> pd.DataFrame:
    """A pandas view of a frame, array or sparse matrix. Bare columns are named x0, x1, ..."""
    table = _native(X)
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(table, columns=[f"x{i}" for i in range(table.shape[1])], copy=False)


@dataclass(frozen=True)
class Schema:
    """The features that a model was trained on.

    Parameters
    ----------
    names : tuple of str
        The features, in order.
    categories : dict
        The labels of each categorical feature, by its position. A label's code is its index.
    named : bool
        False where the names were made up for a bare array.

    Examples
    --------
    >>> schema = Schema.of(pd.DataFrame({"price": [5.0, 7.0], "brand": ["a", "b"]}))
    >>> schema.encode(pd.DataFrame({"brand": ["b", "new"], "price": [1.0, 2.0]})).tolist()
    [[1.0, 1.0], [2.0, nan]]
    """

    names: tuple[str, ...]
    categories: dict[int, tuple[Any, ...]] = field(default_factory=dict)
    named: bool = True

    @classmethod
    def of(cls, X: Any) -> Schema:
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

    def select(self, frame: pd.DataFrame, source: str = "The data") -> pd.DataFrame:
        """These features of `frame`, in order. One that a LETOR file never mentions is 0."""
        if frame.columns.equals(self._index):
            return frame
        if frame.columns.is_unique and frame.columns.name != BY_LETOR_ID:
            places = frame.columns.get_indexer(self._index)
            if places.min() >= 0:
                return frame.take(places, axis=1)
        names = _unique_names(frame)
        present = list(names)
        if frame.columns.name == BY_LETOR_ID and (ids := _letor_ids(names)):
            check_letor_ids(self.names, frame, source)
            present += [f"f{n}" for n in _letor_ids(self.names) if not 0 < n <= max(ids)]
        self.require(present, source)
        return frame.set_axis(names, axis=1).reindex(columns=self._index, fill_value=0.0)

    def require(self, present: Iterable[str], source: str) -> None:
        """Refuse data that does not have all of these features."""
        if missing := self._index.difference(list(present), sort=False).tolist():
            raise InputError(
                f"{source} lacks {len(missing)} of the model's features: "
                f"{', '.join(map(repr, missing[:8]))}. Columns are matched by name; add or "
                "rename them."
            )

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
        dtypes = table.dtypes.tolist()
        numeric = [at for at in range(len(dtypes)) if at not in self.categories]
        kinds = {dtypes[at] for at in numeric}
        width = np.float32 if kinds <= {np.dtype("f4"), np.dtype(bool)} else np.float64
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in kinds)
        if plain and not self.categories:
            return table.to_numpy(width)
        matrix = np.empty(table.shape, width, order="F")
        if plain and table.size < 1_000_000:  # For one query, pandas' cost for each column rules.
            matrix[:, numeric] = table.take(numeric, axis=1).to_numpy(width)
            for position in self.categories:
                matrix[:, position] = self._numbers(position, table.iloc[:, position])
            return matrix
        for position, (_, column) in enumerate(table.items()):
            matrix[:, position] = self._numbers(position, column)
        return matrix

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names)

    @cached_property
    def _label_indexes(self) -> dict[int, pd.Index]:
        return {position: pd.Index(labels) for position, labels in self.categories.items()}

    @cached_property
    def _spellings(self) -> dict[int, dict[str, int]]:
        """Each label's code under its plainest spelling, where no other label shares that."""
        found: dict[int, dict[str, int]] = {position: {} for position in self.categories}
        for position, labels in self.categories.items():
            for code, key in enumerate(map(_spelling, labels)):
                found[position][key] = -1 if key in found[position] else code
        return found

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
            return self.codes(position, column)
        try:
            if column.dtype.kind in "mMc":
                raise TypeError(f"its type is {column.dtype}")
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Feature {self.names[position]!r} must hold numbers ({error}). "
                "Convert it, or drop it."
            ) from None

    def codes(self, position: int, column: pd.Series) -> np.ndarray:
        """The code of each row's label, or NaN where it is missing or was not seen in training."""
        known = self._label_indexes[position]
        codes, labels = _factorize(column)
        places = known.get_indexer(labels)
        if (unknown := places < 0).any():
            # One file may hold as 1234 or 1234.0 what another spells as "01234".
            spelled = self._spellings[position]
            places[unknown] = [spelled.get(_spelling(label), -1) for label in labels[unknown]]
            if known.inferred_type == labels.inferred_type == "string":
                places[unknown & labels.str.match(r"0\d")] = -1  # Zeros are lost, never gained.
        return np.append(np.where(places < 0, np.nan, places), np.nan)[codes]


def check_letor_ids(trained: Iterable[str], frame: pd.DataFrame, source: str) -> None:
    """Refuse LETOR features that count from 0 where training counted from 1, or the reverse."""
    old, new = _letor_ids(trained), _letor_ids(frame.columns)
    if old and new and (0 in new) != (0 in old):
        shifted = max(new) < max(old) if 0 in new else max(new) > max(old)
        if shifted:
            raise InputError(
                f"{source} has feature ids {min(new)} to {max(new)}, but the model was trained on "
                f"{min(old)} to {max(old)}, so they do not line up. Number the features as in "
                "training (scikit-learn writes them from 0 unless zero_based=False)."
            )


def _letor_ids(names: Iterable[str]) -> list[int]:
    return [int(name[1:]) for name in map(str, names) if re.fullmatch(r"f\d+", name)]


def _spelling(label: object) -> str:
    """What 7, 7.0 and "007" have in common, as do True and "true"."""
    text = str(label)
    if text.lower() in ("true", "false"):
        return str(int(text.lower() == "true"))
    number = re.fullmatch(r"(-?)0*(\d+)(?:\.0*|(\.\d*?)0*)?", text)
    return "".join(number.groups("")) if number else text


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
