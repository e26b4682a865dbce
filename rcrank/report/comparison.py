"""The figures and the page of a comparison of methods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rcrank.files import PathLike
from rcrank.methods import METHODS
from rcrank.report.page import Picture, Section, Table, write_page
from rcrank.report.style import MUTED, PALETTE, line_style, new_figure, say_empty
from rcrank.report.wording import VIEW_MEANINGS, cold_rule, weighting


def findings(verdict: Mapping[str, Any], facts: Mapping[str, Any]) -> list[str]:
    """The recommendation in one sentence, then what qualifies it."""
    view, outcome, budget = verdict["view"], verdict["outcome"], f"{100 * verdict['budget']:g}%"
    size = (
        f"about {verdict['queries_needed']:,} in each would detect a lead of "
        f"{verdict['detectable_lead']:g} in NDCG@10"
    )
    if outcome == "too few queries":
        kind = "relevant cold row" if view in ("cold", "mixed") else f"relevant row in {view}"
        return [
            "Keep plain LambdaMART for now: there are too few queries to decide.",
            f"The validation or the test data has only {verdict['queries_found']:,} queries with "
            f"a {kind}; {size}.",
        ]
    if outcome == "plain":
        return [
            f"Ship plain LambdaMART: on validation data, nothing beat it on {view} NDCG@10 while "
            f"staying within the {budget} budget with confidence.",
            f"Validation and test data have at least {verdict['queries_found']:,} queries that "
            f"count in this view; {size}.",
        ]
    name = METHODS[verdict["method"].removesuffix("+boost")].label
    name += f" ({verdict['setting']})" if verdict["setting"] else ""
    name += f" with a cold boost of {verdict['boost']:.3g}" if verdict["boost"] else ""
    lines = [
        f"Ship {name}: on test data it changes {view} NDCG@10 by {_span(verdict, 'gain', '+.3f')} "
        f"and overall NDCG@10 by {_span(verdict, 'loss', '+.2%', -1)}, against plain LambdaMART "
        f"and a budget of {budget}."
    ]
    rival = "plain with a boost at equal overall NDCG" if view == "mixed" else "plain"
    if outcome == "plain+boost":
        lines.append(f"The simple trick wins: no other method beat {rival} on validation data.")
    elif outcome == "win":
        lines.append(f"This method beats {rival}, by {_span(verdict, 'edge', '+.3f')}.")
    else:
        lines.append(
            f"It led {rival} on validation data, but the test data does not confirm that: "
            f"{_span(verdict, 'edge', '+.3f')}."
        )
    if not verdict["gain_low"] > 0:
        lines.append("The test data does not confirm its gain on plain LambdaMART.")
    if verdict["loss_low"] > verdict["budget"]:
        lines.append(
            "Take care: it was within the budget on validation data, but is clearly over it on "
            "test data. If the two periods differ, compare again with a smaller budget."
        )
    return lines


def comparison_figures(
    frontiers: pd.DataFrame,
    methods: pd.DataFrame,
    verdict: Mapping[str, Any],
    facts: Mapping[str, Any],
) -> dict[str, Figure]:
    return {
        "frontier": _frontier_figure(frontiers, methods, verdict, facts["simulated"]),
        "lead": _lead_figure(methods, verdict["view"], facts["simulated"]),
    }


def write_comparison_report(folder: PathLike, study: Any) -> None:
    verdict, facts, figures = study.verdict, study.facts, study.plot()
    view = verdict["view"]
    lines = [
        {
            "method": row["method"],
            "setting": row["setting"],
            "boost": f"{row['boost']:.3g}",
            "in budget on validation": "yes" if row["within_budget"] else "no",
            "overall change": _span(row, "loss", "+.2%", -1, "\n{} to {}"),
            f"{view} gain": _span(row, "gain", "+.3f", 1, "\n{} to {}"),
            "lead at equal overall": _span(row, "edge", "+.3f", 1, "\n{} to {}"),
            "p (Holm)": row["edge_p_holm"],
        }
        for row in study.methods.to_dict("records")
    ]
    table = pd.DataFrame(lines)
    chosen = pd.DataFrame(dict.fromkeys(table, study.methods["chosen"]))
    views = study.summary.query("metric == 'ndcg@10'").pivot_table(
        "value", "method", "view", sort=False, dropna=False
    )
    sections = [
        Section(
            "What each method offers",
            [
                "Any model can lift cold rows by adding a constant to their scores, at a price "
                "overall. So a method is better only where its curve lies above plain's.",
                Picture("frontier", figures["frontier"], "Each method's best setting, by boost."),
            ],
        ),
        Section(
            "On test data",
            [
                Picture("lead", figures["lead"], "With 95% intervals, each on its own."),
                Table(
                    table, "NDCG@10 against plain, with 95% intervals. The choice is bold.", chosen
                ),
                Table(views.reset_index(), "NDCG@10 in each view."),
            ],
        ),
        _exposure_section(study.diagnostics),
        Section(
            "How this was measured",
            [
                f"{facts['models']} models of {facts['trees']:,} trees were trained. Boosts and "
                f"the winner were chosen on {facts['validation_queries']:,} validation queries, "
                f"and measured once on {facts['queries']:,} test queries. A model is within the "
                "budget if the one-sided 95% bound on its overall loss is. To be chosen, it must "
                "gain on plain with the same confidence, and lead plain with a boost by more than "
                "the luck of so many tries.",
                f"{cold_rule(facts)} Exposure features: {', '.join(facts['exposure']) or 'none'}. "
                f"In the view {view}, {VIEW_MEANINGS[view]}.",
                *weighting(facts),
                "model.json in this folder is the chosen model, with its boost built in.",
            ],
        ),
    ]
    write_page(
        folder,
        "Which model to ship",
        findings(verdict, facts),
        sections,
        subtitle=facts["source"],
        simulated=facts["simulated"],
    )


def _exposure_section(diagnostics: Any) -> Section:
    captions = {
        "cold_share": "Do cold rows get their share of the top places?",
        "concentration": "How top places spread over items: Gini, and the share that get any.",
        "by_history": "Quality by amount of history.",
        "suspected_exposure": "These look like exposure features that were not declared: each "
        "takes one value on nearly all cold rows, and varies elsewhere.",
    }
    tables = [
        Table(table.rename(columns=lambda name: name.replace("_", " ")), captions[name])
        for name, table in diagnostics._asdict().items()
        if len(table)
    ]
    return Section("Whom the chosen model shows", tables)


def _frontier_figure(
    frontiers: pd.DataFrame, methods: pd.DataFrame, verdict: Mapping[str, Any], simulated: bool
) -> Figure:
    view, budget = verdict["view"], verdict["budget"]
    figure, (axes,) = new_figure(
        title="Tradeoff on validation data", size=(8.4, 4.8), simulated=simulated
    )
    if frontiers["value"].isna().all():
        say_empty(axes, f"No query counts in the view {view}.")
        return figure
    reach, heights = max(4 * budget, 0.04), []
    shown = methods.replace({"method": {"plain+boost": "plain"}})
    for number, row in enumerate(shown.drop_duplicates("method", keep="last").itertuples()):
        line = frontiers[
            (frontiers["method"] == row.method) & (frontiers["setting"] == row.setting)
        ]
        line = line.sort_values("boost")
        if not len(line):
            continue
        plain = row.method == "plain"
        style = (
            {"color": "black", "lw": 2.6, "zorder": 3}
            if plain
            else line_style(number - 1 + (number > 6))
        )
        near = line[line["loss"] <= reach]
        label = row.method + ("" if len(near) else f" (loses {line['loss'].min():.0%})")
        axes.plot(line["loss"], line["value"], label=label, marker="o" * (len(line) == 1), **style)
        heights += [*near["value"], np.interp(reach, line["loss"].cummax(), line["value"])][
            : len(near) + bool(len(near))
        ]
        if row.method == verdict["method"].removesuffix("+boost"):
            spot = line.iloc[(line["boost"] - verdict["boost"]).abs().argmin()]
    axes.plot(
        spot["loss"], spot["value"], "*", ms=16, mfc="gold", mec="black", zorder=4, label="chosen"
    )
    axes.axvline(budget, color=MUTED, linestyle="--")
    axes.annotate(
        f" budget {100 * budget:g}%",
        (budget, 0.02),
        xycoords=("data", "axes fraction"),
        color=MUTED,
    )
    margin = 0.06 * np.ptp(heights) + 1e-3
    axes.set(xlim=(min(frontiers["loss"].min(), 0) - 0.04 * reach, reach))
    axes.set(ylim=(min(heights) - margin, max(heights) + margin))
    axes.set(xlabel="loss of overall NDCG@10 against plain", ylabel=f"{view} NDCG@10")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)
    return figure


def _lead_figure(methods: pd.DataFrame, view: str, simulated: bool) -> Figure:
    rows = methods.dropna(subset="edge").iloc[::-1]
    rival = "plain with a boost, at equal overall NDCG" if view == "mixed" else "plain"
    figure, (axes,) = new_figure(
        title=f"Lead over {rival}", size=(8.4, 1.6 + 0.27 * len(rows)), simulated=simulated
    )
    if rows.empty:
        say_empty(axes, "Nothing could be measured.")
        return figure
    colours = np.where(rows["within_budget"], PALETTE[0], "#A9B2BA")
    axes.hlines(rows["method"], rows["edge_low"], rows["edge_high"], color=colours, linewidth=2)
    axes.scatter(rows["edge"], rows["method"], color=colours, zorder=3)
    axes.axvline(0, color="black", linewidth=1)
    axes.set_xlabel(f"{view} NDCG@10 on test data (grey: not within the budget)")
    return figure


def _span(
    row: Mapping[Any, Any],
    name: str,
    style: str,
    sign: int = 1,
    frame: str = " (95% interval {} to {})",
) -> str:
    if pd.isna(row[name]):
        return "–"
    ends = sorted(sign * row[name + end] + 0.0 for end in ("_low", "_high"))
    interval = "" if pd.isna(ends[0]) else frame.format(*(format(end, style) for end in ends))
    return format(sign * row[name] + 0.0, style) + interval
