"""The one boosting loop: fits, study branches, resumed runs and cluster workers all use it."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rcrank.data.queries import group_queries
from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.errors import InputError
from rcrank.model.scorer import Scorer
from rcrank.model.tree import Tree
from rcrank.training.anchor import with_anchor, with_copies
from rcrank.training.bins import Bins, Cache
from rcrank.training.communicator import Communicator
from rcrank.training.gradients import PairGradients, quantum_of
from rcrank.training.grower import Grower
from rcrank.training.lightgbm_parameters import BINNING, for_columns
from rcrank.training.openmp import on_lightgbm_threads
from rcrank.training.portable import exp_each
from rcrank.training.run import Callback, Run
from rcrank.training.sampling import ROUNDS_PER_SAMPLE, SampledGrower, feature_share, sampled_share
from rcrank.training.settings import Settings
from rcrank.training.stages import EvalSet, Stage, StageScores, stages
from rcrank.training.tdro import ROUNDS_PER_UPDATE, Reweighter
from rcrank.training.training_set import TrainingSet, queries_among

_TIES, _DROPOUT, _MASKING, _COPIES = range(4)
# With fewer rows without history than this, the gate masks a share of the others to learn from.
_ENOUGH_GATED_ROWS = 30
_MASKED_SHARE = 0.05
_OFFSET_STEP = 0.5
# Leaving out the rows with no gradient costs copies, which a few such rows do not repay.
_NEARLY_ALL = 0.9
# The default lambda_l2, in units of the mean weight. At LightGBM's 0, a leaf of a few rows may take
# any value. Small data has only small leaves, which the full amount would starve.
_MOST_L2, _ROWS_PER_L2 = 10, 2000
_WINDOW = math.lcm(ROUNDS_PER_UPDATE, ROUNDS_PER_SAMPLE)


@dataclass(eq=False)
class Loop:
    """Trains one model."""

    data: TrainingSet
    settings: Settings
    threads: int
    eval_sets: Sequence[EvalSet]
    callback: Callback
    comm: Communicator
    cache: Cache

    def train(self, run: Run) -> Run:
        """Go on from `run`. The result is the same wherever `run` was cut."""
        for stage in stages(self.data, self.settings):
            last = stage.last == self.settings.rounds
            for check in self.eval_sets:
                check.begin(stage, run, self.data, self.threads, last)
            if not self._should_stop(run, stage) and len(run) < stage.last:
                # TDRO and sampling work in whole windows of rounds, so start at the edge of one.
                run = run.cut(len(run) - (len(run) - stage.first) % _WINDOW)
                run = self._boost(stage, run)
                self.callback.keep(run)
        if self.eval_sets and self.eval_sets[0].patience is not None:
            return run.cut(self.eval_sets[0].best_round)
        return run

    def _boost(self, stage: Stage, run: Run) -> Run:
        data, settings, comm = self.data, self.settings, self.comm
        matrix, gated = self._view(stage)
        scores = StageScores(
            matrix, stage, run.trees[: stage.first], data.base, gated, self.threads
        )
        scores.add(run.trees[stage.first :])
        size, among = len(data), None if stage.sees_history else data.content_rows
        fixed_weights = self._fixed_weights()
        rows, grower = self._grower(stage, matrix, among, gated, scores.running, fixed_weights)
        tie_keys = self._random(_TIES).permutation(len(data)).astype(np.int32)
        pairs = PairGradients(
            data.y, queries_among(data.queries, among), settings.objective, tie_keys, self.threads
        )

        def pairs_of(part: Ints) -> PairGradients:
            queries = group_queries(data.queries.codes[part], len(part))
            queries = queries_among(queries, None if among is None else among[part])
            return PairGradients(
                data.y[part], queries, settings.objective, tie_keys[part], self.threads
            )

        reweighter = None
        if tdro := settings["reweighting"]:
            groups = tdro.groups(data, settings.seed, comm, self.cache)
            reweighter = Reweighter(tdro, data, groups, comm, pairs_of)

        def weigh() -> np.ndarray:
            by_group = reweighter.row_weights(run.last_update) if reweighter else 1.0
            return (fixed_weights * by_group).astype(np.float32)

        weights, offsets = weigh(), list(run.offsets)
        offset = run.offset
        with closing(grower):
            for number in range(len(run), stage.last):
                gradients = pairs.by_row(scores.with_offset(offset), weights)
                if stage.gate_share is not None:
                    pull, curve = comm.total(gradients[:, scores.gated].sum(axis=1, dtype=float))
                    offset -= _OFFSET_STEP * float(np.clip(pull / (curve + 1e-12), -1, 1))
                offsets.append(offset)
                if len(matrix) > size:
                    added = scores.running[size:] - scores.before[size:]
                    strength = settings["anchor_strength"]
                    gradients = with_anchor(gradients, added, strength, quantum_of(weights), comm)
                grower.grow(number, gradients if rows is None else gradients.take(rows, axis=1))
                scores.running[slice(None) if rows is None else rows] = grower.scores()
                self.callback.advance(1)

                window_ends = (number + 1 - stage.first) % ROUNDS_PER_UPDATE == 0
                wanted = window_ends and self.callback.wants_run()
                followed = window_ends and (reweighter or self.eval_sets)
                if not (wanted or followed or number + 1 == stage.last):
                    continue
                run = Run((*run.trees, *grower.collect()), tuple(offsets), run.updates)
                if reweighter and window_ends:
                    leaves = partial(scores.leaves, run.trees[-ROUNDS_PER_UPDATE:])
                    now = scores.with_offset(offset)
                    update = reweighter.update(run.last_update, len(run), now, leaves)
                    run = replace(run, updates=(*run.updates, update))
                    weights = weigh()
                if self._should_stop(run, stage):
                    break
                if wanted:
                    self.callback.keep(run)
        return run

    def _should_stop(self, run: Run, stage: Stage) -> bool:
        for check in self.eval_sets:
            check.catch_up(run, stage)
        return any(check.stopped for check in self.eval_sets)

    def _view(self, stage: Stage) -> tuple[np.ndarray, Mask]:
        """The matrix as this stage sees it, and the rows that skip its trees."""
        matrix, rule, size = self.data.matrix, self.data.no_history, len(self.data)
        if stage.sees_history and self.settings["exposure_dropout"]:
            matrix = matrix.copy(order="K")
            rule.impose(
                matrix, self._random(_DROPOUT).random(size) < self.settings["exposure_dropout"]
            )
        if stage.sees_history and self.settings["anchor_strength"]:
            matrix = with_copies(matrix, rule, self._random(_COPIES))
        if stage.gate_share is None:
            return matrix, np.zeros(len(matrix), bool)
        gated = rule.holds(matrix)
        cold, warm = self.comm.total(np.array([gated.sum(), (~gated).sum()]))
        if not warm:
            raise InputError(
                f"No training row has a history ({rule.describe(self.data.schema.names)} in all), "
                "so the gate's second stage has nothing to learn. Check the exposure features."
            )
        if cold < _ENOUGH_GATED_ROWS:
            gated |= self._random(_MASKING).random(size) < _MASKED_SHARE
        return matrix, gated

    def _grower(
        self,
        stage: Stage,
        matrix: np.ndarray,
        among: Mask | None,
        gated: Mask,
        start: Floats,
        weights: Floats,
    ) -> tuple[np.ndarray | None, Grower | SampledGrower]:
        """The rows that trees are grown on (None for all), and a grower for them."""
        settings = self.settings
        used = self.data.informative(among)
        if among is not None and not self.comm.total(used.sum()):
            raise InputError(
                "No query has content_rows with different labels, so stage 1 has nothing to learn. "
                "Check the mask, or set the curriculum depth to 0."
            )
        used |= among is None and used.mean() > _NEARLY_ALL
        rows = np.flatnonzero(np.r_[used, np.ones(len(matrix) - len(used), bool)] & ~gated)
        if not len(rows):
            rows = np.zeros(1, np.int64)  # LightGBM needs a row, even with nothing to learn.
        network = self.comm.network()
        # Workers would have to connect anew for each sample.
        share = 1 if network else sampled_share(settings["gradient_sampling"], len(rows))
        parameters = self._parameters(stage, len(matrix), share < 1, weights)

        def build() -> Bins:
            categorical = list(self.data.schema.categories)
            return Bins(matrix, rows, stage.columns, categorical, parameters, self.comm)

        altered = matrix is not self.data.matrix and (settings["exposure_dropout"], settings.seed)
        binning = repr([parameters.get(name) for name in sorted(BINNING)])
        key = (stage.columns, binning, hash(rows.tobytes()), altered)
        bins = self.cache.get(key, build)
        make = partial(Grower, bins, parameters | network, stage.columns, settings.seed)
        part = None if len(rows) == len(matrix) else rows
        start = start if part is None else start[part]
        if share == 1:
            return part, make(start)

        def add(trees: list[Tree], scores: Floats) -> Floats:
            scorer = Scorer(trees, awake=on_lightgbm_threads)
            return scorer.score(matrix, scores, self.threads, part)

        return part, SampledGrower(make, add, start, share, settings.seed, stage.first)

    def _parameters(
        self, stage: Stage, rows: int, sampled: bool, weights: Floats
    ) -> dict[str, Any]:
        """LightGBM's parameters for a stage, with the defaults that depend on its rows."""
        settings = self.settings
        own = for_columns(settings.lightgbm, stage.columns) | {"num_threads": self.threads}
        own["learning_rate"] *= 1 if stage.sees_history else settings["content_pace"]
        total, count = self.comm.total([weights.sum(), len(weights)])
        own.setdefault(
            "lambda_l2", float(np.float32(min(_MOST_L2, count / _ROWS_PER_L2) * total / count))
        )
        if own["feature_fraction"] is None:
            own["feature_fraction"] = feature_share(len(stage.columns)) if sampled else 1.0
        # Rows are the faster layout, unless a sample's rows would serve few features and rounds.
        by_column = sampled and own["feature_fraction"] <= 0.5 and not own.get("force_row_wise")
        own["force_row_wise"] = not own.setdefault("force_col_wise", by_column)
        if stage.sees_history and settings["anchor_strength"]:
            # LightGBM counts a leaf's rows by its share of the hessians, and copies take some.
            counted = min(1, rows / len(weights) / (1 + settings["anchor_strength"]))
            own["min_data_in_leaf"] = int(counted * own["min_data_in_leaf"])
        return own

    def _fixed_weights(self) -> Floats:
        data, settings, comm = self.data, self.settings, self.comm
        weights = np.ones(len(data)) if data.weight is None else data.weight
        if settings["cold_weight"] != 1:
            weights = weights * np.where(data.cold.holds(data.matrix), settings["cold_weight"], 1)
        if settings["recency_half_life"] is not None and data.time is not None:
            ends = comm.stack(np.array([data.time.min(), data.time.max()]))
            age = (ends.max() - data.time) / (np.ptp(ends) or 1)
            recency = exp_each(-math.log(2) * age / settings["recency_half_life"])
            weights = weights * recency * (comm.total(len(data)) / comm.total(recency.sum()))
        return weights

    def _random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, purpose, 1])
