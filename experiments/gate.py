"""What the anchor and the gate close of the `hidden` gap, and what they cost.

Usage: python experiments/gate.py [PREPARED_FOLDER]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from tables import over_seeds, print_table

import rcrank

MODELS = {
    "plain": {"curriculum_depth": 0},
    "content-only": {"curriculum_depth": 1.0},
    "curriculum": {},
    **{f"anchor {one:g}": {"anchor_strength": one} for one in (0.03, 0.3, 3)},
    "gate": {"anchor": "gate"},
}


def step_of_first_click(ranker, test):
    """The places that a cold row climbs, on average, when it gets the least history that earns a
    click: that of a random row with exactly one."""
    exposure, random = list(test.exposure), np.random.default_rng(0)
    count = test.X["clicks" if "clicks" in exposure else "item_events"].to_numpy()
    model = ranker.model_
    cold = np.flatnonzero(model.no_history.holds(model.schema.encode(test.X)))
    cold = cold[~pd.Index(test.qid[cold]).duplicated()]
    X = test.X.copy()
    donors = random.choice(np.flatnonzero(count == 1), len(cold))
    X.loc[cold, exposure] = test.X.loc[donors, exposure].to_numpy()
    before, after = (
        pd.Series(ranker.predict(data)).groupby(test.qid).rank()[cold].mean()
        for data in (test, replace(test, X=X))
    )
    return after - before


def measure(train, test, seed, jobs):
    rows = {}
    for name, settings in MODELS.items():
        ranker = rcrank.CurriculumRanker(**settings, random_state=seed, n_jobs=jobs).fit(train)
        views = rcrank.evaluate(ranker, test, metrics="ndcg@10")["ndcg@10"]
        rows[name] = {**views, "step": step_of_first_click(ranker, test)}
    table = pd.DataFrame(rows).T
    gap = table.hidden["content-only"] - table.hidden["plain"]
    return table.assign(
        closed=(table.hidden - table.hidden["plain"]) / gap,
        cost=1 - table.overall / table.overall["plain"],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", nargs="?", help="measure this data instead of the simulator")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--part", choices=("valid", "test"), default="test")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    runs = []
    for seed in range(options.seeds):
        if options.prepared:
            parts = [rcrank.read(options.prepared, part=one) for one in ("train", options.part)]
        else:
            parts = [rcrank.simulate(period=one, seed=seed) for one in ((0, 0.8), (0.8, 1))]
        runs.append(measure(*parts, seed, options.jobs))
    by_model = pd.concat(runs).rename_axis("model").groupby("model", sort=False)
    table = by_model[["overall", "mixed", "hidden"]].mean().round(3)
    table["hidden gap closed"] = by_model["closed"].agg(over_seeds, ".0%")
    table["overall cost"] = by_model["cost"].agg(over_seeds, ".2%")
    table["places gained by a first click"] = by_model["step"].agg(over_seeds, "+.1f")
    print_table(options.prepared or "Simulated", table)
