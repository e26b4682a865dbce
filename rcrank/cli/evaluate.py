"""`rcrank evaluate`: how good a saved model is on labelled data."""

import json
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcrank.cli.data_options import DataPath, column_list
from rcrank.cli.groups import Jobs, with_option_groups
from rcrank.cli.model_options import AnyModelArgument, ColdOptions, ScoredRows, spelled
from rcrank.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rcrank.evaluation.evaluate import Measured

Findings = dict[str, Any]  # Plain values and flat tables, under their keys in the JSON.

_TITLES = {
    "cold_exposure": "The share of cold rows",
    "concentration": "How the top places spread over items",
    "by_history": "Quality by the amount of history",
    "suspected_exposure": "Undeclared features that look like exposure",
    "reliance": "Reliance on each set of features, with 95% intervals",
}


class Gain(StrEnum):
    exponential = "exponential"
    linear = "linear"


class Empty(StrEnum):
    skip = "skip"
    one = "one"


def _list_option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Ranking DATA's lists", **settings)


@dataclass(frozen=True)
class ListOptions:
    """What to measure on the data's own lists. None of it applies to full ranking."""

    metrics: Annotated[
        list[str] | None,
        _list_option("Such as ndcg@5,recall@20,auc,mrr,map.", metavar="NAMES"),
    ] = None
    intervals: Annotated[bool, _list_option("Add 95% intervals.", "--intervals")] = False
    baseline: Annotated[
        str | None,
        _list_option("Compare with this model or column, paired by query.", metavar="MODEL"),
    ] = None
    diagnostics: Annotated[bool, _list_option("Show who gets the top k.", "--diagnostics")] = False
    reliance: Annotated[
        bool, _list_option("Show how far the model leans on exposure.", "--reliance")
    ] = False
    gain: Annotated[Gain, _list_option("NDCG's gain: 2^label - 1, or the label.")] = (
        Gain.exponential
    )
    empty: Annotated[
        Empty, _list_option("A query with no relevant row is left out, or has NDCG 1.")
    ] = Empty.skip


