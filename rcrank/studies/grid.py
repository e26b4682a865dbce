"""The models of one sweep: each depth and anchor, in each fold, thinning and seed."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rcrank.data.ranking_data import RankingData, Split
from rcrank.errors import InputError
from rcrank.evaluation.reliance import measure_reliance
from rcrank.evaluation.views import Cold, Evaluator
from rcrank.model.model import Model
from rcrank.parameters import PLAIN
from rcrank.ranker import CurriculumRanker, fitted_ranker
from rcrank.studies.inputs import EvalSet
from rcrank.studies.runner import Batch
from rcrank.studies.seeds import sampled_rows
from rcrank.studies.store import Measures, Store
from rcrank.training import Settings, Trainer, depth_in_trees, fingerprint


class Label(NamedTuple):
    method: str
    depth: int
    anchor_strength: float


class Fold(NamedTuple):
    key: str
    evaluator: Evaluator
    cold: Cold


class Grid:
    """The first seed trains on all of a fold's training queries, and the others on samples.

    `folds` is filled as `batches` goes through them, since only one is in memory at a time.
    """

    def __init__(
        self,
        own: dict[str, Any],
        splits: Sequence[Split],
        depths: Sequence[int | float],
        anchors: Sequence[float],
        cold_kept: Sequence[float],
        seeds: Sequence[int],
    ) -> None:
        self.cold_kept, self.seeds = cold_kept, seeds
        self.folds: dict[int, Fold] = {}
        self._own, self._splits = own | {"curriculum_depth": 0}, splits
        self._keys: dict[tuple[int, float, int], str] = {}
        self.first: tuple[Split, Trainer] | None = self._load(0)
        split, trainer = self.first
        if not trainer.rows.no_history.features:
            raise InputError(
                "A depth study needs exposure features, or every depth is the same model. "
                "Name them with exposure (--exposure)."
            )
        self.plain = trainer.settings(**PLAIN)
        changes = _changes(own, [depth_in_trees(d, self.plain.rounds) for d in depths], anchors)
        self.labels = list(changes)
        self.settings = {
            seed: [trainer.settings(**one, random_state=seed) for one in changes.values()]
            for seed in seeds
        }
        gate = own["anchor"], own["gate_share"]
        data = fingerprint(
            "sweep", trainer.key, EvalSet(split.test, trainer).key, len(splits), gate
        )
        self.identity = trainer.settings().key(data)

    def batches(self) -> Iterator[Batch]:
        for fold in range(len(self._splits)):
            (split, whole), self.first = self.first or self._load(fold), None
            test = EvalSet(split.test, whole)
            self.folds[fold] = Fold(fingerprint(whole.key, test.key), test.evaluator, test.cold)
            for kept, seed in product(self.cold_kept, self.seeds):
                trainer = self._trainer(split.train, whole, kept, seed)
                # Reliance takes longer to measure than quality, and is shown for one thinning.
                reliance = kept == self.cold_kept[0]
                key = self._keys[fold, kept, seed] = fingerprint(trainer.key, test.key, reliance)
                yield Batch(trainer, self.settings[seed], partial(_measure, test, reliance), key)
            del split, whole, test, trainer

    def measures(self, store: Store, fold: int, kept: float, seed: int) -> list[Measures]:
        """What was measured on each label's model."""
        key = self._keys[fold, kept, seed]
        return [store.measures(one.key(key)) or {} for one in self.settings[seed]]

    def ranker(
        self,
        store: Store,
        depth: int,
        fold: int = 0,
        seed: int | None = None,
        *,
        anchor_strength: float | None = None,
        cold_kept: float | None = None,
    ) -> CurriculumRanker:
        seed = self.seeds[0] if seed is None else seed
        kept = self.cold_kept[0] if cold_kept is None else cold_kept
        found: list[Settings] = [
            settings
            for label, settings in zip(self.labels, self.settings.get(seed, ()), strict=False)
            if label.depth == depth and anchor_strength in (None, label.anchor_strength)
        ]
        if not found or (fold, kept, seed) not in self._keys:
            raise InputError(
                f"The study has no such model of depth {depth} in fold {fold} with seed {seed}."
            )
        settings = found[0 if depth else -1]  # At depth 0, the ranker's own comes after plain.
        split, whole = self._load(fold)
        trainer = self._trainer(split.train, whole, kept, seed)
        run = trainer.train(settings, store.run(settings.key(self._keys[fold, kept, seed])))
        return fitted_ranker(trainer, settings, run)

    def _load(self, fold: int) -> tuple[Split, Trainer]:
        split = self._splits[fold]
        return split, Trainer(split.train, self._own)

    def _trainer(self, train: RankingData, whole: Trainer, kept: float, seed: int) -> Trainer:
        rows = np.ones(len(train), bool) if seed == self.seeds[0] else sampled_rows(train, seed)
        if kept < 1:
            cold = whole.rows.cold.holds(whole.rows.matrix)
            rows &= ~cold | (np.random.default_rng([seed, 2]).random(len(train)) < kept)
        if not rows.any():
            raise InputError(f"Every training row is cold, so cold_kept={kept:g} leaves none.")
        if rows.all():
            return whole
        return Trainer(train.take(rows), self._own, schema=whole.rows.schema)


def _changes(
    own: dict[str, Any], depths: list[int], anchors: Sequence[float]
) -> dict[Label, dict[str, Any]]:
    """Plain LambdaMART, then the ranker at each depth and anchor at which it is something else."""
    changes = {Label("plain", 0, 0.0): PLAIN}
    staged = ("anchor", "anchor_strength", "curriculum_depth")
    altered = any(own[name] != value for name, value in PLAIN.items() if name not in staged)
    for depth in sorted(set(depths) - (set() if altered else {0})):
        # An anchor ties stage 2 to stage 1, so it needs both.
        for strength in anchors if 0 < depth < own["n_estimators"] else [0.0]:
            method = "anchor" if strength else "gate" if own["anchor"] == "gate" else "curriculum"
            method = "content-only" if depth == own["n_estimators"] else method
            one = {"curriculum_depth": depth, "anchor_strength": strength}
            changes[Label(method, depth, strength)] = one
    return changes


def _measure(test: EvalSet, reliance: bool, model: Model, threads: int) -> Measures:
    evaluator, scores = test.evaluator, test.scores(model, threads)
    found = {"values": evaluator.per_query(scores["full"], scores["hidden"])}
    if reliance:
        rows = test.matrix, evaluator.y, evaluator.queries.codes
        found |= measure_reliance(
            model,
            *rows,
            weights=evaluator.weights,
            content_scores=scores["content"],
            threads=threads,
        )
    return found
