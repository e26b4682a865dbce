import numpy as np
import pytest
from scipy import stats

from rcrank.evaluation.intervals import Bootstrap, holm
from rcrank.evaluation.summary import pareto_front, summarize


@pytest.mark.parametrize("n", [40, 600, 50_000])
def test_agrees_with_students_t(n):
    values = np.random.default_rng(n).normal(size=n)
    values += 2 / np.sqrt(n) - values.mean()
    ours, theirs = Bootstrap(np.arange(n)).estimate(values), stats.ttest_1samp(values, 0)
    low, high = theirs.confidence_interval()
    assert [ours.low, ours.high] == pytest.approx([low, high], abs=0.07 * (high - low))
    assert ours.p_value == pytest.approx(theirs.pvalue, rel=0.4)


@pytest.mark.parametrize("n", [6, 15, 100])
def test_keeps_its_level_on_few_queries(n):
    found = Bootstrap(np.arange(n)).estimate(np.random.default_rng(0).normal(size=(1500, n)))
    assert 0.92 < np.mean((found.low <= 0) & (found.high >= 0)) < 0.97
    assert np.mean(found.p_value < 0.05) < 0.065


def test_too_few_queries_prove_nothing():
    values = np.full((3, 50), np.nan)
    values[0, :4] = 0.3
    values[1] = np.arange(50) < 4
    found = Bootstrap(np.arange(50)).estimate(values)
    assert found.queries.tolist() == [4, 50, 0]
    assert np.isnan(found.low).tolist() == [True, False, True]
    assert found.p_value == pytest.approx([np.nan, 2 / 2**4, np.nan], nan_ok=True)


def test_a_p_value_needs_twenty_users_however_many_queries_they_have():
    values = 1 + np.random.default_rng(0).random((3, 400))
    few, enough = (Bootstrap(np.arange(400) % n).estimate(values, seeds=True) for n in (19, 20))
    assert np.isnan(few.p_value) and enough.p_value < 0.01


def trials(seeds, of_seeds, of_queries, of_both, n=600, queries=60):
    """Differences with mean 0. Each size is the standard deviation of that kind of noise."""
    rng = np.random.default_rng(seeds)
    shapes = (seeds, n, 1), (1, n, queries), (seeds, n, queries)
    sizes = of_seeds, of_queries, of_both
    return sum(size * rng.normal(size=shape) for size, shape in zip(sizes, shapes, strict=True))


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("noise", [(0, 1, 0.5), (0.2, 1, 0.5), (0.2, 0, 1), (2, 1, 1)])
def test_keeps_its_level_whether_seeds_or_queries_are_noisier(seeds, noise):
    found = Bootstrap(np.arange(60)).estimate(trials(seeds, *noise), seeds=True)
    covered = (found.low <= 0) & (found.high >= 0)
    assert 0.93 < covered.mean() < 0.99
    assert np.mean((found.p_value < 0.05) == covered) < 0.02
    assert np.mean(found.p_value < 0.01) < 0.02


def test_resamples_cover_seed_noise_that_averaging_hides():
    values, bootstrap = trials(4, 1, 1, 0.5), Bootstrap(np.arange(60))
    low, high = np.quantile(bootstrap.resample(values, seeds=True), [0.025, 0.975], axis=-1)
    assert 0.93 < np.mean((low <= 0) & (high >= 0)) < 0.98
    assert np.mean(bootstrap.estimate(values.mean(axis=0)).p_value < 0.05) > 0.5


def test_seed_noise_alone_gives_students_t_and_equal_seeds_add_nothing():
    bootstrap, shifts = Bootstrap(np.arange(50)), np.array([0.3, 0.1, 0.25, 0.4])
    ours = bootstrap.estimate(np.tile(shifts[:, None], 50), seeds=True)
    theirs = stats.ttest_1samp(shifts, 0)
    expected = [*theirs.confidence_interval(), theirs.pvalue]
    assert [ours.low, ours.high, ours.p_value] == pytest.approx(expected, rel=1e-3)
    values = np.random.default_rng(0).normal(0.3, 1, 50)
    repeated = bootstrap.estimate(np.tile(values, (3, 1)), seeds=True)
    np.testing.assert_allclose(repeated, bootstrap.estimate(values), rtol=1e-3)


def test_repeats_of_a_user_add_no_confidence():
    values, users = np.random.default_rng(0).normal(size=30), np.arange(30).astype(str)
    once = Bootstrap(users).estimate(values)
    repeated = Bootstrap(np.tile(users[::-1], 9)).estimate(np.tile(values[::-1], 9))
    np.testing.assert_allclose(repeated[:4], once[:4])


def test_holm_by_hand():
    p = np.array([[0.01, 0.6], [0.04, 0.9], [np.nan, np.nan], [0.03, np.nan], [0.005, np.nan]])
    expected = [[0.03, 1], [0.06, 1], [np.nan, np.nan], [0.06, np.nan], [0.02, np.nan]]
    np.testing.assert_allclose(holm(p), expected)


def test_pareto_front_by_hand():
    x, y = np.array([[3, 2, 1, 2, 3, 9], [1, 2, 2, 2, 0, np.nan]])
    assert pareto_front(x, y).tolist() == [True, True, False, True, False, False]


def test_summary_pairs_by_query_and_counts_seeds():
    rng = np.random.default_rng(0)
    values = rng.uniform(size=200) + rng.normal(0, 0.01, (3, 2, 3, 1, 200))
    values[:, 1] += np.array([-0.02, 0.02, np.nan])[:, None, None]
    candidates, units = [("plain", 0), ("curriculum", 5)], np.arange(200)
    shape = {"views": ["overall", "cold", "warm"], "metrics": ["ndcg@3"]}
    table = summarize(candidates, values, 0, units, **shape)
    overall, cold, warm = table[table.depth == 5].itertuples()
    assert overall.delta_low < -0.02 < overall.delta_high < -0.015
    assert cold.p_holm < 0.01 and cold.high - cold.low > 0.05 and cold.pareto
    assert warm.queries == 0 and np.isnan(warm.delta) and not warm.pareto
    assert not table[table.depth == 0].delta.any()
    values[0, 1] += 0.05  # One lucky seed.
    assert summarize(candidates, values, 0, units, **shape).p_holm.min() > 0.05


@pytest.mark.parametrize("level", [0.8, 0.99])
def test_other_levels_agree_with_students_t(level):
    values = np.random.default_rng(0).normal(size=300)
    found = Bootstrap(np.arange(300)).estimate(values, level)
    low, high = stats.ttest_1samp(values, 0).confidence_interval(level)
    assert found.high - found.low == pytest.approx(high - low, rel=0.08)


def test_summary_corrects_for_the_other_candidates_alone():
    values = np.random.default_rng(0).normal([[0], [0.4], [0.1]], 1, (3, 200))[:, None, None]
    shape = {"views": ["overall"], "metrics": ["auc"]}
    table = summarize([("plain", 0), ("a", 1), ("b", 2)], values, 0, np.arange(200), **shape)
    alone = Bootstrap(np.arange(200)).estimate(values[1, 0, 0] - values[0, 0, 0]).p_value
    assert np.isnan(table.p_holm[0]) and table.p_holm[1] == pytest.approx(2 * alone)
