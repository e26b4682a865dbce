"""Measure on test data what was chosen on validation data. Nothing here makes a choice."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats
from rcrank.evaluation.intervals import holm
from rcrank.evaluation.summary import summarize
from rcrank.studies.choice import Entry
from rcrank.studies.frontier import Scales
from rcrank.studies.imputation import Imputer
from rcrank.studies.study import Bench, per_query_table
from rcrank.training.run import Run
from rcrank.training.settings import Settings
from rcrank.training.training_set import TrainingSet

_LEVEL = 0.95
_LEAST_ROWS_TO_IMPUTE_FROM = 20


class FinalTest:
    """`trained(i)` gives the settings and the run of candidate i; candidate 0 is plain."""

    def __init__(
        self,
        bench: Bench,
        scales: Scales,
        train: TrainingSet,
        trained: Callable[[int], tuple[Settings, Run]],
    ) -> None:
        self._bench, self._scales, self._train, self._trained = bench, scales, train, trained
        settings, run = trained(0)
        self._plain_model = run.model(train, settings)
        self._plain_scores = self._scores(0, 0.0)
        self.plain = self._scales.frontier(*self._plain_scores)

    def measure(
        self, entries: Sequence[Entry], chosen: Entry | None
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The summary, the per-query values, and one line for each method."""
        leaders = {e.candidate.method: e for e in sorted(entries, key=lambda e: e.standing)}
        if chosen:
            leaders[chosen.candidate.method] = chosen
        lines = [_line("plain", "", 0, 0.0, within_budget=True, chosen=chosen is None)]
        scores = [self._plain_scores]
        for entry in sorted(leaders.values(), key=lambda entry: entry.number):
            if entry.number or entry.boost:
                method = entry.candidate.method if entry.number else "plain+boost"
                depth = entry.candidate.changes.get("curriculum_depth", 0)
                flags = {"within_budget": entry.best is not None, "chosen": entry is chosen}
                lines.append(_line(method, entry.candidate.setting, depth, entry.boost, **flags))
                scores.append(self._scores(entry.number, entry.boost))
        if imputed := self._imputed():
            lines.append(_line("imputation", "reference only", 0, 0.0, False, False))
            scores.append(imputed)

        judge = self._bench.judge
        values = np.array([judge.per_query(*pair) for pair in scores])
        labels = [{"method": line["method"], "depth": line["depth"]} for line in lines]
        summary = summarize([(a["method"], a["depth"]) for a in labels], values, 0, judge.units)
        methods = pd.DataFrame(
            [line | self._price(*pair) for line, pair in zip(lines, scores, strict=True)]
        )
        # Plain cannot lead itself, with or without a boost.
        edges = ["edge", "edge_low", "edge_high", "edge_p_holm"]
        methods.loc[methods["method"].isin(["plain", "plain+boost"]), edges] = np.nan
        methods["edge_p_holm"] = holm(methods["edge_p_holm"].to_numpy())
        return summary, per_query_table(judge, labels, values), methods

    def _scores(self, number: int, boost: float) -> tuple[Floats, Floats]:
        settings, run = self._trained(number)
        scores = self._bench.scores(run.model(self._train, settings, boost), settings.threads)
        return scores["full"], scores["hidden"]

    def _imputed(self) -> tuple[Floats, Floats] | None:
        train, rule = self._train, self._train.no_history
        warm = np.count_nonzero(~rule.holds(train.matrix))
        if not (rule.features and train.content_columns and warm >= _LEAST_ROWS_TO_IMPUTE_FROM):
            return None
        imputer, hidden = Imputer(train, seed=0), self._bench.matrix.copy()
        rule.impose(hidden)
        full, blind = (
            self._plain_model.score(imputer.fill(m)) for m in (self._bench.matrix, hidden)
        )
        return full, blind

    def _price(self, full: Floats, hidden: Floats) -> dict[str, float]:
        """Relative overall loss, gain in the view, and lead over plain boosted to that loss."""
        own, plain = self._scales.frontier(full, hidden, np.zeros(1)), self.plain
        overall = plain.overall[plain.unboosted]
        lost = (overall - own.overall[0]) / np.nanmean(overall)
        edge = self._scales.edge(own, plain, _LEVEL)
        measured = {
            "loss": self._scales.bootstrap.estimate(lost, _LEVEL),
            "gain": self._scales.gain(own, plain, _LEVEL),
            "edge": edge,
        }
        price = {
            name + end: float(value)
            for name, found in measured.items()
            for end, value in zip(("", "_low", "_high"), found, strict=False)
        }
        return price | {"edge_p_holm": float(edge.p_value)}


def frontier_table(entries: Sequence[Entry]) -> pd.DataFrame:
    """Each model and boost on validation data: relative overall loss, and NDCG@10 in the view."""
    plain = entries[0].frontier
    overall = np.nanmean(plain.overall[plain.unboosted])
    parts = [
        pd.DataFrame(
            {
                "method": entry.candidate.method,
                "setting": entry.candidate.setting,
                "boost": line.boosts,
                "loss": 1 - np.nanmean(line.overall, axis=1) / overall,
                "value": pd.DataFrame(line.view.T).mean(),
            }
        )
        for entry in entries
        for line in (entry.frontier, entry.shown)
    ]
    table = pd.concat(parts).drop_duplicates(["method", "setting", "boost"])
    return table.reset_index(drop=True)


def _line(
    method: str, setting: str, depth: int, boost: float, within_budget: bool, chosen: bool
) -> dict[str, Any]:
    return dict(locals())
