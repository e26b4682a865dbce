"""The models that `compare` tries: each is the user's ranker with a few settings changed."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rcrank.errors import InputError, check_choice
from rcrank.training.tdro import TDRO
from rcrank.training.training_set import TrainingSet

METHODS = (
    "plain", "content-only", "curriculum", "gate", "dropout", "cold weight", "recency", "s-dro",
    "tdro", "gate+recency", "gate+tdro",
)  # fmt: skip


class Candidate(NamedTuple):
    method: str
    setting: str
    changes: dict[str, Any]


def candidates(
    data: TrainingSet, trees: int, own_tdro: TDRO | None, methods: Sequence[str] | None
) -> list[Candidate]:
    """Plain LambdaMART, then those of `methods` (by default all) that this data allows."""
    possible = list(_possible(data, trees, own_tdro))
    if methods is None:
        return possible
    for method in methods:
        check_choice("Each method", method, METHODS)
        if all(candidate.method != method for candidate in possible):
            raise InputError(
                f"The method {method!r} needs exposure features or a time, which this data lacks. "
                "Name them, or leave the method out."
            )
    return [candidate for candidate in possible if candidate.method in ("plain", *methods)]


def _possible(data: TrainingSet, trees: int, own_tdro: TDRO | None) -> Iterator[Candidate]:
    def gate(part: float, share: float) -> tuple[str, dict[str, Any]]:
        depth = round(part * trees)
        changes = {"anchor": "gate", "curriculum_depth": depth, "gate_share": share}
        return f"depth {depth}, share {share:g}", changes | {"content_pace": 2.0}

    yield Candidate("plain", "", {})
    staged = bool(data.no_history.features and data.content_columns)
    if staged:
        yield Candidate("content-only", "", {"curriculum_depth": trees})
        for depth in sorted({round(part * trees) for part in (0.1, 0.25, 0.5)} - {0, trees}):
            yield Candidate("curriculum", f"depth {depth}", {"curriculum_depth": depth})
        for part, share in ((0.25, 0.5), (0.5, 0.0), (0.5, 0.5)):
            yield Candidate("gate", *gate(part, share))
        for rate in (0.1, 0.3):
            yield Candidate("dropout", f"rate {rate:g}", {"exposure_dropout": rate})
        yield Candidate("cold weight", "weight 3", {"cold_weight": 3.0})

    timed = data.time is not None
    tdros = [TDRO(shift_strength=0)]
    tdros += [TDRO(), TDRO(shift_strength=1, steepness=1, weigh_periods=True)] * timed
    tdros += [own_tdro] if own_tdro and own_tdro not in tdros else []
    reweighted = [
        Candidate("recency", f"half-life {life:g}", {"recency_half_life": life})
        for life in (0.5, 0.125) * timed
    ]
    for tdro in tdros if data.content_columns else ():
        setting = f"K {tdro.n_groups}, λ {tdro.shift_strength:g}, p {tdro.steepness:g}"
        setting += ", periods weighed" * tdro.weigh_periods
        method = "tdro" if tdro.shift_strength else "s-dro"
        reweighted.append(Candidate(method, setting, {"reweighting": tdro}))
    yield from reweighted
    if staged and timed:
        gated, changes = gate(0.5, 0.0)
        strongest = {candidate.method: candidate for candidate in reweighted}
        for method, setting, more in (strongest["recency"], strongest["tdro"]):
            yield Candidate(f"gate+{method}", f"{gated}, {setting}", changes | more)
