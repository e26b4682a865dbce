"""How rcrank refuses input, and what it warns of."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A refusal of the user's input. The message gives the place, the cause and the remedy."""


class WorkerLostError(ConnectionError):
    """A cluster worker died or failed, and the work cannot go on without it."""


class RcrankWarning(UserWarning):
    """The base of rcrank's warnings, so that one filter covers them all."""


class DataWarning(RcrankWarning):
    """The data was read, but something in it was left out or looks unintended."""


class TrainingWarning(RcrankWarning):
    """A model was fitted, but a setting had no effect or little could be learned."""


def suggest(wrong: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = [str(name) for name in known]
    by_folded = {name.casefold(): name for name in names}
    if close := difflib.get_close_matches(str(wrong).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    whole: bool = False,
    above: bool = False,
) -> None:
    """Refuse a setting that is not a finite number in [low, high], or (low, high] if `above`."""
    numeric: bool = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if numeric and math.isfinite(value) and low <= value <= high and not (above and value == low):
        return
    bounds = [f" {'above' if above else 'at least'} {low:.10g}"] if low > -math.inf else []
    bounds += [f" at most {high:.10g}"] if high < math.inf else []
    kind = "a whole number" if whole else "a finite number"
    raise InputError(
        f"{name} must be {kind}{',' * bool(bounds)}{' and'.join(bounds)}; got {value!r}."
    )


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a setting that is none of `choices`."""
    known = list(choices)
    if not isinstance(value, str) or value not in known:
        raise InputError(f"{name} must be one of {', '.join(known)}; got {value!r}.")
