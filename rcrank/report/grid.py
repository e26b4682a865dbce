"""A sweep's other two dials: the anchor's tradeoff, and the map over thinned training data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from rcrank.report.page import Picture, Section, Table
from rcrank.report.style import MUTED, PALETTE, label_points, line_style, new_figure, say_empty
from rcrank.report.wording import SIGNIFICANCE, signed, span

_METRIC = "ndcg@10"
_MAPPED = ("cold", "mixed", "overall")
_HURTS_TO_HELPS = LinearSegmentedColormap.from_list("change", ["#F0A070", "white", "#6DB4DC"])


def grid_figures(
    summary: pd.DataFrame, theory: pd.DataFrame | None, simulated: bool
) -> dict[str, Figure]:
    """`anchors` if several anchors were tried, and `map` if several thinnings were."""
    figures = {}
    if len(anchored := _anchored(summary)):
        figures["anchors"] = _anchor_figure(summary, anchored, theory, simulated)
    if summary["cold_kept"].nunique() > 1:
        figures["map"] = _map_figure(summary, simulated)
    return figures


def grid_findings(summary: pd.DataFrame) -> list[str]:
    """A sentence on the strongest anchor, and one for each thinning."""
    sentences = []
    if len(anchored := _anchored(summary)):
        end = anchored.sort_values(["anchor_strength", "delta"]).iloc[-1]
        sentences.append(
            f"With an anchor of {end.anchor_strength:g} at depth {end.depth}, hidden NDCG@10 "
            f"changes from plain's by {_change(end)}, and overall NDCG@10 by {_change(end, '_x')}."
        )
    for kept in summary["cold_kept"][summary["cold_kept"] < 1].unique():
        cold = _pairs(summary, "cold", kept)
        gains = cold[(cold.p_holm < SIGNIFICANCE) & (cold.delta > 0)]
        found = "no model clearly raises cold NDCG@10"
        if len(gains):
            best = gains.loc[gains.delta.idxmax()]
            found = (
                f"{_name(best)} raises cold NDCG@10 most, by {_change(best)}, and changes overall "
                f"NDCG@10 by {signed(best.delta_x)}"
            )
        sentences.append(f"With {_share(kept)} of the cold training rows kept, {found}.")
    return sentences


def grid_sections(summary: pd.DataFrame, figures: Mapping[str, Figure]) -> list[Section]:
    sections = []
    if "anchors" in figures:
        rows = _anchored(summary)
        table = pd.DataFrame(
            {
                "depth": row.depth,
                "anchor strength": f"{row.anchor_strength:g}",
                "hidden": _change(row, "", "\n{}"),
                "overall": _change(row, "_x", "\n{}"),
            }
            for _, row in rows.iterrows()
        )
        words = (
            "An anchor holds stage 2 back from moving rows that have no history. Each point is "
            "labelled with its strength, and has a 95% interval. The ridge theory is fitted to the "
            "same training rows. It is a linear model with a squared loss, so compare the "
            "shapes and not the numbers."
        )
        caption = "Change in NDCG@10 from plain, with 95% intervals."
        blocks = [words, Picture("anchors", figures["anchors"]), Table(table, caption)]
        sections.append(Section("The anchor", blocks))  # type: ignore[arg-type]
    if "map" in figures:
        words = (
            "Each column keeps a share of the cold training rows, and all the test rows. A cell is "
            "the change from plain LambdaMART trained on the same rows. A star marks a change "
            "beyond noise, corrected for the number of cells in its panel."
        )
        sections.append(Section("With fewer cold rows", [words, Picture("map", figures["map"])]))
    return sections


def _pairs(summary: pd.DataFrame, view: str, kept: float) -> pd.DataFrame:
    """Each model's row in `view`, with its overall row under the suffix _x."""
    rows = summary[(summary.metric == _METRIC) & (summary.cold_kept == kept)]
    own, overall = (rows[rows["view"] == one].reset_index(drop=True) for one in (view, "overall"))
    return own.join(overall.add_suffix("_x"))


def _anchored(summary: pd.DataFrame) -> pd.DataFrame:
    """The models of the depths that were tried with several anchors."""
    rows = _pairs(summary, "hidden", summary["cold_kept"].max())
    return rows[rows.groupby("depth")["anchor_strength"].transform("nunique") > 1]


