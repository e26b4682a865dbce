"""The benchmarks' tables and figure. Intervals count both seeds and users."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rcrank.evaluation.intervals import Bootstrap

sys.path.append(str(Path(__file__).parents[1]))
from tables import print_table

MAIN = ("popularity", "EASE", "ALS", "LightFM", "no trees", "rcrank")
ABLATIONS = (
    *("no trees", "no signals", "no holdout", "holdout"),
    *("curriculum", "gate", "TDRO", "dropout", "content-only"),
)
# NDCG@20 on all and on cold items, from Table 1 of arXiv 2402.09176v1. Both also had abstracts.
PUBLISHED = {"ALDI (published)": (0.120, 0.155), "LLM-InS (published)": (0.1747, 0.2126)}


def estimate(rows, metric, minus=None):
    """The mean and its 95% interval, or those of the difference from another method's rows."""
    values = rows.pivot(index="seed", columns="user", values=metric)
    if minus is not None:
        values = (values - minus.pivot(index="seed", columns="user", values=metric)).dropna()
    found = Bootstrap(values.columns.to_numpy()).estimate(values.to_numpy(), seeds=True)
    return float(found.mean), float(found.low), float(found.high)


def _spell(found, sign=""):
    mean, low, high = found
    return f"{mean:{sign}.4f} ± {(high - low) / 2:.4f}"


def print_tables(measured):
    groups = dict(list(measured.groupby(["data", "method", "items"])))
    columns = [
        (items, metric) for items in ("all", "warm", "cold") for metric in ("recall@20", "ndcg@20")
    ]
    for data, rows in measured.groupby("data"):
        shown = [("all", "recall@10"), *columns] if "toys" in data else columns
        shown = shown[2:4] if "tdro" in data else shown
        table = {
            f"{method} ({rows[rows.method == method].seed.nunique()})": {
                f"{items} {metric}": _spell(estimate(groups[data, method, items], metric))
                for items, metric in shown
            }
            for method in MAIN
            if (data, method, "all") in groups
        }
        print_table(data, pd.DataFrame(table).T.rename_axis("method (seeds)"))
    changes = {
        (data, f"{method} ({groups[data, method, 'all'].seed.nunique()})"): {
            items: _spell(
                estimate(groups[data, method, items], "ndcg@20", groups[data, "rcrank", items]), "+"
            )
            for items in ("all", "warm", "cold")
        }
        for data in sorted(measured["data"].unique())
        for method in ABLATIONS
        if (data, method, "all") in groups
    }
    if changes:
        table = pd.DataFrame(changes).T.rename_axis(["data", "change (seeds)"])
        print_table("NDCG@20, less that of the defaults", table)


def draw(measured, path):
    """CiteULike's NDCG@20 on all and on cold items."""
    means = measured.groupby(["data", "method", "items"])["ndcg@20"].mean().unstack()
    wanted = {name: ("citeulike", name) for name in MAIN[:4]} | {
        "rcrank's signals, no trees": ("citeulike", "no trees"),
        "rcrank, words": ("citeulike", "rcrank"),
        "rcrank, sentence vectors": ("citeulike+vectors", "rcrank"),
    }
    bars = {
        n: tuple(means.loc[key, ["all", "cold"]]) for n, key in wanted.items() if key in means.index
    }
    bars = dict(sorted((bars | PUBLISHED).items(), key=lambda bar: bar[1]))
    colours = [
        "#0b6fb8" if n.startswith("rcrank") else "#e69f00" if n in PUBLISHED else "#999999"
        for n in bars
    ]
    figure = Figure(figsize=(8, 3.3), layout="constrained")
    titles = "All items", "New items, among themselves"
    for axes, values, title in zip(
        figure.subplots(1, 2, sharey=True), np.array(list(bars.values())).T, titles, strict=True
    ):
        axes.bar_label(axes.barh(list(bars), values, color=colours), fmt="%.3f", padding=3)
        axes.set(title=title, xlabel="NDCG@20 on CiteULike", xlim=(0, 0.34))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
