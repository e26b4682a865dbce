"""Sum trees over the rows of a matrix, exactly as LightGBM does."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rcrank.data.ranking_data import Floats, Ints
from rcrank.model.blocks import MOST_LEAVES, Blocks
from rcrank.model.routing import checked_matrix
from rcrank.model.tree import Forest, Tree
from rcrank.model.walk import Walk
from rcrank.threads import RunJobs, map_ranges, on_pool

# Work is counted in rows × trees. Under these amounts, the set-up costs more than it saves.
WORK_FOR_BLOCKS = 300_000
WORK_PER_THREAD = 300_000
WORK_PER_AWAKE_THREAD = 50_000
ROWS_FOR_BLOCKS = 8
# From here the tables are repaid even by a few trees that use many features.
ROWS_FOR_WIDE_BLOCKS = 100_000


class Scorer:
    """Adds trees one at a time, in order, so its sums are LightGBM's bit for bit.

    `reused` says that many calls will follow, so that tables are worth building for small ones.
    `awake` runs jobs on threads that are already awake, in place of rcrank's own.
    Any number of threads may call one scorer.
    """

    def __init__(
        self, trees: Sequence[Tree], *, reused: bool = False, awake: RunJobs[None] | None = None
    ) -> None:
        self._forest = forest = Forest.of(trees)
        self._reused, self._run = reused, awake or on_pool
        self._work_per_thread = WORK_PER_AWAKE_THREAD if awake else WORK_PER_THREAD
        uses = np.bincount(forest.split_feature)
        self._width = len(uses)
        self._fits_blocks = uses.any() and forest.leaves.max() <= MOST_LEAVES
        # Laying out five features costs about as much as walking one tree.
        wide = np.count_nonzero(uses) > 5 * len(trees)
        self._least_rows = ROWS_FOR_WIDE_BLOCKS if wide else ROWS_FOR_BLOCKS

    def score(
        self,
        matrix: np.ndarray,
        start: Floats | None = None,
        threads: int = 1,
        rows: Ints | None = None,
    ) -> Floats:
        """`start` (or 0) plus every tree, for each of `rows` (or all). `start` is left as it is."""
        matrix = checked_matrix(matrix, self._width)
        chosen = np.arange(len(matrix))
        if rows is not None:
            chosen = chosen[rows]
        scores = np.zeros(len(chosen))
        if start is not None:
            scores[:] = start
        work = len(chosen) * len(self._forest.leaves)
        if work == 0:
            return scores
        worth_tables = len(chosen) >= self._least_rows and (self._reused or work >= WORK_FOR_BLOCKS)
        method = self._blocks if self._fits_blocks and worth_tables else self._walk
        map_ranges(
            lambda first, last: method.add(matrix, chosen[first:last], scores[first:last]),
            len(chosen),
            min(threads, (work + len(chosen) * self._width // 4) // self._work_per_thread),
            self._run,
        )
        return scores

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks(self._forest)

    @cached_property
    def _walk(self) -> Walk:
        return Walk(self._forest)
