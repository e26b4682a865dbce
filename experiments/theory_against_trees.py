"""Does the ridge theory, estimated from MSLR rows, foretell what the curriculum does to trees?

Usage: python experiments/theory_against_trees.py MSLR_FILE

The theory's columns are what `rcrank theory pareto MSLR_FILE` computes. The trees' are changes
in held-out NDCG@10 against depth 0, with 95% intervals paired by query.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.model_selection import GroupKFold
from tables import print_table, share, with_interval

import rcrank
import theory
from rcrank.evaluation.intervals import Bootstrap
from rcrank.studies.theory_input import problem_from_data

TREES, FOLDS = 100, 5
SETTINGS = {"n_estimators": TREES, "max_bin": 63, "lambda_l2": 0}
DEPTHS = (25, 50, 75, 100)
CLICKS = "clicks and dwell time"
# Other families stand in for exposure too, so that agreement rests on more than one case.
FAMILIES = {
    CLICKS: range(134, 137),
    "links and page quality": range(128, 134),
    "URL shape": range(126, 128),
    "BM25 and language models": range(106, 126),
    "body text": range(1, 126, 5),
    "anchor text": range(2, 126, 5),
    "title text": range(3, 126, 5),
    "URL text": range(4, 126, 5),
}


def fit_folds(data, exposure, depth, n_jobs):
    """Each fold's test rows, with the model that did not see them."""
    fitted = []
    for train, test in GroupKFold(FOLDS).split(data.y, groups=data.qid):
        ranker = rcrank.CurriculumRanker(exposure, depth, n_jobs=n_jobs, **SETTINGS)
        part = data.take(train)
        fitted.append((test, ranker.fit(part.X, part.y, qid=part.qid)))
    return fitted


def held_out_ndcg(data, fitted, exposure):
    """Per query: overall, and with exposure hidden."""
    views = []
    for X in (data.X, data.X.assign(**dict.fromkeys(exposure, 0.0))):
        scores = np.empty(len(data))
        for test, ranker in fitted:
            scores[test] = ranker.predict(X.iloc[test])
        views.append(rcrank.metrics.ndcg(data.y, scores, data.qid, k=10, per_query=True))
    return np.array(views)


def theory_gains(data, exposure):
    """For each depth, the fall in source and hidden risk, over the variance explained at 0."""
    problem = problem_from_data(data, exposure)
    curve = theory.depth_curve(problem, [0, *DEPTHS], steps=TREES)
    explained = problem.source_risk(0 * problem.beta) - curve.source_risk[0]
    risks = np.column_stack([curve.source_risk, curve.cold_risk])
    return dict(zip(DEPTHS, (risks[0] - risks[1:]) / explained, strict=True))


def compare(data, n_jobs):
    plain = fit_folds(data, [f"f{number}" for number in FAMILIES[CLICKS]], 0, n_jobs)
    rows = []
    for family, numbers in FAMILIES.items():
        exposure = [f"f{number}" for number in numbers]
        before, foretold = held_out_ndcg(data, plain, exposure), theory_gains(data, exposure)
        bootstrap = Bootstrap(np.arange(before.shape[1]))
        for depth in DEPTHS if family == CLICKS else [TREES]:
            after = held_out_ndcg(data, fit_folds(data, exposure, depth, n_jobs), exposure)
            measured = bootstrap.estimate(after - before)
            for view, *values in zip(
                ("overall", "hidden"), foretold[depth], *measured[:3], strict=True
            ):
                rows.append((family, depth, view, *values))
    return pd.DataFrame(rows, columns=["family", "depth", "view", "theory", "trees", "low", "high"])


def shuffled_control(data, trials=40):
    rng, exposure = np.random.default_rng(0), [f"f{number}" for number in FAMILIES[CLICKS]]
    copies = (replace(data, y=rng.permutation(data.y)) for _ in range(trials))
    return share([problem_from_data(copy, exposure).beta.any() for copy in copies])


def spelled(results, index):
    columns = {}
    for view, rows in results.set_index(index).groupby("view", sort=False):
        columns[f"{view}: theory"] = rows.theory.map("{:+.1%}".format)
        columns[f"{view}: trees"] = rows.apply(lambda r: with_interval(r.trees, r.low, r.high), 1)
    return pd.DataFrame(columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mslr", help="a file of MSLR rows")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "No row is cold")  # Most families only stand in for history.
    data = rcrank.read(arguments.mslr, n_jobs=arguments.jobs)
    results = compare(data, arguments.jobs)
    print(data)
    print(f"With shuffled labels, an effect is found in {shuffled_control(data)}.")
    print_table(f"By depth, for {CLICKS}", spelled(results[results.family == CLICKS], "depth"))
    deepest = results[results.depth == TREES]
    print_table("Content only, for each family as exposure", spelled(deepest, "family"))
    for view, rows in deepest.groupby("view", sort=False):
        rho, p_value = spearmanr(rows.theory, rows.trees)
        print(f"\n{view}: Spearman correlation over the families {rho:+.2f}, p = {p_value:.2f}")


if __name__ == "__main__":
    main()
