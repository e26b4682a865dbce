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
from rcrank.evaluation.views import Cold, Judge
from rcrank.files import PathLike
from rcrank.progress import progress_bar
from rcrank.ranker import CurriculumRanker
from rcrank.report.csv import write_csv
from rcrank.report.depth import findings, write_depth_report
from rcrank.report.depth_figures import depth_figures
from rcrank.studies.store import Measures, Store, study_store
from rcrank.studies.study import (
    PLAIN,
    Bench,
    Source,
    Study,
    manifest,
    measured_facts,
    per_query_table,
    source_facts,
    splits_of,
    variant,
)
from rcrank.studies.workshop import Fold, Workshop, trees_to_grow
from rcrank.training.checkpoint import fingerprint, run_key
from rcrank.training.intake import depth_in_trees
from rcrank.training.loop import Trainer
from rcrank.training.run import Run
from rcrank.training.settings import Settings
from rcrank.training.training_set import TrainingSet

DEFAULT_DEPTHS = (0, 0.1, 0.25, 0.5, 0.75, 1.0)

Label = tuple[str, int]


@dataclass(eq=False, repr=False)
class DepthStudy(Study):
    """`reliance` has each depth's reliance on content and on exposure.

    `model(depth, fold=0, seed=None)` gives the ranker that was measured there.
    """

    reliance: pd.DataFrame
    facts: dict[str, Any]
    model: Callable[..., CurriculumRanker]

    def sentences(self) -> list[str]:
        return findings(self.summary)

    def plot(self) -> dict[str, Any]:
        return depth_figures(self.summary, self.reliance, self.facts)

    def _write(self, folder: Path) -> None:
        write_csv(self.reliance, folder / "reliance.csv")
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
    base = variant(ranker, curriculum_depth=0)
    first_seed = base.get_params()["random_state"] or 0
    splits = splits_of(train, test, folds, first_seed, validation=False)
    plan = _Plan(base, splits, depths, _seed_list(seeds, first_seed), title)
    candidates = list(plan.settings.values())
    with study_store(out, plan.identity, overwrite) as store:
        work = len(splits) * trees_to_grow(candidates)
        with progress_bar("Sweeping", work, show=progress) as advance:
            Workshop(store, candidates[0].threads, client, advance).run(plan.folds, candidates)
        study = plan.results(store)
        if out is not None:
            study.save(out, overwrite=True)
    return study


