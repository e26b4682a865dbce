"""Figures of the ridge theory."""

import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, SymLogNorm
from matplotlib.figure import Figure

from rcrank.report.style import MUTED, PALETTE, new_figure
from rcrank.report.theory_text import SPACE_NAMES

_SPACE_LINES = (PALETTE[0], "-"), (PALETTE[3], "-.")
_HURTS_TO_HELPS = LinearSegmentedColormap.from_list("gain", [PALETTE[1], "white", PALETTE[0]])


def pareto_figure(
    pareto: pd.DataFrame, frontier: pd.DataFrame, best: pd.DataFrame, target: str
) -> Figure:
    """Each anchor's panel has its own scale: a large ridge can put the frontier far away."""
    figure, (whole, *panels) = new_figure(
        1, 3, title="What an anchor buys, and what it costs", size=(11, 4)
    )
    whole.plot(frontier.source_risk, frontier.cold_risk, "--", color=MUTED, label="frontier")
    whole.set(title="Beside the best of all weights", xlabel="source risk")
    whole.set_ylabel(f"cold risk ({target})")
    for axes, (space, name), (colour, line) in zip(
        panels, SPACE_NAMES.items(), _SPACE_LINES, strict=True
    ):
        curve, chosen = pareto[pareto.space == space], best[best.space == space]
        points = curve.dropna()
        whole.plot(curve.source_risk, curve.cold_risk, line, color=colour, label=name)
        axes.plot(curve.source_risk, curve.cold_risk, line, color=colour)
        axes.errorbar(
            points.source_simulated,
            points.cold_simulated,
            xerr=2 * points.source_standard_error,
            yerr=2 * points.cold_standard_error,
            fmt="o",
            markersize=3,
            linewidth=1,
            capsize=2,
            color=PALETTE[1],
            label="simulated, ± 2 standard errors",
        )
        axes.plot(
            chosen.source_risk,
            chosen.cold_risk,
            "*",
            markersize=12,
            color=PALETTE[2],
            label="best anchor within the budget",
        )
        moves = curve.source_risk.nunique() + curve.cold_risk.nunique() > 2
        for end, text in ((0, "no anchor"), (-1, "frozen")) if moves else ((0, "every anchor"),):
            place = curve.source_risk.iloc[end], curve.cold_risk.iloc[end]
            axes.annotate(text, place, (7, 7), textcoords="offset points", fontsize=9)
        axes.set(title=name, xlabel="source risk")
        axes.margins(0.18, 0.1)
    for axes in (whole, *panels):
        axes.locator_params(axis="x", nbins=5)
    whole.legend(frameon=False, fontsize=9)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def depth_figure(depth: pd.DataFrame, target: str) -> Figure:
    figure, (source, cold, weights) = new_figure(
        1, 3, title=f"Staged gradient descent, {depth.depth.max():,} steps", size=(10.5, 3.5)
    )
    source.plot(depth.depth, depth.source_risk)
    source.set_ylabel("source risk")
    cold.plot(depth.depth, depth.cold_risk)
    cold.set_ylabel(f"cold risk ({target})")
    weights.plot(depth.depth, depth.content_spread, label="content")
    weights.plot(depth.depth, depth.history_spread, "--", label="history")
    weights.set_ylabel("spread of its part of the score")
    weights.legend(frameon=False)
    for axes in (source, cold, weights):
        axes.set_xlabel("depth (steps on content alone)")
    return figure


def map_figure(cells: pd.DataFrame, ridge: float) -> Figure:
    title = f"Where freezing helps: one content and one history feature, ridge {ridge:g}"
    targets = cells.groupby("target", sort=False)
    figure, panels = new_figure(1, len(targets), title=title, size=(10.5, 3.7), sharey=True)
    colours = SymLogNorm(1e-3, vmin=-3, vmax=3)
    for axes, (target, rows) in zip(panels, targets, strict=True):
        grid = rows.pivot(index="strength", columns="correlation", values="gain")
        mesh = axes.pcolormesh(
            grid.columns, grid.index, grid, cmap=_HURTS_TO_HELPS, norm=colours, rasterized=True
        )
        axes.set(title=target, xlabel="correlation of content and history")
        axes.grid(False)
    panels[0].set_ylabel("exposure strength (content's is 1)")
    figure.colorbar(
        mesh,
        ax=panels,
        ticks=[-1, -0.1, -0.01, 0, 0.01, 0.1, 1],
        format="%g",
        extend="both",
        label="fall in risk (blue helps, orange hurts)",
    )
    return figure
