"""Which rows have no history."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rcrank.data.ranking_data import Mask


@dataclass(frozen=True)
class ColdRule:
    """Holds for a row when each of `features` has its entry of `values`; NaN matches NaN.

    A float32 matrix is compared with the value as float32 holds it, so 0.1 is 0.1 in both widths.
    A rule with no features holds for no row.
    """

    features: tuple[int, ...] = ()
    values: tuple[float, ...] = ()

    def holds(self, matrix: np.ndarray) -> Mask:
        cold = np.full(len(matrix), bool(self.features))
        for feature, value in zip(self.features, self.values, strict=True):
            column = matrix[:, feature]
            cold &= np.isnan(column) if np.isnan(value) else column == float(value)
        return cold

    def impose(self, matrix: np.ndarray, rows: np.ndarray | slice = slice(None)) -> None:
        """Erase the history of these rows, in place."""
        for feature, value in zip(self.features, self.values, strict=True):
            matrix[rows, feature] = value

    def describe(self, names: Sequence[str]) -> str:
        held = ["missing" if np.isnan(value) else format(value, "g") for value in self.values]
        named = [names[feature] for feature in self.features]
        if len(named) > 2 and len(set(held)) == 1:
            return f"{', '.join(named[:-1])} and {named[-1]} are all {held[0]}"
        return " and ".join(f"{name} is {value}" for name, value in zip(named, held, strict=True))
