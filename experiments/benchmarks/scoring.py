"""Predicting, measuring and reading, each beside the usual tool."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytrec_eval
import xgboost
from fitting import THREADS, fit_ours
from race import race, spell
from shapes import make, moderate, write_letor
from sklearn.datasets import load_svmlight_file

import rcrank

TREES, CALLS = 500, 200


def predict(cases):
    """One model of 500 trees, scored by both. The scores must be equal."""
    rankers = {}
    for shape, rows in cases:
        if shape not in rankers:
            rankers[shape] = fit_ours(make(shape, 20_000, seed=1), n_estimators=TREES)
        ranker, X = rankers[shape], make(shape, rows).X
        # An array spares LightGBM its slower path for frames, where there is no category.
        X = X if shape == "messy" else X.to_numpy()
        stock = partial(ranker.to_lightgbm().predict, num_threads=THREADS)
        batch = race({"peer": partial(stock, X), "own": partial(ranker.predict, X)}, 10)
        np.testing.assert_array_equal(batch["own"].result, batch["peer"].result)
        query = {"peer": partial(stock, X[:100]), "own": partial(ranker.predict, X[:100])}
        one = race({name: partial(_repeat, call) for name, call in query.items()})
        one = {name: lap._replace(seconds=lap.seconds / CALLS) for name, lap in one.items()}
        yield {
            "shape": shape,
            "rows": f"{rows:,}",
            "LightGBM": spell(batch["peer"]),
            "rcrank": spell(batch["own"], batch["peer"]),
            "LightGBM, 100 rows": spell(one["peer"]),
            "rcrank, 100 rows": spell(one["own"], one["peer"]),
        }


def explain(cases):
    """Each feature's contribution to the scores of 2,000 rows, by a gated model of 300 trees."""
    for shape in dict.fromkeys(shape for shape, _ in cases):
        ranker, X = fit_ours(make(shape, 20_000, seed=1), anchor="gate"), make(shape, 2000).X
        stock = partial(ranker.to_lightgbm().predict, X, pred_contrib=True, num_threads=THREADS)
        laps = race({"peer": stock, "own": partial(ranker.explain, X)}, 10)
        np.testing.assert_allclose(laps["own"].result, laps["peer"].result, atol=1e-9)
        times = {"LightGBM": spell(laps["peer"]), "rcrank": spell(laps["own"], laps["peer"])}
        yield {"shape": shape, **times}


def ndcg(cases):
    """pytrec_eval is handed its dictionaries ready made."""
    for shape, rows in cases:
        if shape not in ("mslr", "clicks"):
            continue
        data = make(shape, rows)
        scores = data.y + np.random.default_rng(0).normal(size=rows)
        judged, run = {}, {}
        for row, (query, label, score) in enumerate(zip(data.qid, data.y, scores, strict=True)):
            judged.setdefault(str(query), {})[str(row)] = int(2**label - 1)
            run.setdefault(str(query), {})[str(row)] = float(score)
        own = partial(rcrank.metrics.ndcg, data.y, scores, data.qid)
        laps = race({"peer": partial(_trec_ndcg, judged, run), "own": own}, 5)
        times = {"pytrec_eval": spell(laps["peer"]), "rcrank": spell(laps["own"], laps["peer"])}
        yield {"shape": shape, "rows": f"{rows:,}", **times}


def read(cases):
    """LETOR text with every feature written out, and with its zeros omitted."""
    for shape, rows in moderate(cases, "mslr"):
        for layout in ("dense", "sparse"):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "rows.txt"
                write_letor(make(shape, rows), path, omit_zeros=layout == "sparse")
                contenders = {
                    "scikit-learn": partial(load_svmlight_file, path, query_id=True),
                    "XGBoost": partial(_xgboost_read, path),
                    "rcrank": partial(rcrank.read, path),
                }
                laps = race(contenders, 15)
                size = f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB, {layout}"
            ours = laps.pop("rcrank")
            ratios = {
                f"against {name}": f"{p.seconds / ours.seconds:.1f}x" for name, p in laps.items()
            }
            yield {"file": size, "rcrank": spell(ours), **ratios}


def _repeat(call):
    for _ in range(CALLS):
        call()


def _trec_ndcg(judged, run):
    return pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut.10"}).evaluate(run)


def _xgboost_read(path):
    with warnings.catch_warnings(action="ignore"):  # Its text reader is deprecated.
        return xgboost.DMatrix(f"{path}?format=libsvm", nthread=THREADS)
