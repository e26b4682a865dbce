"""What each stage of the curriculum sees, and the scores of training and validation rows in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.model.scorer import Scorer
from rcrank.model.tree import Tree
from rcrank.training.openmp import on_lightgbm_threads
from rcrank.training.run import Run
from rcrank.training.settings import Settings
from rcrank.training.training_set import TrainingSet


@dataclass(frozen=True)
class Stage:
    """Rounds `first` up to `last`, counted from 0, which may split on `columns`."""

    first: int
    last: int
    columns: tuple[int, ...]
    sees_history: bool
    gate_share: float | None = None


def stages(data: TrainingSet, settings: Settings) -> list[Stage]:
    everything = tuple(range(len(data.schema.names)))
    share = settings["gate_share"] if settings.gated else None
    both = (
        Stage(0, settings.depth, tuple(data.content_columns), False),
        Stage(settings.depth, settings.rounds, everything, True, share),
    )
    return [stage for stage in both if stage.first < stage.last]


class StageScores:
    """The scores of some rows as a stage goes on. Rows under `gated` skip the stage's trees."""

    def __init__(
        self,
        matrix: np.ndarray,
        stage: Stage,
        earlier: Sequence[Tree],
        base: Sequence[Tree],
        gated: Mask,
        threads: int,
    ) -> None:
        self._matrix, self._threads, self._is_gated = matrix, threads, gated
        self._base = Scorer(base).score(matrix, threads=threads) if base else None
        self.before = Scorer(earlier).score(matrix, threads=threads)
        self.gated: Ints = np.flatnonzero(gated)
        self.running = self.before * (1.0 if stage.gate_share is None else stage.gate_share)

    def add(self, trees: Sequence[Tree]) -> None:
        scorer = Scorer(trees, awake=on_lightgbm_threads)
        self.running = scorer.score(self._matrix, start=self.running, threads=self._threads)

    def with_offset(self, offset: float) -> Floats:
        self.running[self.gated] = self.before[self.gated] + offset
        return self.running if self._base is None else self.running + self._base

    def leaves(self, trees: Sequence[Tree], rows: Ints) -> tuple[np.ndarray, int]:
        """Each row's leaf in each tree, numbered across the trees, and how many there are.

        The gate's offset counts as one more leaf of every tree.
        """
        bits = max(len(tree.leaf_value) for tree in trees).bit_length()
        leaves = np.empty((len(trees), len(rows)), np.int32)
        per_pass = 52 // bits
        for first in range(0, len(trees), per_pass):
            # Leaf numbers as digits of one score: a single pass over the rows finds them all.
            digits = [
                replace(tree, leaf_value=np.arange(len(tree.leaf_value)) * 2.0 ** (bits * place))
                for place, tree in enumerate(trees[first : first + per_pass])
            ]
            scorer = Scorer(digits, awake=on_lightgbm_threads)
            packed = scorer.score(self._matrix, None, self._threads, rows).astype(np.int64)
            for place in range(len(digits)):
                leaves[first + place] = (packed >> (bits * place)) & ((1 << bits) - 1)
        leaves[:, self._is_gated[rows]] = (1 << bits) - 1
        leaves += (np.arange(len(trees), dtype=np.int32) << bits)[:, None]
        return leaves, len(trees) << bits


@dataclass(eq=False)
class EvalSet:
    """One validation set. `values[r]` is the `quality` of the scores after round r + 1."""

    matrix: np.ndarray
    quality: Callable[[Floats], float]
    patience: int | None = None
    values: list[float] = field(default_factory=list)
    best_round: int = 0
    stopped: bool = False

    def begin(self, stage: Stage, run: Run, data: TrainingSet, threads: int, last: bool) -> None:
        """Only the `last` stage may stop early: the depth of the first is the user's choice."""
        gated = data.no_history.holds(self.matrix) & (stage.gate_share is not None)
        self._scores = StageScores(
            self.matrix, stage, run.trees[: stage.first], data.base, gated, threads
        )
        self._may_stop = last and self.patience is not None
        # The starting point is a candidate, so stopping never ends on something worse.
        self.best_round = stage.first
        self._best = self.values[-1] if self.values else -np.inf
        if data.base and not stage.first:
            self._best = self.quality(self._scores.with_offset(0))

    def catch_up(self, run: Run, stage: Stage) -> None:
        for index in range(len(self.values), min(len(run), stage.last)):
            if self.stopped:
                return
            self._scores.add(run.trees[index : index + 1])
            self.values.append(self.quality(self._scores.with_offset(run.offsets[index])))
            if self.values[-1] > self._best:
                self._best, self.best_round = self.values[-1], index + 1
            self.stopped = self._may_stop and index + 1 - self.best_round == self.patience
