"""The figures of a comparison of methods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rcrank.report.style import MUTED, PALETTE, new_figure, say_empty

_MOST_RIVALS_DRAWN = 3


def comparison_figures(
    frontiers: pd.DataFrame,
    methods: pd.DataFrame,
    verdict: Mapping[str, Any],
    facts: Mapping[str, Any],
) -> dict[str, Figure]:
    return {
        "frontier": _frontier_figure(frontiers, methods, verdict, facts),
        "lead": _lead_figure(methods, verdict["view"], facts["simulated"]),
    }


def _frontier_figure(
    frontiers: pd.DataFrame,
    methods: pd.DataFrame,
    verdict: Mapping[str, Any],
    facts: Mapping[str, Any],
) -> Figure:
    """The curves of plain and of the few rivals that did best on validation data."""
    view, budget, chosen = verdict["view"], verdict["budget"], verdict["method"]
    figure, (axes,) = new_figure(
        title="Tradeoff on validation data", size=(7.6, 4.4), simulated=facts["simulated"]
    )
    if frontiers["value"].isna().all():
        say_empty(axes, f"No query counts in the view {view}.")
        return figure
    keys = ["method", "setting", "boost"]
    spots = methods.drop(columns="loss").replace({"method": {"plain+boost": "plain"}})
    spots = spots.merge(frontiers, on=keys)
    order = ["chosen", "seeds", "within_budget", "value"]
    rivals = spots[spots["method"] != "plain"].sort_values(order, ascending=False)
    drawn = [("plain", ""), *rivals[keys[:2]].to_numpy()[:_MOST_RIVALS_DRAWN]]
    reach, lefts, heights = max(4 * budget, 0.04), [0.0], []
    for (method, setting), colour, dashes in zip(
        drawn, ("black", *PALETTE), ("-", "--", "-.", ":"), strict=False
    ):
        line = frontiers[(frontiers["method"] == method) & (frontiers["setting"] == setting)]
        line = line.sort_values("boost", ignore_index=True)
        line = line[min(line["loss"].idxmin(), line["boost"].abs().idxmin()) :]
        label, marker = method + f" ({setting})" * bool(setting), "o" * (len(line) == 1)
        axes.plot("loss", "value", data=line, label=label, marker=marker, color=colour, ls=dashes)
        reach = max(reach, 1.1 * line["loss"].min()) if method == "plain" else reach
        if len(near := line[line["loss"] <= reach]):
            lefts.append(near["loss"].min())
            heights += [*near["value"], np.interp(reach, line["loss"].cummax(), line["value"])]
    if chosen != "baseline":
        spot = spots.loc[spots["chosen"], ["loss", "value"]].to_numpy()[0]
        axes.plot(*spot, "*", ms=16, mfc="gold", mec="black", zorder=4, label="chosen")
    axes.axvline(budget, color=MUTED, linewidth=1)
    place = (budget, 0.02)
    axes.annotate(f" budget {100 * budget:g}%", place, xycoords=("data", "axes fraction"), c=MUTED)
    margin, base = 0.06 * np.ptp(heights) + 1e-3, "the baseline" if facts["baseline"] else "plain"
    axes.set(xlim=(min(lefts) - 0.04 * reach, reach))
    axes.set(ylim=(min(heights) - margin, max(heights) + margin))
    axes.set(xlabel=f"loss of overall NDCG@10 against {base}", ylabel=f"{view} NDCG@10")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False, fontsize=9)
    return figure


def _lead_figure(methods: pd.DataFrame, view: str, simulated: bool) -> Figure:
    rows = methods.dropna(subset="edge").sort_values("edge")
    rival = "plain with a boost, at equal overall NDCG" if view == "mixed" else "plain"
    figure, (axes,) = new_figure(
        title=f"Lead over {rival}", size=(7.6, 1.6 + 0.25 * len(rows)), simulated=simulated
    )
    if rows.empty:
        say_empty(axes, "No rival could be measured.")
        return figure
    colours = np.where(rows["within_budget"], PALETTE[0], "#A9B2BA")
    axes.scatter(rows["edge"], rows["method"], color=colours, zorder=3)
    axes.hlines(rows["method"], rows["edge_low"], rows["edge_high"], color=colours, linewidth=2)
    axes.axvline(0, color="black", linewidth=1)
    axes.set_ylim(-0.5, len(rows) - 0.5)
    axes.set_xlabel(f"lead in {view} NDCG@10 on test data (grey: not within the budget)")
    return figure
