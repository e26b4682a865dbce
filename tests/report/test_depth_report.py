from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from rcrank.evaluation.summary import summarize
from rcrank.report.depth import findings, write_depth_report
from rcrank.report.depth_figures import depth_figures

CANDIDATES = [("plain", 0), ("curriculum", 10), ("curriculum", 20), ("content-only", 40)]
FACTS = {
    "trees": 40,
    "folds": 1,
    "seeds": 1,
    "rows": 900,
    "queries": 90,
    "cold_share": 0.25,
    "cold_rule": "<b>clicks</b> is 0",
    "exposure": ["<b>clicks</b>"],
    "simulated": True,
    "source": "market",
    "effective_sample_size": 71.2,
}


def summary_of(overall=(0, 0, 0, 0), cold=(0, 0, 0, 0), queries=90):
    """A study whose changes from plain are exactly those given, with noise about them."""
    values = np.random.default_rng(0).normal(0, 0.03, (4, 5, 6, queries))
    values += 0.5 - values.mean(axis=-1, keepdims=True)
    values[:, 0] += np.reshape(overall, (4, 1, 1))
    values[:, [1, 3]] += np.reshape(cold, (4, 1, 1, 1))
    summary = summarize(CANDIDATES, values, 0, np.arange(queries))
    return summary.assign(anchor_strength=0.0, cold_kept=1.0)


@pytest.mark.parametrize(
    ("study", "sentence"),
    [
        (
            {"cold": [0, 0.03, 0.05, 0.04], "overall": [0, 0, -0.02, -0.1]},
            "Depth 20 bought +0.050 of cold NDCG@3, and cost 0.020 overall.",
        ),
        ({"cold": [0, 0.03, 0, 0]}, "with a change overall that is within noise"),
        ({"cold": [0, 0.004, 0, 0]}, "Every change is within noise; the largest is at depth 10"),
        ({"overall": [0, 0, -0.05, -0.1]}, "clearly falls at depths 20 and 40 (content-only)"),
        ({"cold": [0, -0.05, 0, 0]}, "No depth clearly raised cold NDCG@3"),
        ({"cold": [0, 0.3, 0.3, 0.3], "queries": 3}, "With 3 queries, there is too little"),
        ({"cold": [0, 0.3, 0.3, 0.3], "queries": 12}, "too few queries, or users"),
        ({"cold": [np.nan] * 4}, "No query has a relevant cold row"),
    ],
)
def test_findings_follow_the_evidence(study, sentence):
    assert sentence in " ".join(findings(summary_of(**study)))


def test_figures_draw_the_summary():
    summary = summary_of(overall=[0, -0.01, -0.02, -0.1], cold=[0, 0.03, 0.05, 0.04])
    figures = depth_figures(summary, None, FACTS)
    assert {"overall_ndcg3", "cold_ndcg3", "overall_auc", "cold_auc"} < set(figures)
    curve = figures["cold_auc"].axes[0].lines[-1].get_xydata()
    np.testing.assert_allclose(curve, [[0, 0.5], [10, 0.53], [20, 0.55], [40, 0.54]])
    ringed = figures["tradeoff"].axes[0].lines[-1].get_xydata()
    np.testing.assert_allclose(ringed, [[0.5, 0.5], [0.49, 0.53], [0.48, 0.55]])


def test_close_points_get_labels_that_are_apart_and_tied_to_them():
    summary = summary_of(overall=[0, -0.0002, -0.0004, -0.1], cold=[0, 0.0001, 0, 0.04])
    figure = depth_figures(summary, None, FACTS)["tradeoff"]
    figure.draw_without_rendering()
    labels = figure.axes[0].texts
    assert len(labels) == 4 and all(label.arrow_patch for label in labels)
    boxes = [Text.get_window_extent(label) for label in labels]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_the_page_handles_empty_cold_views(tmp_path):
    rows = [
        (depth, features, measure, 0.5, 0.4, 0.6)
        for _, depth in CANDIDATES
        for features in ("content", "exposure")
        for measure in ("gain_share", "shap_share", "permutation_loss")
    ]
    reliance = pd.DataFrame(rows, columns=["depth", "features", "measure", "value", "low", "high"])
    summary = summary_of(cold=[np.nan] * 4)
    figures = depth_figures(summary, reliance, FACTS)
    page = write_depth_report(tmp_path, summary, reliance, FACTS, figures)
    html = page.read_text(encoding="utf-8")
    assert html.count("This view is empty") == 2 and html.count("<table") == 3
    assert "&lt;b&gt;clicks" in html and "Simulated data" in html and "size is 71 queries" in html
    assert len(list(tmp_path.glob("*.png"))) == len(list(tmp_path.glob("*.svg"))) == 7
