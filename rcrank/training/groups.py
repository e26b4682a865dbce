"""The item groups and time periods that TDRO weighs."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from rcrank.data.ranking_data import Ints
from rcrank.errors import InputError
from rcrank.parameters import MAX_GROUPS
from rcrank.training.communicator import Communicator
from rcrank.training.training_set import TrainingSet

_SAMPLE = 10_000
_BLOCK = 4096
_LEVELS_PER_CATEGORY = 16
# Without this cap, k-means spends its groups on single outliers of heavy-tailed features.
_MAX_DEVIATIONS = 3
# A feature belongs to the item if it is the same on all but this share of the item's later rows.
_CHANGE_TOLERATED = 0.01


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's group, and a table: group, items, rows, description."""

    of_row: Ints
    table: pd.DataFrame


def own_groups(data: TrainingSet, codes: Ints, ids: np.ndarray, comm: Communicator) -> Groups:
    """The groups that the user gave."""
    names = pd.Index(comm.stack(ids.astype(str))).unique().sort_values()
    if len(names) > MAX_GROUPS:
        raise InputError(
            f"TDRO was given {len(names):,} groups, over the limit of {MAX_GROUPS:,}. "
            "Merge the small ones, or let k-means form the groups."
        )
    return _counted(data, names.get_indexer(ids.astype(str))[codes], list(names), comm)


def cluster_items(data: TrainingSet, n_groups: int, seed: int, comm: Communicator) -> Groups:
    """k-means on standardised content features, with one point per item where items are known."""
    from sklearn.cluster import KMeans

    first_rows = _first_rows(data)
    columns = _item_columns(data, first_rows, comm)
    if not columns:
        raise InputError("TDRO clusters on content features, and there are none. Pass item_group=.")
    sample = comm.stack(data.matrix[first_rows[comm.draw(len(first_rows), _SAMPLE)]][:, columns])
    space = _Space(sample, columns, data)
    points = space.place(sample)
    distinct = len(np.unique(points @ np.random.default_rng(0).normal(size=points.shape[1])))
    if distinct < n_groups:
        raise InputError(
            f"TDRO cannot form {n_groups} groups: the training data has only {distinct} items "
            f"with distinct content features. Set n_groups to {distinct} or fewer."
        )
    # Exact ties between distances would be settled by how this processor rounds.
    points += 1e-6 * np.random.default_rng(0).random(points.shape)
    # One thread: k-means would otherwise add in an order that varies from run to run.
    with threadpool_limits(1, "openmp"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # An empty group is harmless.
        kmeans = KMeans(n_groups, n_init=3, tol=1e-3, random_state=seed % 2**32).fit(points)
        blocks = np.array_split(first_rows, 1 + len(first_rows) // _BLOCK)
        found = np.concatenate(
            [kmeans.predict(space.place(data.matrix[rows][:, columns])) for rows in blocks]
        )
    of_row = found if data.item is None else found[data.item]
    return _counted(data, of_row, [space.describe(c) for c in kmeans.cluster_centers_], comm)


def periods(data: TrainingSet, n_periods: int, comm: Communicator) -> Ints:
    """Each row's period, of about equal size. Rows of one moment share a period."""
    if data.time is None:
        return np.zeros(len(data), np.int64)
    times = np.sort(comm.stack(data.time[comm.draw(len(data), 1_000_000)]))
    edges = times[np.arange(1, n_periods) * len(times) // n_periods]
    return np.searchsorted(edges, data.time, side="right")


class _Space:
    """Features on a common scale: categories as indicators, missing values at the mean."""

    def __init__(self, sample: np.ndarray, columns: list[int], data: TrainingSet) -> None:
        names, categories = data.schema.names, data.schema.categories
        self._numeric = [i for i, column in enumerate(columns) if column not in categories]
        self._words = [
            (f"low {names[columns[i]]}", f"high {names[columns[i]]}") for i in self._numeric
        ]
        self._levels: list[tuple[int, float]] = []
        for i, column in enumerate(columns):
            if column in categories:
                codes, counts = np.unique(sample[:, i], return_counts=True)
                codes = codes[np.argsort(-counts, kind="stable")[:_LEVELS_PER_CATEGORY]]
                for code in codes[(codes >= 0) & (codes < len(categories[column]))]:
                    label = categories[column][int(code)]
                    self._levels.append((i, code))
                    self._words.append((f"{names[column]} not {label}", f"{names[column]} {label}"))
        raw = self._spread(sample).astype(float)
        raw[~np.isfinite(raw)] = np.nan
        raw[:, np.isnan(raw).all(axis=0)] = 0
        low, high = np.nanquantile(raw, [0.01, 0.99], axis=0)
        trimmed = np.where(low < high, raw.clip(low, high), raw)
        self._mean, deviation = np.nanmean(trimmed, axis=0), np.nanstd(trimmed, axis=0)
        self._deviation = np.where(deviation > 0, deviation, np.inf)

    def place(self, block: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            scores = (self._spread(block) - self._mean) / self._deviation
        scores[np.isnan(scores)] = 0
        return scores.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=scores)

    def describe(self, centre: np.ndarray) -> str:
        telling = [i for i in np.argsort(-np.abs(centre))[:3] if abs(centre[i]) > 0.2]
        return ", ".join(self._words[i][int(centre[i] > 0)] for i in telling) or "near the average"

    def _spread(self, block: np.ndarray) -> np.ndarray:
        if len(self._numeric) == block.shape[1]:
            return block
        indicators = [block[:, i] == code for i, code in self._levels]
        return np.column_stack([block[:, self._numeric], *indicators])


def _first_rows(data: TrainingSet) -> Ints:
    return np.arange(len(data)) if data.item is None else np.unique(data.item, return_index=True)[1]


def _item_columns(data: TrainingSet, first_rows: Ints, comm: Communicator) -> list[int]:
    """The content features that belong to the item, or all of them if none does."""
    columns = data.content_columns
    if data.item is None:
        return columns
    repeats = np.flatnonzero(first_rows[data.item] != np.arange(len(data)))
    repeats = repeats[comm.draw(len(repeats), _SAMPLE)]
    later, first = data.matrix[repeats], data.matrix[first_rows[data.item[repeats]]]
    changes = comm.total(((later != first) & ~(np.isnan(later) & np.isnan(first))).sum(axis=0))
    tolerated = _CHANGE_TOLERATED * comm.total(len(repeats))
    return [column for column in columns if changes[column] <= tolerated] or columns


def _counted(
    data: TrainingSet, of_row: Ints, descriptions: list[str], comm: Communicator
) -> Groups:
    count = len(descriptions)
    of_item = comm.stack(of_row[_first_rows(data)])
    if data.item_ids is not None:
        of_item = of_item[~pd.Index(comm.stack(data.item_ids)).duplicated()]
    table = {
        "group": np.arange(count),
        "items": np.bincount(of_item, minlength=count),
        "rows": comm.total(np.bincount(of_row, minlength=count)),
        "description": descriptions,
    }
    return Groups(of_row, pd.DataFrame(table))
