"""Random impression logs, and their features by a slow and obvious count."""

import numpy as np
import pandas as pd

START, HOUR = 1_700_000_000, 3600


def random_log(lists=150, seed=0, items=25):
    """Times lie on a coarse grid, so many tie with each other and with the edges of windows."""
    random = np.random.default_rng(seed)
    times = np.sort(START + HOUR // 2 * random.integers(lists // 2, size=lists))
    rows = []
    for number, time in enumerate(times):
        known = 8 + (items - 8) * number // lists
        shown = random.choice(known, random.integers(2, 8), replace=False)
        user, text = random.integers(6), random.choice(["red hat", "boots", "scarf"])
        rows += [(number, user, text, time, item, n + 1) for n, item in enumerate(shown)]
    log = pd.DataFrame(rows, columns=["search_id", "user", "query", "time", "item", "position"])
    log["match"] = random.normal(size=len(log)).round(3)
    log["device"] = np.array(["phone", "desk"])[log.search_id % 2]
    log["clicked"] = (random.random(len(log)) < 0.1 + 0.1 * (log["item"] % 4)).astype(int)
    return log


def random_items(items=25, seed=0):
    random = np.random.default_rng(seed)
    words = ["red", "blue", "wool", "silk", "hat", "coat"]
    return pd.DataFrame(
        {
            "item": range(items),
            "price": random.lognormal(3, 1, items).round(2),
            "styles": ["|".join(random.choice(words, 2, replace=False)) for _ in range(items)],
            "title": [" ".join(random.choice(words, 4)) for _ in range(items)],
        }
    )


def table(prepared):
    parts = [p.X.assign(qid=p.qid, item=p.item, time=p.time, y=p.y) for p in prepared.split]
    return pd.concat(parts).sort_values(["qid", "item"], ignore_index=True)


def counted(log, row, delay, windows):
    """`log` has the time of each row's click in `at`, NaN where there was none."""
    until, features = row.time - delay, {}
    same = log[log["item"] == row.item]
    for stem, own in {
        "item": same,
        "user_item": same[same.user == row.user],
        "query_item": same[same["query"] == row.query],
    }.items():
        for suffix, span in {"": np.inf, **windows}.items():
            for what, times in (("shown", own.time), ("clicks", own["at"])):
                inside = (times >= until - span) & (times < until)
                features[f"{stem}_{what}{suffix}"] = inside.sum()
    earlier = same.time[same.time < until]
    features["item_age_days"] = (row.time - earlier.min()) / 86_400 if len(earlier) else 0
    return features
