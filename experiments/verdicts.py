"""Can `compare`'s verdict be trusted?

With no argument: how often is plain LambdaMART said to beat itself? Its rivals are three copies of
it that differ only in their seed. With a prepared folder: does the verdict depend on the seed?
"""

import argparse
from unittest.mock import patch

import pandas as pd
from joblib import Parallel, delayed
from tables import print_table, share, with_interval

import rcrank
from rcrank.methods import METHODS, Method

# Subsampling makes the seed matter as much as it can.
NOISY = {"subsample": 0.6, "colsample_bytree": 0.6, "num_leaves": 8, "learning_rate": 0.2}
TWINS = {f"twin {n}": Method("a twin", "", ({"random_state": 9000 + n},)) for n in range(3)}


def against_itself(seed):
    ranker = rcrank.CurriculumRanker(**NOISY, n_estimators=30, random_state=seed, n_jobs=1)
    with patch.dict(METHODS, TWINS):
        data = rcrank.simulate(1200, seed=seed, traffic=500)
        study = rcrank.compare(ranker, data, methods=list(TWINS), progress=False)
    ahead = (study.methods["edge"] > 0) & (study.methods["edge_p_holm"] < 0.05)
    return {"called a win": study.verdict["outcome"] == "win", "any twin leads": ahead.any()}


def on_real_data(folder, seed):
    trees = {"n_estimators": 100, "num_leaves": 15, "learning_rate": 0.1}
    ranker = rcrank.CurriculumRanker(**trees, random_state=seed, n_jobs=1)
    study = rcrank.compare(ranker, folder, methods=["cold weight"], progress=False)
    rival, verdict = study.methods.set_index("method").loc["cold weight"], study.verdict
    return {
        "outcome": verdict["outcome"],
        "gain in mixed": f"{verdict['gain']:+.3f}",
        "overall loss": f"{verdict['loss']:.2%}",
        "lead of cold weight": with_interval(rival.edge, rival.edge_low, rival.edge_high),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", nargs="?")
    parser.add_argument("--trials", type=int, help="100, or 10 with a prepared folder")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    run = Parallel(options.jobs)
    if options.prepared:
        runs = run(delayed(on_real_data)(options.prepared, s) for s in range(options.trials or 10))
        print_table(options.prepared, pd.DataFrame(runs).rename_axis("seed"))
    else:
        runs = pd.DataFrame(run(map(delayed(against_itself), range(options.trials or 100))))
        print_table("Plain against plain", runs.apply(share).to_frame("trials"))
