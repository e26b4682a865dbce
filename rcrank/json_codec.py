"""Python values as strict JSON, and back. Every file that rcrank reads again is spelled this way.

JSON has no NaN, no infinity and no key that is not text. They become `{"$float": "nan"}` and
`{"$pairs": [[key, value], ...]}`. Numpy values become Python's, and any sequence a list.
"""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rcrank.files import PathLike, atomic_file


def to_json(value: Any) -> Any:
    """`value` in the types that strict JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key not in ("$float", "$pairs") for key in value):
            return {key: to_json(inner) for key, inner in value.items()}
        return {"$pairs": to_json(value.items())}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [to_json(inner) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    return value


def from_json(value: Any) -> Any:
    """Undo `to_json`."""
    match value:
        case list():
            return [from_json(inner) for inner in value]
        case {"$float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"$pairs": pairs}:
            return dict(from_json(pairs))
        case dict():
            return {key: from_json(inner) for key, inner in value.items()}
    return value


def write_json(path: PathLike, value: Any) -> None:
    """Write `value` as indented UTF-8, whole or not at all."""
    text = json.dumps(to_json(value), indent=2, ensure_ascii=False) + "\n"
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def read_json(path: PathLike) -> Any:
    """Read what `write_json` wrote. Raises OSError, or ValueError if the file is not JSON."""
    return from_json(json.loads(Path(path).read_bytes()))
