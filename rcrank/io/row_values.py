"""Labels, positions, propensities and weights from a file's columns, refused by line."""

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats
from rcrank.io.cells import refuse, to_numbers


def to_labels(column: pd.Series) -> Floats:
    return _at_least_zero(column, "Give every row a grade, with 0 for not relevant.")


def to_weights(column: pd.Series) -> Floats:
    return _at_least_zero(column, "Use 1 for an ordinary row.")


def to_positions(column: pd.Series) -> Floats:
    """Positions with 1 at the top, whether the file counts from 0 or from 1."""
    positions = _at_least_zero(column, "Give the place at which the row was shown.")
    return positions + 1 if positions.min() == 0 else positions


def to_propensities(column: pd.Series) -> Floats:
    chances = to_numbers(column)
    if (bad := ~((chances > 0) & (chances <= 1))).any():
        refuse(column, bad, "but the chance of being seen is above 0 and at most 1. Correct it.")
    return chances


def _at_least_zero(column: pd.Series, remedy: str) -> Floats:
    numbers = np.array(to_numbers(column))
    if (bad := ~(np.isfinite(numbers) & (numbers >= 0))).any():
        refuse(column, bad, f"but must be a number, 0 or more. {remedy}")
    return numbers
