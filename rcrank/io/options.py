"""What a caller can say about a data file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rcrank.data.features import Schema
from rcrank.data.reading import Reading
from rcrank.errors import InputError, suggest
from rcrank.io.roles import ROLES
from rcrank.io.tables import Column

_LISTS = ("features", "drop", "keep", "categorical", "extra")
_SPELLING = ("time_format", "decimal", "encoding")


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `read` and `read_splits`; see `read`."""

    roles: dict[str, Column] = field(default_factory=dict)
    spelling: dict[str, str] = field(default_factory=dict)
    features: Sequence[Column] = ()
    drop: Sequence[Column] = ()
    keep: Sequence[Column] = ()
    categorical: Sequence[Column] = ()
    extra: Sequence[Column] = ()
    position_base: int | None = None
    schema: Schema | None = None
    reading: Reading | None = None
    need_labels: bool = True
    need_features: bool = True
    on_read: Callable[[str, Reading], None] | None = None
    n_jobs: int | None = None

    @property
    def top_position(self) -> int | None:
        recalled = self.reading.position_base if self.reading else None
        return recalled if self.position_base is None else self.position_base

    @classmethod
    def of(cls, given: dict[str, Any]) -> ReadOptions:
        known = [*ROLES, *_SPELLING, *list(cls.__annotations__)[2:]]
        for name in given.keys() - set(known):
            raise InputError(f"{name!r} is not an option for reading. {suggest(name, known)}")
        options = {name: value for name, value in given.items() if value is not None}
        if options.get("position_base", 0) not in (0, 1):
            raise InputError("position_base is the number of the top position: give 0 or 1.")
        for name in options.keys() & _LISTS:
            options[name] = (one,) if isinstance(one := options[name], Column) else tuple(one)
        if options.get("encoding") == "utf-8":
            del options["encoding"]
        if "schema" in options and not options["schema"].named:
            del options["schema"]
        roles, spelling = (
            {n: options.pop(n) for n in ns if n in options} for ns in (ROLES, _SPELLING)
        )
        return cls(roles, spelling, **options)
