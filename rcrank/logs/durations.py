"""Spans of time, as users type them: 90s, 15 min, 1h30m, 7d."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta
from numbers import Real

import numpy as np
import pandas as pd

from rcrank.errors import InputError

Duration = str | float | timedelta | np.timedelta64

_UNITS = {
    "ms|millis|milliseconds?": 0.001,
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86_400,
    "w|weeks?": 7 * 86_400,
}
_PART = rf"\s*(\d+\.?\d*|\.\d+)\s*({'|'.join(_UNITS)})(?![a-z])\s*"


def to_duration(span: Duration, name: str, unit: float = 1) -> float:
    """Seconds. A number counts in `unit` seconds, but text must name its unit."""
    seconds = math.nan
    if isinstance(span, timedelta | np.timedelta64):
        seconds = pd.Timedelta(span).total_seconds()
    elif isinstance(span, Real) and not isinstance(span, bool):
        seconds = float(span) * unit
    elif isinstance(span, str) and span.strip() == "0":
        seconds = 0.0
    elif isinstance(span, str) and _is_spelled(span):
        seconds = sum(
            float(number) * next(size for u, size in _UNITS.items() if re.fullmatch(u, spelled))
            for number, spelled in re.findall(_PART, span.lower())
        )
    if not 0 <= seconds < math.inf:
        raise InputError(
            f"The {name} {span!r} cannot be read. Give a span of time with its unit, such as "
            "30s, 15min, 1h or 2d."
        )
    return seconds


def to_windows(spans: Sequence[Duration]) -> list[float]:
    """Seconds, in order. A number is days."""
    listed = spans.split(",") if isinstance(spans, str) else spans
    windows = sorted({to_duration(span, "window", 86_400) for span in listed})
    if 0 in windows:
        raise InputError("Each window must be above 0. Give spans such as 1h or 7d.")
    return windows


def spell_span(seconds: float) -> str:
    """In the largest unit that gives a whole number."""
    units = {"d": 86_400, "h": 3600, "min": 60}
    unit = next((unit for unit, size in units.items() if seconds and not seconds % size), "s")
    return f"{seconds / units.get(unit, 1):g}{unit}"


def _is_spelled(span: str) -> bool:
    """1M is not, as it may be meant as a month."""
    return bool(re.fullmatch(f"({_PART})+", span.lower())) and not re.search(r"\d\s*M\b", span)
