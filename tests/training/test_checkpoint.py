import numpy as np
import pytest

from rcrank import TDRO, InputError
from rcrank.training import sole_use
from rcrank.training.grower import Grower
from rcrank.training.run import Callback
from tests.toys import assert_resumes_exactly, small, timed, toy

SAMPLED = {"subsample": 0.5, "colsample_bytree": 0.7, "curriculum_depth": 7, "n_estimators": 24}


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"reweighting": TDRO(), "anchor": "gate"},
        {"anchor_strength": 0.5, "reweighting": TDRO(), "exposure_dropout": 0.1},
        {"exposure_dropout": 0.2, "extra_trees": True, "feature_fraction_bynode": 0.7},
        {"min_split_gain": 8.0, "colsample_bytree": 0.3},  # Some rounds find no split.
    ],
)
def test_a_run_goes_on_exactly_from_any_round(more):
    assert_resumes_exactly(small(**SAMPLED | more), (1, 5, 7, 8, 12, 17, 23))


@pytest.fixture
def rounds(monkeypatch):
    """Records the rounds grown, saves at every chance, and interrupts at `rounds.stop`."""

    class Rounds(list):
        stop = None

    seen, grow = Rounds(), Grower.grow

    def counted(self, number, gradients):
        if number == seen.stop:
            seen.stop = None
            raise KeyboardInterrupt
        seen.append(number)
        grow(self, number, gradients)

    monkeypatch.setattr(Grower, "grow", counted)
    monkeypatch.setattr(Callback, "wants_run", lambda self: True)
    return seen


def test_an_interrupted_fit_goes_on_from_its_checkpoint(tmp_path, rounds):
    data, valid = timed(toy()), toy(seed=1)
    ranker = small(**SAMPLED, reweighting=TDRO(), anchor="gate", early_stopping_rounds=30)
    expected = ranker.fit(data, eval_set=valid).predict(data)
    history, trace = ranker.evals_result_, ranker.group_trace_
    rounds.stop = 19
    with pytest.raises(KeyboardInterrupt):
        ranker.fit(data, eval_set=valid, checkpoint=tmp_path)
    rounds.clear()
    ranker.fit(data, eval_set=valid, checkpoint=tmp_path)
    assert rounds == list(range(17, 24))
    np.testing.assert_array_equal(ranker.predict(data), expected)
    assert ranker.evals_result_ == history and ranker.group_trace_.equals(trace)


def test_changed_data_or_settings_start_afresh(tmp_path, rounds):
    small().fit(toy(), checkpoint=tmp_path)
    for ranker, data in ((small(), toy(seed=1)), (small(reg_lambda=1), toy())):
        rounds.clear()
        with pytest.warns(UserWarning, match="other data or settings"):
            ranker.fit(data, checkpoint=tmp_path)
        assert len(rounds) == 20
    rounds.clear()
    small(n_jobs=2).fit(toy(), checkpoint=tmp_path)
    assert not rounds


def test_a_damaged_checkpoint_is_trained_again(tmp_path):
    expected = small().fit(toy(), checkpoint=tmp_path).predict(toy())
    (path,) = tmp_path.glob("run-*.json")
    path.write_bytes(path.read_bytes()[:500])
    np.testing.assert_array_equal(small().fit(toy(), checkpoint=tmp_path).predict(toy()), expected)


def test_two_runs_cannot_share_a_folder(tmp_path):
    with sole_use(tmp_path), pytest.raises(InputError, match="Another run"):
        small().fit(toy(), checkpoint=tmp_path)
