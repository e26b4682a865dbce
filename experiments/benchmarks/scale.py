"""The largest jobs: a fold of MSLR-WEB30K's size, ten million events, a large catalogue."""

from functools import partial

import numpy as np
import pandas as pd
from race import lap, spell
from shapes import make

import rcrank

FOLD_ROWS, TEST_ROWS, EVENTS, ITEMS = 2_300_000, 750_000, 10_000_000, 100_000


def fold(_):
    """Nine depths with the MSLR preset, at two tree counts, and the line through them."""
    train, test = make("mslr", FOLD_ROWS), make("mslr", TEST_ROWS, seed=1)
    held = sum(data.X.memory_usage().sum() for data in (train, test)) / 2**20
    seconds = {}
    for trees in (40, 120):
        ranker = rcrank.CurriculumRanker(**rcrank.PRESETS["mslr"] | {"n_estimators": trees})
        depths = list(range(0, trees + 1, trees // 8))
        own = lap(partial(rcrank.sweep, ranker, train, test, depths, progress=False))
        seconds[trees], memory = own.seconds, f"{held + own.megabytes:,.0f} MB"
        yield {"work": f"one fold, {trees} trees", "time": spell(own), "data and peak": memory}
    whole = 5 * np.polyval(np.polyfit(list(seconds), list(seconds.values()), 1), 2000)
    yield {"work": "five folds, 2,000 trees, projected", "time": f"{whole / 3600:.1f} h"}


def events(_):
    """Zipf popularity, and one bot behind a twentieth of the events."""
    for count in (EVENTS // 10, EVENTS):
        own = lap(partial(rcrank.prepare, *_log(count)))
        yield _row(f"prepare, {count:,} events", own)
    prepared = own.result
    ranker = rcrank.CurriculumRanker(n_estimators=50).fit(prepared.train)
    for users in (30, 300):
        own = lap(partial(rcrank.full_ranking, ranker, prepared, users=users))
        yield _row(f"full ranking, {ITEMS:,} items, {users} users", own)


def _row(work, own):
    return {"work": work, "time": spell(own), "peak above the input": f"{own.megabytes:,.0f} MB"}


def _log(count):
    random = np.random.default_rng(0)
    popularity = 1 / np.arange(1, ITEMS + 1)
    log = {
        "user": random.integers(1, count // 20, count) * (random.random(count) > 0.05),
        "item": random.choice(ITEMS, count, p=popularity / popularity.sum()),
        "time": 1_700_000_000 + random.integers(365 * 86_400, size=count),
    }
    tags = pd.DataFrame(random.integers(20, size=(ITEMS, 2))).astype(str)
    items = {
        "item": np.arange(ITEMS),
        "price": random.lognormal(3, 1, ITEMS),
        "tags": "t" + tags[0] + "|t" + tags[1],
    }
    return pd.DataFrame(log), pd.DataFrame(items)
