import numpy as np
import pytest

from rcrank import TDRO
from rcrank.training.sampling import draw_rows, feature_share, sampled_share
from tests.toys import assert_resumes_exactly, small, toy


@pytest.mark.parametrize("share", [0.15, 0.25, 0.5])
@pytest.mark.parametrize("tail", [0.1, 1.5])
def test_a_draw_keeps_sums_in_expectation(share, tail):
    random = np.random.default_rng(0)
    gradients = random.lognormal(0, tail, (2, 4000)).astype(np.float32)
    draws = [draw_rows(gradients, share, random) for _ in range(300)]
    leaf = gradients[0] < np.median(gradients[0])
    sums = [(gradients[0, rows] * factors)[leaf[rows]].sum() for rows, factors in draws]
    assert abs(np.mean(sums) - gradients[0, leaf].sum()) < 4 * np.std(sums) / np.sqrt(len(sums))
    assert np.mean([len(rows) for rows, _ in draws]) / 4000 == pytest.approx(share, rel=0.25)


def test_a_draw_from_no_gradient_still_has_a_row():
    rows, factors = draw_rows(np.zeros((2, 3), np.float32), 0.25, np.random.default_rng(0))
    assert len(rows) and np.isfinite(factors).all()


def test_small_data_is_not_sampled():
    assert [sampled_share("auto", n * 10_000) for n in (5, 10, 40, 60, 500)] == [
        1,
        0.3,
        0.25,
        0.2,
        0.1,
    ]
    assert [feature_share(width) for width in (20, 90, 120, 700)] == [1, 1, 0.4, 0.25]


@pytest.mark.parametrize("more", [{}, {"reweighting": TDRO(), "anchor": "gate", "subsample": 0.8}])
def test_a_sampled_run_goes_on_exactly_from_any_round(more):
    ranker = small(gradient_sampling=0.4, curriculum_depth=33, n_estimators=70, **more)
    assert_resumes_exactly(ranker, (3, 20, 27, 33, 48, 63, 69))


def test_sampling_learns_as_well_and_ignores_the_thread_count():
    train, test = toy(1500), toy(1000, seed=1)
    whole, one, two = (
        small(n_estimators=60, gradient_sampling=share, n_jobs=jobs).fit(train)
        for share, jobs in ((1, 1), (0.3, 1), (0.3, 2))
    )
    np.testing.assert_array_equal(one.predict(test), two.predict(test))
    assert not np.array_equal(one.predict(test), whole.predict(test))
    assert one.score(test) == pytest.approx(whole.score(test), abs=0.004)
