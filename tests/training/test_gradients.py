import lightgbm as lgb
import numpy as np
import pytest

from rcrank.data.queries import group_queries
from rcrank.training.gradients import Objective, PairGradients
from rcrank.training.portable import exp_each, log1p
from tests.toys import toy
from tests.training import slow


def kernel(y, qid, keys, objective=None, threads=1):
    queries = group_queries(qid, len(y))
    return PairGradients(y, queries, objective or Objective(), keys.astype(np.int32), threads)


@pytest.mark.parametrize("seed", range(24))
def test_equal_to_the_pairs_written_out(seed):
    random = np.random.default_rng(seed)
    size = 330 if seed == 0 else random.integers(1, 120)
    qid = random.integers(0, 1 if seed == 0 else 4, size)
    y = random.choice([0, 0, 0.5, 1, 2, 4], size)
    keys, weights = random.permutation(size), random.exponential(size=size).astype(np.float32)
    objective = Objective([1.0, 2.5][seed % 2], [30, 3, 8][seed % 3], seed % 5 > 0)
    pairs = kernel(y, qid, keys, objective)
    # All tied, some tied, ordinary, and far beyond the range of float32's exp.
    for scale, digits in ((0, 0), (1, 0), (1, 9), (100, 9)):
        scores = (scale * random.normal(size=size)).round(digits)
        settings = (objective.sigmoid, objective.truncation, objective.normalize)
        expected = slow.gradients(slow.pairs(y, scores, qid, keys, *settings), weights)
        np.testing.assert_allclose(pairs.by_row(scores, weights), expected, rtol=3e-4, atol=2e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_grow_the_same_trees_as_lightgbms_lambdarank(weighted):
    data = toy(queries=30, size=50)
    weights = np.repeat(np.arange(30) % 3 + 1.0, 50) if weighted else np.ones(len(data))
    start = np.random.default_rng(0).normal(size=len(data))
    pairs = kernel(data.y, data.qid, np.arange(len(data)))

    def scores(objective):
        rows = lgb.Dataset(data.X, data.y, group=[50] * 30, init_score=start, weight=weights)
        settings = {"objective": objective, "verbose": -1, "num_threads": 1, "num_leaves": 7}
        return lgb.train(settings, rows, 5).predict(data.X)

    ours = scores(lambda now, _: tuple(pairs.by_row(now, weights.astype(np.float32))))
    np.testing.assert_allclose(ours, scores("lambdarank"), atol=5e-5)


def test_threads_change_nothing():
    data = toy(queries=2000)
    scores, ones = data.X["a"].to_numpy().copy(), np.ones(len(data), np.float32)
    one, three = (kernel(data.y, data.qid, np.arange(len(data)), threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.by_row(scores, ones), three.by_row(scores, ones))
    np.testing.assert_array_equal(one.row_losses(scores), three.row_losses(scores))


def test_the_portable_functions_agree_with_numpy():
    x = np.linspace(-50, 50, 2001)
    np.testing.assert_allclose(exp_each(x), np.exp(x), rtol=1e-11)
    np.testing.assert_allclose(exp_each(14 * x), np.exp(14 * x), rtol=3e-3)
    x = np.r_[0, np.linspace(0.01, 3, 300), np.logspace(-30, 300, 300)]
    np.testing.assert_allclose([log1p(one) for one in x], np.log1p(x), rtol=1e-11)