def _anchor_figure(
    summary: pd.DataFrame, anchored: pd.DataFrame, theory: pd.DataFrame | None, simulated: bool
) -> Figure:
    figure, (trees, ridge) = new_figure(
        1, 2, title="What an anchor buys, and what it costs", size=(10, 4.2), simulated=simulated
    )
    trees.plot(0, 0, "s", color="black", label="plain")
    for number, (depth, line) in enumerate(anchored.groupby("depth")):
        style = line_style(number)
        trees.plot(-line.delta_x, line.delta, marker="o", ms=4, label=f"depth {depth}", **style)
        trees.vlines(-line.delta_x, line.delta_low, line.delta_high, style["color"], alpha=0.2)
    ends = _pairs(summary, "hidden", summary["cold_kept"].max()).query("method == 'content-only'")
    for level in ends.delta:
        trees.axhline(level, color=MUTED, linestyle="--", linewidth=1, label="content-only")
    trees.set(title="Trees", xlabel="overall NDCG@10 lost", ylabel="hidden NDCG@10 gained")
    trees.margins(0.15)
    trees.locator_params(axis="x", nbins=5)
    trees.legend(frameon=False, fontsize=9)
    names = [f"{strength:g}" for strength in anchored.anchor_strength]
    label_points(trees, -anchored.delta_x, anchored.delta, names)
    ridge.set(title="Ridge theory", xlabel="source risk added", ylabel="hidden risk removed")
    if theory is None:
        say_empty(ridge, "The theory cannot be fitted to these rows.")
        return figure
    added = (theory.source_risk - theory.source_risk.iloc[0]).to_numpy()
    removed = (theory.cold_risk.iloc[0] - theory.cold_risk).to_numpy()
    if not removed.any():
        say_empty(
            ridge, "The rows show no linear effect of history,\nso an anchor changes nothing."
        )
        return figure
    ridge.plot(added, removed, color=PALETTE[0], marker="o", markersize=4, markevery=[0, -1])
    ridge.margins(0.15)
    ridge.locator_params(axis="x", nbins=4)
    label_points(ridge, added[[0, -1]], removed[[0, -1]], ["no anchor", "frozen"])
    return figure


def _map_figure(summary: pd.DataFrame, simulated: bool) -> Figure:
    shares = summary["cold_kept"].unique()
    models = [_name(row) for _, row in _pairs(summary, "cold", shares[0])[1:].iterrows()]
    size = (2 + 2.2 * max(3, len(shares)) + 1, 1.9 + 0.3 * len(models))
    title = "Change in NDCG@10 from plain"
    figure, panels = new_figure(1, 3, title=title, size=size, simulated=simulated, sharey=True)
    for axes, view in zip(panels, _MAPPED, strict=True):
        delta, p_holm = np.array(
            [_pairs(summary, view, kept)[["delta", "p_holm"]][1:] for kept in shares]
        ).T
        axes.set(title=view, xlabel="cold training rows kept")
        if np.isnan(delta).all():
            say_empty(axes, "Nothing to measure")
            continue
        reach = np.nanmax(np.abs(delta)) + 1e-9
        axes.imshow(delta, _HURTS_TO_HELPS, vmin=-reach, vmax=reach, aspect="auto")
        for (row, column), value in np.ndenumerate(delta):
            star = "*" * bool(p_holm[row, column] < SIGNIFICANCE)
            axes.text(column, row, signed(value) + star, ha="center", va="center", fontsize=9)
        axes.set_xticks(range(len(shares)), [_share(kept) for kept in shares])
        axes.set_yticks(range(len(models)), models)
        axes.grid(visible=False)
    return figure


def _name(row: Any) -> str:
    if row.method == "content-only":
        return "content-only"
    return f"depth {row.depth}" + f", anchor {row.anchor_strength:g}" * bool(row.anchor_strength)


def _share(kept: float) -> str:
    return {0.0: "none", 1.0: "all"}.get(kept, f"{100 * kept:g}%")


def _change(row: Any, suffix: str = "", frame: str = " (95% interval {})") -> str:
    ends = row["delta_low" + suffix], row["delta_high" + suffix]
    return signed(row["delta" + suffix]) + frame.format(span(*ends))
