"""Simulated inputs of four shapes. No row is ever repeated.

`python experiments/benchmarks/shapes.py MSLR_FILE` sets the MSLR shape beside real rows: how hard
each is to bin, and to learn.
"""

import sys
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd

import rcrank


class Shape(NamedTuple):
    features: int
    mean_query: int
    label_shares: tuple[float, ...]
    messy: bool = False


_GRADES = (0.52, 0.32, 0.13, 0.02, 0.01)
SHAPES = {
    "mslr": Shape(136, 120, _GRADES),
    "clicks": Shape(20, 10, (0.9, 0.1)),
    "wide": Shape(700, 25, _GRADES),
    "messy": Shape(60, 50, _GRADES, messy=True),
}
_FACTORS, _BLOCK = 24, 50_000


def make(name, rows, seed=0):
    """Every seed draws other queries from the same world. The last three features are exposure."""
    shape, world, random = SHAPES[name], np.random.default_rng(0), np.random.default_rng([1, seed])
    sizes = 2 + random.gamma(2.5, (shape.mean_query - 2) / 2.5, rows // 2).astype(int)
    qid = np.searchsorted(np.cumsum(sizes), np.arange(rows), side="right")
    by_query = random.standard_normal((qid[-1] + 1, _FACTORS), np.float32)
    factors = 0.6 * by_query[qid] + 0.8 * random.standard_normal((rows, _FACTORS), np.float32)

    pulls = world.normal(size=_FACTORS) / np.sqrt(1 + np.arange(_FACTORS))
    merit = np.tanh(factors) @ pulls + 0.4 * (factors[:, 0:8:2] * (factors[:, 1:8:2] > 0)).sum(1)
    merit = merit / merit.std() + 0.4 * random.normal(size=len(by_query))[qid]
    utility = merit + 1.7 * random.normal(size=rows)
    y = np.searchsorted(np.quantile(utility, np.cumsum(shape.label_shares)[:-1]), utility)

    loadings = world.normal(size=(_FACTORS, shape.features)) ** 3
    loadings = (loadings / np.linalg.norm(loadings, axis=0)).astype(np.float32)
    # As in MSLR: most features are often zero, and many are counts.
    floor = world.choice([-4, -1.2, -0.3, 0.5, 1.2], shape.features, p=[0.2, 0.3, 0.15, 0.2, 0.15])
    steps = world.choice([1, 8, 1e4], shape.features, p=[0.22, 0.2, 0.58])
    X = np.empty((rows, shape.features), np.float32)
    for start in range(0, rows, _BLOCK):
        raw = factors[start : start + _BLOCK] @ loadings
        raw += 0.4 * random.standard_normal(raw.shape, np.float32)
        X[start : start + _BLOCK] = np.ceil(np.expm1((raw - floor).clip(0) / 2) * steps) / steps
    history = np.exp(0.25 * utility[:, None] + random.normal(size=(rows, 3))).round(3)
    X[:, -3:] = history * (random.random((rows, 1)) < 0.25)

    frame = pd.DataFrame(X, columns=[f"f{n + 1}" for n in range(shape.features)], copy=False)
    if shape.messy:
        frame = frame.copy()
        for column in frame.columns[:20]:
            frame[column] = frame[column].mask(random.random(rows) < 0.15)
        for place, levels in enumerate([3, 8, 20, 50, 200]):
            codes = ((factors[:, place] + 4) * levels / 8).astype(int).clip(0, levels - 1)
            shuffled = world.permutation(levels)[codes]
            frame[f"f{21 + place}"] = pd.Categorical(shuffled, range(levels))
    exposure = tuple(frame.columns[-3:])
    return rcrank.RankingData(frame, y.astype(float), qid, time=1.0 * qid, exposure=exposure)


def moderate(cases, *shapes):
    """The (shape, rows) cases of these shapes that a slow peer gets through in minutes."""
    return [(shape, rows) for shape, rows in cases if shape in shapes and rows <= 200_000]


def write_letor(data, path, omit_zeros=False):
    with open(path, "w") as file:
        for label, query, row in zip(data.y, data.qid, data.X.to_numpy(), strict=True):
            values = enumerate(row.tolist(), 1)
            cells = (f"{number}:{value:.6g}" for number, value in values if value or not omit_zeros)
            print(f"{label:.0f} qid:{query}", " ".join(cells), file=file)


def _hardness(data):
    binned = lightgbm.Dataset(data.X, params={"verbosity": -1}).construct()
    ranker = rcrank.CurriculumRanker(exposure=[], n_estimators=100, max_bin=63)
    folds = [data.qid % 5 == fold for fold in range(5)]
    scores = [ranker.fit(data.take(~held)).score(data.take(held)) for held in folds]
    return {
        "mean bins": np.mean([binned.feature_num_bin(n) for n in range(data.X.shape[1])]),
        "zeros": (data.X == 0).mean(axis=None),
        "ndcg@10 at random": rcrank.metrics.ndcg(data.y, np.zeros(len(data)), data.qid),
        "ndcg@10 learned": np.mean(scores),
    }


if __name__ == "__main__":
    real = rcrank.read(sys.argv[1])
    both = {"real": real, "simulated": make("mslr", len(real))}
    print(pd.DataFrame({name: _hardness(data) for name, data in both.items()}).round(3))
