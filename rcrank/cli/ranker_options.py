"""The options that describe a ranker. One that is not given keeps the preset's or its default."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from rcrank.cli.data_options import column_list
from rcrank.errors import InputError, check_choice, suggest
from rcrank.parameters import PARAMETERS, TDRO_PARAMETERS, Parameter
from rcrank.presets import PRESETS

# NAME=VALUE, or several: no comparison, and no "and" or "or".
_PAIRS = re.compile(r"(?!.*(?:[<>!]|==|\s(?:and|or)\s)).+=.+", re.IGNORECASE)
_METAVARS = {
    "exposure": "COLS", "cold_value": "VALUE", "cold_when": "RULE", "curriculum_depth": "M",
    "group_by": "COL",
}  # fmt: skip
# Studies set these themselves.
_ONE_MODEL = ("curriculum_depth", "cold_boost", "early_stopping_rounds")


def _options[T: type](parameters: Iterable[Parameter]) -> Callable[[T], T]:
    """Make a class a dataclass of options, with one more field for each of `parameters`."""

    def extend(group: T) -> T:
        for one in filter(lambda one: one.flag, parameters):
            kind: Any = one.kind or (list[str] if one.panel == "New items" else str)
            flag = f"{one.flag}/--no-{one.flag[2:]}" if kind is bool else one.flag
            shown = one.default_text.replace("None", "") or False
            option = typer.Option(
                flag,
                help=one.help,
                metavar=_METAVARS.get(one.name),
                rich_help_panel=one.panel,
                show_default=shown,
            )
            group.__annotations__[one.name] = Annotated[kind | None, option]
            setattr(group, one.name, None)
        dataclass(frozen=True)(group)
        return group

    return extend


def _shared(*panels: str) -> list[Parameter]:
    return [
        p for p in PARAMETERS if p.panel in panels and p.name not in (*_ONE_MODEL, "reweighting")
    ]


@_options(_shared("New items", "Trees"))
class TreeOptions:
    """What all the models of a command share."""

    preset: Annotated[
        str | None, typer.Option(help="mslr: the paper's set-up.", rich_help_panel="New items")
    ] = None
    param: Annotated[
        list[str] | None,
        typer.Option(
            help="Any other parameter, such as max_depth=6.",
            metavar="NAME=VALUE",
            rich_help_panel="Trees",
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.preset is not None:
            check_choice("--preset", self.preset, PRESETS)

    def settings(self, features: tuple[str, ...]) -> dict[str, Any]:
        """The ranker's parameters, for data with these features."""
        from rcrank.data.rule_text import is_rule

        given = _given(self)
        if names := column_list(given.get("exposure"), features):
            given["exposure"] = [feature_named(name, features, "--exposure") for name in names]
        if values := given.get("cold_value"):
            whole = len(values) == 1 and "=" not in values[0]
            given["cold_value"] = (
                _value(values[0]) if whole else _by_feature(values, features, "--cold-value")
            )
        when = given.get("cold_when", ())
        if any(is_rule(one, features) and not _PAIRS.fullmatch(one) for one in when):
            given["cold_when"] = list(when)
        elif any("=" in one and one not in features for one in when):
            given["cold_when"] = _by_feature(when, features, "--cold-when")
        elif names := column_list(when, features):
            given["cold_when"] = [feature_named(name, features, "--cold-when") for name in names]
        preset = dict(PRESETS.get(given.pop("preset", ""), {}))
        if "exposure" in given and not set(preset.get("cold_when", ())) <= set(given["exposure"]):
            del preset["cold_when"]
        return preset | dict(_pair(one, "--param") for one in given.pop("param", ())) | given


@_options(_shared("Method"))
class MethodOptions:
    """How new items are helped, besides the depth."""

    def settings(self) -> dict[str, Any]:
        return _given(self)


@_options(p for p in PARAMETERS if p.name in _ONE_MODEL)
class OneModelOptions:
    """What only a single fit takes."""

    def settings(self) -> dict[str, Any]:
        return {
            n: parse_depth(v) if n == "curriculum_depth" else v for n, v in _given(self).items()
        }


@_options(TDRO_PARAMETERS)
class TdroOptions:
    """Giving any of these turns TDRO on."""

    tdro: Annotated[
        bool, typer.Option("--tdro", help="Reweight item groups.", rich_help_panel="TDRO")
    ] = False

    def settings(self, features: tuple[str, ...], earlier: Any = None) -> dict[str, Any]:
        """The options that are given change an `earlier` TDRO, if there is one."""
        from rcrank.training import TDRO

        given = _given(self)
        if "group_by" in given:
            given["group_by"] = feature_named(given["group_by"], features, "--group-by")
        if not (given.pop("tdro") or given):
            return {}
        return {"reweighting": (earlier or TDRO()).set_params(**given)}


def feature_named(name: str, features: tuple[str, ...], option: str) -> str:
    """The feature with this name, in any case and spacing, or with this LETOR id."""
    from rcrank.io.tables import name_key

    for spelling in (name, f"f{name}" if name.isdecimal() else name):
        alike = [feature for feature in features if name_key(feature) == name_key(spelling)]
        if spelling in features or len(alike) == 1:
            return spelling if spelling in features else alike[0]
    remedy = suggest(name, features)
    if name.isdecimal():
        remedy = f"A number means a LETOR id; the features go from {features[0]} to {features[-1]}."
    raise InputError(f"{option} names {name!r}, which is not a feature of the data. {remedy}")


def parse_depth(text: str) -> int | float:
    """A count of trees, or a share of them such as 0.25 or 25%."""
    try:
        if text.strip().endswith("%"):
            return float(text.strip()[:-1]) / 100
        return float(text) if "." in text else int(text)
    except ValueError:
        raise InputError(
            f"The depth {text!r} is not a number. Give a count of trees such as 500, or a share "
            "such as 0.25."
        ) from None


def _given(options: Any) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value is not None}


def _by_feature(given: list[str], features: tuple[str, ...], option: str) -> dict[str, Any]:
    parts = [part for one in given for part in (one.split(",") if one.count("=") > 1 else [one])]
    pairs = (_pair(part, option) for part in parts)
    return {feature_named(name, features, option): value for name, value in pairs}


def _pair(text: str, option: str) -> tuple[str, Any]:
    name, _, value = text.rpartition("=")
    if not name:
        raise InputError(f"{option} takes NAME=VALUE; got {text!r}.")
    return name.strip(), _value(value)


def _value(text: str) -> Any:
    for parse in (int, float, lambda spelled: json.loads(spelled.lower())):
        try:
            return parse(text)
        except ValueError:
            continue
    return text.strip()
