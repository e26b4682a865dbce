"""Options that several commands share, declared once as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what --out holds.")]
Jobs = Annotated[int | None, typer.Option(help="Threads to use.", show_default="every core")]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter, and hand `command` the dataclass."""
    own = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
        else:
            own.append(parameter)
    spread = [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    @wraps(command)
    def gather(**given: Any) -> None:
        made = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **made)

    flat = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in (*own, *spread)]
    vars(gather)["__signature__"] = inspect.Signature(flat)
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather
