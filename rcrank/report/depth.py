"""The page of the depth study: what depth bought and cost, in plain sentences."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rcrank.files import PathLike
from rcrank.report.depth_figures import CURVES, METRIC, figure_name, select
from rcrank.report.grid import grid_findings, grid_sections
from rcrank.report.page import Block, Picture, Section, Table, write_page
from rcrank.report.wording import (
    MEASURES,
    SIGNIFICANCE,
    VIEW_MEANINGS,
    VIEW_QUESTIONS,
    cold_rule,
    counted,
    listed,
    metric_name,
    signed,
    span,
    weighting,
)

NEXT_STEP = "To choose a model to ship, run: rcrank compare DATA --budget 0.01 --out DIR"


def write_depth_report(
    folder: PathLike,
    summary: pd.DataFrame,
    reliance: pd.DataFrame,
    facts: Mapping[str, Any],
    figures: Mapping[str, Figure],
) -> Path:
    """Write `report.html`, with its figures and tables."""

    def picture(name: str, caption: str = "") -> Picture:
        return Picture(name, figures[name], caption)

    against_depth: list[Block] = [
        f"Of {counted(facts['trees'], 'tree')}, the first M see content features only, and the "
        "rest see exposure too. M = 0 is plain LambdaMART. A band is the 95% interval of the "
        "change from plain, on the same queries.",
        *(picture(figure_name(*pair), _verdict(select(summary, *pair))) for pair in CURVES),
    ]
    tradeoff: list[Block] = [
        "Up and to the right is better. A ringed point is one that no other model beats on both "
        "counts. Where the grey intervals overlap, other queries could ring other points.",
        picture("tradeoff"),
    ]
    views: list[Block] = [
        "Each cell has the value, then the change from plain and its 95% interval. Bold marks a "
        "change beyond noise.",
        picture("views"),
        *(
            _view_table(pd.concat(select(summary, view, one) for one in summary.metric.unique()))
            for view in summary["view"].unique()
        ),
    ]
    sections = [
        Section("Quality against depth", against_depth),
        Section("The tradeoff", tradeoff),
        *grid_sections(summary, figures),
        Section("Reliance", [_shift(reliance), picture("reliance")]),
        Section("Every view", views),
        Section("How this was measured", _method(facts)),
        Section("What next", [NEXT_STEP]),
    ]
    sizes = counted(facts["rows"], "row"), counted(facts["queries"], "query", "queries")
    return write_page(
        folder,
        "What curriculum depth bought, and what it cost",
        [*findings(summary), *grid_findings(summary), cold_rule(facts)],
        sections,
        subtitle=" · ".join(str(part) for part in (facts["source"], *sizes) if part),
        simulated=facts["simulated"],
    )


def findings(summary: pd.DataFrame) -> list[str]:
    """A headline, then a sentence for each view that bears on new items."""
    rows = {view: select(summary, view, METRIC) for view in VIEW_QUESTIONS}
    headline = _headline(rows["cold"], rows["overall"], metric_name(METRIC))
    sentences = {view: f"{VIEW_QUESTIONS[view]} {_verdict(part)}" for view, part in rows.items()}
    if len(_clear(rows["mixed"])[0]):
        sentences["mixed"] += " A constant boost also raises this; rcrank compare weighs the two."
    if (kept := summary.cold_kept.max()) < 1:
        headline += f" Training kept {kept:.0%} of its cold rows."
    return [headline, *sentences.values()]


def _headline(cold: pd.DataFrame, overall: pd.DataFrame, name: str) -> str:
    if (cold.method == "plain").all():
        return "Only plain LambdaMART was trained, so there is no depth to compare with it."
    if cold.value.isna().all():
        return "No query has a relevant cold row, so this data cannot show what new items gain."
    if cold.p_holm.isna().all():
        return "There are too few queries, or users, to tell what depth does to new items."
    gains, losses = _clear(cold)
    if len(gains):
        best = gains.loc[gains.delta.idxmax()]
        cost = overall.loc[best.name]
        price = "with a change overall that is within noise"
        if cost.p_holm < SIGNIFICANCE:
            price = f"and {'cost' if cost.delta < 0 else 'gained'} {signed(cost.delta)[1:]} overall"
        return f"{_who(best).capitalize()} bought {signed(best.delta)} of cold {name}, {price}."
    bought = f"On this data, what depth does to cold {name} is within noise"
    if len(losses):
        bought = f"No depth clearly raised cold {name}"
    costs = _clear(overall)[1]
    if costs.empty:
        return f"{bought}, and no depth clearly costs overall {name}."
    return f"{bought}, and overall {name} clearly falls at {_listed(costs)}."


def _verdict(rows: pd.DataFrame) -> str:
    """What the depths did to one metric in one view."""
    subject = f"{rows['view'].iloc[0].capitalize()} {metric_name(rows.metric.iloc[0])}"
    if rows.value.isna().all():
        return f"{subject} is empty: no query can be measured in this view."
    start = f"{subject} is {rows.value[0] - rows.delta[0]:.3f} for plain LambdaMART"
    tried = rows[rows.method != "plain"]
    if tried.empty:
        return f"{start}."
    if tried.p_holm.isna().all():
        few = counted(int(tried.queries.max()), "query", "queries")
        return f"{start}. With {few}, there is too little to tell a change from noise."
    moves = [
        f"It {verb} at {_listed(clear)}{', most at ' + _who(most) if len(clear) > 1 else ''}: "
        f"{_change(most)}."
        for verb, clear in zip(("rises", "falls"), _clear(rows), strict=True)
        if len(clear)
        for most in [clear.loc[clear.delta.abs().idxmax()]]
    ]
    if moves:
        return " ".join([f"{start}.", *moves])
    most = tried.loc[tried.delta.abs().idxmax()]
    proviso = ""
    if (tried.delta_low * tried.delta_high > 0).any() and len(tried) > 1:
        proviso = f", given that {len(tried)} models were tried"
    return (
        f"{start}. Every change is within noise{proviso}; the largest is at {_who(most)}: "
        f"{_change(most)}."
    )


def _clear(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The gains and the losses that are beyond noise."""
    clear = rows[rows.p_holm < SIGNIFICANCE]
    return clear[clear.delta > 0], clear[clear.delta < 0]


