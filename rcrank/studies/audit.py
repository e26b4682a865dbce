"""Does a model bury new items? The audit trains nothing."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from rcrank.data.ranking_data import Floats, Mask, RankingData
from rcrank.errors import InputError, check_number
from rcrank.evaluation.any_model import AnyModel
from rcrank.evaluation.diagnostics import by_group, diagnose_scored, history_groups, top_k_chance
from rcrank.evaluation.evaluate import measure
from rcrank.evaluation.intervals import Bootstrap, Estimate, ratio_terms
from rcrank.evaluation.predictors import all_columns, column_of
from rcrank.evaluation.reliance import reliance_of
from rcrank.evaluation.scored import ColdValue, ColdWhen, Columns, Scored
from rcrank.evaluation.views import DEFAULT_METRICS
from rcrank.report import audit as report
from rcrank.studies.study import Study, manifest

# Boosts, in standard deviations of the scores within a query.
_BOOSTS = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.3, 1.6, 2])
_AGE_QUANTILES = (0.1, 0.25, 0.5, 0.75)
_UNIT = r"(in\W?_?)?(s|h|d|(sec|second|min|minute|hr|hour|day|week|month|year)s?)"
_AGE_NAME = re.compile(rf"(item|listing|product|article)\W?_?age(\W?_?{_UNIT})?|age_days", re.I)


@dataclass(eq=False, repr=False)
class Audit(Study):
    """What `audit` found. Printing it gives the findings, and `save` writes `report.html`.

    Attributes
    ----------
    summary : each view and metric, with its 95% interval.
    reach : how often a relevant cold row, and a relevant warm one, gets a top place.
    by_age, by_history : the same for groups of rows, with their shares and their NDCG.
    boosts : for each boost to cold rows, what it buys and costs.
    reliance, suspected_exposure : as in `evaluate --reliance` and `diagnose`.
    position_bias : the propensity of each position.
    by_segment : `summary` for each value of `by`.
    facts : what the report says of the data and the model.

    A table that cannot be computed has no rows.
    """

    reach: pd.DataFrame
    by_age: pd.DataFrame
    by_history: pd.DataFrame
    boosts: pd.DataFrame
    reliance: pd.DataFrame
    suspected_exposure: pd.DataFrame
    position_bias: pd.DataFrame
    by_segment: pd.DataFrame
    facts: dict[str, Any]

    def sentences(self) -> list[str]:
        """The findings in plain words, as the report opens."""
        return report.sentences(self._tables(), self.facts)

    def plot(self) -> dict[str, Figure]:
        """The report's figures, by name."""
        return report.figures(self._tables(), self.facts)

    def _write(self, folder: Path) -> None:
        report.write(self._tables(), self.facts, folder)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: one for name, one in vars(self).items() if isinstance(one, pd.DataFrame)}


def audit(
    model: AnyModel,
    data: RankingData,
    *,
    exposure: Columns | None = None,
    cold_value: ColdValue | None = None,
    cold_when: ColdWhen | None = None,
    by: str | ArrayLike | None = None,
    age: str | None = None,
    k: int | None = None,
    budget: float = 0.01,
    position_decay: float | None = None,
    title: str = "",
) -> Audit:
    """Find out whether a model buries new items, and what a boost would buy and cost.

    Parameters
    ----------
    model : model
        An rcrank, LightGBM or XGBoost model or the path of its file, a function of `data.X`, an
        array of scores, or the name of a column of scores.
    data : RankingData
        Labelled rows that the model was not trained on.
    exposure, cold_value, cold_when, by, position_decay
        As in `evaluate`.
    age : str, optional
        The column of the item's age. By default, one with a name such as `item_age_days`.
    k : int, optional
        How many places count as the top: 10, or a third of the usual list if that is fewer.
    budget : float
        The share of overall NDCG@10 that a boost may cost.
    title : str
        A line for the top of the report.

    Returns
    -------
    Audit
        Print it for the findings, and call `save(folder)` for the report.

    Examples
    --------
    >>> import rcrank
    >>> found = audit(lambda X: X.clicks, rcrank.simulate(200))
    >>> found.sentences()[0].split(".")[0]
    'This model buries new items'
    """
    check_number("budget", budget, 0, 1)
    rules: dict[str, Any] = {"exposure": exposure, "cold_value": cold_value, "cold_when": cold_when}
    scored = Scored(model, data, position_decay=position_decay, **rules)
    if not scored.cold.rows.any():
        raise InputError(scored.cold.why_none)
    places = _TopPlaces(scored, k)
    cold, age = scored.cold.rows, age or _age_column(data)
    sides = {"cold": cold, "warm": ~cold}  # With no exposure features, only the rule is known.
    facts = scored.facts() | {
        "title": title,
        "model": scored.predictors[0].kind,
        "queries": len(places.evaluator.queries),
        "effective_sample_size": places.evaluator.effective_sample_size(),
        "exposure": list(scored.erased),
        "age": age,
        "k": places.k,
        "budget": budget,
    }
    return Audit(
        summary=measure(scored, DEFAULT_METRICS, intervals=True).values.reset_index(),
        manifest=manifest(study="audit", **facts),
        reach=places.gap(cold),
        by_age=places.groups("age", _age_groups(data, age) if age else {}),
        by_history=places.groups("history", history_groups(scored.exposure) or sides),
        boosts=places.boosts(budget),
        reliance=reliance_of(scored) if scored.erased else pd.DataFrame(),
        suspected_exposure=diagnose_scored(scored, places.k).suspected_exposure,
        position_bias=scored.bias.table() if scored.bias else pd.DataFrame(),
        by_segment=pd.DataFrame()
        if by is None
        else measure(scored, DEFAULT_METRICS, by=by, intervals=True).values.reset_index(),
        facts=facts,
    )


