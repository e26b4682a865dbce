"""TDRO's trace: what each item group weighed during training, and why."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rcrank.report.style import line_style, new_figure, say_empty

_PANELS = {
    "weight": "Weight (1 is unweighted)",
    "loss": "Loss (1 is the average group)",
    "shift": "Shift score (along the drift)",
}
_NAMED_GROUPS = 10


def group_figure(
    group_trace: pd.DataFrame, groups: pd.DataFrame, simulated: bool = False
) -> Figure:
    """Weight, loss and shift score by round, from `ranker.group_trace_` and `ranker.groups_`.

    The legend says what distinguishes each group. Past the ten largest, groups are drawn in grey.
    """
    named = groups.nlargest(_NAMED_GROUPS, "rows").sort_values("group")
    others = group_trace[~group_trace.group.isin(named.group)]
    figure, panels = new_figure(
        1,
        3,
        title="How TDRO weighed the item groups",
        size=(10, 3.6 + 0.22 * len(named)),
        simulated=simulated,
    )
    for axes, (column, title) in zip(panels, _PANELS.items(), strict=True):
        axes.set_title(title, loc="left", fontsize=10)
        if group_trace.empty:
            say_empty(axes, "Too few rounds for an update")
            continue
        marker = "o" if group_trace["round"].nunique() == 1 else None
        for number, group in enumerate(named.to_dict("records")):
            trace = group_trace[group_trace.group == group["group"]]
            description = textwrap.shorten(str(group["description"]), 100, placeholder=" …")
            label = f"Group {group['group']} ({group['items']:,} items): {description}"
            axes.plot(
                trace["round"], trace[column], label=label, marker=marker, **line_style(number)
            )
        if len(others):
            lines = others.pivot(index="round", columns="group", values=column)
            grey = axes.plot(lines, color="#C5CCD3", linewidth=0.6, marker=marker, zorder=1)
            grey[0].set_label(f"{lines.shape[1]:,} smaller groups")
        axes.set_xlabel("trees")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    if len(group_trace):
        grid = figure.add_gridspec(2, 3, height_ratios=[2.6, 0.1 + 0.22 * len(named)])
        key = figure.add_subplot(grid[1, :])
        key.set_axis_off()
        for place, axes in enumerate(panels):
            axes.set_subplotspec(grid[0, place])
        key.legend(
            *panels[0].get_legend_handles_labels(), loc="upper left", frameon=False, fontsize=9
        )
    return figure