def _depth(row: Any) -> str:
    return str(row.depth) if row.method == "curriculum" else f"{row.depth} ({row.method})"


def _who(row: Any) -> str:
    return f"depth {_depth(row)}"


def _listed(rows: pd.DataFrame) -> str:
    return f"depth{'s' * (len(rows) > 1)} {listed(map(_depth, rows.itertuples()))}"


def _change(row: Any) -> str:
    return f"{signed(row.delta)} (95% interval {span(row.delta_low, row.delta_high)})"


def _view_table(rows: pd.DataFrame) -> Table | str:
    view = rows["view"].iloc[0]
    about = f"{view.capitalize()}: {VIEW_MEANINGS[view]}."
    if rows.value.isna().all():
        return f"{about} This view is empty: no query has a relevant row in it."
    cells: dict[str, dict[str, str]] = {}
    strong: dict[str, list[bool]] = {}
    for row in rows.sort_values(["depth", "method"]).itertuples():
        text = "–" if pd.isna(row.value) else f"{row.value:.3f}"
        if row.method != "plain" and pd.notna(row.value):
            text += f"\n{signed(row.delta)}\n({span(row.delta_low, row.delta_high)})"
        cells.setdefault(_depth(row), {"Depth": _depth(row)})[metric_name(row.metric)] = text
        strong.setdefault(_depth(row), [False]).append(row.p_holm < SIGNIFICANCE)
    caption = f"{about} Measured on {counted(int(rows.queries.max()), 'query', 'queries')}."
    return Table(pd.DataFrame(cells.values()), caption, pd.DataFrame(strong.values()))


def _shift(reliance: pd.DataFrame) -> str:
    """Exposure's part at the least depth."""
    least = reliance[(reliance.features == "exposure") & (reliance.depth == reliance.depth.min())]
    value = least.set_index("measure").value.reindex(list(MEASURES))
    if value.isna().any():
        return "The models made too few splits, or the lists are too short, to measure it all."
    return (
        f"At depth {reliance.depth.min()}, exposure features hold {value.gain_share:.0%} of the "
        f"split gain and {value.shap_share:.0%} of the SHAP values within queries. Permuting them "
        f"within each query changes NDCG@10 by {signed(-value.permutation_loss)}."
    )


def _method(facts: Mapping[str, Any]) -> list[str]:
    return [
        f"Each model has {counted(facts['trees'], 'tree')} and is measured on queries that it "
        f"never saw, over {counted(facts['folds'], 'fold')} and {counted(facts['seeds'], 'seed')}. "
        f"Exposure features: {', '.join(facts['exposure'])}.",
        "NDCG uses the gain 2^label − 1. Tied scores get the mean over their orders. A query with "
        "no relevant row in a view is left out of that view. AUC is per query.",
        "Intervals are paired bootstraps over queries, or over users where they are known. "
        + (
            "They also cover the training noise between seeds: each seed after the first trains "
            "on a random 80% of the training queries."
            if facts["seeds"] > 1
            else "With one seed, they do not cover training noise."
        ),
        f"A change is beyond noise when its p-value is under {SIGNIFICANCE} after Holm's "
        "correction over the models. The intervals themselves are not corrected. The best-looking "
        "depth was picked on these same queries, which flatters it.",
        *weighting(facts),
    ]
