"""The models that `compare` tries: each is the user's ranker with a few settings changed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rcrank.errors import InputError, check_choice
from rcrank.methods import METHODS
from rcrank.training import TDRO, Trainer

_WORDS = {
    "curriculum_depth": "depth",
    "anchor_strength": "strength",
    "gate_share": "share",
    "exposure_dropout": "rate",
    "cold_weight": "weight",
    "recency_half_life": "half-life",
    "n_groups": "K",
    "n_periods": "E",
    "shift_strength": "λ",
    "steepness": "p",
    "step_size": "η",
}


class Candidate(NamedTuple):
    method: str
    setting: str
    changes: dict[str, Any]


def ranker_settings(changes: Mapping[str, Any]) -> dict[str, Any]:
    """A method's changes, as the ranker takes them."""
    return {name: TDRO(**v) if name == "reweighting" else v for name, v in changes.items()}


def candidates(
    trainer: Trainer, own_tdro: TDRO | None = None, methods: Sequence[str] | None = None
) -> list[Candidate]:
    """Plain LambdaMART, then those of `methods` (by default all) that the data allows."""
    for name in methods or ():
        check_choice("Each method", name, METHODS)
    found = []
    for name in METHODS if methods is None else dict.fromkeys(["plain", *methods]):
        tried = [ranker_settings(changes) for changes in METHODS[name].tried]
        if own_tdro and name == ("tdro" if own_tdro.shift_strength else "s-dro"):
            tried.append({"reweighting": own_tdro})
        try:
            _check_needs(name, trainer)
            found += [_candidate(name, changes, trainer) for changes in tried]
        except InputError:
            if methods is not None:
                raise
    return list({one[:2]: one for one in found}.values())


def _check_needs(name: str, trainer: Trainer) -> None:
    rows = trainer.rows
    has = {
        "exposure features": rows.no_history.features,
        "content features": rows.content_columns,
        "a time": rows.time is not None,
    }
    if lacking := [need for need in METHODS[name].needs if not has[need]]:
        raise InputError(
            f"The method {name!r} needs {' and '.join(lacking)}, which this data lacks. "
            "Name the columns, or leave the method out."
        )


def _candidate(method: str, changes: dict[str, Any], trainer: Trainer) -> Candidate:
    depth = trainer.settings(**changes).depth
    changes = {name: depth if name == "curriculum_depth" else v for name, v in changes.items()}
    words = [
        _describe(value) if isinstance(value, TDRO) else f"{_WORDS.get(name, name)} {value}"
        for name, value in changes.items()
        if name not in ("anchor", "content_pace") and method != "content-only"
    ]
    return Candidate(method, ", ".join(word.removesuffix(".0") for word in words), changes)


def _describe(tdro: TDRO) -> str:
    usual = TDRO().get_params()
    own = {name: value for name, value in tdro.get_params().items() if value != usual[name]}
    words = [f"{_WORDS.get(name, name)} {value}" for name, value in own.items()]
    return ", ".join(words) or "defaults"
