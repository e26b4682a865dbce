"""The depth study: what each curriculum depth buys for cold rows, and costs overall."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import RankingData, Split
from rcrank.errors import InputError, check_number
from rcrank.evaluation.reliance import measure_reliance, summarize_reliance
from rcrank.evaluation.summary import summarize
from rcrank.evaluation.views import Cold, Evaluator
from rcrank.files import PathLike
from rcrank.model.model import Model
from rcrank.parameters import PLAIN, stored
from rcrank.progress import progress_bar
from rcrank.ranker import CurriculumRanker, fitted_ranker
from rcrank.report.depth import findings, write_depth_report
from rcrank.report.depth_figures import depth_figures
from rcrank.studies.inputs import (
    EvalSet,
    Source,
    measured_facts,
    parameters_of,
    per_query_table,
    source_facts,
    splits_of,
)
from rcrank.studies.runner import Batch, Runner, trees_to_grow
from rcrank.studies.store import Measures, Store, study_store
from rcrank.studies.study import Study, manifest
from rcrank.training import Trainer, depth_in_trees, fingerprint

DEFAULT_DEPTHS = (0, 0.1, 0.25, 0.5, 0.75, 1.0)

Label = tuple[str, int]


@dataclass(eq=False, repr=False)
class DepthStudy(Study):
    """`reliance` has each depth's reliance on content and on exposure.

    `model(depth, fold=0, seed=None)` gives the ranker that was measured there.
    """

    per_query: pd.DataFrame
    reliance: pd.DataFrame
    facts: dict[str, Any]
    model: Callable[..., CurriculumRanker]

    def sentences(self) -> list[str]:
        return findings(self.summary)

    def plot(self) -> dict[str, Any]:
        return depth_figures(self.summary, self.reliance, self.facts)

    def _write(self, folder: Path) -> None:
        write_depth_report(folder, self.summary, self.reliance, self.facts)


def sweep(
    ranker: CurriculumRanker,
    train: Source,
    test: RankingData | None = None,
    depths: Sequence[int | float] = DEFAULT_DEPTHS,
    *,
    folds: int | None = None,
    seeds: int | Sequence[int] = 1,
    out: PathLike | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: bool = True,
    title: str = "",
) -> DepthStudy:
    """Train `ranker` at each depth, and measure it against plain LambdaMART on held-out queries.

    Without `test`, `train` is cut into `folds`; it may also be what `read_splits` returns.
    `seeds` is a list, or a count that starts from the ranker's seed. With `out`, results are
    written there, a stopped run goes on where it was, and a later run trains only what is new.
    """
    base = parameters_of(ranker) | {"curriculum_depth": 0}
    first_seed = base["random_state"] or 0
    splits = splits_of(train, test, folds, first_seed, validation=False)
    plan = _Plan(base, splits, depths, _seed_list(seeds, first_seed), title)
    candidates = list(plan.settings.values())
    with study_store(out, plan.identity, overwrite) as store:
        work = len(splits) * trees_to_grow(candidates)
        with progress_bar("Sweeping", work, show=progress) as advance:
            Runner(store, candidates[0].threads, client, advance).run(plan.folds)
        study = plan.results(store)
        if out is not None:
            study.save(out, overwrite=True)
    return study


class _Plan:
    """The folds and candidates of one sweep, and how their measures become tables."""

    def __init__(
        self,
        base: dict[str, Any],
        splits: Sequence[Split],
        depths: Sequence[int | float],
        seeds: list[int],
        title: str,
    ) -> None:
        self._base, self._splits, self._seeds = base, splits, seeds
        self._held: dict[int, tuple[str, Evaluator, Cold]] = {}
        first = splits[0]
        self._loaded = [self._fold(0, first)]
        trainer = self._loaded[0].trainer
        rows = trainer.rows
        if not rows.no_history.features:
            raise InputError(
                "A depth study needs exposure features, or every depth is the same model. "
                "Name them with exposure (--exposure)."
            )
        own = trainer.settings()
        self._facts = source_facts(first.train, rows, own.rounds, title)
        self._rankers = _rankers(base, [depth_in_trees(depth, own.rounds) for depth in depths])
        self.settings = {
            (seed, label): trainer.settings(**changes, random_state=seed)
            for seed in seeds
            for label, changes in self._rankers.items()
        }
        anchor = [base[name] for name in ("anchor", "gate_share")]
        self.identity = own.key(fingerprint("sweep", self._loaded[0].key, len(splits), anchor))

    def folds(self) -> Iterator[Batch]:
        for number in range(len(self._splits)):
            batch = self._loaded.pop() if self._loaded else self._fold(number, self._splits[number])
            yield batch._replace(candidates=list(self.settings.values()))

    def results(self, store: Store) -> DepthStudy:
        labels, held = list(self._rankers), list(self._held.values())

        def measures(key: str, seed: int, label: Label) -> Measures:
            return store.measures(self.settings[seed, label].key(key)) or {}

        by_fold = [
            np.array([[measures(key, s, one)["values"] for one in labels] for s in self._seeds])
            for key, _, _ in held
        ]
        units = np.concatenate([evaluator.units for _, evaluator, _ in held])
        named = [{"seed": s, "method": m, "depth": d} for s in self._seeds for m, d in labels]
        per_query = [
            per_query_table(
                evaluator, [{"fold": fold, **one} for one in named], np.concatenate(values)
            )
            for fold, ((_, evaluator, _), values) in enumerate(zip(held, by_fold, strict=True))
        ]
        reliance = [
            summarize_reliance(
                [measures(key, seed, label) for seed in self._seeds for key, _, _ in held],
                np.tile(units, len(self._seeds)),
            ).assign(depth=depth)
            for depth, label in {label[1]: label for label in labels}.items()
        ]
        facts = self._facts | measured_facts([(evaluator, cold) for _, evaluator, cold in held])
        depths = sorted({depth for _, depth in labels})
        about = {"depths": depths, "seeds": self._seeds, "data": [key for key, _, _ in held]}
        return DepthStudy(
            summarize(labels, np.concatenate(by_fold, axis=-1), 0, units),
            manifest(identity=self.identity, study="sweep", **about, settings=stored(self._base)),
            pd.concat(per_query, ignore_index=True),
            pd.concat(reliance, ignore_index=True),
            facts | {"folds": len(held), "seeds": len(self._seeds)},
            partial(self._model, store),
        )

    def _fold(self, number: int, split: Split) -> Batch:
        trainer = Trainer(split.train, self._base)
        rows = trainer.rows
        test, boost = EvalSet(split.test, trainer), self._base["cold_boost"]
        if boost:
            raise InputError("A depth study takes no cold_boost. Use compare, which searches it.")
        key = fingerprint(trainer.key, test.key)
        self._held[number] = key, test.evaluator, test.cold
        return Batch(trainer, (), partial(_measure, test), key)

    def _model(
        self, store: Store, depth: int, fold: int = 0, seed: int | None = None
    ) -> CurriculumRanker:
        seed = self._seeds[0] if seed is None else seed
        label = {label[1]: label for label in self._rankers}.get(depth)
        if label is None or seed not in self._seeds or fold not in self._held:
            raise InputError(f"The study has no depth {depth} in fold {fold} with seed {seed}.")
        trainer = Trainer(self._splits[fold].train, self._base)
        settings = self.settings[seed, label]
        run = trainer.train(settings, store.run(settings.key(self._held[fold][0])))
        return fitted_ranker(trainer, settings, run)


def _rankers(own: dict[str, Any], depths: list[int]) -> dict[Label, dict[str, Any]]:
    """Plain LambdaMART, then `base` at each depth at which it is something else."""
    rankers = {("plain", 0): PLAIN}
    altered = any(own[name] != value for name, value in PLAIN.items() if name != "anchor")
    for depth in sorted(set(depths) - (set() if altered else {0})):
        method = "gate" if own["anchor"] == "gate" else "curriculum"
        method = "content-only" if depth == own["n_estimators"] else method
        rankers[method, depth] = {"curriculum_depth": depth}
    return rankers


def _seed_list(seeds: int | Sequence[int], first: int) -> list[int]:
    if np.ndim(seeds) and np.size(seeds):
        return list(dict.fromkeys(np.asarray(seeds).tolist()))
    check_number("seeds", seeds, 1, 1000, whole=True)
    return (first + np.arange(seeds)).tolist()  # type: ignore[arg-type]


def _measure(test: EvalSet, model: Model, threads: int) -> Measures:
    evaluator = test.evaluator
    scores = test.scores(model, threads)
    reliance = measure_reliance(
        model,
        test.matrix,
        evaluator.y,
        evaluator.queries.codes,
        weights=evaluator.weights,
        content_scores=scores["content"],
        threads=threads,
    )
    return {"values": evaluator.per_query(scores["full"], scores["hidden"]), **reliance}
