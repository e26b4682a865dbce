"""The ranker's parameters as strict JSON, and back."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rcrank.training.tdro import TDRO


def to_json(value: Any) -> Any:
    """What JSON lacks (NaN, keys that are not text, TDRO) becomes an object with one tag."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, TDRO):
        return {"tdro": {name: to_json(v) for name, v in value.get_params().items()}}
    if isinstance(value, Mapping):
        return {"pairs": [to_json(pair) for pair in value.items()]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [to_json(entry) for entry in value]
    return value


def from_json(value: Any) -> Any:
    match value:
        case {"tdro": parameters}:
            return TDRO(**parameters)
        case {"pairs": pairs}:
            return dict(from_json(pairs))
        case {"float": text}:
            return float(text)
        case list():
            return [from_json(entry) for entry in value]
    return value
