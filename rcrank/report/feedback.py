"""The feedback loop's figures, sentences and page."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rcrank.files import PathLike
from rcrank.methods import METHODS
from rcrank.report.page import Picture, Section, Table, write_page
from rcrank.report.style import band, line_style, new_figure, say_empty
from rcrank.report.wording import SIGNIFICANCE, counted, listed

_MOST_RIVALS_DRAWN = 3
# Title, x axis and y axis of each figure.
_CURVES = {
    "utility": ("Cumulative true utility over plain", "week", "clicks, at 100 searches a week"),
    "discovery": ("Good new items discovered", "weeks since listing", "share discovered"),
    "concentration": ("Concentration of attention", "week", "Gini over items"),
}
# Heading and decimals of each column.
_METRICS = {
    "utility": ("clicks per 100 searches", 2),
    "discovery_weeks": ("weeks to discovery", 2),
    "gini": ("Gini of attention", 3),
    "cold_attention": ("attention on cold items", 3),
}


def figures(curves: pd.DataFrame) -> dict[str, Figure]:
    """One figure for each curve, with a panel for each market."""
    gained = curves[curves["curve"] == "utility"].groupby("policy")["value"].mean()
    best = gained.drop(["plain", "boost"], errors="ignore").nlargest(_MOST_RIVALS_DRAWN).index
    curves = curves[curves["policy"].isin(["plain", "boost", *best])]
    return {name: _figure(curves[curves["curve"] == name], *_CURVES[name]) for name in _CURVES}


def findings(summary: pd.DataFrame) -> list[str]:
    """For each market, the policies that differ from plain beyond noise."""
    if summary["low"].isna().all():
        return ["There are too few seeds for intervals, so no difference is established."]
    sentences = []
    for market, rows in summary.groupby("market", sort=False):
        clear = rows[rows["p_holm"] < SIGNIFICANCE]
        utility, wait = (clear[clear["metric"] == name] for name in ("utility", "discovery_weeks"))
        sentences.append(
            f"{market} market: {_names(utility[utility['delta'] > 0])} earned clearly more true "
            f"utility than plain LambdaMART, and {_names(utility[utility['delta'] < 0])} clearly "
            f"less; {_names(wait[wait['delta'] < 0])} found good new items clearly sooner."
        )
    return [f"In the {sentence}" for sentence in sentences]


def write_report(
    folder: PathLike, summary: pd.DataFrame, curves: pd.DataFrame, manifest: Mapping[str, Any]
) -> None:
    captions = {
        "utility": "Expected clicks by the true grades, less plain's, summed from the first week.",
        "discovery": f"A good item is in the top {manifest['good_share']:.0%} by true merit. It is "
        f"discovered at {manifest['discovery_clicks']} clicks.",
        "concentration": "Attention is the chance of being looked at, summed over a week's "
        "searches. At 0 all items get the same.",
    }
    pictures = [Picture(name, figure, captions[name]) for name, figure in figures(curves).items()]
    reading = (
        "Under each mean is its change from plain, with a 95% interval over seeds. Bold changes "
        "are clear: significant at 5% after Holm's correction over the policies. With few seeds, "
        "even a large change is not."
    )
    tables = [_table(str(name), rows) for name, rows in summary.groupby("market", sort=False)]
    method = (
        "Each policy takes over the same marketplace, and meets the same users, items and luck. "
        "Its rankings decide what is clicked, and the clicks become history. Every "
        f"{manifest['retrain_every']} weeks it is retrained on its own last {manifest['window']} "
        "weeks of clicks, weighted by inverse propensity. No policy's settings are tuned."
    )
    markets = pd.DataFrame(manifest["markets"], dtype=object).map("{:g}".format, "ignore")
    explained = {name: one.explanation for name, one in METHODS.items()}
    explained["boost"] = "A constant is added to the scores of cold rows."
    policies = pd.DataFrame(
        [
            (name, explained.get(name), ", ".join(f"{k}={v}" for k, v in changes.items()))
            for name, changes in manifest["policies"].items()
        ],
        columns=["policy", "what it does", "settings"],
    )
    settings = [Table(markets.reset_index(names="market setting")), Table(policies)]
    shown = (
        "The figures show plain, the boost and the policies that earned most. Bands are 95% "
        "intervals over seeds."
    )
    sections = [
        Section("Week by week", [shown, *pictures]),
        Section("Over the whole run", [reading, *tables]),
        Section("Method", [method, *settings]),
    ]
    subtitle = f"{counted(manifest['seeds'], 'seed')} of each market"
    title = "The feedback loop"
    write_page(folder, title, findings(summary), sections, subtitle=subtitle, simulated=True)


def _figure(lines: pd.DataFrame, title: str, x_label: str, y_label: str) -> Figure:
    markets = lines.groupby("market", sort=False)
    size = (2.4 + 3.2 * markets.ngroups, 3.8)
    figure, panels = new_figure(1, markets.ngroups, title=title, size=size, simulated=True)
    for axes, (market, rows) in zip(panels, markets, strict=True):
        for number, (policy, line) in enumerate(rows.groupby("policy", sort=False)):
            style = line_style(number) | {"label": policy, "marker": "o" if len(line) < 2 else ""}
            band(axes, line["week"], line["value"], line["low"], line["high"], **style)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.set(title=market, xlabel=x_label)
        if rows["value"].isna().all():
            say_empty(axes, "No good new item arrived.")
    panels[0].set_ylabel(y_label)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _table(market: str, rows: pd.DataFrame) -> Table:
    cells = rows.assign(cell=[_cell(row) for row in rows.itertuples()])
    text, p_holm = (
        cells.pivot(index="policy", columns="metric", values=name).loc[
            rows["policy"].unique(), list(_METRICS)
        ]
        for name in ("cell", "p_holm")
    )
    text.columns = [heading for heading, _ in _METRICS.values()]
    strong = (p_holm < SIGNIFICANCE).reset_index().assign(policy=False)
    return Table(text.reset_index(), f"The {market} market", strong)


def _cell(row: Any) -> str | None:
    if pd.isna(row.value):
        return None
    digits = _METRICS[row.metric][1]
    change = f"\n{row.delta:+.{digits}f}"
    if pd.notna(row.delta_low):
        change += f" ({row.delta_low:+.{digits}f} to {row.delta_high:+.{digits}f})"
    return f"{row.value:.{digits}f}{change * (row.policy != 'plain')}"


def _names(rows: pd.DataFrame) -> str:
    return listed(list(rows["policy"]) or ["no policy"])
