"""TDRO against plain LambdaMART, S-DRO and recency weights, on simulated drift.

Trains on the first 80% of the log, chooses settings on the next 10%, and measures on the last 10%.
"""

import argparse
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tables import over_seeds, print_table

import rcrank
from rcrank.data.marketplace import Market, World

SETTINGS = {"curriculum_depth": 0, "n_estimators": 150, "learning_rate": 0.1, "num_leaves": 8}
SETTINGS |= {"max_bin": 63, "n_jobs": 1}
# Searches to train on, and candidates in each. "sparse" is like the TDRO paper's task: long lists,
# few positives (the top grade only) and no exposure features.
TASKS = {"graded": (1500, 20), "sparse": (500, 100)}
# Six settings for each tuned method, from mild to strong.
METHODS: dict[str, list[dict[str, Any]]] = {
    "plain": [{}],
    "S-DRO": [{"reweighting": rcrank.TDRO(shift_strength=0)}],
    "TDRO, default": [{"reweighting": rcrank.TDRO()}],
    "TDRO, tuned": [
        {"reweighting": rcrank.TDRO(shift_strength=shift, steepness=steepness, step_size=step)}
        for (shift, steepness), step in product([(0.3, 0.2), (0.7, 1.0), (1.0, 3.0)], [0.3, 1.0])
    ],
    "TDRO with periods weighed, tuned": [
        {"reweighting": rcrank.TDRO(5, 10, 1.0, steepness, step, weigh_periods=True)}
        for steepness, step in product([0.2, 1.0, 3.0], [0.3, 1.0])
    ],
    "recency, tuned": [{"recency_half_life": life} for life in (2, 0.5, 0.25, 0.12, 0.06, 0.03)],
}
# Not a rival: a model that trains on the test period shows how much there is to gain.
HINDSIGHT = "trained on the test period"


def measure(task: str, drift: float, seed: int) -> list[dict[str, Any]]:
    searches, list_size = TASKS[task]
    knobs: dict[str, Any] = {"drift": drift, "list_size": list_size}
    if task == "sparse":
        knobs["traffic"] = 1  # The history is not used.

    def period(count: int, start: float, end: float, draw: int) -> rcrank.RankingData:
        data = rcrank.simulate(count, period=(start, end), draw=draw, seed=seed, **knobs)
        if task == "graded":
            return data
        content = data.X.drop(columns=list(data.exposure))
        return replace(data, X=content, y=1.0 * (data.y == 4), exposure=())

    def fit(data: rcrank.RankingData, settings: dict[str, Any]) -> rcrank.CurriculumRanker:
        return rcrank.CurriculumRanker(**SETTINGS, **settings, random_state=seed).fit(data)

    train, valid = period(searches, 0, 0.8, 0), period(searches // 2, 0.8, 0.9, 1)
    test = period(2000, 0.9, 1, 2)
    kind = World(Market(**knobs), seed).kind[test.item]
    fitted = {name: [fit(train, one) for one in grid] for name, grid in METHODS.items()}
    fitted[HINDSIGHT] = [fit(period(searches, 0.9, 1, 3), {})]
    rows = []
    for method, rankers in fitted.items():
        choice = int(np.argmax([ranker.score(valid) for ranker in rankers]))
        scores = rankers[choice].predict(test)
        by_kind = [rcrank.metrics.ndcg(test.y * (kind == k), scores, test.qid) for k in set(kind)]
        rows.append(
            {"seed": seed, "method": method}
            | {"ndcg": rcrank.metrics.ndcg(test.y, scores, test.qid), "worst": np.nanmin(by_kind)}
        )
    return rows


def summarize(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over seeds, and paired changes with their 95% intervals."""
    ndcg, worst = (
        runs.pivot(index="method", columns="seed", values=name).loc[runs["method"].unique()]
        for name in ("ndcg", "worst")
    )
    table = {"NDCG@10": ndcg.mean(axis=1).round(3)}
    for rival in ("plain", "recency, tuned"):
        table[f"over {rival}"] = (ndcg / ndcg.loc[rival] - 1).apply(
            over_seeds, axis=1, style="+.1%"
        )
    table["worst kind, over plain"] = (worst - worst.loc["plain"]).apply(over_seeds, axis=1)
    return pd.DataFrame(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--drifts", type=float, nargs="+", default=[0, 2])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for task, drift in product(options.tasks, options.drifts):
        jobs = (delayed(measure)(task, drift, seed) for seed in range(options.seeds))
        runs = pd.concat(map(pd.DataFrame, Parallel(options.jobs)(jobs)))
        print_table(f"Simulated: {task} task, drift {drift:g}", summarize(runs))
