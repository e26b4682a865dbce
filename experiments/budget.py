"""Does `compare` keep its budget, and does it claim wins where there are none?

Each simulated data set is its own world. The truth is 10,000 fresh queries of its test period.
"""

import argparse

import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from tables import print_table, share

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


def measure(world, seed):
    knobs = {"seed": seed, "traffic": 500, **WORLDS[world]}
    split = make_splits(rcrank.simulate(1500, **knobs), validation=True)[0]
    study = rcrank.compare(RANKER, split, BUDGET, progress=False)
    plain = clone(RANKER).set_params(curriculum_depth=0).fit(split.train)
    truth = rcrank.simulate(10_000, period=(0.8, 1), draw=1, **knobs)
    loss = 1 - study.best.score(truth) / plain.score(truth)
    return {"world": world, "loss": loss, **{k: study.verdict[k] for k in ("outcome", "method")}}


def summarize(runs):
    return pd.Series(
        {
            "truly over budget": share(runs["loss"] > BUDGET),
            "mean true loss": f"{runs['loss'].mean():.2%}",
            "largest": f"{runs['loss'].max():.2%}",
            "claims a win over plain with a boost": share(runs["outcome"] == "win"),
            "chosen most": ", ".join(f"{m} {n}" for m, n in runs.method.value_counts()[:3].items()),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=60)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    jobs = (delayed(measure)(world, seed) for world in WORLDS for seed in range(options.sets))
    runs = pd.DataFrame(Parallel(options.jobs)(jobs))
    print_table("Simulated, 1% budget", runs.groupby("world", sort=False).apply(summarize))