class _Plan:
    """The folds and candidates of one sweep, and how their measures become tables."""

    def __init__(
        self,
        base: CurriculumRanker,
        splits: Sequence[Split],
        depths: Sequence[int | float],
        seeds: list[int],
        title: str,
    ) -> None:
        self._base, self._splits, self._seeds = base, splits, seeds
        self._held: dict[int, tuple[str, Judge, Cold]] = {}
        first = splits[0]
        self._loaded = [self._fold(0, first)]
        rows = self._loaded[0].train
        if not rows.no_history.features:
            raise InputError(
                "A depth study needs exposure features, or every depth is the same model. "
                "Name them with exposure (--exposure)."
            )
        own = base.settings_for(rows)
        self._facts = source_facts(first.train, rows, own.rounds, title)
        self._rankers = _rankers(base, [depth_in_trees(depth, own.rounds) for depth in depths])
        self.settings = {
            (seed, label): variant(ranker, random_state=seed).settings_for(rows)
            for seed in seeds
            for label, ranker in self._rankers.items()
        }
        anchor = [base.get_params()[name] for name in ("anchor", "gate_share")]
        self.identity = run_key(fingerprint("sweep", self._loaded[0].key, len(splits), anchor), own)

    def folds(self) -> Iterator[Fold]:
        for number in range(len(self._splits)):
            yield self._loaded.pop() if self._loaded else self._fold(number, self._splits[number])

    def results(self, store: Store) -> DepthStudy:
        labels, held = list(self._rankers), list(self._held.values())

        def measures(key: str, seed: int, label: Label) -> Measures:
            return store.measures(run_key(key, self.settings[seed, label])) or {}

        by_fold = [
            np.array([[measures(key, s, one)["values"] for one in labels] for s in self._seeds])
            for key, _, _ in held
        ]
        units = np.concatenate([judge.units for _, judge, _ in held])
        named = [{"seed": s, "method": m, "depth": d} for s in self._seeds for m, d in labels]
        per_query = [
            per_query_table(judge, [{"fold": fold, **one} for one in named], np.concatenate(values))
            for fold, ((_, judge, _), values) in enumerate(zip(held, by_fold, strict=True))
        ]
        reliance = [
            summarize_reliance(
                [measures(key, seed, label) for seed in self._seeds for key, _, _ in held],
                np.tile(units, len(self._seeds)),
            ).assign(depth=depth)
            for depth, label in {label[1]: label for label in labels}.items()
        ]
        facts = self._facts | measured_facts([(judge, cold) for _, judge, cold in held])
        depths = sorted({depth for _, depth in labels})
        hashes = [key for key, _, _ in held]
        return DepthStudy(
            summarize(labels, np.concatenate(by_fold, axis=-1), 0, units),
            pd.concat(per_query, ignore_index=True),
            manifest(
                self._base,
                self.identity,
                study="sweep",
                depths=depths,
                seeds=self._seeds,
                data=hashes,
            ),
            pd.concat(reliance, ignore_index=True),
            facts | {"folds": len(held), "seeds": len(self._seeds)},
            partial(self._model, store),
        )

    def _fold(self, number: int, split: Split) -> Fold:
        rows, _ = self._base.plan(split.train)
        bench, boost = Bench(split.test, rows, self._base), self._base.get_params()["cold_boost"]
        if boost:
            raise InputError("A depth study takes no cold_boost. Use compare, which searches it.")
        key = fingerprint(*rows.identity(), bench.key)
        self._held[number] = key, bench.judge, bench.cold
        return Fold(rows, partial(_measure, rows, bench), key)

    def _model(
        self, store: Store, depth: int, fold: int = 0, seed: int | None = None
    ) -> CurriculumRanker:
        seed = self._seeds[0] if seed is None else seed
        label = {label[1]: label for label in self._rankers}.get(depth)
        if label is None or seed not in self._seeds or fold not in self._held:
            raise InputError(f"The study has no depth {depth} in fold {fold} with seed {seed}.")
        ranker = variant(self._rankers[label], random_state=seed)
        trainer = Trainer(*ranker.plan(self._splits[fold].train))
        run = store.run(run_key(self._held[fold][0], trainer.settings))
        return ranker.adopt(trainer, trainer.train(run))


def _rankers(base: CurriculumRanker, depths: list[int]) -> dict[Label, CurriculumRanker]:
    """Plain LambdaMART, then `base` at each depth at which it is something else."""
    own = base.get_params()
    rankers = {("plain", 0): variant(base, **PLAIN)}
    altered = any(own[name] != value for name, value in PLAIN.items() if name != "anchor")
    for depth in sorted(set(depths) - (set() if altered else {0})):
        method = "gate" if own["anchor"] == "gate" else "curriculum"
        method = "content-only" if depth == own["n_estimators"] else method
        rankers[method, depth] = variant(base, curriculum_depth=depth)
    return rankers


def _seed_list(seeds: int | Sequence[int], first: int) -> list[int]:
    if np.ndim(seeds) and np.size(seeds):
        return list(dict.fromkeys(np.asarray(seeds).tolist()))
    check_number("seeds", seeds, 1, 1000, whole=True)
    return (first + np.arange(seeds)).tolist()  # type: ignore[arg-type]


def _measure(rows: TrainingSet, bench: Bench, settings: Settings, run: Run) -> Measures:
    model, judge = run.model(rows, settings), bench.judge
    scores = bench.scores(model, settings.threads)
    reliance = measure_reliance(
        model,
        bench.matrix,
        judge.y,
        judge.queries.codes,
        weights=judge.weights,
        content_scores=scores["content"],
        threads=settings.threads,
    )
    return {"values": judge.per_query(scores["full"], scores["hidden"]), **reliance}
