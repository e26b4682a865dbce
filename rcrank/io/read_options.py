"""What a caller can say about a data file."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from rcrank.data.features import Schema
from rcrank.errors import InputError, suggest
from rcrank.io.tables import Column


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `read` and `read_splits`; see `read`."""

    label: Column | None = None
    qid: Column | None = None
    item: Column | None = None
    user: Column | None = None
    time: Column | None = None
    position: Column | None = None
    propensity: Column | None = None
    weight: Column | None = None
    features: Sequence[Column] = ()
    drop: Sequence[Column] = ()
    keep: Sequence[Column] = ()
    categorical: Sequence[Column] = ()
    schema: Schema | None = None
    need_labels: bool = True
    time_format: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    n_jobs: int | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> "ReadOptions":
        known = [field.name for field in fields(cls)]
        options = {}
        for name, value in given.items():
            if name not in known:
                raise InputError(f"{name!r} is not an option for reading. {suggest(name, known)}")
            if value is not None and name in ("features", "drop", "keep", "categorical"):
                value = (value,) if isinstance(value, Column) else tuple(value)
            if value is not None:
                options[name] = value
        return cls(**options)
