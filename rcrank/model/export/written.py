"""What a format's writer hands back."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rcrank.model.tree import float32_thresholds


class Written(NamedTuple):
    """`threshold_used` maps each threshold to the largest float32 that the engine sends left.

    `beside` holds any further files.
    """

    content: bytes
    nodes: int
    names: Sequence[str]
    notes: Sequence[str] = ()
    threshold_used: Callable[[np.ndarray], np.ndarray] = float32_thresholds
    beside: Mapping[Path, bytes] = {}


def json_bytes(document: Any, indent: int | None = None) -> bytes:
    # XGBoost does not decode \u escapes, so names stay in UTF-8 wherever it can hold them.
    text = json.dumps(
        document, separators=(",", ":"), indent=indent, ensure_ascii=False, allow_nan=False
    )
    return text.encode(errors="backslashreplace")


def short(value: float) -> float:
    """Nine digits: all that it takes to name a float32."""
    return float(f"{value:.9g}")
