"""The TDRO paper's protocol: rank the whole catalogue, and count Recall@20 and NDCG@20.

Usage: python experiments/tdro_protocol.py [MOVIETWEETINGS_FOLDER]
Each method has six settings, and takes the one with the best cold Recall@20 on validation data.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tables import over_seeds, print_table, with_interval

import rcrank
from rcrank.data.marketplace import simulate_events
from rcrank.evaluation.full_ranking import POPULARITY_GROUPS, SHIFT_GROUPS, SLICES, Protocol
from rcrank.evaluation.intervals import Bootstrap

TREES = {"curriculum_depth": 0, "n_estimators": 100, "learning_rate": 0.1, "num_leaves": 15}
CHOOSING_SEEDS, SAMPLED_USERS = 2, 500
COLD = SLICES.index("cold")


def tdro(**settings):
    return {"reweighting": rcrank.TDRO(**settings)}


STRENGTHS = [(0.3, 0.2), (0.7, 1.0), (0.9, 3.0)]
TDROS = [tdro(shift_strength=shift, steepness=steepness) for shift, steepness in STRENGTHS]
METHODS = {
    "plain": [{"num_leaves": leaves} for leaves in (7, 15, 31)],
    "recency": [{"recency_half_life": life} for life in (0.5, 0.2, 0.08)],
    "S-DRO (no shifting factor)": [tdro(shift_strength=0, step_size=s) for s in (0.1, 0.3, 1)],
    "no worst-case factor": [tdro(shift_strength=1, steepness=p) for p in (0.2, 1, 3)],
    "TDRO": TDROS,
    "TDRO, periods weighed": [
        tdro(shift_strength=shift, steepness=p, weigh_periods=True) for shift, p in STRENGTHS
    ],
    "curriculum": [{"curriculum_depth": share} for share in (0.1, 0.25, 0.5)],
    "curriculum + TDRO": [{"curriculum_depth": 0.25} | one for one in TDROS],
    "gate": [{"anchor": "gate", "curriculum_depth": share} for share in (0.1, 0.25, 0.5)],
}
GRIDS = {
    method: [one | {"lambda_l2": l2} for one in grid for l2 in (0, 100)]
    for method, grid in METHODS.items()
}
SWEEPS = {"n_groups": (2, 10), "n_periods": (2, 10), "shift_strength": (0, 1), "steepness": (1, 3)}


@cache
def prepared(folder, seed):
    """On the simulator each seed is another world; on real data it draws other negatives."""
    if folder is None:
        return rcrank.prepare(*simulate_events(seed=seed), max_queries=10_000, seed=seed)
    columns = {"user": 1, "item": 2, "rating": 3, "time": 4}
    files = folder / "ratings.dat", folder / "movies.dat"
    return rcrank.prepare(*files, **columns, max_queries=20_000, seed=seed)


def fit(data, settings, seed):
    return rcrank.CurriculumRanker(**TREES | settings, random_state=seed, n_jobs=1).fit(data.train)


def validate(folder, settings, seed):
    data = prepared(folder, seed)
    protocol = Protocol(data, "valid", cold_only=True)
    return np.nanmean(protocol.measure(fit(data, settings, seed))[COLD, 0])


def test(folder, settings, seed):
    """Cold items are ranked for every user, and the whole catalogue for a sample of users."""
    data = prepared(folder, seed)
    ranker = "popularity" if settings is None else fit(data, settings, seed)
    cold = Protocol(data, cold_only=True)
    by_user = pd.DataFrame(cold.measure(ranker)[COLD].T, cold.users, ["recall", "ndcg"])
    means = np.nanmean(Protocol(data, users=SAMPLED_USERS).measure(ranker), axis=2)
    return by_user, pd.DataFrame(means, SLICES, ["recall", "ndcg"])


def cold_row(runs, plain):
    own, base = (pd.concat([run[0]["recall"] for run in one]) for one in (runs, plain))
    by_user = Bootstrap(own.index.to_numpy()).estimate(((own - base) / base.mean()).to_numpy())
    by_seed = [
        (a[0] - b[0])["recall"].mean() / base.mean() for a, b in zip(runs, plain, strict=True)
    ]
    return {
        "cold Recall@20": f"{own.mean():.3f}",
        "over plain, by seeds": over_seeds(by_seed, "+.0%"),
        "by users": with_interval(*map(float, by_user[:3]), "+.0%"),
        "cold NDCG@20": f"{np.mean([run[0]['ndcg'].mean() for run in runs]):.3f}",
    }


def catalogue_row(runs):
    recalls = pd.concat([run[1]["recall"] for run in runs], axis=1)
    mean = recalls.mean(axis=1)
    return {
        "all": over_seeds(recalls.loc["all"], ".3f"),
        "all, NDCG@20": f"{np.mean([run[1]['ndcg']['all'] for run in runs]):.3f}",
        "warm": f"{mean['warm']:.3f}",
        "users by shift": " / ".join(f"{mean[name]:.3f}" for name in SHIFT_GROUPS),
        "items by popularity": " / ".join(f"{mean[name]:.3f}" for name in POPULARITY_GROUPS),
        "worst item group": f"{mean[list(POPULARITY_GROUPS)].min():.3f}",
    }


def over_settings(work, folder, settings, seeds, jobs):
    """A list of results by seed, for each of `settings`."""
    calls = (delayed(work)(folder, one, seed) for seed in range(seeds) for one in settings)
    found = Parallel(jobs, backend="threading")(calls)
    return [found[place :: len(settings)] for place in range(len(settings))]


def main(folder, seeds, jobs):
    chosen = {"popularity": None}
    for method, grid in GRIDS.items():
        recalls = np.mean(over_settings(validate, folder, grid, CHOOSING_SEEDS, jobs), axis=1)
        chosen[method] = grid[recalls.argmax()]
        print(f"{method}: {chosen[method]}, with {recalls.max():.3f} on validation", flush=True)
    runs = dict(
        zip(chosen, over_settings(test, folder, [*chosen.values()], seeds, jobs), strict=True)
    )
    cold = {method: cold_row(own, runs["plain"]) for method, own in runs.items()}
    print_table("Cold items alone", pd.DataFrame(cold).T.rename_axis("method"))
    whole = {method: catalogue_row(own) for method, own in runs.items()}
    print_table("Recall@20, whole catalogue", pd.DataFrame(whole).T.rename_axis("method"))

    varied = {"defaults": tdro()}
    varied |= {f"{name}={v}": tdro(**{name: v}) for name, values in SWEEPS.items() for v in values}
    recalls = over_settings(validate, folder, [*varied.values()], seeds, jobs)
    table = pd.Series([over_seeds(one, ".3f") for one in recalls], varied, name="cold Recall@20")
    print_table("TDRO's settings, on validation data", table.rename_axis("setting"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="holds ratings.dat and movies.dat")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    main(**vars(parser.parse_args()))
