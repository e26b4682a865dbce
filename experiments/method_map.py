"""When does a method beat plain LambdaMART with a boost, on `mixed` at equal overall NDCG?

Each method's setting and boost are chosen on validation data, and its lead is measured on test
data. Each simulated world has its own training data and seed, so intervals over worlds cover
training noise. Usage: python experiments/method_map.py [PREPARED_FOLDER]
"""

import argparse

import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from tables import over_seeds, print_table, with_interval

import rcrank
from rcrank.data.ranking_data import Split

RANKER = rcrank.CurriculumRanker(n_estimators=60, num_leaves=8, learning_rate=0.15, n_jobs=1)
WORLDS = {
    "steady, 15% cold": {"drift": 0},
    "cold share 1% to 25%": {"drift": 0, "arrival_rate": 0.01, "late_arrival_rate": 0.25},
    "cold share 0 to 25%": {"drift": 0, "arrival_rate": 0, "late_arrival_rate": 0.25},
    "strong drift": {"drift": 2},
}


def simulated(world, seed, budget):
    parts = zip((1500, 1000, 2000), ((0, 0.6), (0.6, 0.8), (0.8, 1)), strict=True)
    knobs = {"seed": seed, **WORLDS[world]}
    split = Split(*(rcrank.simulate(size, period=period, **knobs) for size, period in parts))
    ranker = clone(RANKER).set_params(random_state=seed)
    table = rcrank.compare(ranker, split, budget, seeds=1, progress=False).methods
    return table[table["edge"].notna()].assign(world=world)


def real(folder, budget, methods):
    """Every method is a finalist, so that each has an interval."""
    study = rcrank.compare(RANKER, folder, budget, methods=methods, finalists=99)
    rows = study.methods.set_index("method").drop(["plain", "imputation"], errors="ignore")

    def spelled(name, style):
        parts = (rows[name + end] for end in ("", "_low", "_high"))
        return [
            with_interval(*one, style) if pd.notna(one[0]) else "–"
            for one in zip(*parts, strict=True)
        ]

    table = rows[["setting", "within_budget"]].assign(
        loss=spelled("loss", "+.1%"), gain=spelled("gain", "+.3f"), lead=spelled("edge", "+.3f")
    )
    print(study)
    print_table(folder, table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", nargs="?", help="measure this data instead of the simulator")
    parser.add_argument("--methods", type=lambda text: text.split(","), help="for prepared data")
    parser.add_argument("--budget", type=float, default=0.01)
    parser.add_argument("--seeds", type=int, default=6, help="simulated worlds of each kind")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if options.prepared:
        RANKER.set_params(n_jobs=options.jobs)
        real(options.prepared, options.budget, options.methods)
    else:
        jobs = [(world, seed, options.budget) for world in WORLDS for seed in range(options.seeds)]
        runs = pd.concat(Parallel(options.jobs)(delayed(simulated)(*job) for job in jobs))

        def spell(own):
            return over_seeds(own["edge"]) + " †" * bool(own["within_budget"].mean() <= 0.5)

        table = runs.groupby(["method", "world"], sort=False).apply(spell).unstack(sort=False)
        print_table("Simulated; † is over the budget in half or more of the worlds", table)
