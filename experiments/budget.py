"""Does `compare` keep its budget, and how far does its choice fall short of the best?

Each simulated data set is its own world. The test data is 5,000 fresh searches of the next period,
so many that what is measured on them stands for the truth.
"""

import argparse

import pandas as pd
from joblib import Parallel, delayed
from tables import over_seeds, print_table, share

import rcrank
from rcrank.data.splits import make_splits

BUDGET = 0.01
RANKER = rcrank.CurriculumRanker(n_estimators=60, num_leaves=8, learning_rate=0.15, n_jobs=1)
WORLDS = {
    "default market": {},
    "rising cold share": {"arrival_rate": 0.01, "late_arrival_rate": 0.25},
    # Without drift, since reweighting could otherwise win for real.
    "exposure is noise": {"history_signal": 0, "drift": 0},
}
# The rule for choosing was designed on worlds with lower seeds.
FIRST_SEED = 1000


def measure(world, seed):
    knobs = {"seed": seed, "traffic": 500, **WORLDS[world]}
    split = make_splits(rcrank.simulate(1500, **knobs), validation=True)[0]
    truth = rcrank.simulate(5000, period=(0.8, 1), draw=1, **knobs)
    study = rcrank.compare(RANKER, split._replace(test=truth), BUDGET, progress=False)
    best = study.methods.query("loss <= @BUDGET and within_budget")["gain"].max()
    found = {name: study.verdict[name] for name in ("loss", "gain", "method")}
    return {"world": world, "shortfall": max(0, best - found["gain"]), **found}


def summarize(runs):
    return pd.Series(
        {
            "over budget": share(runs["loss"] > BUDGET),
            "largest loss": f"{runs['loss'].max():.2%}",
            "gain in mixed": over_seeds(runs["gain"]),
            "shortfall": over_seeds(runs["shortfall"], ".3f"),
            "chosen most": ", ".join(f"{m} {n}" for m, n in runs.method.value_counts()[:3].items()),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.sets)
    runs = pd.DataFrame(
        Parallel(options.jobs)(delayed(measure)(w, s) for w in WORLDS for s in seeds)
    )
    runs = pd.concat([runs, runs.assign(world="all")])
    print_table("Simulated, 1% budget", runs.groupby("world", sort=False).apply(summarize))
