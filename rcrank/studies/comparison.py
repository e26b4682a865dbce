"""Which model to ship, within a budget of overall loss."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import RankingData
from rcrank.errors import InputError, check_choice, check_number
from rcrank.evaluation.diagnostics import Diagnostics, diagnose
from rcrank.evaluation.views import VIEWS
from rcrank.files import PathLike
from rcrank.progress import progress_bar, spell_duration
from rcrank.ranker import CurriculumRanker
from rcrank.report.comparison import comparison_figures, findings, write_comparison_report
from rcrank.report.csv import write_csv
from rcrank.studies.candidates import candidates
from rcrank.studies.choice import DETECTABLE_LEAD, ENOUGH_QUERIES, choose, queries_needed, weigh
from rcrank.studies.final import FinalTest, frontier_table
from rcrank.studies.frontier import Scales
from rcrank.studies.store import Measures, study_store
from rcrank.studies.study import (
    PLAIN,
    Bench,
    Source,
    Study,
    manifest,
    measured_facts,
    source_facts,
    splits_of,
    variant,
)
from rcrank.studies.workshop import Fold, Workshop, trees_to_grow
from rcrank.training.checkpoint import Checkpoints, fingerprint, run_key
from rcrank.training.loop import Trainer
from rcrank.training.run import Run
from rcrank.training.settings import Settings
from rcrank.training.training_set import TrainingSet

_PILOT_ROUNDS = 6


@dataclass(eq=False, repr=False)
class Comparison(Study):
    """`best` is the ranker to ship, and `verdict` says why.

    `methods` has each method's best setting, as chosen on validation data and measured on test
    data; `frontiers` has every model and boost on validation data.
    """

    best: CurriculumRanker
    verdict: dict[str, Any]
    methods: pd.DataFrame
    frontiers: pd.DataFrame
    diagnostics: Diagnostics
    facts: dict[str, Any]

    def sentences(self) -> list[str]:
        return findings(self.verdict, self.facts)

    def plot(self) -> dict[str, Any]:
        return comparison_figures(self.frontiers, self.methods, self.verdict, self.facts)

    def _write(self, folder: Path) -> None:
        self.best.save(folder / "model.json")
        write_csv(self.methods, folder / "methods.csv")
        write_csv(self.frontiers, folder / "frontiers.csv")
        write_comparison_report(folder, self)


def compare(
    ranker: CurriculumRanker,
    data: Source,
    budget: float = 0.01,
    *,
    test: RankingData | None = None,
    view: str = "mixed",
    methods: Sequence[str] | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: bool = True,
    title: str = "",
) -> Comparison:
    """Find the model that is best in `view` and loses at most `budget` of overall NDCG@10.

    `ranker` gives the exposure features and the tree settings; depth, anchor, boost and
    reweighting are searched. The choice is made on validation data and measured once on test
    data. With `out`, results are written there and a stopped run goes on where it was.
    """
    check_number("budget (0.01 is 1%)", budget, 0, 0.5)
    check_choice("view", view, VIEWS)
    base = variant(ranker, **PLAIN)
    seed = base.get_params()["random_state"] or 0
    ((train, valid, held),) = splits_of(data, test, None, seed, validation=True)
    assert valid is not None
    rows, plain = base.plan(train)
    tried = candidates(rows, plain.rounds, ranker.get_params()["reweighting"], methods)
    settings = [variant(base, **one.changes).settings_for(rows) for one in tried]
    choosing, testing = (
        Bench(d, rows, base, ["ndcg@10"], ["overall", view]) for d in (valid, held)
    )
    if not (choosing.judge.y.any() and testing.judge.y.any()):
        raise InputError("The validation or test data has no relevant row. Check its labels.")
    key = fingerprint(*rows.identity(), choosing.key)
    fold = Fold(rows, partial(_validation_scores, rows, choosing), key)
    identity = run_key(fingerprint("compare", key, testing.key), plain)

    with study_store(out, identity, overwrite) as store:
        keys = [run_key(fold.key, one) for one in settings]
        todo = [one for one, key in zip(settings, keys, strict=True) if store.measures(key) is None]
        if progress and todo:
            cores = sum(client.nthreads().values()) if client else plain.threads
            seconds = _seconds_per_tree(fold, plain) * trees_to_grow(todo) / max(1, cores)
            print(f"Training {len(todo)} models: about {spell_duration(seconds)}.", file=sys.stderr)
        with progress_bar("Comparing", trees_to_grow(settings), show=progress) as advance:
            Workshop(store, plain.threads, client, advance).run(lambda: [fold], settings)

        boostable = bool(rows.cold.features) and view == "mixed"
        scales = Scales(choosing.judge, choosing.cold.rows, boostable)
        scores = [store.measures(key) or {} for key in keys]
        entries = weigh(tried, scores, scales, budget, timed=rows.time is not None)
        final = FinalTest(
            Bench(held, rows, base),
            Scales(testing.judge, testing.cold.rows, boostable),
            rows,
            lambda number: (settings[number], store.run(keys[number])),
        )
        found = min(_counted(entries[0].frontier.view), _counted(final.plain.view))
        chosen = choose(entries, scales) if found >= ENOUGH_QUERIES else None
        summary, per_query, by_method = final.measure(entries, chosen)

        number = chosen.number if chosen else 0
        best = variant(base, **tried[number].changes, cold_boost=chosen.boost if chosen else 0.0)
        best.adopt(Trainer(rows, settings[number], memo=fold.memo), store.run(keys[number]))
        verdict = {
            **by_method[by_method["chosen"]].iloc[0].to_dict(),
            "outcome": _outcome(by_method, found),
            "budget": budget,
            "view": view,
            "queries_found": found,
            "queries_needed": queries_needed(entries),
            "detectable_lead": DETECTABLE_LEAD,
        }
        known = source_facts(train, rows, plain.rounds, title) | {"models": len(tried)}
        known |= measured_facts([(testing.judge, testing.cold)])
        known["validation_queries"] = len(choosing.judge.queries)
        hashes = {"training_and_validation": key, "test": testing.key}
        study = Comparison(
            summary,
            per_query,
            manifest(
                best, identity, study="compare", budget=budget, view=view, seeds=[seed], data=hashes
            ),
            best,
            verdict,
            by_method,
            frontier_table(entries),
            diagnose(best, held),
            known,
        )
        if out is not None:
            study.save(out, overwrite=True)
    return study


def _validation_scores(rows: TrainingSet, bench: Bench, settings: Settings, run: Run) -> Measures:
    scores = bench.scores(run.model(rows, settings), settings.threads)
    return {name: scores[name] for name in ("full", "hidden")}


def _seconds_per_tree(fold: Fold, plain: Settings) -> float:
    """From a few trees on one thread. Their bins are kept for the real work."""
    moments: list[float] = []
    watcher = Checkpoints(lambda _: moments.append(time.perf_counter()), None)
    pilot = replace(plain, rounds=_PILOT_ROUNDS, depth=0, threads=1)
    Trainer(fold.train, pilot, watcher=watcher, memo=fold.memo).train()
    return float(np.median(np.diff(moments)))


def _counted(per_query: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(per_query[0])))


def _outcome(methods: pd.DataFrame, queries: int) -> str:
    chosen = methods[methods["chosen"]].iloc[0]
    if queries < ENOUGH_QUERIES:
        return "too few queries"
    if chosen["method"] in ("plain", "plain+boost"):
        return str(chosen["method"])
    return "win" if chosen["edge_low"] > 0 else "unconfirmed"
