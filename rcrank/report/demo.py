"""The demo's figure, sentences and page."""

import pandas as pd
from matplotlib.figure import Figure

from rcrank.files import PathLike
from rcrank.report.depth_figures import draw_change, select
from rcrank.report.page import Picture, Section, Table, write_page
from rcrank.report.style import new_figure
from rcrank.report.wording import SIGNIFICANCE, signed, span

NEXT_STEP = "On your own data, run: rcrank compare log.csv --exposure clicks,ctr --out DIR"
_METRIC = "ndcg@10"
_VIEWS = {"cold": "new items among themselves", "overall": "all items"}


def findings(summary: pd.DataFrame) -> list[str]:
    """The lesson, and then each market's evidence at half depth."""
    sentences = ["The curriculum pays when training has not shown the model enough new items."]
    for market, rows in summary.groupby("market", sort=False):
        cold, overall = (_half_depth(rows, view) for view in _VIEWS)
        sentences.append(
            f"In the {market} market, with half of the trees content-only, NDCG@10 among new items "
            f"{_moved(cold)}, and overall it {_moved(overall)}."
        )
    return sentences


def figure(summary: pd.DataFrame) -> Figure:
    title = "Change in NDCG@10 from plain LambdaMART"
    drawn, panels = new_figure(2, 2, title=title, size=(8.6, 5.6), simulated=True, sharey="row")
    for column, (market, rows) in enumerate(summary.groupby("market", sort=False)):
        for axes, (view, name) in zip(panels[column::2], _VIEWS.items(), strict=True):
            draw_change(axes, select(rows, view, _METRIC), 0)
            axes.set_ylabel("" if column else name)
        panels[column].set_title(f"{market} market")
        panels[column + 2].set_xlabel(f"depth: content-only trees, of {rows.depth.max()}")
    panels[0].legend(frameon=False, fontsize=9)
    return drawn


def write_report(folder: PathLike, summary: pd.DataFrame) -> None:
    rows = summary[(summary.metric == _METRIC) & summary["view"].isin(_VIEWS) & (summary.depth > 0)]
    cells = [f"{signed(r.delta)}\n{span(r.delta_low, r.delta_high)}" for r in rows.itertuples()]
    table = rows.assign(cell=cells, column=rows.market + ": " + rows["view"].map(_VIEWS))
    table = table.pivot(index="depth", columns="column", values="cell").iloc[:, ::-1]
    problem = (
        "A ranker that can see an item's clicks learns to lean on them, and learns little about "
        "the item's content. A new item has no clicks, so content is all that could rank it. The "
        "curriculum grows its first trees on content features alone, and only then lets the rest "
        "see clicks. Their number is the depth. Depth 0 is plain LambdaMART."
    )
    why = [
        "In the steady market, 15% of the items are new every week. The training data is full of "
        "rows with no clicks, so plain LambdaMART has already learned to rank them by content. "
        "The curriculum has nothing to add, and a model that never sees clicks loses overall.",
        "In the opening market, no new item arrives until the test period. Every training row has "
        "a history, so plain LambdaMART never needs the content, and takes an item with no clicks "
        "for a bad one. The curriculum's first trees were made to learn the content, and that is "
        "what ranks the new items when they come.",
        "Simpler remedies, such as erasing the history of some training rows, can do as well. "
        "rcrank compare tries them all, and says so when a simple one wins.",
    ]
    caption = "Bands are 95% intervals over test users and five trainings."
    sections = [
        Section("The problem", [problem]),
        Section("Two markets", [Picture("markets", figure(summary), caption), *why]),
        Section("The numbers", [Table(table.reset_index(), "Change in NDCG@10 from plain.")]),
        Section("What next", [NEXT_STEP]),
    ]
    write_page(folder, "When does a curriculum pay?", findings(summary), sections, simulated=True)


def _half_depth(rows: pd.DataFrame, view: str) -> pd.Series:
    line = select(rows, view, _METRIC)
    return line.iloc[len(line) // 2]


def _moved(row: pd.Series) -> str:
    verb = "rises" if row.delta > 0 else "falls"
    verb = verb if row.p_holm < SIGNIFICANCE else "does not clearly change"
    return f"{verb} ({signed(row.delta)}, 95% interval {span(row.delta_low, row.delta_high)})"
