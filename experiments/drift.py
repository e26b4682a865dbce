"""TDRO against plain LambdaMART, S-DRO and recency weights, on simulated drift.

Trains on the first 80% of the log, chooses settings on the next 10%, and measures on the last 10%.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import rcrank
from rcrank.data.marketplace import Market, World
from rcrank.evaluation.intervals import Bootstrap
from rcrank.progress import progress_bar
from rcrank.report.csv import write_csv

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
            {"task": task, "drift": drift, "seed": seed, "method": method, "choice": choice}
            | {"ndcg": rcrank.metrics.ndcg(test.y, scores, test.qid), "worst": np.nanmin(by_kind)}
        )
    return rows


def summarize(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over seeds, and paired changes with their 95% intervals."""
    ndcg, worst = (
        runs.pivot(index="method", columns="seed", values=name).loc[runs["method"].unique()]
        for name in ("ndcg", "worst")
    )

    def spell(changes: pd.DataFrame, digits: int) -> list[str]:
        mean, low, high, *_ = Bootstrap(changes.columns.to_numpy()).estimate(changes.to_numpy())
        text = f"{{:+.{digits}f}} ({{:+.{digits}f}} to {{:+.{digits}f}})"
        return [text.format(*values) for values in zip(mean, low, high, strict=True)]

    table = {"ndcg@10": ndcg.mean(axis=1).round(3)}
    for rival in ("plain", "S-DRO", "recency, tuned"):
        table[f"% over {rival}"] = spell(100 * (ndcg / ndcg.loc[rival] - 1), 1)
    table["worst kind"] = worst.mean(axis=1).round(3)
    table["over plain's"] = spell(worst - worst.loc["plain"], 3)
    return pd.DataFrame(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--drifts", type=float, nargs="+", default=[0, 1, 2])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, help="a CSV file for each seed's results")
    arguments = parser.parse_args()
    jobs = list(product(arguments.tasks, arguments.drifts, range(arguments.seeds)))
    rows = []
    with progress_bar("Drift", len(jobs)) as advance:
        for job in jobs:
            rows += measure(*job)
            advance(1)
    runs = pd.DataFrame(rows)
    for (task, drift), part in runs.groupby(["task", "drift"]):
        print(f"\nSimulated: {task} task, drift {drift:g}\n{summarize(part).to_string()}")
    if arguments.out:
        write_csv(runs, arguments.out)


if __name__ == "__main__":
    main()
