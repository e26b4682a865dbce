"""Small event logs and catalogues for tests."""

import numpy as np
import pandas as pd

START, DAY = 1_700_000_000, 86_400
_WORDS = ["red", "blue", "wool", "silk", "hat", "coat", "scarf", "boot", "light", "warm"]


def catalogue(items=120, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "item": [f"i{number:03}" for number in range(items)],
            "price": random.lognormal(3, 1, items).round(2),
            "brand": random.choice(["acme", "bolt", "crux"], items),
            "styles": ["|".join(random.choice(_WORDS[:5], 2, replace=False)) for _ in range(items)],
            "title": [" ".join(random.choice(_WORDS, 4)) for _ in range(items)],
            "vector": list(random.normal(size=(items, 3)).astype(np.float32)),
        }
    )


def uniform_log(events=2000, items=120, users=60, seed=0, repeats=True):
    """Users pick evenly among the items that exist. Also returns each item's listing time."""
    random = np.random.default_rng(seed)
    listed = np.sort(START + DAY * random.uniform(-20, 60, items)).round()
    time = np.sort(START + 600 * random.integers(0, 60 * 144, events))
    existing = np.searchsorted(listed, time, side="right")
    log = pd.DataFrame(
        {
            "user": random.integers(users, size=events),
            "item": [f"i{number:03}" for number in random.integers(existing)],
            "time": time,
            "rating": random.integers(1, 6, events),
        }
    )
    return log.drop_duplicates(["user", "item", "time"][: 2 + repeats], ignore_index=True), listed
