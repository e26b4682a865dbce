"""Temporally and distributionally robust reweighting of item groups."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError, check_number
from rcrank.training.gradients import PairGradients
from rcrank.training.groups import MAX_GROUPS, Groups, cluster_items, own_groups, periods
from rcrank.training.team import Team
from rcrank.training.training_set import TrainingSet

ROUNDS_PER_UPDATE = 5
# Pulls log weights back toward 0, so that they never collapse onto one group.
_SHRINK = 0.9


@dataclass
class TDRO(BaseEstimator):
    """Shift weight toward the worst-served item group, and toward the direction of drift.

    Parameters
    ----------
    n_groups : K, the number of k-means groups. Unused if you give your own groups.
    n_periods : E, the number of equal periods that training time is cut into.
    shift_strength : λ. 0 keeps only the worst-case factor (S-DRO), and needs no time;
        1 keeps only the shifting factor.
    steepness : p. Period e counts exp(p·e) toward the direction of drift.
    step_size : η. 0 gives exactly the unweighted model.
    smoothing : μ, the share of the newest loss in each group's streaming loss.
    group_by : a feature whose values are the groups. `fit(item_group=)` takes any other labels.
    equalize : divide each group's weight by its size, so that groups start out equal.
    """

    n_groups: int = 5
    n_periods: int = 5
    shift_strength: float = 0.3
    steepness: float = 0.2
    step_size: float = 0.3
    smoothing: float = 0.5
    group_by: str | int | None = None
    equalize: bool = False

    def check(self, data: TrainingSet) -> None:
        check_number("n_groups", self.n_groups, 1, MAX_GROUPS, whole=True)
        check_number("n_periods", self.n_periods, 1, 100, whole=True)
        check_number("shift_strength", self.shift_strength, 0, 1)
        check_number("steepness", self.steepness, 0)
        check_number("step_size", self.step_size, 0, 100)
        check_number("smoothing", self.smoothing, 0, 1, above=True)
        if self.shift_strength > 0 and data.time is None:
            raise InputError(
                f"TDRO's shifting factor (shift_strength={self.shift_strength}) compares early "
                "periods with late ones, but the data has no time. Give a time, or set "
                "shift_strength=0 to keep only the worst-case factor (S-DRO)."
            )

    def groups(self, data: TrainingSet, seed: int, team: Team) -> Groups:
        if data.item_group is not None and data.group_ids is not None:
            return own_groups(data, data.item_group, data.group_ids, team)
        if self.group_by is None:
            return cluster_items(data, self.n_groups, seed, team)
        (column,) = data.schema.positions([self.group_by], "group_by")
        codes, values = pd.factorize(data.matrix[:, column], use_na_sentinel=False)
        labels = dict(enumerate(data.schema.categories.get(column, ())))
        names = [f"{data.schema.names[column]} {labels.get(v, f'{v:.15g}')}" for v in values]
        return own_groups(data, codes, np.array(names), team)


class Update(NamedTuple):
    """The state after the update that followed `round` trees; one entry per group."""

    round: int
    log_weights: Floats
    streamed_loss: Floats
    weight: Floats
    loss: Floats
    shift: Floats


class Reweighter:
    """TDRO bound to one training set."""

    def __init__(self, tdro: TDRO, data: TrainingSet, groups: Groups, team: Team) -> None:
        self._tdro, self._team, self._group = tdro, team, groups.of_row
        self._sizes = groups.table["rows"].to_numpy()
        period = periods(data, tdro.n_periods, team)
        self._cells = (self._group * tdro.n_periods + period).astype(np.int32)

    def row_weights(self, last: Update | None) -> Floats:
        weights = last.weight if last else self._weights(np.zeros(len(self._sizes)))
        return weights[self._group]

    def update(
        self,
        last: Update | None,
        rounds: int,
        gradients: PairGradients,
        scores: Floats,
        leaves: np.ndarray,
        n_leaves: int,
    ) -> Update:
        """One step, with the `leaves` of the latest trees as the model's parameters."""
        tdro, count = self._tdro, len(self._sizes)
        by_cell = gradients.by_leaf(scores, self._cells, leaves, (count * tdro.n_periods, n_leaves))
        row_losses = gradients.row_losses(scores)
        wins = ~np.isnan(row_losses)
        winners = self._group[wins]
        sums = [np.bincount(winners, row_losses[wins], count), np.bincount(winners, None, count)]
        loss_sums, counts = self._team.total(np.array(sums))
        by_cell = self._team.total(by_cell).reshape(count, tdro.n_periods, n_leaves)

        streamed = (1 - tdro.smoothing) * (last.streamed_loss if last else np.zeros(count))
        streamed += tdro.smoothing * loss_sums / np.maximum(counts, 1)
        loss = np.ones(count)  # A group that should win no pair counts as average.
        if streamed.any():
            loss[counts > 0] = streamed[counts > 0] / streamed[counts > 0].mean()

        recency = np.exp(tdro.steepness * (np.arange(tdro.n_periods) + 1 - tdro.n_periods))
        by_group, trend = by_cell.sum(axis=1), (recency[:, None] * by_cell).sum(axis=(0, 1))
        lengths = np.sqrt(np.square(by_group).sum(axis=1) * np.square(trend).sum())
        shift = (by_group * trend).sum(axis=1) / np.where(lengths > 0, lengths, 1)

        merit = (1 - tdro.shift_strength) * loss + tdro.shift_strength * shift
        log_weights = _SHRINK * (last.log_weights if last else 0) + tdro.step_size * merit
        return Update(rounds, log_weights, streamed, self._weights(log_weights), loss, shift)

    def _weights(self, log_weights: Floats) -> Floats:
        """Each group's row weight, with a mean of 1 over rows."""
        weights = np.exp(log_weights - log_weights.max())
        if self._tdro.equalize:
            weights /= np.maximum(self._sizes, 1)
        return weights / np.average(weights, weights=self._sizes)


def trace_table(updates: tuple[Update, ...]) -> pd.DataFrame:
    """One row per update and group: round, group, weight, loss, shift."""
    rows = [
        (update.round, group, *values)
        for update in updates
        for group, values in enumerate(zip(update.weight, update.loss, update.shift, strict=True))
    ]
    return pd.DataFrame(rows, columns=["round", "group", "weight", "loss", "shift"])
