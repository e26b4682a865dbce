"""Which model to ship, within a budget of overall loss."""

from collections.abc import Sequence
from dataclasses import dataclass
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
from rcrank.model.model import Model
from rcrank.parameters import PLAIN, stored
from rcrank.progress import progress_bar
from rcrank.ranker import CurriculumRanker, fitted_ranker
from rcrank.report.comparison import comparison_figures, findings, write_comparison_report
from rcrank.studies.candidates import candidates
from rcrank.studies.choice import DETECTABLE_LEAD, ENOUGH_QUERIES, choose, queries_needed, weigh
from rcrank.studies.final import FinalTest, frontier_table
from rcrank.studies.frontier import BoostSearch
from rcrank.studies.inputs import (
    EvalSet,
    Source,
    measured_facts,
    parameters_of,
    source_facts,
    splits_of,
)
from rcrank.studies.runner import Batch, Runner, trees_to_grow
from rcrank.studies.store import Measures, study_store
from rcrank.studies.study import Study, manifest
from rcrank.training import Trainer, fingerprint


@dataclass(eq=False, repr=False)
class Comparison(Study):
    """`best` is the ranker to ship, and `verdict` says why.

    `methods` has each method's best setting, as chosen on validation data and measured on test
    data; `frontiers` has every model and boost on validation data.
    """

    per_query: pd.DataFrame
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
    base = parameters_of(ranker) | PLAIN
    seed = base["random_state"] or 0
    ((train, valid, held),) = splits_of(data, test, None, seed, validation=True)
    assert valid is not None
    trainer = Trainer(train, base)
    rows, plain = trainer.rows, trainer.settings()
    tried = candidates(trainer, ranker.get_params()["reweighting"], methods)
    settings = [trainer.settings(**one.changes) for one in tried]
    choosing, testing = (
        EvalSet(d, rows, base, ["ndcg@10"], ["overall", view]) for d in (valid, held)
    )
    if not (choosing.evaluator.y.any() and testing.evaluator.y.any()):
        raise InputError("The validation or test data has no relevant row. Check its labels.")
    key = fingerprint(trainer.key, choosing.key)
    batch = Batch(trainer, settings, partial(_validation_scores, choosing), key)
    identity = plain.key(fingerprint("compare", key, testing.key))

    with study_store(out, identity, overwrite) as store:
        keys = [one.key(key) for one in settings]
        with progress_bar("Comparing", trees_to_grow(settings), show=progress) as advance:
            Runner(store, plain.threads, client, advance).run(lambda: [batch])

        boostable = bool(rows.cold.features) and view == "mixed"
        search = BoostSearch(choosing.evaluator, choosing.cold.rows, boostable)
        scores = [store.measures(key) or {} for key in keys]
        entries = weigh(tried, scores, search, budget, timed=rows.time is not None)
        final = FinalTest(
            EvalSet(held, rows, base),
            BoostSearch(testing.evaluator, testing.cold.rows, boostable),
            rows,
            lambda number, boost: trainer.model(settings[number], store.run(keys[number]), boost),
        )
        found = min(_counted(entries[0].frontier.view), _counted(final.plain.view))
        chosen = choose(entries, search) if found >= ENOUGH_QUERIES else None
        summary, per_query, by_method = final.measure(entries, chosen)

        number = chosen.number if chosen else 0
        boost = chosen.boost if chosen else 0.0
        best = fitted_ranker(trainer, settings[number], store.run(keys[number]), cold_boost=boost)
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
        known |= measured_facts([(testing.evaluator, testing.cold)])
        known["validation_queries"] = len(choosing.evaluator.queries)
        hashes = {"training_and_validation": key, "test": testing.key}
        about = {"study": "compare", "budget": budget, "view": view, "seeds": [seed]}
        study = Comparison(
            summary,
            manifest(identity=identity, **about, data=hashes, settings=stored(parameters_of(best))),
            per_query,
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


def _validation_scores(valid: EvalSet, model: Model, threads: int) -> Measures:
    scores = valid.scores(model, threads)
    return {name: scores[name] for name in ("full", "hidden")}


def _counted(per_query: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(per_query[0])))


def _outcome(methods: pd.DataFrame, queries: int) -> str:
    chosen = methods[methods["chosen"]].iloc[0]
    if queries < ENOUGH_QUERIES:
        return "too few queries"
    if chosen["method"] in ("plain", "plain+boost"):
        return str(chosen["method"])
    return "win" if chosen["edge_low"] > 0 else "unconfirmed"
