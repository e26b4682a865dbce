from functools import partial
from itertools import permutations

import numpy as np
import pytest
import pytrec_eval
from sklearn.metrics import ndcg_score, roc_auc_score

from rcrank import InputError, metrics


def random_lists(seed, queries=30, longest=150, ties=False):
    rng = np.random.default_rng(seed)
    qid = rng.permutation(np.repeat(np.arange(queries), rng.integers(2, longest, queries)))
    y = rng.choice(4, len(qid), p=[0.5, 0.3, 0.15, 0.05])
    scores = (y + 2 * rng.normal(size=len(qid))).astype(np.float32).astype(float)
    return y, scores.round() if ties else scores, qid


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_trec_eval(seed):
    y, scores, qid = random_lists(seed)
    qrels, run = {}, {}
    for row, query in enumerate(map(str, qid)):
        qrels.setdefault(query, {})[str(row)] = int(y[row])
        run.setdefault(query, {})[str(row)] = float(scores[row])
    names = {"ndcg", "ndcg_cut.10,50", "recall.10", "recip_rank", "map", "map_cut.5"}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, names).evaluate(run)
    lists = y, scores, qid
    ours = {
        "ndcg": metrics.ndcg(*lists, k=None, gain="linear", per_query=True),
        "ndcg_cut_10": metrics.ndcg(*lists, gain="linear", per_query=True),
        "ndcg_cut_50": metrics.ndcg(*lists, k=50, gain="linear", per_query=True),
        "recall_10": metrics.recall(*lists, per_query=True),
        "recip_rank": metrics.mrr(*lists, per_query=True),
        "map": metrics.average_precision(*lists, per_query=True),
        "map_cut_5": metrics.average_precision(*lists, k=5, per_query=True),
    }
    for name, values in ours.items():
        assert values.fillna(0).tolist() == pytest.approx(
            [theirs[str(q)][name] for q in values.index]
        )


@pytest.mark.parametrize("ties", [False, True])
def test_agrees_with_scikit_learn(ties):
    y, scores, qid = random_lists(5, longest=400, ties=ties)
    ndcg = metrics.ndcg(y, scores, qid, k=5, per_query=True)
    for query, auc in metrics.auc(y, scores, qid, per_query=True).dropna().items():
        rows = qid == query
        assert auc == pytest.approx(roc_auc_score(y[rows] > 0, scores[rows]))
        assert ndcg[query] == pytest.approx(ndcg_score([2 ** y[rows] - 1], [scores[rows]], k=5))
    assert metrics.auc(y, scores, qid, pooled=True) == pytest.approx(roc_auc_score(y > 0, scores))


def sums_of_one_order(y, w, k):
    """What NDCG, recall, MRR, AP and AUC add up, for labels and weights in rank order."""
    rank, weighted = np.arange(1, len(y) + 1), np.ptp(w) > 0
    hit, top = (y > 0) * w, rank <= k
    return [
        (2.0**y - 1) * w @ (top / np.log2(1 + rank)),
        hit @ top,
        hit @ (top / rank) if weighted else (hit * top / rank).max(),
        hit @ (top * (1 + np.cumsum(hit) - hit) / rank),
        -hit @ rank,
    ]


@pytest.mark.parametrize("seed", range(40))
def test_ties_get_the_mean_over_their_orders(seed):
    rng = np.random.default_rng(seed)
    y, scores = np.append(rng.choice([0, 0, 1, 2], 5), 1), rng.integers(0, 1 + seed % 3, 6)
    w, k = rng.uniform(1, 5, 6) ** (seed % 2), int(rng.integers(1, 8))
    orders = np.array(list(permutations(range(6))))
    cut, whole = (np.array([sums_of_one_order(y[o], w[o], n) for o in orders]) for n in (k, 6))
    found = cut[(np.diff(scores[orders]) <= 0).all(axis=1)].mean(axis=0)
    best = np.where([True, False, True, False, False], cut.max(axis=0), whole.max(axis=0))
    worst = np.array([0, 0, 0, 0, cut[:, 4].min()])
    functions = metrics.ndcg, metrics.recall, metrics.mrr, metrics.average_precision
    ours = [f(y, scores, [0] * 6, k, weights=w) for f in functions]
    ours.append(metrics.auc(y, scores, [0] * 6, weights=w))
    with np.errstate(invalid="ignore"):
        assert ours == pytest.approx((found - worst) / (best - worst), nan_ok=True)


def test_many_queries_are_measured_as_each_is_alone():
    y, scores, qid = random_lists(2, queries=1200)
    for function in (metrics.ndcg, metrics.auc, metrics.mrr):
        last = qid >= 1190
        together = function(y, scores, qid, per_query=True).sort_index()[-10:]
        alone = function(y[last], scores[last], qid[last], per_query=True).sort_index()
        np.testing.assert_allclose(together, alone)


@pytest.mark.parametrize("name", metrics.__all__)
def test_weighting_does_not_favour_the_ranker_that_made_the_log(name):
    """Two rankers see the truth through equal noise, and the first one's order is shown."""
    rng, shape = np.random.default_rng(0), (40_000, 10)
    truth = rng.normal(size=shape)
    logging, rival = truth + 1.5 * rng.normal(size=(2, *shape))
    position = np.argsort(np.argsort(-logging), axis=1) + 1.0
    clicks = (truth > 0.3) & (rng.random(shape) < 1 / position)

    def lead(weights):
        measure = partial(getattr(metrics, name), qid=np.arange(truth.size) // 10, weights=weights)
        measure = partial(measure, k=3) if name == "recall" else measure
        return measure(clicks.ravel(), logging.ravel()) - measure(clicks.ravel(), rival.ravel())

    assert lead(None) > 0.02
    assert abs(lead(position.ravel())) < 0.005


@pytest.mark.parametrize("name", metrics.__all__)
def test_row_order_does_not_matter(name):
    lists = random_lists(1, ties=True)
    by_label = np.argsort(-lists[0])
    function = getattr(metrics, name)
    assert function(*(part[by_label] for part in lists)) == pytest.approx(function(*lists))


def test_queries_without_a_relevant_row():
    lists = [0, 0, 0, 1, 2], [1, 2, 4, 3, 0], ["red hat", "red hat", 7, 7, "lone"]
    values = metrics.ndcg(*lists, per_query=True)
    assert values.index.tolist() == ["red hat", 7, "lone"]
    assert values.tolist() == pytest.approx([np.nan, 1 / np.log2(3), 1], nan_ok=True)
    assert metrics.ndcg(*lists) == pytest.approx((1 + 1 / np.log2(3)) / 2)
    assert metrics.ndcg(*lists, empty="one") == pytest.approx((2 + 1 / np.log2(3)) / 3)
    assert metrics.auc(*lists) == 0
    assert np.isnan(metrics.ndcg([], [], []))


def test_a_lone_click_keeps_its_weight():
    lists = [1, 0, 0, 1], [2, 1, 2, 1], [0, 0, 1, 1]
    assert metrics.recall(*lists, k=1, weights=[1, 1, 1, 3]) == pytest.approx(1 / 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [1, np.nan]}, "scores is nan in row 1"),
        ({"scores": [1]}, "scores has 1 values"),
        ({"y": [-1, 0]}, "label is -1"),
        ({"qid": [1, None]}, "qid is missing"),
        ({"k": 0}, "k must be a whole number"),
        ({"gain": "log"}, "gain must be one of"),
        ({"weights": [1, -1]}, "weights is -1"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        metrics.ndcg(**{"y": [1, 0], "scores": [1, 2], "qid": [1, 1], **change})