class _TopPlaces:
    """Who gets the top `k` places of each query, with intervals."""

    def __init__(self, scored: Scored, k: int | None) -> None:
        self.evaluator = on = scored.evaluator(["ndcg@10"], ["overall", "mixed"])
        self.k = int(np.clip(np.median(on.queries.sizes) // 3, 1, 10)) if k is None else k
        check_number("k", self.k, 1, whole=True)
        self._scores, self._cold = scored.scores[0], scored.cold.rows
        self._relevant = (on.y > 0) * (1.0 if on.weights is None else on.weights)
        self._shown = top_k_chance(self._scores, on.queries, self.k)
        self._estimate = Bootstrap(on.units).estimate

    def gap(self, cold: Mask) -> pd.DataFrame:
        """The reach of cold rows, of warm rows, and the first less the second."""
        terms = np.array([self._reach(self._shown, rows) for rows in (cold, ~cold)])
        each, gap = self._estimate(terms).as_share(), self._estimate(terms[:1] - terms[1:])
        found = Estimate(*(np.concatenate(part) for part in zip(each, gap, strict=True)))
        table = pd.DataFrame({"rows": ["cold", "warm", "difference"]})
        table = table.assign(value=found.mean, low=found.low, high=found.high)
        # The bootstrap counts every query, but only those with a relevant row are evidence.
        queries = [
            np.count_nonzero(self._by_query(self._relevant * rows)) for rows in (cold, ~cold)
        ]
        return table.assign(queries=[*queries, min(queries)])

    def groups(self, name: str, groups: dict[str, Mask]) -> pd.DataFrame:
        """The table of `by_group`, with each group's reach."""
        table = by_group(name, groups, self.evaluator, self._scores, self.k)
        if not groups:
            return table
        terms = np.array([self._reach(self._shown, rows, False) for rows in groups.values()])
        return table.assign(**_columns("reach", self._estimate(terms).as_share()))

    def boosts(self, budget: float) -> pd.DataFrame:
        """A row for each boost. `within_budget` holds until the first that may cost more."""
        queries, scores = self.evaluator.queries, self._scores
        spread = np.std(scores - (self._by_query(scores) / queries.sizes)[queries.codes]) or 1.0
        amounts = np.array([float(f"{amount:.2g}") for amount in _BOOSTS * spread])
        found = []
        for boosted in (scores + amount * self._cold for amount in amounts):
            reach = self._reach(top_k_chance(boosted, queries, self.k), self._cold, False)
            found.append([*self.evaluator.per_query(boosted)[:, 0], reach])
        overall, mixed, reach = np.array(found).swapaxes(0, 1)
        table = pd.DataFrame({"boost": amounts}).assign(
            **_columns("loss", self._estimate(ratio_terms(overall[0] - overall, overall[0]))),
            **_columns("gain", self._estimate(mixed - mixed[0])),
            **_columns("reach", self._estimate(reach).as_share()),
        )
        return table.assign(within_budget=np.logical_and.accumulate(table.loss_high <= budget))

    def _reach(self, shown: Floats, rows: Mask, paired: bool = True) -> Floats:
        """The share of these rows' relevant ones that are in the top, as terms by query.

        Queries with no such row are left out, unless the terms are to be `paired` with others.
        """
        relevant = self._relevant * rows
        total = self._by_query(relevant)
        return ratio_terms(
            self._by_query(relevant * shown), np.where(paired | (total > 0), total, np.nan)
        )

    def _by_query(self, values: Floats) -> np.ndarray:
        return np.bincount(self.evaluator.queries.codes, values)


def _columns(name: str, found: Estimate) -> dict[str, Floats]:
    return {name: found.mean, f"{name}_low": found.low, f"{name}_high": found.high}


def _age_column(data: RankingData) -> str | None:
    numeric = all_columns(data).select_dtypes("number")
    return next(filter(_AGE_NAME.fullmatch, numeric), None)


def _age_groups(data: RankingData, column: str) -> dict[str, Mask]:
    """The youngest tenth of the rows, and so on, parted at round numbers."""
    ages = column_of(data, column, "age")
    if not pd.api.types.is_numeric_dtype(ages):
        raise InputError(f"age {column!r} must hold numbers, such as days since the listing.")
    values = ages.to_numpy(float, na_value=np.nan)
    quantiles = pd.Series(values).quantile(_AGE_QUANTILES).dropna()
    edges = sorted({float(f"{edge:.2g}") for edge in quantiles})
    groups, done = {}, np.isnan(values)
    for low, edge in zip([None, *edges], edges, strict=False):
        label = f"up to {edge:,g}" if low is None else f"{low:,g} to {edge:,g}"
        groups[label], done = ~done & (values <= edge), done | (values <= edge)
    groups |= {f"over {max(edges, default=0):,g}": ~done, "unknown": np.isnan(values)}
    return {label: rows for label, rows in groups.items() if rows.any()}
