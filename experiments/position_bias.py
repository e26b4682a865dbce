"""How well is position bias estimated from simulated clicks, and what is the estimate worth?

`accuracy` compares the estimate with the truth. `training` trains on clicks, and measures NDCG@10
by the true grades of later searches. `evaluation` asks whether clicks flatter the logging ranker.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from tables import over_seeds, print_table

import rcrank
from rcrank.data.propensity import position_bias
from rcrank.errors import DataWarning

SETTINGS = {"curriculum_depth": 0, "n_estimators": 100, "learning_rate": 0.1, "num_leaves": 8}
SETTINGS |= {"min_child_samples": 100, "max_bin": 63, "n_jobs": 1}
PLACES = np.arange(1.0, 21)


def accuracy(seeds):
    table = {}
    for decay, searches in ((1, 1000), (1, 10_000), (1, 50_000), (0.5, 10_000), (0, 10_000)):
        runs, truth = [], PLACES**-decay
        for seed in range(seeds):
            log = rcrank.simulate(searches, labels="clicks", position_decay=decay, seed=seed)
            found = position_bias(replace(log, propensity=None)).table()
            error = np.abs(found.propensity / truth - 1)
            raw = np.abs(found.click_rate / found.click_rate[0] / truth - 1)
            covered = pd.Series(truth).between(found.low, found.high)
            runs.append([error[1:].mean(), error.max(), covered[1:].mean(), raw[1:].mean()])
        table[decay, f"{searches:,}"] = [f"{value:.0%}" for value in np.mean(runs, axis=0)]
    columns = ["mean error", "worst position", "intervals that hold", "raw click rate's error"]
    return pd.DataFrame(table, columns).T.rename_axis(["true decay", "searches"])


def training(seeds):
    table = {}
    for searches in (1000, 10_000):
        runs = pd.DataFrame([_train(searches, seed) for seed in range(seeds)])
        table[f"{searches:,} searches"] = runs.mean().map("{:.3f}".format)
        table[f"over raw, at {searches:,}"] = runs.sub(runs["raw clicks"], axis=0).apply(over_seeds)
    return pd.DataFrame(table).rename_axis("trained on")


def evaluation(seeds):
    """Two rankers see the true grade through equal noise, and the first one's order is shown."""
    runs = []
    for seed in range(seeds):
        rng, truth = np.random.default_rng(seed), rcrank.simulate(10_000, seed=seed)
        rankers = truth.y + 2 * rng.normal(size=(2, len(truth)))
        position = pd.Series(-rankers[0]).groupby(truth.qid).rank().to_numpy()
        clicks = rng.random(len(truth)) < (0.05 + 0.06 * (2**truth.y - 1)) / position
        ways = {
            "true grades": (truth.y, None),
            "raw clicks": (clicks, None),
            "weighted clicks": (clicks, position),
        }
        runs.append(
            {
                name: [rcrank.metrics.ndcg(y, s, truth.qid, weights=weights) for s in rankers]
                for name, (y, weights) in ways.items()
            }
        )
    table = {}
    for name, values in pd.DataFrame(runs).items():
        logging, rival = np.array(values.tolist()).T
        table[name] = f"{logging.mean():.3f}", f"{rival.mean():.3f}", over_seeds(logging - rival)
    return pd.DataFrame(table, ["logging ranker", "rival", "lead"]).T.rename_axis("NDCG@10 on")


def _train(searches, seed):
    graded, log = (
        rcrank.simulate(searches, labels=labels, period=(0, 0.8), drift=0, seed=seed)
        for labels in ("grades", "clicks")
    )
    test = rcrank.simulate(2000, period=(0.8, 1), draw=1, drift=0, seed=seed)
    by_position = replace(log, propensity=None)
    ways = {
        "raw clicks": (replace(by_position, position=None), {}),
        "true propensities": (log, {}),
        "estimated (the default)": (by_position, {}),
        "estimated, clipped at 0.2": (by_position, {"propensity_clip": 0.2}),
        "estimated, with no item ids": (replace(by_position, item=None), {}),
        "decay 0.5, too flat": (by_position, {"position_decay": 0.5}),
        "decay 1.5, too steep": (by_position, {"position_decay": 1.5}),
        "true grades": (graded, {}),
    }
    return {
        name: rcrank.CurriculumRanker(**SETTINGS, **settings).fit(train).score(test)
        for name, (train, settings) in ways.items()
    }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, training, evaluation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    for name in options.parts:
        print_table(f"Simulated: {name}", parts[name](options.seeds))
