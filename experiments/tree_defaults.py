"""rcrank's defaults for the trees against LightGBM's, on validation data.

Usage: python experiments/tree_defaults.py DATA [--preset mslr]
A prepared folder is measured on its validation part, and a single file by three folds.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from tables import over_seeds, print_table

import rcrank

UNSAMPLED = {"max_bin": 255, "gradient_sampling": 1}
SETTINGS = {
    "LightGBM's values": UNSAMPLED | {"lambda_l2": 0},
    "with the default lambda_l2": UNSAMPLED,
    "all of rcrank's defaults": {},
}


def splits(path, seed):
    data = rcrank.read(path)
    if path.is_dir():
        return [(data, rcrank.read(path, part="valid"))]
    query = pd.factorize(data.qid)[0]
    fold = np.random.default_rng(seed).permutation(query.max() + 1)[query] % 3
    return [(data.take(fold != held), data.take(fold == held)) for held in range(3)]


def measure(path, shared, seed):
    runs = {}
    for fold, (train, valid) in enumerate(splits(path, seed)):
        for name, settings in SETTINGS.items():
            ranker = rcrank.CurriculumRanker(
                curriculum_depth=0, random_state=seed, **shared, **settings
            )
            runs[name, fold] = rcrank.evaluate(ranker.fit(train), valid)["ndcg@10"]
    return pd.DataFrame(runs).T.groupby(level=0, sort=False).mean()[["overall", "cold"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--preset", choices=rcrank.PRESETS, help="take its exposure features")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    preset = rcrank.PRESETS.get(options.preset, {})
    shared = {name: preset[name] for name in ("exposure", "cold_when") if name in preset}
    runs = [measure(options.data, shared, seed) for seed in range(options.seeds)]
    changes = pd.concat([run - run.iloc[0] for run in runs]).groupby(level=0, sort=False)
    table = changes.agg(over_seeds, "+.4f").rename_axis("settings")
    table.iloc[0] = [f"{value:.4f}" for value in np.mean([run.iloc[0] for run in runs], axis=0)]
    print_table(f"{options.data}: NDCG@10, and changes from it", table)
