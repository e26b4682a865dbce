"""Everything that decides a model besides the data, checked and resolved."""

from dataclasses import dataclass, field
from typing import Any

from rcrank.training.gradients import Objective
from rcrank.training.tdro import TDRO


@dataclass(frozen=True)
class Settings:
    """Rounds 1 to `depth` see content features only. `gate_share` is None without a gate."""

    rounds: int
    depth: int
    seed: int
    lightgbm: dict[str, Any]
    objective: Objective
    gate_share: float | None = None
    gradient_sampling: float | str = 1.0
    content_pace: float = 1.0
    exposure_dropout: float = 0.0
    recency_half_life: float | None = None
    cold_weight: float = 1.0
    reweighting: TDRO | None = None
    threads: int = field(default=1, repr=False)  # Not in the repr, which identifies a run.
