import numpy as np
import pandas as pd
import pytest

from rcrank import RankingData
from rcrank.evaluation.tilts import best_tilts


@pytest.mark.parametrize(("cold", "age"), [(0, 0), (1.0, 0), (-0.8, 0), (0, -0.4)])
def test_tilts_recover_what_the_scores_leave_out(cold, age):
    random, shape = np.random.default_rng(0), (3000, 30)
    events, days = random.integers(4, size=shape), random.exponential(20, shape)
    scores = random.normal(size=shape)
    lift = np.where(events == 0, cold, age * (np.log1p(days) - 2.6))
    utility = scores + lift + random.gumbel(size=shape)
    X = pd.DataFrame({"item_events": events.ravel(), "item_age_days": days.ravel()})
    y = (utility == utility.max(axis=1, keepdims=True)).ravel().astype(float)
    data = RankingData(X, y, np.arange(len(y)) // 30)
    tilts = best_tilts(data, scores.ravel(), np.ones(len(y)), 10)
    assert tilts.get("item_age_days", 0) == pytest.approx(age, abs=0.2)
    assert tilts.get("cold", 0) - 2.6 * tilts.get("item_age_days", 0) == pytest.approx(
        cold, abs=0.3
    )
    assert "item_events" not in tilts
