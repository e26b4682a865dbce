from dataclasses import replace

import numpy as np
import pytest

from rcrank import InputError
from rcrank.data.splits import make_splits
from tests.toys import toy

DATA = toy(queries=43, size=4).take(np.random.default_rng(0).permutation(172))


def test_folds_test_every_query_once_and_cut_none():
    splits = list(make_splits(DATA, folds=5, validation=True))
    assert sorted(np.concatenate([split.test.qid for split in splits])) == sorted(DATA.qid)
    for split in splits:
        assert sum(len(set(part.qid)) for part in split) == 43
        assert sum(map(len, split)) == len(DATA)


@pytest.mark.parametrize("folds", [1, 3])
def test_nothing_is_learned_from_the_future(folds):
    # Queries overlap in time, and begin in ties.
    time = DATA.qid // 2 + np.random.default_rng(0).integers(0, 3, len(DATA))
    for split in make_splits(replace(DATA, time=time), folds=folds, validation=True):
        assert split.train.time.max() < split.valid.time.min()
        assert split.valid.time.max() < split.test.time.min()
        assert all(set(np.bincount(part.qid)) <= {0, 4} for part in split)


def test_impossible_splits_are_refused():
    with pytest.raises(InputError, match="43 queries into 50 parts"):
        make_splits(DATA, folds=50)
    with pytest.raises(InputError, match="1 distinct query times"):
        make_splits(replace(DATA, time=np.zeros(len(DATA))))
    with pytest.raises(InputError, match="both sides"):
        make_splits(replace(DATA, time=np.arange(len(DATA))))[0]
