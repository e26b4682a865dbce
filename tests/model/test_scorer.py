import tracemalloc

import numpy as np
import pytest

from rcrank import InputError
from rcrank.model import scorer
from rcrank.model.blocks import Blocks
from rcrank.model.scorer import Scorer
from rcrank.model.tree import Forest, Tree, parse_trees
from rcrank.model.walk import Walk
from tests.model.models import booster, probes, table, trees_of

KINDS = {
    "plain": {},
    "numbers only": {"categories": False},
    "zero is missing": {"zero_as_missing": True},
    "nothing is missing": {"use_missing": False},
    "stumps": {"num_leaves": 2},
    "256 leaves, many thresholds": {"num_leaves": 256, "max_bin": 2000, "min_data_in_bin": 1},
}


@pytest.mark.parametrize("method", [Walk, Blocks])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_both_methods_equal_lightgbm_bit_for_bit(kind, dtype, method):
    stock = booster(**KINDS[kind])
    trees = trees_of(stock)
    X = probes(trees, dtype)
    scores = np.zeros(len(X))
    method(Forest.of(trees)).add(X, np.arange(len(X)), scores)
    assert np.array_equal(scores, stock.predict(X))


def test_the_large_model_reaches_both_limits_of_a_byte():
    forest = Forest.of(trees_of(booster(**KINDS["256 leaves, many thresholds"])))
    assert forest.leaves.max() == 256
    assert len(np.unique(forest.threshold[forest.split_feature == 0])) > 255


@pytest.mark.parametrize("count", [*range(1, 70), 127, 128, 254, 255, 256, 510, 511, 1024])
def test_any_number_of_thresholds_is_binned_right(count):
    stump = trees_of(booster(num_leaves=2, categories=False))[0]
    cuts = np.arange(1.0, count + 1)
    fixed = vars(stump) | {"split_feature": [0], "leaf_value": [0, 1], "missing_left": [True]}
    trees = [Tree.of(**fixed | {"threshold": [cut]}) for cut in cuts]
    X = np.append(np.arange(0, count + 2, 0.5), [np.inf, -np.inf, np.nan])[:, None]
    assert np.array_equal(Scorer(trees, reused=True).score(X), (cuts < X).sum(axis=1))


def test_trees_with_more_leaves_than_a_byte_holds():
    stock = booster(trees=3, num_leaves=400)
    trees = trees_of(stock)
    assert len(trees[0].leaf_value) > 256
    X = probes(trees)
    assert np.array_equal(Scorer(trees, reused=True).score(X), stock.predict(X))


@pytest.mark.parametrize("reused", [False, True])
def test_any_memory_order_and_any_number_of_rows(reused):
    stock = booster()
    trees = trees_of(stock)
    X, subject = probes(trees), Scorer(trees, reused=reused)
    expected = stock.predict(X)
    frozen = X.copy()
    frozen.flags.writeable = False
    for same in np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], frozen, X.astype(">f8"):
        assert np.array_equal(subject.score(same), expected)
    assert np.array_equal(subject.score(X[::-3]), expected[::-3])
    for rows in 0, 1, 7, 8, 127, 128, 129:
        assert np.array_equal(subject.score(X[:rows]), expected[:rows])
    assert np.array_equal(subject.score(X, rows=np.arange(5, 300, 7)), expected[5:300:7])


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(scorer, "WORK_PER_THREAD", 1)
    X = table()[0]
    subject = Scorer(trees_of(booster()), reused=True)
    assert np.array_equal(subject.score(X, threads=3), booster().predict(X))


def test_running_sums_equal_one_sum_and_leave_the_start_alone():
    X, trees = table()[0], trees_of(booster())
    start = Scorer(trees[:7]).score(X)
    assert np.array_equal(Scorer(trees[7:]).score(X, start), booster().predict(X))
    assert np.array_equal(start, booster().predict(X, num_iteration=7))


@pytest.mark.parametrize("reused", [False, True])
def test_constant_trees_and_no_trees(reused):
    X, trees = table(50)[0], trees_of(booster())
    mixed = [Tree.constant(0.0), *trees, Tree.constant(2.0)]
    assert np.array_equal(Scorer(mixed, reused=reused).score(X), booster().predict(X) + 2)
    assert Scorer(mixed[-1:], reused=reused).score(X).tolist() == [2.0] * 50
    assert Scorer([], reused=reused).score(X).tolist() == [0.0] * 50


def test_a_booster_that_never_split():
    stock = booster(min_gain_to_split=1e9)
    X = table(5)[0]
    assert np.array_equal(Scorer(trees_of(stock)).score(X), stock.predict(X))
    assert parse_trees("tree\nversion=v4\n\nend of trees\n") == []


def test_columns_put_a_narrow_boosters_features_in_place():
    columns = (7, 0, 2)
    stock, X = booster(categories=False, columns=columns), table()[0]
    trees = parse_trees(stock.model_to_string(), columns)
    assert np.array_equal(Scorer(trees).score(X), stock.predict(X[:, columns]))


def test_a_narrow_matrix_is_refused():
    with pytest.raises(InputError, match="at least 8 columns"):
        Scorer(trees_of(booster())).score(np.zeros((3, 7)))


def test_the_matrix_is_not_copied():
    X = np.zeros((4000, 200), np.float32)[:, ::2]
    subject = Scorer(trees_of(booster()), reused=True)
    subject.score(X[:10])
    tracemalloc.start()
    subject.score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10
