"""The sentences and the page of a comparison of methods."""

import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd

from rcrank.files import PathLike
from rcrank.methods import METHODS
from rcrank.report.page import Picture, Section, Table, write_page
from rcrank.report.wording import VIEW_MEANINGS, cold_rule, counted, weighting

_OTHER_ROWS = {
    "baseline": "The model that you gave, as it is.",
    "plain+boost": "Plain LambdaMART with a constant added to the scores of cold rows.",
    "imputation": "A second model guesses the history of cold rows. It is never chosen, since "
    "both would have to be served.",
}


def findings(verdict: Mapping[str, Any], facts: Mapping[str, Any]) -> list[str]:
    """The recommendation in one sentence, then what qualifies it."""
    view, outcome, budget = verdict["view"], verdict["outcome"], f"{100 * verdict['budget']:g}%"
    base = "the baseline" if facts["baseline"] else "plain LambdaMART"
    size = (
        f"About {verdict['queries_needed']:,} in each would detect a lead of "
        f"{verdict['detectable_lead']:g} in NDCG@10."
    )
    if outcome == "no cold rows":
        lacking = "the validation data has no cold row, so no method can be judged"
        return [f"Keep {base} for now: {lacking}.", facts["why_none_cold"]]
    if outcome == "too few queries":
        kind = "relevant cold row" if view in ("cold", "mixed") else f"relevant row in {view}"
        return [
            f"Keep {base} for now: there are too few queries to decide.",
            f"The validation or the test data has only {verdict['queries_found']:,} queries with "
            f"a {kind}. {size}",
        ]
    if verdict["method"] == ("baseline" if facts["baseline"] else "plain"):
        return [
            f"{'Keep' if facts['baseline'] else 'Ship'} {base}: on validation data, nothing "
            f"clearly beat it on {view} NDCG@10 while staying within the {budget} budget.",
            f"The validation and test data each have at least {verdict['queries_found']:,} queries "
            f"that count in this view. {size}",
        ]
    name = METHODS[verdict["method"].removesuffix("+boost")].label
    name += f" ({verdict['setting']})" if verdict["setting"] else ""
    name += f" with a cold boost of {verdict['boost']:.3g}" if verdict["boost"] else ""
    lines = [
        f"Ship {name}.",
        f"On test data, against {base}, it changes {view} NDCG@10 by "
        f"{_span(verdict, 'gain', '+.3f')} and overall NDCG@10 by "
        f"{_span(verdict, 'loss', '+.2%', -1)}. The budget is {budget}.",
    ]
    rival = "plain with a boost, at equal overall NDCG" if view == "mixed" else "plain"
    lead = _span(verdict, "edge", "+.3f")
    if outcome == "win":
        lines.append(f"This method wins: it leads {rival}, by {lead}.")
    elif outcome == "unconfirmed":
        lines.append(
            "It was the best on validation data, so it is the best bet, but it has not been shown "
            f"to win: on test data its lead over {rival}, is {lead}{_doubt(verdict)}."
        )
    else:
        lines.append("The simple trick is enough: no method was clearly better on validation data.")
    if not verdict["gain_low"] > 0:
        lines.append(f"The test data does not confirm its gain on {base}.")
    if verdict["loss"] > verdict["budget"]:
        how = (
            "clearly over it"
            if verdict["loss_low"] > verdict["budget"]
            else "over it, within noise,"
        )
        lines.append(
            f"Take care: it was within the budget on validation data, but is {how} on test data. "
            "If the two periods differ, compare again with a smaller budget."
        )
    return [*lines, _coverage(facts["seeds"])]


