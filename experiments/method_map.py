"""When does a method beat plain LambdaMART with a boost, on `mixed` at equal overall NDCG?

Each method's setting and boost are chosen on validation data, and its lead is measured on test
data. Usage: python experiments/method_map.py [PREPARED_FOLDER]
"""

import argparse
import tempfile

import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from tables import over_seeds, print_table, with_interval

import rcrank
from rcrank.data.ranking_data import Split

BUDGETS = (0.01, 0.02, 0.05)
RANKER = rcrank.CurriculumRanker(n_estimators=100, num_leaves=15, learning_rate=0.1, n_jobs=1)
WORLDS = {
    "steady, 15% cold": {"drift": 0},
    "steady, 2% cold": {"drift": 0, "arrival_rate": 0.02},
    "cold share 1% to 25%": {"drift": 0, "arrival_rate": 0.01, "late_arrival_rate": 0.25},
    "cold share 0 to 25%": {"drift": 0, "arrival_rate": 0, "late_arrival_rate": 0.25},
    "drift": {"drift": 1},
    "strong drift": {"drift": 2},
}


def leads(ranker, split):
    with tempfile.TemporaryDirectory() as out:  # One folder, so that the models are trained once.
        studies = [rcrank.compare(ranker, split, b, out=out, progress=False) for b in BUDGETS]
    table = pd.concat(s.methods.assign(budget=f"{s.verdict['budget']:.0%}") for s in studies)
    # Choosing plain, with or without a boost, is a lead of nothing.
    choice = table[table["chosen"]].assign(method="compare's choice").fillna(0)
    return pd.concat([table[table["within_budget"] & table["edge"].notna()], choice])


def simulated(world, seed):
    parts = zip((1500, 1000, 2000), ((0, 0.6), (0.6, 0.8), (0.8, 1)), strict=True)
    knobs = {"seed": seed, **WORLDS[world]}
    split = Split(*(rcrank.simulate(size, period=period, **knobs) for size, period in parts))
    return leads(RANKER, split).assign(world=world)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", nargs="?", help="measure this data instead of the simulator")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if options.prepared:
        ranker = clone(RANKER).set_params(n_jobs=options.jobs)
        runs = leads(ranker, rcrank.read_splits(options.prepared)[0])
        runs["lead"] = list(map(with_interval, runs.edge, runs.edge_low, runs.edge_high))
        table = runs.pivot(index="method", columns="budget", values="lead")
        print_table(options.prepared, table.fillna("over budget"))
    else:
        jobs = (delayed(simulated)(w, seed) for w in WORLDS for seed in range(options.seeds))
        runs = pd.concat(Parallel(options.jobs)(jobs))

        def spell(edges):
            return over_seeds(edges) if 2 * len(edges) > options.seeds else "over budget"

        for budget, part in runs.groupby("budget"):
            table = part.pivot_table("edge", "method", "world", spell, sort=False)
            print_table(f"Simulated, {budget} budget", table.fillna("over budget"))
