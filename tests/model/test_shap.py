import numpy as np
import pytest

from rcrank.data.cold import cold_rules
from rcrank.model.lightgbm_text import to_booster
from rcrank.model.model import Gate
from rcrank.model.shap import contributions, shap_values
from rcrank.model.tree import Tree
from tests.model.models import booster, model, probes, table, trees_of

KINDS = {
    "plain": {},
    "zero is missing": {"zero_as_missing": True},
    "stumps": {"num_leaves": 2},
    "deep": {"trees": 3, "num_leaves": 400},
    "bagged": {"bagging_fraction": 0.5, "bagging_freq": 1},
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_values_equal_lightgbms(kind, dtype):
    stock = booster(**KINDS[kind])
    X = probes(trees_of(stock), dtype, rows=150)
    expected = stock.predict(X, pred_contrib=True)[:, :-1]
    np.testing.assert_allclose(shap_values(trees_of(stock), X, threads=2), expected, atol=1e-10)


def test_constant_trees_explain_nothing():
    X, trees = table(20)[0], trees_of(booster())
    assert not shap_values([Tree.constant(1.0)], X).any()
    mixed = [Tree.constant(1.0), *trees, Tree.constant(2.0)]
    assert np.array_equal(shap_values(mixed, X), shap_values(trees, X))
    assert shap_values(trees, X[:0]).shape == (0, X.shape[1])


def test_contributions_with_gate_boost_and_base_are_lightgbms_and_sum_to_the_score():
    plain = model()
    no_history, cold = cold_rules(plain.schema, [6, 7], None, "f6 < 2 or f0 > 1")
    parts = {"gate": Gate(0.5, -0.3), "cold_boost": 0.25, "base": plain.history[:3]}
    subject, X = model(no_history=no_history, cold=cold, **parts), table(200)[0]
    found = contributions(subject, X)
    np.testing.assert_allclose(found.sum(axis=1), subject.score(X), atol=1e-10)
    np.testing.assert_allclose(found, to_booster(subject).predict(X, pred_contrib=True), atol=1e-10)
