"""The figures of an audit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rcrank.report.style import MUTED, PALETTE, band, new_figure


def views_figure(summary: pd.DataFrame, simulated: bool) -> Figure:
    """NDCG@10 in each view."""
    figure, (axes,) = new_figure(title="NDCG@10 in each view", size=(6, 3), simulated=simulated)
    rows = summary[summary.metric == "ndcg@10"]
    _bars(axes, rows.view, rows.value, rows.low, rows.high)
    for place in np.flatnonzero(rows.value.isna()).tolist():
        axes.text(place, 0.04, "not\nmeasured", ha="center", color=MUTED, size=9)
    axes.set(ylim=(0, 1), ylabel="NDCG@10")
    return figure


def groups_figure(table: pd.DataFrame, label: str, k: int, simulated: bool) -> Figure:
    """For groups of rows: their shares of the relevant rows and of the top, and their reach."""
    title = f"Who gets the top {k}, by {label}"
    figure, (shares, reach) = new_figure(1, 2, title=title, size=(10, 3.7), simulated=simulated)
    names, places = table.iloc[:, 0], np.arange(len(table))
    shares.bar(
        places - 0.2, table.share_of_relevant, 0.4, color=MUTED, label="of the relevant rows"
    )
    shares.bar(
        places + 0.2, table[f"share_of_top_{k}"], 0.4, color=PALETTE[0], label=f"of the top {k}"
    )
    shares.set_xticks(places, names)
    shares.margins(y=0.2)
    shares.legend(frameon=False, ncols=2, loc="upper left", fontsize=9)
    _bars(reach, names, table.reach, table.reach_low, table.reach_high)
    shares.set(xlabel=label, ylabel="The group's share")
    reach.set(xlabel=label, ylabel=f"Relevant rows that reach the top {k}", ylim=(0, None))
    for axes in (shares, reach):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(False, axis="x")
    return figure


def boost_figure(
    boosts: pd.DataFrame, warm: float, k: int, budget: float, simulated: bool
) -> Figure:
    """What each boost buys, beside what it costs."""
    title = "What a boost to cold rows would buy and cost"
    figure, (buys, costs) = new_figure(1, 2, title=title, size=(10, 3.7), simulated=simulated)
    band(buys, boosts.boost, boosts.reach, boosts.reach_low, boosts.reach_high)
    band(costs, boosts.boost, boosts.loss, boosts.loss_low, boosts.loss_high, color=PALETTE[1])
    buys.set_ylabel(f"Relevant cold rows in the top {k}")
    costs.set_ylabel("Overall NDCG@10 lost")
    for axes, level, name in ((buys, warm, "warm rows, with no boost"), (costs, budget, "budget")):
        axes.axhline(level, color=MUTED, linestyle="--", linewidth=1, label=name)
        axes.legend(frameon=False, fontsize=9)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlabel("Boost added to the score")
    return figure


def position_figure(table: pd.DataFrame, simulated: bool) -> Figure:
    """The propensity of each position, with its interval and the raw click rate."""
    figure, (axes,) = new_figure(title="Position bias", size=(6.5, 3.7), simulated=simulated)
    band(axes, table.position, table.propensity, table.low, table.high, label="propensity")
    raw = table.click_rate / (table.click_rate.iloc[0] or np.nan)
    axes.plot(table.position, raw, "x", color=PALETTE[1], markersize=4, label="raw click rate")
    axes.set(xlabel="Position", ylabel="Against the top position")
    axes.set_ylim(0, min(2, max(1.08, 1.05 * np.nan_to_num(raw).max(), 1.05 * table.high.max())))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, fontsize=9)
    return figure


def _bars(axes: Axes, names: pd.Series, value: pd.Series, low: pd.Series, high: pd.Series) -> None:
    places = np.arange(len(names))
    axes.bar(places, value.fillna(0), 0.6, color=PALETTE[0])
    axes.vlines(places, low, high, color="black", linewidth=1.2)
    axes.set_xticks(places, names)
    axes.grid(False, axis="x")
