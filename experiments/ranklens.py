"""RankLens: rank the last tenth of a real impression log, with no delay and positions unused.

FOLDER holds impressions.parquet (list_id, user_id, timestamp, item_id, position, clicked) and
items.parquet. The size and the number of the trees are chosen on the validation part.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from tables import print_table

import rcrank
from rcrank.metrics import ndcg

LEAVES = (4, 8, 31)
# Sampled columns are what makes seeds differ on a log this small.
SHARED = {"colsample_bytree": 0.5, "early_stopping_rounds": 50}


def list_scores(data, scores):
    """NDCG@10 of each list that has a click."""
    return ndcg(data.y, scores, data.qid, k=10, per_query=True).dropna().to_numpy()


def on_validation(prepared, score):
    return ndcg(prepared.valid.y, score(prepared.valid), prepared.valid.qid, k=10)


def tuned(prepared, seeds, **settings):
    """A scoring function for each seed, with the leaves that the first seed chooses."""

    def fitted(seed, leaves):
        ranker = rcrank.CurriculumRanker(random_state=seed, num_leaves=leaves, **SHARED, **settings)
        return ranker.fit(prepared.train, eval_set=prepared.valid).predict

    first = {leaves: fitted(0, leaves) for leaves in LEAVES}
    best = max(first, key=lambda leaves: on_validation(prepared, first[leaves]))
    return [first[best], *(fitted(seed, best) for seed in range(1, seeds))]


def by_feature(name):
    return lambda data: data.X[name].fillna(data.X["content_ctr"]).to_numpy()


def with_margin(by_seed, style):
    """A 95% interval that counts both the lists and the seeds."""
    by_seed = np.atleast_2d(by_seed)
    variance = by_seed.mean(axis=0).var(ddof=1) / by_seed.shape[1]
    variance += by_seed.mean(axis=1).var(ddof=1) / len(by_seed) if len(by_seed) > 1 else 0
    return f"{by_seed.mean():{style}} ± {1.96 * variance**0.5:.3f}"


def main(folder, seeds):
    log, items = folder / "impressions.parquet", folder / "items.parquet"
    whole = rcrank.prepare(log, items, drop="position")
    counts = rcrank.prepare(log, items, drop="position", signals=False)
    rivals = {
        "smoothed CTR": (whole, [by_feature("item_ctr")]),
        "smoothed CTR plus taste, no trees": (whole, [by_feature("item_ctr_with_taste")]),
        "plain LambdaMART, no signals": (counts, tuned(counts, seeds, curriculum_depth=0)),
        "plain LambdaMART": (whole, tuned(whole, seeds, curriculum_depth=0)),
        "curriculum": (whole, tuned(whole, seeds)),
        "curriculum, all defaults": (whole, [rcrank.CurriculumRanker().fit(whole.train).predict]),
    }
    rate, rows = list_scores(whole.test, by_feature("item_ctr")(whole.test)), {}
    for name, (data, scorers) in rivals.items():
        valid = np.mean([on_validation(data, score) for score in scorers])
        test = np.array([list_scores(data.test, score(data.test)) for score in scorers])
        rows[name] = [f"{valid:.3f}", with_margin(test, ".3f"), with_margin(test - rate, "+.3f")]
    table = pd.DataFrame(rows, ["validation", "test", "test, over smoothed CTR"]).T
    print_table("NDCG@10", table.rename_axis("ranker"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    main(**vars(parser.parse_args()))
