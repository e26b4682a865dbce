"""`rcrank evaluate`: how good a saved model is on labelled data."""

import json
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcrank.cli.data_options import DataPath, column_list
from rcrank.cli.groups import Jobs, with_option_groups
from rcrank.cli.model_options import ModelPath, ScoredRows
from rcrank.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rcrank.data.features import Schema
    from rcrank.data.ranking_data import RankingData
    from rcrank.evaluation.fitted import Fitted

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
        Path | None, _list_option("Compare with this model, paired by query.", metavar="MODEL")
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
    model: ModelPath,
    data: DataPath,
    lists: ListOptions,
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
    from rcrank.evaluation.fitted import load_fitted

    if full_ranking:
        _refuse_list_options(lists, rows)
        findings = _rank_catalogue(load_fitted(model, jobs), data, rows.part.value, k or 20, users)
        describe = _describe_catalogue
    else:
        if users is not None:
            raise InputError("--users samples users for --full-ranking. Add that, or leave it out.")
        if k is not None and not lists.diagnostics:
            raise InputError(
                "--k is for --full-ranking and --diagnostics. For another cut-off here, use "
                f"--metrics ndcg@{k},recall@{k}."
            )
        findings = _rank_lists(load_fitted(model, jobs), data, rows, lists, k or 10)
        describe = _describe_lists
    if as_json:
        typer.echo(json.dumps(findings, indent=2, default=_records))
    else:
        typer.echo("\n\n".join(describe(findings)))


def _refuse_list_options(lists: ListOptions, rows: ScoredRows) -> None:
    for group in (lists, rows):
        for field in fields(group):
            if field.name != "part" and (getattr(group, field.name) or None) != (
                field.default or None
            ):
                raise InputError(
                    f"--{field.name.replace('_', '-')} does not apply to --full-ranking. "
                    "Leave one of them out."
                )


def _rank_catalogue(ranker: "Fitted", data: Path, part: str, k: int, users: int | None) -> Findings:
    from rcrank.evaluation.full_ranking import full_ranking

    table = full_ranking(ranker, data, part=part, k=k, users=users, progress=True)
    return {"cold_rule": table.attrs["cold_rule"], "metrics": table}


def _rank_lists(
    ranker: "Fitted", path: Path, rows: ScoredRows, asked: ListOptions, k: int
) -> Findings:
    from rcrank.evaluation.diagnostics import diagnose
    from rcrank.evaluation.evaluate import evaluate
    from rcrank.evaluation.fitted import load_fitted
    from rcrank.evaluation.views import DEFAULT_METRICS

    other = None if asked.baseline is None else load_fitted(asked.baseline, ranker.threads)
    schema = ranker.model.schema
    if other is not None:
        schema = _features_of_both(schema, other.model.schema)
    data = rows.read(path, schema, n_jobs=ranker.threads)
    metrics = column_list(asked.metrics) or DEFAULT_METRICS
    settings: dict[str, Any] = {"gain": asked.gain.value, "empty": asked.empty.value}
    table = evaluate(
        ranker, data, metrics=metrics, baseline=other, intervals=asked.intervals, **settings
    )
    findings = {"rows": len(data), "simulated": data.simulated, **settings, **table.attrs}
    if "value" not in table:
        values = table[list(dict.fromkeys(metrics))].rename_axis(columns="metric")
        table = values.stack(future_stack=True).to_frame("value")
    findings["metrics"] = table.reset_index()
    if asked.diagnostics:
        tables = diagnose(ranker, data, k)._asdict()
        findings |= {"cold_exposure": tables.pop("cold_share"), **tables}
    if asked.reliance:
        findings["reliance"] = _reliance(ranker, data)
    return findings


def _features_of_both(own: "Schema", other: "Schema") -> "Schema":
    from rcrank.data.features import Schema

    names = tuple(dict.fromkeys(own.names + other.names))
    categories: dict[int, tuple[Any, ...]] = {}
    for schema in (own, other):
        for position, labels in schema.categories.items():
            place = names.index(schema.names[position])
            categories[place] = tuple(dict.fromkeys(categories.get(place, ()) + labels))
    return Schema(names, categories, own.named and other.named)


def _reliance(ranker: "Fitted", data: "RankingData") -> "pd.DataFrame":
    import numpy as np

    from rcrank.evaluation.reliance import reliance
    from rcrank.evaluation.views import Evaluator

    evaluator = Evaluator(
        data,
        np.zeros(len(data), bool),
        views=(),
        position_decay=ranker.position_decay,
        propensity_clip=ranker.propensity_clip,
    )
    rows = ranker.model.schema.encode(data.X), data.y, data.qid
    return reliance(
        ranker.model,
        *rows,
        units=evaluator.units,
        weights=evaluator.weights,
        threads=ranker.threads,
    )


def _describe_catalogue(findings: Findings) -> list[str]:
    return [
        "Each user's ranking of the whole catalogue, with 95% intervals over users.\n"
        f"Cold rule: {findings['cold_rule']}.",
        _spelled(findings["metrics"]),
    ]


def _describe_lists(findings: Findings) -> list[str]:
    import pandas as pd

    from rcrank.report.wording import VIEW_MEANINGS, counted

    table, views = findings["metrics"], findings["views"]
    overall = views["overall"]
    heading = [
        f"{counted(findings['rows'], 'simulated row' if findings['simulated'] else 'row')} in "
        f"{counted(overall['queries'] + overall['left_out'], 'query', 'queries')}. "
        f"A row is cold when {findings['cold_rule']}: {findings['cold_share']:.1%} are.",
        f"NDCG uses {findings['gain']} gain. A query with no relevant row in a view "
        + ("is left out." if findings["empty"] == "skip" else "has NDCG 1."),
    ]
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
        counts = pd.DataFrame(views).T[["queries", "left_out"]].astype(int)
        wide = table.pivot(index="view", columns="metric", values="value")
        table = wide.loc[list(views), table.metric.unique()].join(counts).reset_index()
    legend = [
        f"{view}: {meaning}." + " This view is empty." * (views[view]["queries"] == 0)
        for view, meaning in VIEW_MEANINGS.items()
    ]
    extras = [
        f"{title}:\n{_spelled(findings[key])}"
        for key, title in _TITLES.items()
        if key in findings and len(findings[key])
    ]
    return ["\n".join(heading), _spelled(table), "\n".join(legend), *extras]


def _spelled(table: "pd.DataFrame") -> str:
    return table.to_string(index=False, na_rep="-", float_format="{:z.4f}".format)


def _records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """A table as JSON holds it: one object a row, with null for what is not a finite number."""
    return json.loads(table.to_json(orient="records", double_precision=15))
