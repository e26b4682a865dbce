import numpy as np
import pandas as pd
import pytest

import rcrank
from rcrank import InputError
from rcrank.data.propensity import PositionBias, inverse_propensity


def weights(position, propensity, decay=1, **settings):
    return inverse_propensity(position, propensity, PositionBias("decay", decay=decay), **settings)


def test_weights_worked_by_hand():
    assert weights(None, None) is None
    assert weights([1, 2, 4, 500], None) == pytest.approx([1, 2, 4, 100])
    assert weights([1, 4, 9], None, decay=0.5) == pytest.approx([1, 2, 3])
    assert weights([1, 4, 9], None, decay=0) is None
    assert weights(None, [1, 0.25, 0.001], clip=0.1) == pytest.approx([1, 4, 10])
    assert weights([1, 1e300], None, decay=5) == pytest.approx([1, 100])


def test_given_propensities_win_over_positions():
    assert weights([0, 1], pd.Series([0.5, 0.2])) == pytest.approx([2, 5])


@pytest.mark.parametrize(
    ("position", "propensity", "settings", "message"),
    [
        ([1, 0], None, {}, "position is 0 in row 1.*Add 1"),
        ([1, np.nan], None, {}, "position is nan in row 1"),
        (["top"], None, {}, "position must hold numbers"),
        (None, [0.5, 0], {}, "propensity is 0 in row 1"),
        (None, [40, 0.5], {}, "propensity is 40 in row 0.*percentage"),
        (None, [np.inf], {}, "propensity is inf"),
        ([1], None, {"clip": 0}, "propensity_clip"),
        ([1], None, {"clip": 20}, "propensity_clip.*at most 1"),
    ],
)
def test_bad_values_are_refused(position, propensity, settings, message):
    with pytest.raises(InputError, match=message):
        weights(position, propensity, **settings)


def test_the_ranker_recovers_an_order_that_raw_clicks_reverse():
    # Item 0 is always on top and liked 30% of the time. Item 1 is fifth, and liked 90%.
    item = np.tile([0.0, 1.0], 2000)
    position = 1 + 4 * item
    clicks = np.random.default_rng(0).random(len(item)) < (0.3 + 0.6 * item) / position

    def prefers_the_better(decay=1, **bias):
        ranker = rcrank.CurriculumRanker(n_estimators=10, n_jobs=1, position_decay=decay)
        ranker.fit(item[:, None], clicks, qid=np.arange(len(item)) // 2, **bias)
        worse, better = ranker.predict(np.array([[0.0], [1.0]]))
        return better > worse

    assert not prefers_the_better()
    assert prefers_the_better(position=position)
    assert prefers_the_better(propensity=1 / position)
