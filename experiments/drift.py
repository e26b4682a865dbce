"""TDRO against plain LambdaMART, S-DRO, the paper's own algorithm and recency weights.

Usage: python experiments/drift.py [--log PREPARED_FOLDER]
It trains on the first 80% of a log, chooses settings on the next 10%, and measures on the last 10%.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from tables import over_seeds, print_table

import rcrank
from rcrank.evaluation.full_ranking import Protocol

SETTINGS = {"curriculum_depth": 0, "n_estimators": 100, "learning_rate": 0.15, "num_leaves": 8}
SETTINGS |= {"max_bin": 63, "n_jobs": 1}
ON_LOGS = {"num_leaves": 15, "learning_rate": 0.1, "max_bin": None}
# Searches to train on, and candidates in each. "sparse" is like the TDRO paper's task: long lists,
# few positives (the top grade only) and no exposure features.
TASKS = {"graded": (1500, 20), "sparse": (500, 100)}
REVERSED = "TDRO, time reversed"
_PAPER = {"n_periods": 5, "steepness": 0.2, "literal": True}
METHODS: dict[str, list[dict[str, Any]]] = {
    "plain": [{}],
    "S-DRO": [{"reweighting": rcrank.TDRO(shift_strength=0)}],
    "TDRO": [{"reweighting": rcrank.TDRO()}],
    REVERSED: [{"reweighting": rcrank.TDRO()}],
    "TDRO, groups only": [{"reweighting": rcrank.TDRO(weigh_periods=False)}],
    "TDRO, literal, tuned": [
        {"reweighting": rcrank.TDRO(shift_strength=shift, step_size=step, **_PAPER)}
        for shift, step in product([0.3, 0.9], [0.1, 1.0])
    ],
    "recency, tuned": [{"recency_half_life": life} for life in (0.5, 0.25, 0.12, 0.06)],
}
# Not a rival: a model that trains on the test period shows how much there is to gain.
HINDSIGHT = "trained on the test period"


protocol = cache(Protocol)


def simulated(task, drift, seed, searches, start, end, draw):
    list_size = TASKS[task][1]
    knobs = {"drift": drift, "list_size": list_size} | ({"traffic": 1} if task == "sparse" else {})
    data = rcrank.simulate(searches, period=(start, end), draw=draw, seed=seed, **knobs)
    if task == "graded":
        return data
    content = data.X.drop(columns=list(data.exposure))
    return replace(data, X=content, y=1.0 * (data.y == 4), exposure=())


def fit(data, settings, seed):
    return rcrank.CurriculumRanker(**SETTINGS | settings, random_state=seed).fit(data)


def tuned(train, seed, quality, shared):
    """Each method's ranker with the best `quality` on validation data."""
    for method, grid in METHODS.items():
        data = replace(train, time=-train.time) if method == REVERSED else train
        rankers = [fit(data, shared | one, seed) for one in grid]
        yield method, max(rankers, key=quality) if len(grid) > 1 else rankers[0]


def on_simulation(task, drift, seed):
    period, searches = partial(simulated, task, drift, seed), TASKS[task][0]
    train, valid = period(searches, 0, 0.8, 0), period(searches // 2, 0.8, 0.9, 1)
    test = period(2000, 0.9, 1, 2)
    rankers = dict(tuned(train, seed, lambda ranker: ranker.score(valid), {}))
    rankers[HINDSIGHT] = fit(period(searches, 0.9, 1, 3), {}, seed)
    return pd.Series({method: ranker.score(test) for method, ranker in rankers.items()})


def on_log(folder, seed, users):
    """Recall@20 on the whole catalogue. Settings are chosen for cold items."""

    def recall(ranker, part):
        judged = protocol(folder, part, users=users)
        table = judged.summarize(judged.measure(ranker))
        return table[table["metric"] == "recall@20"].set_index("slice")["value"][["all", "cold"]]

    rankers = tuned(rcrank.read(folder), seed, lambda one: recall(one, "valid")["cold"], ON_LOGS)
    return pd.DataFrame({method: recall(ranker, "test") for method, ranker in rankers})


def changes(runs):
    """Plain's mean, and the others' paired changes from it, with 95% intervals over seeds."""
    runs = pd.concat(runs, axis=1).rename_axis("method")
    column = (runs / runs.loc["plain"] - 1).apply(over_seeds, axis=1, style="+.1%")
    column["plain"] = f"{runs.loc['plain'].mean():.3f}"
    column["TDRO over recency"] = over_seeds(
        runs.loc["TDRO"] / runs.loc["recency, tuned"] - 1, "+.1%"
    )
    return column


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--drifts", type=float, nargs="+", default=[0, 2])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--log", help="a prepared event log, in place of the simulator")
    parser.add_argument("--users", type=int, default=1000)
    options = parser.parse_args()
    run, seeds = Parallel(options.jobs), range(options.seeds)
    if options.log:
        runs = run(delayed(on_log)(options.log, seed, options.users) for seed in seeds)
        table = {
            f"{items} items": changes([one.loc[items] for one in runs]) for items in ("all", "cold")
        }
        print_table(f"{options.log}: Recall@20", pd.DataFrame(table))
    else:
        table = {
            f"{task}, drift {drift:g}": changes(
                run(delayed(on_simulation)(task, drift, seed) for seed in seeds)
            )
            for task, drift in product(options.tasks, options.drifts)
        }
        print_table("Simulated: NDCG@10", pd.DataFrame(table))
