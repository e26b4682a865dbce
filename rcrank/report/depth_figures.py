"""The figures of the depth study."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rcrank.report.style import MUTED, band, label_points, new_figure, say_empty
from rcrank.report.wording import MEASURES, metric_name

METRIC = "ndcg@3"
# The views and metrics that get a figure of their own.
CURVES = [(view, metric) for metric in (METRIC, "auc") for view in ("overall", "cold")]
_ENDS = ("plain", "content-only")
_DEPTH = "depth M (content-only trees)"


def depth_figures(
    summary: pd.DataFrame, reliance: pd.DataFrame | None, facts: Mapping[str, Any]
) -> dict[str, Figure]:
    """Figures by file name: `figure_name` for each of `CURVES`, tradeoff, views and reliance."""
    simulated, metric = facts["simulated"], METRIC
    figures = {
        figure_name(view, name): _against_depth(select(summary, view, name), simulated)
        for view, name in CURVES
    }
    figures["tradeoff"] = _tradeoff(summary, metric, simulated)
    figures["views"] = _views(summary, metric, simulated)
    if reliance is not None and len(reliance):
        figures["reliance"] = _reliance(reliance, simulated)
    return figures


def figure_name(view: str, metric: str) -> str:
    return f"{view}_{metric.replace('@', '')}"


def select(summary: pd.DataFrame, view: str, metric: str) -> pd.DataFrame:
    """Each depth's row at the weakest anchor, and with the most cold rows kept."""
    rows = summary[(summary["view"] == view) & (summary.metric == metric)]
    rows = rows[rows.cold_kept == rows.cold_kept.max()]
    rows = rows[rows.anchor_strength == rows.groupby("depth").anchor_strength.transform("min")]
    return rows.sort_values(["depth", "method"], ignore_index=True)


def draw_change(axes: Axes, rows: pd.DataFrame, level: float) -> None:
    """Paired changes from plain LambdaMART, which is drawn at `level`."""
    if rows.value.isna().all():
        return say_empty(axes, "Empty: no query\nto measure")
    axes.axhline(level, color=MUTED, linestyle="--", linewidth=1, label="plain LambdaMART")
    change = (level + rows[name] for name in ("delta", "delta_low", "delta_high"))
    band(axes, rows.depth, *change, label="the curriculum")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _against_depth(rows: pd.DataFrame, simulated: bool) -> Figure:
    first = rows.iloc[0]
    name = metric_name(first.metric)
    figure, (axes,) = new_figure(title=f"{first['view'].title()} {name}", simulated=simulated)
    draw_change(axes, rows, first.value - first.delta)
    axes.set(xlabel=_DEPTH, ylabel=name)
    if axes.lines:
        axes.legend(frameon=False, fontsize=9)
    return figure


def _views(summary: pd.DataFrame, metric: str, simulated: bool) -> Figure:
    views, title = summary["view"].unique(), f"Change in {metric_name(metric)} from plain, by view"
    figure, panels = new_figure(1, len(views), title=title, size=(10, 3.1), simulated=simulated)
    for axes, view in zip(panels, views, strict=True):
        draw_change(axes, select(summary, view, metric), 0)
        axes.set(title=view, xlabel="depth M")
        if axes.lines and axes is not panels[0]:
            axes.sharey(panels[0])
        axes.tick_params(labelleft=axes is panels[0])
    return figure


def _tradeoff(summary: pd.DataFrame, metric: str, simulated: bool) -> Figure:
    name = metric_name(metric)
    figure, (axes,) = new_figure(title="Cold against overall", size=(6.4, 4.6), simulated=simulated)
    axes.set(xlabel=f"overall {name}", ylabel=f"cold {name}")
    overall = select(summary, "overall", metric)
    points = select(summary, "cold", metric).join(overall.add_suffix("_x")).dropna(subset="value")
    if points.empty:
        say_empty(axes, "Empty: no query to measure")
        return figure
    x, y = points.value_x, points.value
    plain_x, plain_y = x - points.delta_x, y - points.delta
    whiskers: dict[str, Any] = {"color": MUTED, "alpha": 0.25, "linewidth": 1}
    axes.hlines(y, plain_x + points.delta_low_x, plain_x + points.delta_high_x, **whiskers)
    axes.vlines(x, plain_y + points.delta_low, plain_y + points.delta_high, **whiskers)
    axes.plot(x, y, marker="o", markersize=4, linewidth=1.2)
    best = points[points.pareto]
    ring: dict[str, Any] = {"marker": "o", "markersize": 11, "fillstyle": "none", "linestyle": ""}
    axes.plot(best.value_x, best.value, color="black", label="Pareto point", **ring)
    axes.margins(0.1)
    names = points.method.where(points.method.isin(_ENDS), "depth " + points.depth.astype(str))
    label_points(axes, x, y, names.tolist())
    axes.legend(frameon=False, fontsize=9)
    return figure


def _reliance(reliance: pd.DataFrame, simulated: bool) -> Figure:
    title = "What the model relies on"
    figure, panels = new_figure(1, 3, title=title, size=(10, 3.4), simulated=simulated)
    for axes, (measure, name) in zip(panels, MEASURES.items(), strict=True):
        rows = reliance[reliance.measure == measure].sort_values("depth")
        for (features, line), marker in zip(rows.groupby("features"), "os", strict=False):
            band(axes, line.depth, line.value, line.low, line.high, label=features, marker=marker)
        axes.set_title(name, fontsize=10)
        axes.set_xlabel(_DEPTH)
        if measure.endswith("share"):
            axes.set_ylim(-0.04, 1.04)
    panels[0].legend(frameon=False, fontsize=9)
    return figure
