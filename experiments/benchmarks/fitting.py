"""Training, beside LightGBM's lambdarank, XGBoost and, if it is installed, CatBoost."""

from functools import partial
from importlib.util import find_spec

import lightgbm
import numpy as np
import xgboost
from race import race, spell
from shapes import make, moderate

import rcrank
from rcrank.threads import thread_count
from rcrank.training import Trainer
from rcrank.training.sampling import feature_share

THREADS = thread_count(None)
TREES = {"n_estimators": 100, "num_leaves": 63, "learning_rate": 0.1, "n_jobs": THREADS}
# LightGBM's own values for the defaults that differ.
IDENTICAL = {"max_bin": 255, "gradient_sampling": 1, "subsample_for_bin": 200_000, "lambda_l2": 0}
# The fastest that LightGBM gets by its own options: it too gets few bins, and samples by gradient.
FASTEST = {"data_sample_strategy": "goss", "top_rate": 0.1, "other_rate": 0.1, "reg_lambda": 10}
HELD_OUT_ROWS = 300_000


def fit_ours(data, **settings):
    return rcrank.CurriculumRanker(**{"curriculum_depth": 0} | TREES | settings).fit(data)


def fit_lightgbm(data, X=None, init_model=None, **settings):
    """Row-wise histograms are its faster layout on these shapes; forcing them spares its trial."""
    ranker = lightgbm.LGBMRanker(**TREES | {"force_row_wise": True} | settings, verbosity=-1)
    X = data.X if X is None else X
    return ranker.fit(X, data.y, group=np.bincount(data.qid), init_model=init_model)


def fit_xgboost(data):
    trees = {name: TREES[name] for name in ("n_estimators", "learning_rate", "n_jobs")}
    shape = {"max_leaves": TREES["num_leaves"], "max_depth": 0, "grow_policy": "lossguide"}
    return xgboost.XGBRanker(**trees, **shape).fit(data.X, data.y, qid=data.qid)


def fit_catboost(data):
    from catboost import CatBoostRanker

    trees = {name: TREES[name] for name in ("n_estimators", "learning_rate")}
    ranker = CatBoostRanker(**trees, depth=6, verbose=False, allow_writing_files=False)
    return ranker.fit(data.X, data.y, group_id=data.qid)


def fit(cases):
    """Seconds, speed against LightGBM, peak memory, and NDCG@10 on other queries."""
    for shape, rows in cases:
        data, test = make(shape, rows), make(shape, HELD_OUT_ROWS, seed=1)
        our_bins = Trainer(data, {}).settings().lightgbm
        our_bins = {name: our_bins[name] for name in ("max_bin", "max_bin_by_feature")}
        columns = feature_share(data.X.shape[1])
        fastest = FASTEST | our_bins | {"subsample_for_bin": 50_000, "colsample_bytree": columns}
        fastest |= {"force_col_wise": columns < 1, "force_row_wise": columns == 1}
        contenders = {
            "LightGBM": partial(fit_lightgbm, data),
            "LightGBM, fastest": partial(fit_lightgbm, data, **fastest),
            "rcrank, identical": partial(fit_ours, data, **IDENTICAL),
            "rcrank, defaults": partial(fit_ours, data),
        }
        laps = race(contenders)
        yield {"shape": shape, "rows": f"{rows:,}"} | _cells(laps, test)


def others(cases):
    """For the record: their objectives and trees differ."""
    for shape, rows in moderate(cases, "mslr"):
        data, test = make(shape, rows), make(shape, HELD_OUT_ROWS, seed=1)
        fits = {"LightGBM": fit_lightgbm, "rcrank": fit_ours, "XGBoost": fit_xgboost}
        fits |= {"CatBoost": fit_catboost} if find_spec("catboost") else {}
        laps = race({name: partial(one, data) for name, one in fits.items()})
        yield {"shape": shape, "rows": f"{rows:,}"} | _cells(laps, test)


def tdro(cases):
    """What TDRO adds to a fit of 300 trees."""
    for shape, rows in moderate(cases, "mslr", "clicks"):
        fit = partial(fit_ours, make(shape, rows), n_estimators=300)
        laps = race({"plain": fit, "TDRO": partial(fit, reweighting=rcrank.TDRO())})
        added = laps["TDRO"].seconds / laps["plain"].seconds - 1
        times = {name: spell(one) for name, one in laps.items()}
        yield {"shape": shape, "rows": f"{rows:,}", **times, "added": f"{added:.0%}"}


def methods(cases):
    """What each method costs beside plain LambdaMART, and how long `explain` takes."""
    for shape, rows in moderate(cases, "mslr", "clicks"):
        data = make(shape, rows)
        fit = partial(fit_ours, data, curriculum_depth=0.25)
        laps = race(
            {
                "plain": partial(fit_ours, data),
                "curriculum": fit,
                "anchor": partial(fit, anchor_strength=0.3),
                "gate": partial(fit, anchor="gate"),
                "explain 1,000 rows": partial(fit().explain, data.X[:1000]),
            }
        )
        yield {"shape": shape, "rows": f"{rows:,}"} | {
            name: spell(one) for name, one in laps.items()
        }


def _cells(laps, test):
    def cell(own):
        ndcg = rcrank.metrics.ndcg(test.y, own.result.predict(test.X), test.qid)
        peer = None if own is laps["LightGBM"] else laps["LightGBM"]
        return f"{spell(own, peer)}; {own.megabytes:.0f} MB; {ndcg:.4f}"

    return {name: cell(own) for name, own in laps.items()}
