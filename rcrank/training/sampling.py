"""Grow trees on the rows that carry the gradient.

Most rows sit far down their lists and pull little. Each is kept with a chance that follows its
pull, and weighted by the inverse, so sums over any leaf keep their expected values.
"""

from collections.abc import Callable

import numpy as np

from rcrank.data.ranking_data import Floats, Ints
from rcrank.model.tree import Tree
from rcrank.training.grower import Grower

# A sample serves this many rounds, since LightGBM takes about a tree's time to lay one out.
ROUNDS_PER_SAMPLE = 10
# "auto" takes a quarter of the rows, within these bounds, but never under a tenth of them.
_AUTO_ROWS = 30_000, 120_000
# Copying out more than this share of the rows saves nothing.
_WORTHWHILE_SHARE = 0.4
_LARGEST_FACTOR = 32
# A stage's first trees reorder whole lists, so no row may lag behind them.
_UNSETTLED_ROUNDS = 10
# On wide data, a sampled tree sees this many features, or this share if that is more.
_AUTO_FEATURES, _AUTO_FEATURE_SHARE = 48, 0.25


def sampled_share(setting: float | str, rows: int) -> float:
    """The share of `rows` to grow trees on, for a `gradient_sampling` setting."""
    if not isinstance(setting, str):
        return setting
    share = max(float(np.clip(rows / 4, *_AUTO_ROWS)) / rows, 0.1)
    return share if share <= _WORTHWHILE_SHARE else 1.0


def feature_share(width: int) -> float:
    """The default share of features for each tree, where rows are sampled too."""
    share = max(_AUTO_FEATURES / width, _AUTO_FEATURE_SHARE)
    return share if share <= 0.5 else 1.0


def draw_rows(
    gradients: np.ndarray, share: float, random: np.random.Generator
) -> tuple[Ints, np.ndarray]:
    """About `share` of the rows, and each one's inverse chance of being drawn.

    Chances are powers of two, so that weighted gradients still add up exactly.
    """
    pull = np.sqrt(np.square(gradients[0]) + np.square(gradients[1]))
    probe = np.sort(pull[:: 1 + len(pull) // 10_007]).astype(float)
    # The pull from which a row is sure to be drawn: the one that makes the chances sum to `share`.
    below = np.cumsum(probe) / np.maximum(probe, 1e-300) + np.arange(len(probe))[::-1]
    sure = np.interp(-share * len(probe), -np.where(probe > 0, below, len(probe)), probe)
    if share * len(probe) < below[-1]:
        sure = probe.sum() / (share * len(probe))
    chance = (pull / np.float32(sure or 1e-30)).clip(1 / _LARGEST_FACTOR, 1)
    factor = np.ldexp(np.float32(1), 1 - np.frexp(chance * np.float32(np.sqrt(2)))[1])
    drawn = random.random(len(pull), np.float32) * factor < 1
    drawn[0] |= not drawn.any()  # LightGBM needs a row.
    return np.flatnonzero(drawn), factor[drawn]


class SampledGrower:
    """A `Grower` that draws a new sample every few rounds. Make it at the first round of one.

    `make(start, sample=)` gives a grower for some rows, and `add(trees, scores)` scores all rows.
    That costs more than growing a tree, so rows outside the sample catch up only when it ends.
    """

    def __init__(
        self,
        make: Callable[..., Grower],
        add: Callable[[list[Tree], Floats], Floats],
        start: Floats,
        share: float,
        seed: int,
        stage_begins: int,
    ) -> None:
        self._make, self._add, self._share, self._seed = make, add, share, seed
        self._exact, self._scores, self._stage_begins = start.copy(), start.copy(), stage_begins
        self._grower: Grower | None = None
        self._uncollected: list[Tree] = []
        self._unscored: list[Tree] = []

    def scores(self) -> Floats:
        return self._scores

    def grow(self, number: int, gradients: np.ndarray) -> None:
        if self._grower is None:
            random = np.random.default_rng([self._seed, number, 2])
            self._drawn, self._factors = draw_rows(gradients, self._share, random)
            self._grower = self._make(self._exact[self._drawn], sample=self._drawn)
        self._grower.grow(number, gradients.take(self._drawn, axis=1) * self._factors)
        self._scores[self._drawn] = self._grower.scores()
        rounds = number + 1 - self._stage_begins
        sample_ends = rounds % ROUNDS_PER_SAMPLE == 0
        if sample_ends or rounds < _UNSETTLED_ROUNDS:
            self._take_trees()
            self._exact, self._unscored = self._add(self._unscored, self._exact), []
            self._scores[:] = self._exact
        if sample_ends:
            self.close()

    def collect(self) -> list[Tree]:
        self._take_trees()
        trees, self._uncollected = self._uncollected, []
        return trees

    def close(self) -> None:
        self._grower = None

    def _take_trees(self) -> None:
        trees = self._grower.collect() if self._grower else []
        self._uncollected += trees
        self._unscored += trees
