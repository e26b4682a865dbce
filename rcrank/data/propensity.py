"""Weights that undo position bias in clicks."""

from typing import Any

import numpy as np

from rcrank.data.queries import numbers
from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError, check_number

DEFAULT_DECAY = 1.0
DEFAULT_CLIP = 0.01


def examination(position: np.ndarray, decay: float) -> Floats:
    """The chance that a row at this position is looked at: position^-decay, 1 being the top."""
    return position ** -float(decay)


def inverse_propensity(
    position: Any, propensity: Any, *, decay: float = DEFAULT_DECAY, clip: float = DEFAULT_CLIP
) -> Floats | None:
    """Each row's weight, 1 / max(propensity, clip), or None if neither column is given.

    Given propensities win; without them the propensity is position^-decay. `clip` is the least
    propensity that is believed, so no weight is over 1 / clip.
    """
    check_number("position_decay", decay, 0)
    check_number("propensity_clip", clip, 0, 1, above=True)
    if propensity is not None:
        chance = numbers("propensity", propensity, len(np.atleast_1d(propensity)))
        _refuse(
            "propensity",
            chance,
            (chance <= 0) | (chance > 1),
            "above 0 and at most 1. Give the chance that the row was looked at, not its inverse "
            "or a percentage, and drop the rows that were never shown.",
        )
    elif position is not None:
        place = numbers("position", position, len(np.atleast_1d(position)))
        _refuse(
            "position",
            place,
            place < 1,
            "1 or more: 1 is the top. Add 1 to positions that count from 0, and drop the rows "
            "that were never shown.",
        )
        chance = examination(place, decay)
    else:
        return None
    return 1 / np.maximum(chance, clip)


def _refuse(name: str, values: Floats, bad: np.ndarray, rule: str) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(
            f"{name} is {values[row]:g} in row {row} (counting from 0; {bad.sum():,} such rows), "
            f"but must be {rule}"
        )
