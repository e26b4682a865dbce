"""Measure on test data what was chosen on validation data. Nothing here makes a choice."""

from collections import namedtuple
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats
from rcrank.evaluation.intervals import holm
from rcrank.evaluation.summary import summarize
from rcrank.model.model import Model
from rcrank.studies.choice import Entry
from rcrank.studies.frontier import BoostSearch
from rcrank.studies.imputation import Imputer
from rcrank.studies.inputs import EvalSet, per_query_table
from rcrank.training import TrainingSet

_LEVEL = 0.95
_LEAST_ROWS_TO_IMPUTE_FROM = 20

Line = namedtuple("Line", "method setting depth boost within_budget chosen")


class FinalTest:
    """`trained(i, boost)` gives the model of candidate i; candidate 0 is plain."""

    def __init__(
        self,
        test: EvalSet,
        search: BoostSearch,
        train: TrainingSet,
        trained: Callable[[int, float], Model],
    ) -> None:
        self._test, self._search, self._train, self._trained = test, search, train, trained
        self._plain_scores = self._scores(0, 0.0)
        self.plain = self._search.frontier(*self._plain_scores)

    def measure(
        self, entries: Sequence[Entry], chosen: Entry | None
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The summary, the per-query values, and one line for each method."""
        leaders = {e.candidate.method: e for e in sorted(entries, key=lambda e: e.standing)}
        if chosen:
            leaders[chosen.candidate.method] = chosen
        lines = [Line("plain", "", 0, 0.0, True, chosen is None)]
        scores = [self._plain_scores]
        for entry in sorted(leaders.values(), key=lambda entry: entry.number):
            if entry.number or entry.boost:
                method = entry.candidate.method if entry.number else "plain+boost"
                depth = entry.candidate.changes.get("curriculum_depth", 0)
                flags = entry.best is not None, entry is chosen
                lines.append(Line(method, entry.candidate.setting, depth, entry.boost, *flags))
                scores.append(self._scores(entry.number, entry.boost))
        if imputed := self._imputed():
            lines.append(Line("imputation", "reference only", 0, 0.0, False, False))
            scores.append(imputed)

        evaluator = self._test.evaluator
        values = np.array([evaluator.per_query(*pair) for pair in scores])
        labels = [{"method": line.method, "depth": line.depth} for line in lines]
        summary = summarize([(a["method"], a["depth"]) for a in labels], values, 0, evaluator.units)
        methods = pd.DataFrame(
            [line._asdict() | self._price(*pair) for line, pair in zip(lines, scores, strict=True)]
        )
        # Plain cannot lead itself, with or without a boost.
        edges = ["edge", "edge_low", "edge_high", "edge_p_holm"]
        methods.loc[methods["method"].isin(["plain", "plain+boost"]), edges] = np.nan
        methods["edge_p_holm"] = holm(methods["edge_p_holm"].to_numpy())
        return summary, per_query_table(evaluator, labels, values), methods

    def _scores(self, number: int, boost: float) -> tuple[Floats, Floats]:
        scores = self._test.scores(self._trained(number, boost), 1)
        return scores["full"], scores["hidden"]

    def _imputed(self) -> tuple[Floats, Floats] | None:
        train, rule = self._train, self._train.no_history
        warm = np.count_nonzero(~rule.holds(train.matrix))
        if not (rule.features and train.content_columns and warm >= _LEAST_ROWS_TO_IMPUTE_FROM):
            return None
        imputer, hidden = Imputer(train, seed=0), self._test.matrix.copy()
        rule.impose(hidden)
        full, blind = (
            self._trained(0, 0.0).score(imputer.fill(m)) for m in (self._test.matrix, hidden)
        )
        return full, blind

    def _price(self, full: Floats, hidden: Floats) -> dict[str, float]:
        """Relative overall loss, gain in the view, and lead over plain boosted to that loss."""
        own, plain = self._search.frontier(full, hidden, np.zeros(1)), self.plain
        overall = plain.overall[plain.unboosted]
        lost = (overall - own.overall[0]) / np.nanmean(overall)
        edge = self._search.edge(own, plain, _LEVEL)
        measured = {
            "loss": self._search.bootstrap.estimate(lost, _LEVEL),
            "gain": self._search.gain(own, plain, _LEVEL),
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
