"""Do inverse-propensity weights recover the true order better than raw clicks?

Trains on simulated clicks, and measures NDCG@10 by the true grades of later searches.
"""

import argparse
from dataclasses import replace

import pandas as pd
from tables import over_seeds, print_table

import rcrank

SETTINGS = {"curriculum_depth": 0, "n_estimators": 100, "learning_rate": 0.1, "num_leaves": 8}
SETTINGS |= {"min_child_samples": 100, "max_bin": 63, "n_jobs": 1}


def measure(searches: int, seed: int) -> dict[str, float]:
    graded, log = (
        rcrank.simulate(searches, labels=labels, period=(0, 0.8), drift=0, seed=seed)
        for labels in ("grades", "clicks")
    )
    test = rcrank.simulate(2000, period=(0.8, 1), draw=1, drift=0, seed=seed)
    by_position = replace(log, propensity=None)
    ways = {
        "raw clicks": (replace(by_position, position=None), {}),
        "true propensities": (log, {}),
        "clipped at 0.2": (log, {"propensity_clip": 0.2}),
        "decay 0.5, too flat": (by_position, {"position_decay": 0.5}),
        "decay 1.5, too steep": (by_position, {"position_decay": 1.5}),
        "true grades": (graded, {}),
    }
    return {
        name: rcrank.CurriculumRanker(**SETTINGS, **settings).fit(train).score(test)
        for name, (train, settings) in ways.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    table = {}
    for searches in options.searches:
        runs = pd.DataFrame([measure(searches, seed) for seed in range(options.seeds)])
        table[f"{searches:,} searches"] = runs.mean().round(3)
        table[f"over raw, at {searches:,}"] = runs.sub(runs["raw clicks"], axis=0).apply(over_seeds)
    print_table("Simulated", pd.DataFrame(table).rename_axis("trained on"))
