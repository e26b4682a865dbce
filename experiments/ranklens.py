"""RankLens: rank the last tenth of a real impression log, with no delay and positions unused.

FOLDER holds impressions.parquet (list_id, user_id, timestamp, item_id, position, clicked) and
items.parquet. The curriculum and the number of trees are chosen on the validation part.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from tables import print_table

import rcrank
from rcrank.metrics import ndcg

SETTINGS = {"plain": {"curriculum_depth": 0}, "curriculum": {}}
# Sampled columns are what makes seeds differ on a log this small.
SHARED = {"colsample_bytree": 0.5, "n_estimators": 600, "early_stopping_rounds": 100}


def list_scores(data, scores):
    """NDCG@10 of each list that has a click."""
    rows = pd.DataFrame({"y": data.y, "score": scores}).groupby(data.qid)
    return np.array(
        [ndcg(one.y, one.score, np.zeros(len(one)), k=10) for _, one in rows if one.y.any()]
    )


def fitted(prepared, seed, **settings):
    ranker = rcrank.CurriculumRanker(random_state=seed, **SHARED, **settings)
    return ranker.fit(prepared.train, eval_set=prepared.valid)


def with_margin(by_seed, style):
    """A 95% interval that counts both the lists and the seeds."""
    by_seed = np.atleast_2d(by_seed)
    variance = by_seed.mean(axis=0).var(ddof=1) / by_seed.shape[1]
    variance += by_seed.mean(axis=1).var(ddof=1) / len(by_seed) if len(by_seed) > 1 else 0
    return f"{by_seed.mean():{style}} ± {1.96 * variance**0.5:.3f}"


def main(folder, seeds):
    log, items = folder / "impressions.parquet", folder / "items.parquet"
    whole = rcrank.prepare(log, items, drop="position")
    rival = list_scores(whole.test, whole.test.X["item_ctr"].fillna(0))
    valid = ndcg(whole.valid.y, whole.valid.X["item_ctr"].fillna(0), whole.valid.qid, k=10)
    rows = {"smoothed CTR": [f"{valid:.3f}", with_margin(rival, ".3f"), ""]}
    counts = rcrank.prepare(log, items, drop="position", signals=False)
    runs = {"plain, no signals": (counts, SETTINGS["plain"])}
    runs |= {name: (whole, settings) for name, settings in SETTINGS.items()}
    for name, (prepared, settings) in runs.items():
        rankers = [fitted(prepared, seed, **settings) for seed in range(seeds)]
        valid = [
            ndcg(prepared.valid.y, r.predict(prepared.valid), prepared.valid.qid, k=10)
            for r in rankers
        ]
        test = np.array([list_scores(prepared.test, r.predict(prepared.test)) for r in rankers])
        rows[name] = [
            f"{np.mean(valid):.3f}",
            with_margin(test, ".3f"),
            with_margin(test - rival, "+.3f"),
        ]
    table = pd.DataFrame(rows, ["validation", "test", "test, over smoothed CTR"]).T
    print_table("NDCG@10", table.rename_axis("ranker"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    main(**vars(parser.parse_args()))
