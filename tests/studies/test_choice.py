"""The statistics of `compare`, on scores whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from rcrank.metrics import ndcg
from rcrank.studies.candidates import Candidate
from rcrank.studies.choice import Chooser, leaders
from rcrank.studies.final import FinalTest, Line
from rcrank.studies.frontier import NO_BOOST, BoostSearch, _lead
from rcrank.studies.imputation import imputed_scores
from rcrank.studies.inputs import EvalSet
from rcrank.training import Trainer
from tests.toys import small, timed, toy

DATA = toy(600)
COLD = (DATA.X.clicks == 0).to_numpy()


def held_out(data=DATA):
    return EvalSet(data, Trainer(DATA, small().get_params()), ["ndcg@10"], ["overall", "mixed"])


SEARCH = BoostSearch(held_out(), True)


def noisy(noise=1.5, seed=0, boost=0.0, cold_noise=None):
    spread = np.where(COLD, noise if cold_noise is None else cold_noise, noise)
    scores = DATA.y + spread * np.random.default_rng(seed).normal(size=len(DATA)) + boost * COLD
    return {"full": scores, "hidden": scores}


def per_query(scores, boost=0.0):
    return ndcg(DATA.y, scores["full"] + boost * COLD, DATA.qid, per_query=True).dropna()


def test_the_budget_holds_for_the_upper_bound_and_not_just_the_mean():
    boost = Chooser(SEARCH, 0.01, None).entries({0: noisy()})[0].boost
    excess = 0.99 * per_query(noisy()) - per_query(noisy(), boost)
    assert boost > 0 and -3.5 < excess.mean() / excess.sem() < -1.645 * np.sqrt(2) + 0.2


def test_the_bound_widens_when_periods_differ():
    search = BoostSearch(held_out(timed(DATA)), True)
    by_period = np.array([0.1, -0.2, 0.3, 0.0, -0.1, 0.2])
    values = np.repeat(by_period, 100)[None]
    expected = by_period.mean() + np.sqrt(2) * stats.t.ppf(0.95, 5) * stats.sem(by_period)
    assert search.bound(values) == pytest.approx(expected)
    assert SEARCH.bound(values) < expected / 2


def test_a_boost_spends_only_half_of_a_lead_that_may_not_last():
    def spent(search):
        boost = Chooser(search, 0.0, None).entries({0: noisy(), 1: noisy(1.0, 1)})[1].boost
        own = per_query(noisy(1.0, 1)).mean()
        return (own - per_query(noisy(1.0, 1), boost).mean()) / (own - per_query(noisy()).mean())

    assert 0.25 < spent(BoostSearch(held_out(timed(DATA)), True)) < 0.5 < spent(SEARCH) < 1


def test_a_lead_that_the_repeats_lack_buys_no_boost():
    chooser = Chooser(SEARCH, 0.03, None)
    lucky = chooser.entries({0: noisy(), 1: noisy(1.0)})[1]
    usual = chooser.entries({0: noisy(), 1: noisy()})[1]
    boost = chooser.without_luck(lucky, noisy(1.0), [usual]).boost
    assert 0 < boost < lucky.boost == chooser.without_luck(lucky, noisy(1.0), [lucky]).boost
    assert per_query(noisy(1.0), boost).mean() > 0.97 * per_query(noisy(1.0)).mean()


@pytest.mark.parametrize(
    ("rival", "chosen"),
    [({"boost": 0.4}, 0), ({"boost": -0.4}, 0), ({"cold_noise": 0.8}, 1), ({"noise": 3}, 0)],
)
def test_a_rival_is_chosen_only_if_it_offers_more_than_a_boost(rival, chosen):
    chooser = Chooser(SEARCH, 0.02, None)
    assert chooser.choose([chooser.entries({0: noisy(), 1: noisy(**rival)})]) == chosen


def test_a_lead_that_the_repeats_reverse_is_not_followed():
    chooser = Chooser(SEARCH, 0.02, None)
    good, bad = (chooser.entries({0: noisy(), 1: noisy(cold_noise=n)}) for n in (0.8, 3))
    assert chooser.choose([good, good, good]) == 1
    assert chooser.choose([good, *[bad] * 9]) == 0


def test_each_method_is_led_by_its_best_setting():
    tried = [Candidate(name, "", {}) for name in ("plain", "a", "a", "b", "b")]
    scores = dict(enumerate(map(noisy, (1.5, 1.4, 1.2, 1.0, 3.0))))
    assert leaders(Chooser(SEARCH, 0.02, None).entries(scores), tried) == [3, 2]


def measured(*rivals, seeds=1):
    """Each rival is a function of the seed. Seed 0 is the first fit, and the rest are repeats."""
    fits = range(seeds + (seeds > 1))
    lines = [Line("plain", [noisy(seed=seed) for seed in fits])]
    lines += [Line(f"r{n}", [rival(seed) for seed in fits]) for n, rival in enumerate(rivals)]
    return FinalTest(held_out(), SEARCH, lines).methods().iloc[1:]


def test_a_boost_in_disguise_gains_but_does_not_lead():
    table = measured(*(lambda _, b=boost: noisy(boost=b) for boost in np.linspace(0.5, 1.4, 10)))
    assert table.gain_low.min() > 0.03 and table.edge_p_holm.min() > 0.05
    assert table.edge.mean() == pytest.approx(0, abs=0.004)


def test_one_lucky_fit_is_no_win_but_a_steady_lead_is():
    def sometimes(seed):
        return noisy(seed=seed, boost=0.5, cold_noise=0.3 if seed < 3 else 1.7)

    assert measured(sometimes).edge_p_holm.iloc[0] < 0.01
    table = measured(sometimes, lambda seed: noisy(seed=seed, boost=0.5, cold_noise=0.3), seeds=5)
    assert table.edge_low.iloc[0] < 0 < table.edge_low.iloc[1]
    assert table.edge_p_holm.iloc[0] > 0.05 > table.edge_p_holm.iloc[1]
    assert np.ptp(table.gain) == 0 and table.gain_low.iloc[0] < table.gain_low.iloc[1]


def test_the_first_fit_has_no_say_in_the_lead():
    def lucky_first(seed):
        return noisy(seed=seed, boost=0.8, cold_noise=1.5 if seed else 0.1)

    assert measured(lucky_first).edge.iloc[0] > 0.05
    assert measured(lucky_first, seeds=3).edge.iloc[0] == pytest.approx(0, abs=0.01)


def test_p_values_are_corrected_for_the_number_of_rivals():
    def rival(seed):
        return noisy(seed=9, cold_noise=0.3)

    alone, among = (measured(*[rival] * n).edge_p_holm.iloc[0] for n in (1, 3))
    assert among == pytest.approx(3 * alone)


def test_few_users_give_no_p_value_however_many_queries_they_have():
    search = BoostSearch(held_out(replace(DATA, user=DATA.qid % 10)), True)
    point = search.frontier(noisy(0.5), NO_BOOST)
    assert np.isnan(search.edge([point], [search.frontier(noisy())]).p_value)


def test_the_lead_is_against_plain_at_the_same_overall_quality():
    # Plain gives 0.3 at 0.80 overall and 0.5 at 0.70, so 0.4 at 0.75, and no more past its ends.
    overall = np.array([[0.75, 0.9, 0.6], [0.8] * 3, [0.7] * 3])
    view = np.array([[0.45] * 3, [0.3] * 3, [0.5] * 3])
    assert _lead(overall, view) == pytest.approx([0.05, 0.15, -0.05])


@pytest.mark.filterwarnings("ignore:No row is cold")
def test_imputation_guesses_history_from_content_and_leaves_warm_rows_alone():
    warm_only = toy(200, seed=3, cold_share=0)
    rows, plain = Trainer(warm_only, small().get_params()).rows, small(curriculum_depth=0)
    raw = plain.fit(warm_only).predict(DATA)
    guessed = imputed_scores(rows, plain.model_, rows.schema.encode(DATA.X))["full"]
    np.testing.assert_array_equal(guessed[~COLD], raw[~COLD])
    assert (
        abs(guessed[COLD].mean() - raw[~COLD].mean())
        < abs(raw[COLD].mean() - raw[~COLD].mean()) * 0.8
    )
    assert ndcg(DATA.y, guessed, DATA.qid) > ndcg(DATA.y, raw, DATA.qid) + 0.02
