"""Measure on test data what was chosen on validation data. Nothing here makes a choice."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Mask, RankingData
from rcrank.evaluation.intervals import holm
from rcrank.evaluation.summary import summarize
from rcrank.studies.candidates import Candidate
from rcrank.studies.choice import Entries
from rcrank.studies.fits import Scores
from rcrank.studies.frontier import NO_BOOST, BoostSearch
from rcrank.studies.inputs import EvalSet, per_query_table
from rcrank.studies.store import Measures
from rcrank.training import Trainer

_NO_RIVALS = ("baseline", "plain", "plain+boost")


class Line(NamedTuple):
    """One row of the table of methods.

    `scores` holds the boosted test scores of the model itself, and then of each repeat.
    """

    method: str
    scores: Sequence[Measures]
    setting: str = ""
    depth: int = 0
    boost: float = 0.0
    within_budget: bool = False
    chosen: bool = False

    def take(self, rows: Mask) -> Line:
        return self._replace(scores=[{k: v[rows] for k, v in one.items()} for one in self.scores])


class FinalTest:
    """Measures `lines` against the first of them. One of them is `plain`.

    A value is that of the model itself. Its interval is widened to hold the interval of the
    repeats' mean, which covers training noise. A model that was not repeated gets no interval.
    """

    def __init__(self, test: EvalSet, search: BoostSearch, lines: Sequence[Line]) -> None:
        self._evaluator, self._search, self._lines = test.evaluator, search, lines
        self._seeds = len(lines[0].scores)
        self._points = [[search.frontier(one, NO_BOOST) for one in line.scores] for line in lines]

    def summary(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Every view and metric, and the values for each query behind them."""
        evaluator, lines = self._evaluator, self._lines

        def values(some: Sequence[Line], seed: int) -> Floats:
            own = [line.scores[seed] for line in some]
            found = np.array(
                [evaluator.per_query(s["full"], np.nan_to_num(s["hidden"])) for s in own]
            )
            found[[np.isnan(s["hidden"][0]) for s in own], evaluator.views.index("hidden")] = np.nan
            return found

        def summarized(some: Sequence[Line], found: Floats) -> pd.DataFrame:
            return summarize([(one.method, one.depth) for one in some], found, 0, evaluator.units)

        first = values(lines, 0)
        table = summarized(lines, first)
        if self._seeds > 1:
            again = [line for line in lines if len(line.scores) > 1]
            repeats = summarized(again, np.array([values(again, s) for s in range(1, self._seeds)]))
            keys = ["method", "view", "metric"]
            other = table[keys].merge(repeats, "left", keys)
            for name in ("low", "delta_low", "high", "delta_high", "p_holm"):
                wider = np.minimum if name.endswith("low") else np.maximum
                table[name] = wider(table[name], other[name])
        labels = [{"method": line.method, "depth": line.depth} for line in lines]
        return table, per_query_table(evaluator, labels, first)

    def methods(self) -> pd.DataFrame:
        """Each line's cost and gain, and its method's lead over plain boosted to the same cost."""
        plain = next(line for line in self._lines if line.method == "plain")
        frontiers = [self._search.frontier(one) for one in plain.scores]
        rows = []
        for place, line in enumerate(self._lines):
            edge, seeds = np.full(4, np.nan), len(line.scores)
            if line.method not in _NO_RIVALS:
                # The first fit was picked from many, so only the repeats judge its method.
                fair = slice(int(seeds > 1), seeds)
                edge = np.array(self._search.edge(self._points[place][fair], frontiers[fair])[:4])
                edge[1:] = edge[1:] if seeds == self._seeds else np.nan
            named = dict(zip(("edge", "edge_low", "edge_high", "edge_p_holm"), edge, strict=True))
            about = {name: value for name, value in line._asdict().items() if name != "scores"}
            rows.append(about | self.price(place) | named | {"seeds": max(1, seeds - 1)})
        table = pd.DataFrame(rows)
        return table.assign(edge_p_holm=holm(table["edge_p_holm"].to_numpy()))

    def price(self, place: int) -> dict[str, float]:
        """A line's relative overall loss, and its gain in the view."""
        own = np.array([point[1:] for point in self._points[place]])[:, :, 0]
        base = np.array([point[1:] for point in self._points[0][: len(own)]])[:, :, 0]
        scale = pd.DataFrame(base[:, 0]).mean(axis=1).to_numpy()[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            changes = {"loss": (base - own)[:, 0] / scale, "gain": (own - base)[:, 1]}
        price: dict[str, float] = {}
        for name, values in changes.items():
            mean, low, high, *_ = self._search.bootstrap.estimate(values[0])
            if len(values) < self._seeds:
                low = high = np.array(np.nan)
            elif len(values) > 1:
                repeats = self._search.bootstrap.estimate(values[1:], seeds=True)
                low, high = np.minimum(low, repeats.low), np.maximum(high, repeats.high)
            price |= {name: float(mean), f"{name}_low": float(low), f"{name}_high": float(high)}
        return price


def table_lines(
    tried: Sequence[Candidate],
    entries: Sequence[Entries],
    scores: Sequence[Scores],
    test: EvalSet,
    chosen: int | None,
    baseline: Measures | None,
) -> list[Line]:
    """Any baseline, plain, and each method's leader, with the boost that each seed can afford."""
    plain = entries[0][0]
    fits = not baseline or (plain.best is not None and plain.boost >= 0)
    lines = [Line("plain", [one[0] for one in scores], within_budget=fits)]
    if baseline:
        lines.insert(0, Line("baseline", [baseline] * len(scores), within_budget=True))
    if chosen is None or (chosen == 0 and not plain.boost):
        place = 0 if chosen is None else -1
        lines[place] = lines[place]._replace(chosen=True)
    for number in sorted(scores[0]):
        (method, setting, changes), entry = tried[number], entries[0][number]
        boosted = [
            test.boosted(own[number], seed[number].boost)
            for seed, own in zip(entries, scores, strict=True)
            if number in own
        ]
        about = setting, changes.get("curriculum_depth", 0), entry.boost, entry.best is not None
        if number or entry.boost:
            name = method if number else "plain+boost"
            lines.append(Line(name, boosted, *about, number == chosen))
    return lines


def by_segment(
    lines: Sequence[Line], parts: dict[Any, Mask], test: RankingData, trainer: Trainer, view: str
) -> pd.DataFrame:
    """The chosen model's loss and gain on the test rows of each segment."""
    pair, table = [lines[0], next(line for line in lines if line.chosen)], []
    for label, rows in parts.items():
        held = EvalSet(test.take(rows), trainer, ["ndcg@10"], ["overall", view])
        final = FinalTest(held, BoostSearch(held, False), [line.take(rows) for line in pair])
        table.append({"segment": label, "queries": len(held.evaluator.queries), **final.price(1)})
    return pd.DataFrame(table)
