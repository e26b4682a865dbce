"""The one boosting loop: fits, study branches, resumed runs and cluster workers all use it."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rcrank.data.queries import group_queries
from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.errors import InputError
from rcrank.model.scorer import Scorer
from rcrank.model.tree import Tree
from rcrank.training.bins import Bins
from rcrank.training.gradients import PairGradients
from rcrank.training.groups import Groups
from rcrank.training.grower import Grower
from rcrank.training.memo import Memo
from rcrank.training.parameters import for_columns
from rcrank.training.portable import exp_each
from rcrank.training.run import Run
from rcrank.training.sampling import ROUNDS_PER_SAMPLE, SampledGrower, sampled_share
from rcrank.training.settings import Settings
from rcrank.training.stages import Stage, StageScores, stages
from rcrank.training.tdro import ROUNDS_PER_UPDATE, Reweighter
from rcrank.training.team import Team
from rcrank.training.training_set import TrainingSet
from rcrank.training.validation import Validation

_TIES, _DROPOUT, _MASKING = range(3)
# With fewer rows without history than this, the gate masks a share of the others to learn from.
_ENOUGH_GATED_ROWS = 30
_MASKED_SHARE = 0.05
_OFFSET_STEP = 0.5
# Leaving out the rows with no gradient costs copies, which a few such rows do not repay.
_NEARLY_ALL = 0.9
_WINDOW = math.lcm(ROUNDS_PER_UPDATE, ROUNDS_PER_SAMPLE)


class Watcher:
    """Hears of progress, and may ask for the run so far. This one wants nothing."""

    def advance(self, rounds: int) -> None:
        pass

    def wants_run(self) -> bool:
        return False

    def keep(self, run: Run) -> None:
        pass


@dataclass(eq=False)
class Trainer:
    """Trains one model. Trainers on the same data may share a `memo`, and so bin it once."""

    data: TrainingSet
    settings: Settings
    validation: Sequence[Validation] = ()
    watcher: Watcher = field(default_factory=Watcher)
    team: Team = field(default_factory=Team)
    memo: Memo = field(default_factory=lambda: Memo(size=1))

    def __post_init__(self) -> None:
        self.groups: Groups | None = None
        if tdro := self.settings.reweighting:
            seed = self.settings.seed
            key = ("groups", tdro.n_groups, tdro.group_by, seed)
            self.groups = self.memo.get(key, lambda: tdro.groups(self.data, seed, self.team))

    def train(self, run: Run | None = None) -> Run:
        """Go on from `run`. The result is the same wherever `run` was cut."""
        run = run or Run()
        for stage in stages(self.data, self.settings):
            last = stage.last == self.settings.rounds
            for check in self.validation:
                check.begin(stage, run, self.data.no_history, self.settings.threads, last)
            if not self._should_stop(run, stage) and len(run) < stage.last:
                # TDRO and sampling work in whole windows of rounds, so start at the edge of one.
                run = run.cut(len(run) - (len(run) - stage.first) % _WINDOW)
                run = self._boost(stage, run)
                self.watcher.keep(run)
        if self.validation and self.validation[0].patience is not None:
            return run.cut(self.validation[0].best_round)
        return run

    def _boost(self, stage: Stage, run: Run) -> Run:
        data, settings, team = self.data, self.settings, self.team
        matrix, gated = self._view(stage)
        scores = StageScores(matrix, stage, run.trees[: stage.first], gated, settings.threads)
        scores.add(run.trees[stage.first :])
        rows, grower = self._grower(stage, matrix, gated, scores.running)
        tie_keys = self._random(_TIES).permutation(len(data)).astype(np.int32)
        pairs = PairGradients(data.y, data.queries, settings.objective, tie_keys, settings.threads)
        fixed_weights = self._fixed_weights()

        def pairs_of(part: Ints) -> PairGradients:
            queries = group_queries(data.queries.codes[part], len(part))
            return PairGradients(
                data.y[part], queries, settings.objective, tie_keys[part], settings.threads
            )

        reweighter = None
        if settings.reweighting and self.groups:
            reweighter = Reweighter(settings.reweighting, data, self.groups, team, pairs_of)

        def weigh() -> np.ndarray:
            by_group = reweighter.row_weights(run.last_update) if reweighter else 1.0
            return (fixed_weights * by_group).astype(np.float32)

        weights, offsets = weigh(), list(run.offsets)
        offset = run.offset
        with closing(grower):
            for number in range(len(run), stage.last):
                gradients = pairs.by_row(scores.with_offset(offset), weights)
                if stage.gate_share is not None:
                    pull, curve = team.total(gradients[:, scores.gated].sum(axis=1, dtype=float))
                    offset -= _OFFSET_STEP * float(np.clip(pull / (curve + 1e-12), -1, 1))
                offsets.append(offset)
                grower.grow(number, gradients if rows is None else gradients.take(rows, axis=1))
                scores.running[slice(None) if rows is None else rows] = grower.scores()
                self.watcher.advance(1)

                window_ends = (number + 1 - stage.first) % ROUNDS_PER_UPDATE == 0
                wanted = window_ends and self.watcher.wants_run()
                followed = window_ends and (reweighter or self.validation)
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
                    self.watcher.keep(run)
        return run

    def _should_stop(self, run: Run, stage: Stage) -> bool:
        for check in self.validation:
            check.catch_up(run, stage)
        return any(check.stopped for check in self.validation)

    def _view(self, stage: Stage) -> tuple[np.ndarray, Mask]:
        """The matrix as this stage sees it, and the rows that skip its trees."""
        matrix, rule, size = self.data.matrix, self.data.no_history, len(self.data)
        if stage.sees_history and self.settings.exposure_dropout:
            matrix = matrix.copy(order="K")
            rule.impose(
                matrix, self._random(_DROPOUT).random(size) < self.settings.exposure_dropout
            )
        if stage.gate_share is None:
            return matrix, np.zeros(size, bool)
        gated = rule.holds(matrix)
        cold, warm = self.team.total(np.array([gated.sum(), (~gated).sum()]))
        if not warm:
            raise InputError(
                f"No training row has a history ({rule.describe(self.data.schema.names)} in all), "
                "so the gate's second stage has nothing to learn. Check the exposure features."
            )
        if cold < _ENOUGH_GATED_ROWS:
            gated |= self._random(_MASKING).random(size) < _MASKED_SHARE
        return matrix, gated

    def _grower(
        self, stage: Stage, matrix: np.ndarray, gated: Mask, start: Floats
    ) -> tuple[np.ndarray | None, Grower | SampledGrower]:
        """The rows that trees are grown on (None for all), and a grower for them."""
        settings = self.settings
        informative = self.data.informative()
        rows = np.flatnonzero((informative | (informative.mean() > _NEARLY_ALL)) & ~gated)
        if not len(rows):
            rows = np.zeros(1, np.int64)  # LightGBM needs a row, even with nothing to learn.
        parameters = for_columns(settings.lightgbm, stage.columns)
        parameters["num_threads"] = settings.threads
        parameters["learning_rate"] *= 1 if stage.sees_history else settings.content_pace

        def build() -> Bins:
            categorical = list(self.data.schema.categories)
            return Bins(matrix, rows, stage.columns, categorical, parameters, self.team)

        dropout = settings.exposure_dropout if stage.sees_history else 0
        key = ("bins", stage.columns, hash(rows.tobytes()), dropout and (dropout, settings.seed))
        bins = self.memo.get(key, build)
        network = self.team.network()
        make = partial(Grower, bins, parameters | network, stage.columns, settings.seed)
        part = None if len(rows) == len(self.data) else rows
        start = start if part is None else start[part]
        # A team would have to connect anew for each sample.
        share = 1 if network else sampled_share(settings.gradient_sampling, len(rows))
        if share == 1:
            return part, make(start)

        def add(trees: list[Tree], scores: Floats) -> Floats:
            return Scorer(trees).score(matrix, scores, settings.threads, part)

        return part, SampledGrower(make, add, start, share, settings.seed, stage.first)

    def _fixed_weights(self) -> Floats:
        data, settings, team = self.data, self.settings, self.team
        weights = np.ones(len(data)) if data.weight is None else data.weight
        if settings.cold_weight != 1:
            weights = weights * np.where(data.cold.holds(data.matrix), settings.cold_weight, 1)
        if settings.recency_half_life is not None and data.time is not None:
            ends = team.stack(np.array([data.time.min(), data.time.max()]))
            age = (ends.max() - data.time) / (np.ptp(ends) or 1)
            recency = exp_each(-math.log(2) * age / settings.recency_half_life)
            weights = weights * recency * (team.total(len(data)) / team.total(recency.sum()))
        return weights

    def _random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, purpose, 1])
