"""What each stage of the curriculum sees, and where its scores start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.model.scorer import Scorer
from rcrank.model.tree import Tree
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
    both = (
        Stage(0, settings.depth, tuple(data.content_columns), False),
        Stage(settings.depth, settings.rounds, everything, True, settings.gate_share),
    )
    return [stage for stage in both if stage.first < stage.last]


class StageScores:
    """The scores of some rows as a stage goes on. Rows under `gated` skip the stage's trees."""

    def __init__(
        self, matrix: np.ndarray, stage: Stage, earlier: Sequence[Tree], gated: Mask, threads: int
    ) -> None:
        self._matrix, self._threads, self._is_gated = matrix, threads, gated
        self.before = Scorer(earlier).score(matrix, threads=threads)
        self.gated: Ints = np.flatnonzero(gated)
        self.running = self.before * (1.0 if stage.gate_share is None else stage.gate_share)

    def add(self, trees: Sequence[Tree]) -> None:
        self.running = Scorer(trees).score(self._matrix, start=self.running, threads=self._threads)

    def with_offset(self, offset: float) -> Floats:
        self.running[self.gated] = self.before[self.gated] + offset
        return self.running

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
            packed = Scorer(digits).score(self._matrix, None, self._threads, rows).astype(np.int64)
            for place in range(len(digits)):
                leaves[first + place] = (packed >> (bits * place)) & ((1 << bits) - 1)
        leaves[:, self._is_gated[rows]] = (1 << bits) - 1
        leaves += (np.arange(len(trees), dtype=np.int32) << bits)[:, None]
        return leaves, len(trees) << bits
