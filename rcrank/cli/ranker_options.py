"""The options that describe a ranker. One that is not given keeps the preset's or its default."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from rcrank.cli.data_options import column_list
from rcrank.errors import InputError, check_choice, suggest
from rcrank.presets import PRESETS

_ITEMS, _TREES, _METHOD, _TDRO = "New items", "Trees", "Method", "TDRO"


def _option(panel: str, text: str, default: str = "", *flags: str, **more: Any) -> Any:
    return typer.Option(
        *flags, help=text, rich_help_panel=panel, show_default=default or False, **more
    )


@dataclass(frozen=True)
class TreeOptions:
    """What all the models of a command share. Fields are named as the ranker's parameters."""

    preset: Annotated[str | None, _option(_ITEMS, "mslr: the paper's set-up.")] = None
    exposure: Annotated[
        list[str] | None,
        _option(_ITEMS, "Features from history: names, or ids such as 134-136.", metavar="COLS"),
    ] = None
    cold_value: Annotated[
        list[str] | None,
        _option(_ITEMS, "What they hold with no history: a number, nan, or NAME=VALUE.", "0"),
    ] = None
    cold_when: Annotated[
        list[str] | None,
        _option(_ITEMS, "What makes a row cold: features, or NAME=VALUE.", "all exposure"),
    ] = None
    n_estimators: Annotated[int | None, _option(_TREES, "Trees in all.", "300", "--trees")] = None
    num_leaves: Annotated[int | None, _option(_TREES, "Leaves per tree.", "31", "--leaves")] = None
    learning_rate: Annotated[float | None, _option(_TREES, "Shrinkage.", "0.05")] = None
    subsample: Annotated[float | None, _option(_TREES, "Share of rows per tree.", "1")] = None
    colsample_bytree: Annotated[
        float | None, _option(_TREES, "Share of features per tree.", "1", "--colsample")
    ] = None
    min_child_samples: Annotated[int | None, _option(_TREES, "Least rows per leaf.", "20")] = None
    max_bin: Annotated[int | None, _option(_TREES, "Bins per feature.", "63 to 255")] = None
    gradient_sampling: Annotated[
        float | None, _option(_TREES, "Share of rows, drawn by gradient; 1 is all.", "auto")
    ] = None
    position_decay: Annotated[
        float | None, _option(_TREES, "A row is seen with chance position^-decay.", "1")
    ] = None
    propensity_clip: Annotated[
        float | None, _option(_TREES, "The least propensity that is believed.", "0.01")
    ] = None
    param: Annotated[
        list[str] | None,
        _option(_TREES, "Any other parameter, such as lambda_l2=1.", metavar="NAME=VALUE"),
    ] = None
    random_state: Annotated[int | None, _option(_TREES, "The seed.", "0", "--seed")] = None
    n_jobs: Annotated[int | None, _option(_TREES, "Threads.", "every core", "--jobs")] = None

    def __post_init__(self) -> None:
        if self.preset is not None:
            check_choice("--preset", self.preset, PRESETS)

    def settings(self, features: tuple[str, ...]) -> dict[str, Any]:
        """The ranker's parameters, for data with these features."""
        given = _given(self)
        if self.exposure:
            names = column_list(self.exposure, features)
            given["exposure"] = [feature_named(name, features, "--exposure") for name in names]
        if self.cold_value:
            whole = len(self.cold_value) == 1 and "=" not in self.cold_value[0]
            given["cold_value"] = (
                _value(self.cold_value[0])
                if whole
                else _by_feature(self.cold_value, features, "--cold-value")
            )
        if self.cold_when and any("=" in one and one not in features for one in self.cold_when):
            given["cold_when"] = _by_feature(self.cold_when, features, "--cold-when")
        elif self.cold_when:
            names = column_list(self.cold_when, features)
            given["cold_when"] = [feature_named(name, features, "--cold-when") for name in names]
        preset = dict(PRESETS.get(given.pop("preset", ""), {}))
        if self.exposure and not set(preset.get("cold_when", ())) <= set(given["exposure"]):
            del preset["cold_when"]
        return preset | dict(_pair(one, "--param") for one in given.pop("param", ())) | given


@dataclass(frozen=True)
class MethodOptions:
    """How new items are helped, besides the depth."""

    anchor: Annotated[
        str | None, _option(_METHOD, "gate: rows with no history skip stage 2.", "trees")
    ] = None
    gate_share: Annotated[
        float | None, _option(_METHOD, "Share of stage 1 carried through the gate.", "0")
    ] = None
    content_pace: Annotated[
        float | None, _option(_METHOD, "Factor on stage 1's learning rate.", "1; 2 for the gate")
    ] = None
    exposure_dropout: Annotated[
        float | None, _option(_METHOD, "Share of training rows whose history is erased.", "0")
    ] = None
    cold_weight: Annotated[
        float | None, _option(_METHOD, "Factor on the pairs that cold rows should win.", "1")
    ] = None
    recency_half_life: Annotated[
        float | None, _option(_METHOD, "Halve weights per this share of the time span.")
    ] = None

    def settings(self) -> dict[str, Any]:
        return _given(self)


@dataclass(frozen=True)
class TdroOptions:
    """Giving any of these turns TDRO on."""

    tdro: Annotated[bool, _option(_TDRO, "Reweight item groups.", "", "--tdro")] = False
    n_groups: Annotated[int | None, _option(_TDRO, "K, k-means groups.", "5", "--groups")] = None
    group_by: Annotated[
        str | None, _option(_TDRO, "A feature whose values are the groups.", metavar="COL")
    ] = None
    n_periods: Annotated[int | None, _option(_TDRO, "E, time periods.", "5", "--periods")] = None
    shift_strength: Annotated[
        float | None, _option(_TDRO, "λ. 0 is S-DRO, and needs no time.", "0.3")
    ] = None
    steepness: Annotated[float | None, _option(_TDRO, "p: favour late periods.", "0.2")] = None
    step_size: Annotated[float | None, _option(_TDRO, "η: how fast weights move.", "0.3")] = None
    smoothing: Annotated[float | None, _option(_TDRO, "μ: the newest loss's share.", "0.5")] = None
    weigh_periods: Annotated[
        bool | None, _option(_TDRO, "Weigh the periods too.", "", "--weigh-periods")
    ] = None

    def settings(self, features: tuple[str, ...]) -> dict[str, Any]:
        from rcrank.training.tdro import TDRO

        given = _given(self)
        if self.group_by:
            given["group_by"] = feature_named(self.group_by, features, "--group-by")
        return {"reweighting": TDRO(**given)} if given.pop("tdro") or given else {}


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
