"""Small ranking problems for tests."""

import numpy as np
import pandas as pd

from rcrank import CurriculumRanker, RankingData
from rcrank.training import Trainer

EXPOSURE = ["clicks", "dwell"]


def toy(queries=80, size=15, seed=0, cold_share=0.3):
    """Merit shows noisily in three content features, and sharply in two with a history."""
    random = np.random.default_rng(seed)
    rows = queries * size
    content = random.normal(size=(rows, 3))
    merit = content @ [1.0, 0.6, 0.0] + random.normal(size=rows)
    warm = random.random(rows) >= cold_share
    history = np.exp(merit[:, None] + 0.4 * random.normal(size=(rows, 2))) * warm[:, None]
    X = pd.DataFrame(np.c_[content, history], columns=["a", "b", "c", *EXPOSURE])
    qid = np.repeat(np.arange(queries), size)
    y = np.digitize(merit, [0.5, 1.5, 2.5]).astype(float)
    return RankingData(X[["a", "clicks", "b", "dwell", "c"]], y, qid)


def timed(data):
    return RankingData(data.X, data.y, data.qid, time=data.qid.astype(float))


def small(**settings):
    defaults = {"exposure": EXPOSURE, "n_estimators": 20, "num_leaves": 7, "n_jobs": 1}
    return CurriculumRanker(**{**defaults, "learning_rate": 0.2, **settings})


def assert_resumes_exactly(ranker, stops):
    trainer = Trainer(timed(toy()), ranker.get_params(deep=False))
    settings, matrix = trainer.settings(), trainer.rows.matrix
    whole = trainer.train(settings)
    expected = trainer.model(settings, whole).score(matrix)
    for rounds in stops:
        resumed = trainer.train(settings, whole.cut(rounds))
        np.testing.assert_array_equal(trainer.model(settings, resumed).score(matrix), expected)
