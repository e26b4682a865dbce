"""The sentences and the page of an audit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rcrank.report.audit_figures import boost_figure, groups_figure, position_figure, views_figure
from rcrank.report.page import Block, Picture, Section, Table, write_page
from rcrank.report.wording import (
    MEASURES,
    VIEW_MEANINGS,
    counted,
    listed,
    metric_name,
    signed,
    span,
)

Tables = Mapping[str, pd.DataFrame]
Facts = Mapping[str, Any]

_ENOUGH_QUERIES = 20
# A model is cleared only if a gap in reach this wide is ruled out.
_WIDE_GAP = 0.1


def sentences(tables: Tables, facts: Facts) -> list[str]:
    """The verdict, the evidence for it, and what can be done."""
    return [
        _verdict(tables["reach"], facts["k"]),
        f"A row is cold when {facts['cold_rule']}: {facts['cold_share']:.1%} of "
        f"{counted(facts['rows'], 'row')} in {counted(facts['queries'], 'query', 'queries')}.",
        *_leaning(tables),
        *_boost(tables, facts),
        *facts["notes"],
        *([facts["position_bias"]] if facts["position_bias"] else []),
    ]


def figures(tables: Tables, facts: Facts) -> dict[str, Figure]:
    """The figures that the tables allow, by name."""
    k, simulated = facts["k"], facts["simulated"]
    found = {"views": views_figure(tables["summary"], simulated)}
    for name, label in (("by_age", facts["age"]), ("by_history", "amount of history")):
        if len(tables[name]):
            found[name] = groups_figure(tables[name], label, k, simulated)
    warm = tables["reach"].value[1]
    found["boost"] = boost_figure(tables["boosts"], warm, k, facts["budget"], simulated)
    if len(tables["position_bias"]):
        found["position_bias"] = position_figure(tables["position_bias"], simulated)
    return found


def write(tables: Tables, facts: Facts, folder: Path) -> None:
    """Write `report.html` and its figures."""
    drawn = {name: Picture(name, figure) for name, figure in figures(tables, facts).items()}
    k = facts["k"]

    places: list[Block] = [
        f"A group is held back when its share of the top {k} is far under its share of the "
        "relevant rows. Lines and ranges are 95% intervals."
    ]
    for name in ("by_age", "by_history"):
        if name in drawn:
            places += [drawn[name], Table(_groups(tables[name], k))]
    if "by_age" not in drawn:
        places.append("To see this by item age, name the column of ages with age= (--age).")

    views: list[Block] = [
        " ".join(f"In {view}, {meaning}." for view, meaning in VIEW_MEANINGS.items()),
        "Cut lists are shorter and easier, so compare a view between models, not with other views.",
        *facts["notes"],
        drawn["views"],
        Table(_metrics(tables["summary"])),
    ]
    if len(segments := tables["by_segment"]):
        views.append(Table(_segments(segments), f"NDCG@10 by {segments.columns[0]}"))

    boost: list[Block] = [
        "A boost is a number that is added to the score of every cold row. For LightGBM and "
        "XGBoost it is added to the raw score. It lifts good and bad new items alike.",
        drawn["boost"],
        Table(_boosts(tables["boosts"], k)),
    ]
    sections = [
        Section("Who gets the top places", places),
        Section("The five views", views),
        Section("Reliance on history", _reliance(tables, facts)),
        Section("What a boost would buy and cost", boost),
        Section("Position bias", _position_bias(drawn, facts)),
        Section(
            "What to do next",
            [
                "The audit sees only the rows in this data. A new item that was never retrieved or "
                "shown is not counted here, so the real gap can be wider.",
                "To find out whether retraining beats a boost, run: rcrank compare DATA --baseline "
                "MODEL --out DIR",
            ],
        ),
    ]
    subtitle = facts["title"] or f"Audit of the {facts['model']}"
    title, lead = "Does this model bury new items?", sentences(tables, facts)
    write_page(folder, title, lead, sections, subtitle=subtitle, simulated=facts["simulated"])


def _verdict(reach: pd.DataFrame, k: int) -> str:
    cold, warm, gap = (row for _, row in reach.iterrows())
    if gap.queries < _ENOUGH_QUERIES:
        side = "cold" if cold.queries == gap.queries else "warm"
        return (
            "This data cannot tell whether the model buries new items: a relevant "
            f"{side} row is in {counted(gap.queries, 'query', 'queries')}, "
            f"and it takes {_ENOUGH_QUERIES}."
        )
    if gap.high < 0:
        verdict = "buries new items" if gap.value < -_WIDE_GAP else "holds new items back a little"
        verdict = f"This model {verdict}."
    elif gap.low > -_WIDE_GAP:
        verdict = "This model does not bury new items."
    else:
        verdict = "This data cannot tell whether the model buries new items."
    return (
        f"{verdict} A relevant cold row reaches the top {k} in {cold.value:.0%} of cases, and a "
        f"relevant warm row in {warm.value:.0%} (95% interval of the difference: "
        f"{100 * gap.low:+z.0f} to {100 * gap.high:+z.0f} points)."
    ).replace("-", "−")


def _leaning(tables: Tables) -> list[str]:
    ndcg = tables["summary"].query("metric == 'ndcg@10'").set_index("view").value
    if not len(tables["reliance"]) or ndcg[["overall", "hidden"]].isna().any():
        return []
    return [
        f"NDCG@10 is {ndcg['overall']:.3f} overall, "
        f"and {ndcg['hidden']:.3f} with all history hidden."
    ]


def _boost(tables: Tables, facts: Facts) -> list[str]:
    if tables["reach"].queries.min() < _ENOUGH_QUERIES or tables["reach"].value.iloc[-1] >= 0:
        return []
    boosts, budget = tables["boosts"], f"{100 * facts['budget']:g}%"
    allowed = boosts[boosts.within_budget]
    # Once cold rows have caught up with warm ones, a larger boost mends nothing.
    capped = allowed.reach.clip(upper=tables["reach"].value[1])
    if not len(allowed) or (best := allowed.loc[capped.idxmax()]).boost == 0:
        return [f"No boost is shown to help cold rows at a cost of under {budget} of NDCG@10."]
    return [
        f"With {best.boost:g} added to the score of every cold row, a relevant one would reach the "
        f"top {facts['k']} in {best.reach:.0%} of cases. Overall NDCG@10 would change by "
        f"{_percent(-best.loss)} ({_percent(-best.loss_high)} to {_percent(-best.loss_low)}), "
        f"which keeps the loss within the budget of {budget}."
    ]


def _reliance(tables: Tables, facts: Facts) -> list[Block]:
    table, suspects = tables["reliance"], tables["suspected_exposure"]
    blocks: list[Block] = [
        "This cannot be measured without the model itself and its exposure features."
    ]
    if len(table):
        cells = table.assign(cell=_cells(table.value, table.low, table.high))
        wide = cells.pivot(index="measure", columns="features", values="cell")
        wide = wide.loc[table.measure.unique()].rename(index=MEASURES).reset_index()
        blocks = [f"Exposure is {listed(facts['exposure'])}. Content is the rest.", Table(wide)]
    if len(suspects):
        blocks.append(
            "These features hold one value on nearly all cold rows, so they may be history too: "
            f"{listed(suspects.feature[:12])}."
        )
    return blocks


def _position_bias(drawn: Mapping[str, Picture], facts: Facts) -> list[Block]:
    size = facts["effective_sample_size"]
    absent = "The data has its own propensities." if size else "The data has no positions."
    blocks: list[Block] = [facts["position_bias"] or absent]
    if size:
        blocks.append(
            "Every figure on this page weights clicks by inverse propensity. The weighted clicks "
            f"are worth {size:,.0f} queries."
        )
    return blocks + [drawn[name] for name in drawn.keys() & {"position_bias"}]


def _groups(table: pd.DataFrame, k: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            table.columns[0]: table.iloc[:, 0],
            "rows": table["rows"].map("{:,}".format),
            "share of relevant rows": table.share_of_relevant.map(_share),
            f"share of top {k}": table[f"share_of_top_{k}"].map(_share),
            f"relevant rows in top {k}": _cells(
                table.reach, table.reach_low, table.reach_high, _share
            ),
            f"NDCG@{k} within the group": table[f"ndcg@{k}"].map(_number),
        }
    )


def _metrics(summary: pd.DataFrame) -> pd.DataFrame:
    cells = summary.assign(cell=_cells(summary.value, summary.low, summary.high))
    wide = cells.pivot(index="view", columns="metric", values="cell")
    wide = wide.loc[summary.view.unique(), summary.metric.unique()].rename(columns=metric_name)
    return wide.assign(
        queries=summary.groupby("view").queries.max().map("{:,}".format)
    ).reset_index()


def _segments(table: pd.DataFrame) -> pd.DataFrame:
    rows = table[table.metric == "ndcg@10"]
    cells = rows.assign(cell=_cells(rows.value, rows.low, rows.high)).astype(
        {table.columns[0]: str}
    )
    wide = cells.pivot(index=table.columns[0], columns="view", values="cell")
    return wide.loc[cells.iloc[:, 0].unique(), rows.view.unique()].reset_index()


def _boosts(table: pd.DataFrame, k: int) -> pd.DataFrame:
    gains = zip(table.gain, table.gain_low, table.gain_high, strict=True)
    return pd.DataFrame(
        {
            "boost": table.boost.map("{:g}".format),
            f"relevant cold rows in top {k}": _cells(
                table.reach, table.reach_low, table.reach_high, _share
            ),
            "change in mixed NDCG@10": [
                f"{signed(v)}\n{span(low, high)}" for v, low, high in gains
            ],
            "change in overall NDCG@10": _cells(
                -table.loss, -table.loss_high, -table.loss_low, _percent
            ),
            "within budget": table.within_budget.map({True: "yes", False: "not surely"}),
        }
    )


def _number(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:z.3f}".replace("-", "−")


def _share(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.1%}"


def _percent(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:+z.1%}".replace("-", "−")


def _cells(value: pd.Series, low: pd.Series, high: pd.Series, spell: Any = _number) -> list[str]:
    return [
        spell(one) + ("" if pd.isna(lower) else f"\n{spell(lower)} to {spell(upper)}")
        for one, lower, upper in zip(value, low, high, strict=True)
    ]
