"""The depth study on a fold of MSLR-WEB30K's size."""

from functools import partial

import numpy as np
from race import lap, spell
from shapes import make

import rcrank

FOLD_ROWS, TEST_ROWS = 2_300_000, 750_000


def fold(_):
    """Nine depths with the MSLR preset and one seed, projected from two tree counts."""
    train, test = make("mslr", FOLD_ROWS), make("mslr", TEST_ROWS, seed=1)
    held = sum(data.X.memory_usage().sum() for data in (train, test)) / 2**20
    seconds = {}
    for trees in (80, 160):  # Every stage then has its ten first rounds, which cost more.
        ranker = rcrank.CurriculumRanker(**rcrank.PRESETS["mslr"] | {"n_estimators": trees})
        depths = list(range(0, trees + 1, trees // 8))
        own = lap(partial(rcrank.sweep, ranker, train, test, depths, seeds=1, progress=False))
        seconds[trees], memory = own.seconds, f"{held + own.megabytes:,.0f} MB"
        yield {"work": f"one fold, {trees} trees", "time": spell(own), "data and peak": memory}
    whole = 5 * np.polyval(np.polyfit(list(seconds), list(seconds.values()), 1), 2000)
    yield {"work": "five folds, 2,000 trees, projected", "time": f"{whole / 3600:.1f} h"}
