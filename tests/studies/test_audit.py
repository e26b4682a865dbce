from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rcrank import InputError, metrics
from rcrank.studies.audit import audit
from tests.click_logs import PLACES, click_log
from tests.evaluation.toy_ranking import toy

DATA = toy(1, queries=400)
COLD = (DATA.X.clicks == 0).to_numpy()


def by_history(X):
    return X.quality + 2 * np.log1p(X.clicks) + (X.clicks > 0)


@pytest.fixture(scope="module")
def found():
    extra = {"item_age_contrast": DATA.X.quality, "item_age_days": np.where(COLD, 2, 40.0)}
    data = replace(DATA, extra=pd.DataFrame(extra))
    return audit(by_history, data, exposure=["clicks"], budget=0.02, by=DATA.qid % 2)


def reach(scores, rows):
    top = pd.Series(scores).groupby(DATA.qid).rank(ascending=False) <= 4
    return top[rows & (DATA.y > 0)].mean()


def test_the_verdict_rests_on_how_often_relevant_rows_reach_the_top(found):
    cold, warm = (reach(by_history(DATA.X), rows) for rows in (COLD, ~COLD))
    assert found.reach.value.tolist() == pytest.approx([cold, warm, cold - warm])
    assert found.by_age.age.tolist() == ["up to 2", "2 to 40"]
    assert found.by_age.reach.tolist() == pytest.approx([cold, warm])
    assert str(found).startswith("This model buries new items.") and f"{cold:.0%}" in str(found)


def test_a_fair_model_is_cleared_and_a_few_queries_prove_nothing():
    assert "does not bury" in str(audit("quality", DATA, exposure="clicks"))
    few = audit(by_history, DATA.take(DATA.qid < 15), exposure="clicks")
    assert str(few).startswith("This data cannot tell") and "added to" not in str(few)


@pytest.mark.parametrize("first", [0, 8, 16])
def test_on_few_queries_no_interval_of_a_share_leaves_0_to_1(first):
    few = audit(
        by_history, DATA.take(np.isin(DATA.qid, range(first, first + 8))), exposure="clicks"
    )
    tables = few.summary, few.reach[:2], few.boosts.filter(like="reach"), few.by_history
    ends = pd.concat([table.filter(regex="(low|high)$").stack() for table in tables]).dropna()
    assert ends.between(0, 1).all() and ends.isin([0, 1]).any()


def test_each_boost_is_priced_as_adding_it_would_show(found):
    row, scores = found.boosts.iloc[6], by_history(DATA.X)
    boosted = scores + row.boost * COLD
    overall, mixed = (
        [metrics.ndcg(y, one, DATA.qid) for one in (scores, boosted)]
        for y in (DATA.y, DATA.y * COLD)
    )
    expected = [1 - overall[1] / overall[0], mixed[1] - mixed[0], reach(boosted, COLD)]
    assert [row.loss, row.gain, row.reach] == pytest.approx(expected)


def test_a_boost_is_within_budget_only_if_its_whole_interval_is():
    last = audit("quality", DATA, exposure="clicks").boosts.iloc[-1]
    assert last.loss_high > max(last.loss, 0)
    budget = (last.loss + last.loss_high) / 2
    boosts = audit("quality", DATA, exposure="clicks", budget=budget).boosts
    assert boosts.within_budget.iloc[0] and not boosts.within_budget.iloc[-1]


def test_the_page_keeps_names_as_text(found, tmp_path):
    found.facts["title"] = "<script>"
    found.save(tmp_path / "audit")
    page = (tmp_path / "audit" / "report.html").read_text()
    assert "<script>" not in page and "NDCG@10 by segment" in page and "lost when permuted" in page
    assert len(pd.read_csv(tmp_path / "audit" / "boosts.csv")) == len(found.boosts)


def test_scores_alone_say_what_they_cannot_show():
    log = click_log(1500, 1 / PLACES)
    found = audit(-log.position, log, cold_when="other < -1")
    assert "cannot be computed from a column of scores" in str(found)
    assert found.summary.query("view == 'hidden'").value.isna().all() and found.reliance.empty
    assert list(found.plot()) == ["views", "by_history", "boost", "position_bias"]
    assert found.position_bias.propensity[1] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing says which items are new"),
        ({"exposure": ["noise"]}, "No row is cold.*noise runs from"),
        ({"exposure": "clicks", "age": "days"}, "age 'days' is not a column"),
        ({"exposure": "clicks", "k": 0}, "k must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        audit(by_history, DATA, **options)
