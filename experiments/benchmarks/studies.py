"""Whole studies, beside the loops that a user would otherwise write."""

from functools import partial

import numpy as np
from fitting import TREES, fit_lightgbm
from race import lap, race, spell
from scipy.stats import bootstrap
from shapes import make, moderate
from sklearn.base import clone
from sklearn.metrics import ndcg_score, roc_auc_score

import rcrank
from rcrank.data.splits import make_splits
from rcrank.studies.candidates import candidates
from rcrank.training import Trainer

STUDY_TREES = 160
SEEDS = 5
DEPTHS = list(range(0, STUDY_TREES + 1, STUDY_TREES // 8))
RANKER = rcrank.CurriculumRanker(**TREES | {"n_estimators": STUDY_TREES})


def depth(cases):
    """Nine depths, five views and intervals, for one seed. Only the sweep measures reliance."""
    for shape, rows in moderate(cases, "mslr"):
        train, test = make(shape, rows), make(shape, rows // 3, seed=1)
        ours = partial(rcrank.sweep, RANKER, train, test, DEPTHS, seeds=1, progress=False)
        laps = race({"peer": partial(_depth_loop, train, test), "own": ours})
        measuring = laps["peer"].result
        yield {
            "training rows": f"{rows:,}",
            "loop": f"{spell(laps['peer'])} ({measuring:.0f} s of it in metrics)",
            "rcrank": spell(laps["own"], laps["peer"]),
        }


def compare(cases):
    """`compare`, with its choice, test and refit, against only fitting its candidates."""
    for shape, rows in moderate(cases, "mslr", "clicks"):
        split = make_splits(make(shape, rows), validation=True)[0]
        tried = candidates(Trainer(split.train, RANKER.get_params() | {"curriculum_depth": 0}))
        each = [clone(RANKER).set_params(**{"curriculum_depth": 0} | c.changes) for c in tried]
        ours = partial(rcrank.compare, RANKER, split, seeds=SEEDS, progress=False)
        peer = partial(_fit_each, each, split.train)
        laps = race({"peer": peer, "own": ours, "once": partial(ours, seeds=1)})
        yield {
            "shape": shape,
            "rows": f"{rows:,}",
            f"{len(each)} fits": spell(laps["peer"]),
            f"compare, {SEEDS} seeds": spell(laps["own"]),
            "compare, 1 seed": spell(laps["once"], laps["peer"]),
        }


def _fit_each(rankers, data):
    for ranker in rankers:
        ranker.fit(data)


def _depth_loop(train, test):
    """Returns the seconds that went on metrics."""
    hidden = dict.fromkeys(train.exposure, np.float32(0))
    cold = (test.X[list(test.exposure)] == 0).all(axis=1).to_numpy()
    X, content = train.X.to_numpy(), train.X.assign(**hidden).to_numpy()
    tests, scores = [test.X.to_numpy(), test.X.assign(**hidden).to_numpy()], []
    for depth in DEPTHS:
        model = fit_lightgbm(train, content, n_estimators=depth) if depth else None
        if depth < STUDY_TREES:
            model = fit_lightgbm(train, X, model, n_estimators=STUDY_TREES - depth)
        scores.append([model.booster_.predict(rows) for rows in tests])
    return lap(partial(_measure_loop, test, cold, scores)).seconds


def _measure_loop(test, cold, scores):
    queries = np.split(np.arange(len(test)), np.flatnonzero(np.diff(test.qid)) + 1)
    gain, every, plain = 2**test.y - 1, np.ones(len(test), bool), {}
    for full, hidden in scores:
        views = [(gain, full, kept) for kept in (every, cold, ~cold)]
        views += [(gain * cold, full, every), (gain, hidden, every)]
        for view, (gains, score, kept) in enumerate(views):
            lists = [rows[kept[rows]] for rows in queries]
            values = np.array(
                [
                    (
                        ndcg_score([gains[r]], [score[r]], k=10),
                        roc_auc_score(gains[r] > 0, score[r]),
                    )
                    for r in lists
                    if 0 < np.count_nonzero(gains[r]) < len(r)
                ]
            )
            change = values - plain.setdefault(view, values)
            bootstrap((change,), np.mean, n_resamples=2000, method="percentile")
