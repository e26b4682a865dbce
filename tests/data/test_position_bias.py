import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

from rcrank.data import propensity
from rcrank.data.position_effects import fit_effects
from rcrank.data.propensity import PositionBias, inverse_propensity, position_bias
from rcrank.data.ranking_data import RankingData
from rcrank.errors import DataWarning, InputError
from tests.click_logs import PLACES, click_log

FOLD = np.array([1, 0.95, 0.9, 0.85, 0.4, 0.35, 0.3, 0.3, 0.3, 0.3])


@pytest.mark.parametrize("looks", [1 / PLACES, PLACES**-0.4, FOLD])
def test_within_a_tenth_of_the_truth_where_raw_clicks_are_far_off(looks):
    bias = position_bias(click_log(20_000, looks, noise=1.5))
    assert bias.basis == "items"
    assert bias.at(PLACES) == pytest.approx(looks, rel=0.1)
    assert bias.click_rate[-1] / bias.click_rate[0] < 0.5 * looks[-1]


def test_agrees_with_a_poisson_regression_on_dummies():
    log = click_log(4000, 1 / PLACES, noise=2)
    log = log.take(np.isin(log.position, [2, 5]))
    dummies = np.column_stack([log.position == 5, np.eye(100)[log.item]])
    theirs = PoissonRegressor(alpha=1e-9, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    ours = fit_effects(log.y, log.position, log.item, np.empty((len(log), 0)))
    assert ours.mean[1] == pytest.approx(theirs.fit(dummies, log.y).coef_[0], abs=1e-3)


def test_intervals_cover_the_truth():
    tables = [position_bias(click_log(600, PLACES**-0.7, seed)).table()[1:] for seed in range(40)]
    table = pd.concat(tables)
    assert (table.position**-0.7).between(table.low, table.high).mean() > 0.9
    assert (table.high / table.low).median() < 2.5


@pytest.mark.parametrize("skill", [0, 1])
def test_a_good_ranker_is_not_taken_for_position_bias(skill):
    log = click_log(8000, np.ones(10), skill=skill)
    bias = position_bias(log)
    assert bias.basis == "flat" and bias.click_rate[-1] < 0.3 * bias.click_rate[0]
    assert inverse_propensity(log.position, None, bias) is None


def test_query_item_pairs_see_skill_that_no_feature_shows():
    rng = np.random.default_rng(0)
    query = rng.integers(30, size=3000)
    fit = rng.normal(size=(30, 10))[query]
    position = np.argsort(np.argsort(-fit - rng.normal(size=fit.shape)), axis=1) + 1
    y = rng.random(fit.shape) < 1 / (1 + np.exp(1 - fit))
    rows = np.arange(y.size)
    log = RankingData(
        pd.DataFrame(index=rows), y.ravel(), rows // 10, item=rows % 10, position=position.ravel()
    )
    assert position_bias(log).at([10]) < 0.5
    assert position_bias(log, query=query.repeat(10)).basis == "flat"
    assert position_bias(replace(log, qid=query.repeat(10))).basis == "flat"


def test_never_steeper_than_the_clicks_fall():
    log = click_log(5000, 1 / PLACES)
    worst_first = 11 - log.position
    y = click_log(5000, (1 / PLACES**0.5)[::-1]).y  # The same lists, shown upside down.
    bias = position_bias(replace(log, y=y, position=worst_first))
    assert bias.click_rate[-1] > bias.click_rate[0] and bias.basis == "flat"
    rate = np.random.default_rng(1).random(len(log)) < 0.2
    assert position_bias(replace(log, y=rate, item=None)).basis == "flat"


def test_says_when_the_log_cannot_tell():
    log = click_log(2000, 1 / PLACES)
    with pytest.warns(DataWarning, match="cannot tell.*position_decay"):
        fixed = position_bias(replace(log, item=log.position))
    assert fixed.basis == "unknown" and set(fixed.propensity) == {1} and fixed.low[-1] < 0.1
    for item in (None, np.arange(len(log)), np.full(len(log), np.nan)):
        with pytest.warns(DataWarning, match="compared by their features"):
            assert position_bias(replace(log, item=item)).basis == "features"


def test_a_large_log_is_sampled(monkeypatch):
    monkeypatch.setattr(propensity, "_MOST_ROWS", 60_000)
    assert position_bias(click_log(20_000, PLACES**-0.5)).at([5]) == pytest.approx(0.447, rel=0.1)


def test_given_values_win_and_a_curve_survives_json():
    log = click_log(500, 1 / PLACES)
    assert position_bias(replace(log, propensity=1 / log.position)) is None
    assert position_bias(replace(log, position=None)) is None
    assert position_bias(log, decay=2).at([1, 30]) == pytest.approx([1, 1 / 900])
    bias = position_bias(log)
    assert bias.at([500]) == bias.at([10])
    assert PositionBias.from_json(json.loads(json.dumps(bias.to_json()))) == bias
    with pytest.raises(InputError, match="damaged"):
        PositionBias.from_json(bias.to_json() | {"propensity": [1.0]})
    with pytest.raises(InputError, match="position_decay"):
        position_bias(log, decay=-1)
