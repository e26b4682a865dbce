"""Follow validation quality round by round, and say when to stop."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rcrank.data.cold import ColdRule
from rcrank.data.ranking_data import Floats
from rcrank.training.run import Run
from rcrank.training.stages import Stage, StageScores


@dataclass(eq=False)
class Validation:
    """One validation set. `history[r]` is the `quality` of the scores after round r + 1."""

    matrix: np.ndarray
    quality: Callable[[Floats], float]
    patience: int | None = None
    history: list[float] = field(default_factory=list)
    best_round: int = 0
    stopped: bool = False

    def begin(self, stage: Stage, run: Run, no_history: ColdRule, threads: int, last: bool) -> None:
        """Only the `last` stage may stop early: the depth of the first is the user's choice."""
        gated = no_history.holds(self.matrix) & (stage.gate_share is not None)
        self._scores = StageScores(self.matrix, stage, run.trees[: stage.first], gated, threads)
        self._may_stop = last and self.patience is not None
        # Stage 1 alone is a candidate, so stopping never ends on something worse.
        self.best_round = stage.first
        self._best = self.history[-1] if self.history else -np.inf

    def catch_up(self, run: Run, stage: Stage) -> None:
        for index in range(len(self.history), min(len(run), stage.last)):
            if self.stopped:
                return
            self._scores.add(run.trees[index : index + 1])
            self.history.append(self.quality(self._scores.with_offset(run.offsets[index])))
            if self.history[-1] > self._best:
                self._best, self.best_round = self.history[-1], index + 1
            self.stopped = self._may_stop and index + 1 - self.best_round == self.patience