@with_option_groups
def command(
    model: AnyModelArgument,
    data: DataPath,
    lists: ListOptions,
    cold: ColdOptions,
    rows: ScoredRows,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    full_ranking: Annotated[
        bool,
        typer.Option(
            "--full-ranking",
            help="Rank the whole catalogue for each user. DATA is a folder from `rcrank prepare`.",
        ),
    ] = False,
    k: Annotated[
        int | None,
        typer.Option(
            help="The cut-off of full ranking and of the diagnostics.",
            min=1,
            show_default="20 and 10",
        ),
    ] = None,
    users: Annotated[
        int | None,
        typer.Option(help="Full ranking for a seeded sample of users.", min=1, show_default="all"),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Measure a model on all rows, on cold and warm ones, and with history hidden."""
    if full_ranking:
        _refuse_list_options(lists, cold, rows)
        findings, text = _rank_catalogue(Path(model), data, rows.part.value, k or 20, users, jobs)
    else:
        if users is not None:
            raise InputError("--users samples users for --full-ranking. Add that, or leave it out.")
        if k is not None and not lists.diagnostics:
            raise InputError(
                "--k is for --full-ranking and --diagnostics. For another cut-off here, use "
                f"--metrics ndcg@{k},recall@{k}."
            )
        findings, text = _rank_lists(model, data, rows, cold, lists, k or 10, jobs)
    typer.echo(json.dumps(findings, indent=2, default=_records) if as_json else "\n\n".join(text))


def _refuse_list_options(*groups: ListOptions | ColdOptions | ScoredRows) -> None:
    for group in groups:
        for field in fields(group):
            if field.name != "part" and (getattr(group, field.name) or None) != (
                field.default or None
            ):
                raise InputError(
                    f"--{field.name.replace('_', '-')} does not apply to --full-ranking. "
                    "Leave one of them out."
                )


def _rank_catalogue(
    model: Path, data: Path, part: str, k: int, users: int | None, jobs: int | None
) -> tuple[Findings, list[str]]:
    from rcrank.evaluation.fitted import load_fitted
    from rcrank.evaluation.full_ranking import full_ranking
    from rcrank.evaluation.views import UNSEEN

    table = full_ranking(load_fitted(model, jobs), data, part=part, k=k, users=users, progress=True)
    heading = "Each user's ranking of the whole catalogue, with 95% intervals over users."
    text = [f"{heading}\nCold rule: {UNSEEN}.", spelled(table)]
    return {"cold_rule": UNSEEN, "metrics": table}, text


def _rank_lists(
    model: str,
    path: Path,
    rows: ScoredRows,
    cold: ColdOptions,
    asked: ListOptions,
    k: int,
    jobs: int | None,
) -> tuple[Findings, list[str]]:
    from rcrank.evaluation.any_model import as_predictor
    from rcrank.evaluation.diagnostics import diagnose_scored
    from rcrank.evaluation.evaluate import measure
    from rcrank.evaluation.reliance import reliance_of
    from rcrank.evaluation.scored import Scored
    from rcrank.evaluation.views import DEFAULT_METRICS

    models = [as_predictor(one, jobs) for one in (model, asked.baseline) if one is not None]
    data = rows.read(path, models, cold.columns(models), n_jobs=jobs)
    baseline = models[1] if models[1:] else None
    scored = Scored(models[0], data, baseline=baseline, **cold.keywords(data))
    metrics = column_list(asked.metrics) or DEFAULT_METRICS
    settings: dict[str, Any] = {"gain": asked.gain.value, "empty": asked.empty.value}
    measured = measure(scored, metrics, by=cold.by, intervals=asked.intervals, **settings)
    findings = scored.facts() | settings | {"metrics": measured.values.reset_index()}
    counts = scored.evaluator(metrics, **settings).counts() if cold.by else measured.counts
    findings["views"] = counts.to_dict("index")
    if asked.diagnostics:
        tables = diagnose_scored(scored, k)._asdict()
        findings |= {"cold_exposure": tables.pop("cold_share"), **tables}
    if asked.reliance:
        findings["reliance"] = reliance_of(scored)
    return findings, _describe(findings, measured)


def _describe(findings: Findings, measured: Measured) -> list[str]:
    from rcrank.report.wording import VIEW_MEANINGS, counted

    table, views = findings["metrics"], findings["views"]
    overall = views["overall"]
    heading = [
        f"{counted(findings['rows'], 'simulated row' if findings['simulated'] else 'row')} in "
        f"{counted(overall['queries'] + overall['left_out'], 'query', 'queries')}."
        + f" A row is cold when {findings['cold_rule']}: {findings['cold_share']:.1%} are."
        * (findings["cold_share"] > 0),
        *findings["notes"],
        f"NDCG uses {findings['gain']} gain. A query with no relevant row in a view "
        + ("is left out." if findings["empty"] == "skip" else "has NDCG 1."),
    ]
    if findings["position_bias"]:
        heading.append(findings["position_bias"])
    if "effective_sample_size" in overall:
        heading.append(
            "Clicks are weighted by inverse propensity; the effective sample size is "
            f"{overall['effective_sample_size']:,.0f} queries."
        )
    if "delta" in table:
        heading.append("delta is this model less the baseline, paired by query. Intervals are 95%.")
        table = table.drop(columns=["low", "high"])
    elif "low" in table:
        heading.append("low and high are a 95% interval.")
    else:
        table = measured.wide().drop(columns="effective_sample_size", errors="ignore").reset_index()
    legend = [
        f"{view}: {meaning}." + " This view is empty." * (views[view]["queries"] == 0)
        for view, meaning in VIEW_MEANINGS.items()
    ]
    extras = [
        f"{title}:\n{spelled(findings[key])}"
        for key, title in _TITLES.items()
        if key in findings and len(findings[key])
    ]
    return ["\n".join(heading), spelled(table), "\n".join(legend), *extras]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table as JSON holds it: one object a row, with null for what is not a finite number."""
    return json.loads(table.to_json(orient="records", double_precision=15))
