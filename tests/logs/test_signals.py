import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from rcrank.logs.sequences import latest
from rcrank.logs.signals import collaborative, regression
from rcrank.logs.signals.products import matrix, product_at, top_of_product, top_of_rows, unit_rows


def random_matrix(shape, density, seed):
    random = np.random.default_rng(seed)
    values = random.integers(-2, 5, shape) * (random.random(shape) < density)
    return sparse.csr_array(values.astype(np.float32))


def slow_top(dense, k):
    best = np.argsort(-dense, axis=1, kind="stable")[:, :k]
    kept = np.zeros_like(dense)
    np.put_along_axis(kept, best, np.take_along_axis(dense, best, 1).clip(min=0), 1)
    return kept


@pytest.mark.parametrize("seed", range(4))
def test_products_equal_the_dense_ones_with_ties_and_on_any_threads(seed):
    left, right = random_matrix((70, 30), 0.2, seed), random_matrix((30, 50), 0.3, seed + 9)
    skipped, allowed = random_matrix((70, 50), 0.1, seed + 5), np.arange(50) % 5 > 0
    dense, threads = (left @ right).toarray(), 1 + seed
    top = top_of_product(left, right, 7, allowed, skipped, threads)
    assert (top.toarray() == slow_top(dense * allowed * (skipped.toarray() == 0), 7)).all()
    assert (top_of_rows(dense, 7, threads).toarray() == slow_top(dense, 7)).all()
    values, lengths = product_at(left, right, skipped, threads, measured=allowed)
    assert (values == dense[skipped.nonzero()]).all()
    assert lengths == pytest.approx(np.linalg.norm(dense[:, allowed], axis=1))
    terms = (left.toarray()[:, :, None] * right.toarray()).max(axis=1).clip(min=0)
    assert (product_at(left, right, skipped, largest=True)[0] == terms[skipped.nonzero()]).all()


@pytest.mark.parametrize("shape", [(25, 90), (90, 25)], ids=["few users", "few items"])
def test_ease_is_each_item_regressed_on_the_others(shape):
    X = (np.random.default_rng(0).random(shape) < 0.4).astype(np.float32)
    links = collaborative.ease_links(sparse.csr_array(X), ridge=3.0, threads=2).toarray()
    damping = X.sum(axis=0) ** -0.25
    for item in (0, 11, 24):
        others = X * damping * (np.arange(shape[1]) != item)
        weights = Ridge(3.0, fit_intercept=False).fit(others, X[:, item] * damping[item]).coef_
        expected = (weights * damping / np.sqrt(damping[item])).clip(min=0)
        assert links[:, item] == pytest.approx(expected, abs=1e-5)


def test_past_the_closed_forms_size_the_tail_keeps_its_neighbours(monkeypatch):
    monkeypatch.setattr(collaborative, "LARGEST_INVERSE", 10)
    X = sparse.csr_array((np.random.default_rng(0).random((60, 30)) < 0.3).astype(np.float32))
    head = np.argsort(-X.sum(axis=0), kind="stable")[:10]
    assert set(collaborative.ease_links(X, 3.0).indices) == set(head)
    assert set(collaborative.neighbour_links(X).indices) == set(range(30))


def test_sequence_links_by_hand():
    sequences = matrix(np.ones(5), np.array([2, 0, 1, 3, 2]), np.array([0, 3, 5]), 4)
    links = collaborative.sequence_links(sequences).toarray()
    assert links[2] == pytest.approx(np.array([0.7, 0.49, 0, 0.35]) / np.sqrt(2))
    assert links[1] == pytest.approx([0.35, 0, 0.245, 0])
    recent = latest(sequences, 2, 0.5).toarray()
    assert recent.tolist() == [[0.5, 1, 0, 0], [0, 0, 1, 0.5]]


@pytest.mark.parametrize("dense", [False, True])
def test_content_scores_an_item_by_a_ridge_fit_that_leaves_it_out(dense):
    random = np.random.default_rng(0)
    view = unit_rows(sparse.csr_array(random.random((40, 12), np.float32) ** 6))
    rows, warm, scores = view.toarray(), np.arange(30), random.normal(size=40)
    view = rows if dense else view
    near = regression.content_neighbours(view, np.arange(40), warm)
    (weights,) = regression.ridge_weights(view, near, [2.0], threads=2)
    for item in (3, 35):
        others = warm[warm != item]
        # On unit vectors, exp(2·(cosine − 1)) is the RBF kernel with gamma 1.
        fit = KernelRidge(2.0, kernel="rbf" if dense else "linear", gamma=1.0)
        expected = fit.fit(rows[others], scores[others]).predict(rows[[item]])[0]
        assert (weights @ scores)[item] == pytest.approx(expected, abs=1e-4)
