"""Temporally and distributionally robust reweighting of item groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from rcrank.data.ranking_data import Floats, Ints
from rcrank.errors import InputError
from rcrank.parameters import TDRO_PARAMETERS, documented
from rcrank.training.bins import Cache
from rcrank.training.communicator import Communicator
from rcrank.training.gradients import PairGradients
from rcrank.training.groups import Groups, cluster_items, own_groups, periods
from rcrank.training.portable import exp_each
from rcrank.training.training_set import TrainingSet

ROUNDS_PER_UPDATE = 5
# Pulls log weights back toward 0, so that they never collapse onto one group.
_SHRINK = 0.9
# Periods take longer steps than groups: drift is followed mostly by forgetting.
_PERIOD_PACE = 2
# On large data, updates take turns over parts of the queries: their statistics are averages.
_MOST_PARTS, _LEAST_ROWS_IN_A_PART = 8, 15_000


@documented(TDRO_PARAMETERS)
@dataclass
class TDRO(BaseEstimator):
    """Temporally and distributionally robust optimisation, as a ranker's `reweighting`.

    During training it moves weight toward the item group that is served worst, and toward the
    groups and periods that point the way the data is drifting.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import rcrank
    >>> ranker = rcrank.CurriculumRanker(n_estimators=10, reweighting=rcrank.TDRO(n_groups=3))
    >>> len(ranker.fit(rcrank.simulate(100)).groups_)
    3
    """

    n_groups: int = 5
    n_periods: int = 10
    shift_strength: float = 0.9
    steepness: float = 1.0
    step_size: float = 0.3
    smoothing: float = 0.5
    group_by: str | int | None = None
    equalize: bool = False
    weigh_periods: bool | None = None
    literal: bool = False

    @property
    def weighs_periods(self) -> bool:
        by_default = self.shift_strength > 0 and not self.literal
        return by_default if self.weigh_periods is None else bool(self.weigh_periods)

    def check(self, data: TrainingSet) -> None:
        for parameter in TDRO_PARAMETERS:
            parameter.checked(getattr(self, parameter.name))
        if self.weigh_periods and data.time is None:
            raise InputError("weigh_periods needs a time for each row. Give one, or leave it out.")
        if self.shift_strength > 0 and data.time is None:
            raise InputError(
                f"TDRO's shifting factor (shift_strength={self.shift_strength}) compares early "
                "periods with late ones, but the data has no time. Give a time, or set "
                "shift_strength=0 to keep only the worst-case factor (S-DRO)."
            )

    def groups(self, data: TrainingSet, seed: int, comm: Communicator, cache: Cache) -> Groups:
        key = ("groups", self.n_groups, self.group_by, seed)
        return cache.get(key, lambda: self._find_groups(data, seed, comm))

    def _find_groups(self, data: TrainingSet, seed: int, comm: Communicator) -> Groups:
        if data.item_group is not None and data.group_ids is not None:
            return own_groups(data, data.item_group, data.group_ids, comm)
        if self.group_by is None:
            return cluster_items(data, self.n_groups, seed, comm)
        (column,) = data.schema.positions([self.group_by], "group_by")
        codes, values = pd.factorize(data.matrix[:, column], use_na_sentinel=False)
        labels = dict(enumerate(data.schema.categories.get(column, ())))
        names = [f"{data.schema.names[column]} {labels.get(v, f'{v:.15g}')}" for v in values]
        return own_groups(data, codes, np.array(names), comm)


class Update(NamedTuple):
    """The state after the update that followed `round` trees; one entry per group.

    With `weigh_periods`, an entry per period follows.
    """

    round: int
    log_weights: Floats
    streamed_loss: Floats
    weight: Floats
    loss: Floats
    shift: Floats


class Reweighter:
    """TDRO bound to one training set. A cell is one group in one period."""

    def __init__(
        self,
        tdro: TDRO,
        data: TrainingSet,
        groups: Groups,
        comm: Communicator,
        pairs_of: Callable[[Ints], PairGradients],
    ) -> None:
        self._tdro, self._comm = tdro, comm
        count = np.clip(len(data) // _LEAST_ROWS_IN_A_PART, 1, min(_MOST_PARTS, len(data.queries)))
        parts = (np.flatnonzero(data.queries.codes % count == part) for part in range(count))
        self._parts = [(rows, pairs_of(rows)) for rows in parts]
        self._shape = len(groups.table), tdro.n_periods
        cells = groups.of_row * tdro.n_periods + periods(data, tdro.n_periods, comm)
        self._cells = cells.astype(np.int32)
        self._sizes = self._by_cell(self._cells)
        # For each kind of thing that has weights: the axis to sum away, and its place in an Update.
        self._kinds = [(1, slice(0, self._shape[0]))]
        self._kinds += [(0, slice(self._shape[0], sum(self._shape)))] * tdro.weighs_periods

    def row_weights(self, last: Update | None) -> Floats:
        weights = np.ones(self._shape)
        for axis, place in self._kinds:
            own = (
                last.weight[place] if last else self._weights(np.zeros(self._shape[1 - axis]), axis)
            )
            weights = weights * np.expand_dims(own, axis)
        weights += 1e-100  # The heaviest group may have no row in the heaviest period.
        return (weights / np.average(weights, weights=self._sizes)).ravel()[self._cells]

    def update(
        self,
        last: Update | None,
        rounds: int,
        scores: Floats,
        leaves_of: Callable[[Ints], tuple[np.ndarray, int]],
    ) -> Update:
        """One step, with the leaves of the latest trees as the model's parameters."""
        tdro = self._tdro
        rows, gradients = self._parts[rounds // ROUNDS_PER_UPDATE % len(self._parts)]
        (leaves, n_leaves), scores, cells = leaves_of(rows), scores[rows], self._cells[rows]
        by_leaf = gradients.by_leaf(scores, cells, leaves, (self._sizes.size, n_leaves))
        row_losses = gradients.row_losses(scores)
        wins = ~np.isnan(row_losses)
        winners = cells[wins]
        loss_sums, cell_counts = self._by_cell(winners, row_losses[wins]), self._by_cell(winners)
        by_leaf = self._comm.total(by_leaf).reshape(*self._shape, n_leaves)
        # The paper's β is exp(p·e), for periods from 1. A cosine does not mind its scale.
        numbers = np.arange(1, tdro.n_periods + 1) - (0 if tdro.literal else tdro.n_periods)
        recency = exp_each(np.minimum(tdro.steepness * numbers, 100.0))[:, None]
        per_cell = np.maximum(cell_counts, 1)[:, :, None] if tdro.literal else 1
        trend = (recency * by_leaf / per_cell).sum(axis=(0, 1))

        def step(axis: int, place: slice) -> tuple[Floats, ...]:
            counts = cell_counts.sum(axis)
            share = tdro.smoothing * (counts > 0)
            streamed = share * loss_sums.sum(axis) / np.maximum(counts, 1)
            streamed += (1 - share) * (last.streamed_loss[place] if last else 0)
            own, logs = by_leaf.sum(axis), last.log_weights[place] if last else 0
            if tdro.literal:
                loss, shift = streamed, (own * trend).sum(axis=1) / np.maximum(counts, 1)
            else:
                loss = np.ones(len(counts))  # A group that should win no pair counts as average.
                if streamed.any():
                    known = (counts > 0) | (streamed > 0)
                    loss[known] = streamed[known] / streamed[known].mean()
                lengths = np.sqrt(np.square(own).sum(axis=1) * np.square(trend).sum())
                shift = (own * trend).sum(axis=1) / np.where(lengths > 0, lengths, 1)
                logs = np.multiply(_SHRINK, logs)
            merit = (1 - tdro.shift_strength) * loss + tdro.shift_strength * shift
            logs = logs + tdro.step_size * (1 if axis else _PERIOD_PACE) * merit
            return logs, streamed, self._weights(logs, axis), loss, shift

        steps = zip(*(step(*kind) for kind in self._kinds), strict=True)
        return Update(rounds, *map(np.concatenate, steps))

    def _by_cell(self, cells: np.ndarray, values: Floats | None = None) -> Floats:
        sums = np.bincount(cells, values, self._shape[0] * self._shape[1])
        return self._comm.total(sums).reshape(self._shape)

    def _weights(self, log_weights: Floats, axis: int) -> Floats:
        """Row weights with a mean of 1 over rows."""
        sizes = self._sizes.sum(axis)
        weights = exp_each(np.minimum(log_weights - log_weights[sizes > 0].max(), 0)) * (sizes > 0)
        if self._tdro.equalize or self._tdro.literal:
            weights /= np.maximum(sizes, 1)
        return weights / np.average(weights, weights=sizes)


def trace_table(updates: tuple[Update, ...], n_groups: int, kind: str) -> pd.DataFrame:
    """One row per update and `kind`, which is "group" or "period"."""
    place = slice(0, n_groups) if kind == "group" else slice(n_groups, None)
    rows = [
        (update.round, number, *values)
        for update in updates
        for number, values in enumerate(np.array(update[-3:]).T[place])
    ]
    return pd.DataFrame(rows, columns=["round", kind, "weight", "loss", "shift"])