def write_comparison_report(folder: PathLike, study: Any) -> None:
    verdict, facts, figures, methods = study.verdict, study.facts, study.plot(), study.methods
    view, base = verdict["view"], "the baseline" if facts["baseline"] else "plain"
    table = pd.DataFrame(
        {
            "method": row["method"] + f"\n{textwrap.fill(row['setting'], 24)}".rstrip(),
            "boost": f"{row['boost']:.3g}",
            "within the budget": "yes" if row["within_budget"] else "no",
            **_price(row, view),
            "lead at equal overall": _span(row, "edge", "+.3f", 1, "\n{} to {}"),
            "p (Holm)": row["edge_p_holm"],
        }
        for row in methods.to_dict("records")
    )
    views = study.summary.query("metric == 'ndcg@10'").pivot_table(
        "value", "method", "view", sort=False, dropna=False
    )
    explained = _OTHER_ROWS | {name: one.explanation for name, one in METHODS.items()}
    glossary = methods[["method"]].assign(**{"what it does": methods["method"].map(explained)})
    margin = (
        "The choice stays left of the budget by a safety margin. frontiers.csv has every curve."
    )
    sections = [
        Section(
            "What the best methods offer",
            [
                "Any model can lift cold rows by adding a constant to their scores, at a price "
                "overall. Each curve follows one model as that boost grows. A method is better "
                "only where its curve lies above plain's.",
                Picture("frontier", figures["frontier"], margin),
            ],
        ),
        Section(
            "On test data",
            [
                Picture("lead", figures["lead"], _caption(facts["seeds"])),
                Table(
                    table,
                    f"NDCG@10 against {base}, with 95% intervals. The choice is bold.",
                    pd.DataFrame(dict.fromkeys(table, methods["chosen"])),
                ),
                Table(views.reset_index(), "NDCG@10 in each view."),
            ],
        ),
        *_segment_section(study.segments, facts["by"], view),
        Section("What each method is", [Table(glossary)]),
        _exposure_section(study.diagnostics),
        Section(
            "How this was measured",
            [
                f"{counted(facts['models'], 'model')} of {counted(facts['trees'], 'tree')} were "
                f"tried on {facts['validation_queries']:,} validation queries. Each got the boost "
                "that does most for the view while its overall loss on new data stays within the "
                "budget, with 95% confidence. The choice was then measured once on "
                f"{facts['queries']:,} test queries. {_coverage(facts['seeds'])}",
                f"{cold_rule(facts)} Exposure features: {', '.join(facts['exposure']) or 'none'}. "
                f"In the view {view}, {VIEW_MEANINGS[view]}.",
                *weighting(facts),
            ],
        ),
        Section("What next", next_steps(verdict)),
    ]
    write_page(
        folder,
        "Which model to ship",
        findings(verdict, facts),
        sections,
        subtitle=facts["source"],
        simulated=facts["simulated"],
    )


def next_steps(verdict: Mapping[str, Any], folder: str = "") -> list[str]:
    """What the saved models are, and the command to run now. `folder` ends in a separator."""
    if verdict["outcome"] == "no cold rows":
        return ["Run rcrank compare again with a rule such as --cold-when 'clicks < 5'."]
    if verdict["method"] == "baseline":
        return [
            f"{folder}model.json and {folder}refit.json are plain LambdaMART, for reference only.",
            "To see what a boost would do for the baseline, run: rcrank audit MODEL DATA --out DIR",
        ]
    return [
        f"{folder}model.json is the model that was measured. {folder}refit.json is the same choice "
        "trained on all the data. Each has its boost built in.",
        f"To serve it, run: rcrank export {folder}refit.json --format lightgbm --out model.txt",
    ]


def _doubt(verdict: Mapping[str, Any]) -> str:
    """Why a lead whose interval is above 0 is still no win."""
    if not verdict["edge_low"] > 0:
        return ""
    if pd.isna(verdict["edge_p_holm"]):
        return ", but there are too few users to test it"
    return f", but p is {verdict['edge_p_holm']:.3f} once the number of finalists is allowed for"


def _coverage(seeds: int) -> str:
    if seeds == 1:
        return "With one seed, intervals cover the choice of test queries but not training noise."
    return f"Intervals cover the choice of test queries, and the noise seen in {seeds} retrainings."


def _caption(seeds: int) -> str:
    return "Bars are 95% intervals." + (seeds > 1) * (
        " Only the finalists were retrained. A dot with no bar is a single fit, and shows nothing "
        "by itself."
    )


def _price(row: Mapping[Any, Any], view: str) -> dict[str, str]:
    return {
        "overall change": _span(row, "loss", "+.2%", -1, "\n{} to {}"),
        f"{view} gain": _span(row, "gain", "+.3f", 1, "\n{} to {}"),
    }


def _segment_section(segments: pd.DataFrame | None, by: str, view: str) -> list[Section]:
    if segments is None:
        return []
    table = pd.DataFrame(
        {"segment": row["segment"], "queries": f"{row['queries']:,}", **_price(row, view)}
        for row in segments.to_dict("records")
    )
    caption = (
        "The chosen model on test data. The budget holds for all queries together, so one segment "
        "can lose more. Intervals are not corrected for the number of segments."
    )
    return [Section(f"By {by}", [Table(table, caption)])]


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
