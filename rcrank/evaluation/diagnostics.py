"""Who gets the top places, and whether they deserve them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.cold import ColdRule
from rcrank.data.propensity import inverse_propensity
from rcrank.data.queries import Queries, factorize, group_queries, labels
from rcrank.data.ranking_data import Floats, Ints, Mask, RankingData
from rcrank.errors import check_number
from rcrank.evaluation.fitted import features_of, fitted
from rcrank.evaluation.lists import Lists
from rcrank.evaluation.views import find_cold

HISTORY_LEVELS = ("none", "little", "some", "much")
_NEARLY_ALL = 0.95
# How much more often a suspect leaves its cold value on warm rows than on cold ones.
_CONTRAST = 10
_SAMPLE = 50_000


class Diagnostics(NamedTuple):
    """Plain tables. Those that the data cannot give (no item ids, no exposure) have no rows."""

    cold_share: pd.DataFrame
    concentration: pd.DataFrame
    by_history: pd.DataFrame
    suspected_exposure: pd.DataFrame


def diagnose(ranker: Any, data: RankingData, k: int = 10) -> Diagnostics:
    """Exposure diagnostics of a ranker's top `k`. Tied rows share the places they contest."""
    check_number("k", k, 1, whole=True)
    own = fitted(ranker)
    model = own.model
    matrix = features_of(data, model)
    y, queries = labels(data.y, len(data)), group_queries(data.qid, len(data))
    weights = inverse_propensity(
        data.position, data.propensity, decay=own.position_decay, clip=own.propensity_clip
    )
    cold = find_cold(model, matrix, data, own.training_items).rows
    scores = model.score(matrix, threads=own.threads)
    shown = top_k_chance(scores, queries, k)
    relevant = (y > 0) * (1.0 if weights is None else weights)
    items = None if data.item is None else factorize("item", data.item, len(data))[0]

    among = {"all rows": np.ones(len(y)), "relevant rows": relevant, f"top {k}": shown}
    cold_share = [(name, _share(mass, cold)) for name, mass in among.items()]

    concentration = []
    if items is not None:
        rankings = {"model": scores, "by label": y, "random": np.zeros(len(y))}
        for name, ranking in rankings.items():
            concentration.append((name, *_spread(top_k_chance(ranking, queries, k), items)))

    by_history = []
    levels = _history_levels(matrix, model.no_history) if model.no_history.features else y[:0]
    for level in np.unique(levels):
        rows = levels == level
        within = Lists(y, queries, [f"ndcg@{k}"], keep=rows, weights=weights).measure(scores)
        shares = _share(relevant, rows), _share(shown, rows), _share(relevant * rows, shown)
        by_history.append((HISTORY_LEVELS[level], rows.sum(), *shares, pd.Series(within[0]).mean()))

    quality = ["share_of_relevant", f"share_of_top_{k}", f"relevant_in_top_{k}", f"ndcg@{k}"]
    declared = model.no_history.features + model.cold.features
    return Diagnostics(
        pd.DataFrame(cold_share, columns=["among", "cold_share"]),
        pd.DataFrame(concentration, columns=["ranking", "gini", "coverage"]),
        pd.DataFrame(by_history, columns=["history", "rows", *quality]),
        suspected_exposure(matrix, cold, model.schema.names, declared, items),
    )


def suspected_exposure(
    matrix: np.ndarray,
    cold: Mask,
    names: Sequence[str],
    declared: Sequence[int] = (),
    items: Ints | None = None,
) -> pd.DataFrame:
    """Undeclared features that take one value on nearly all cold rows, and vary elsewhere.

    The table has the feature, that value, and the share of cold and of warm rows that hold it.
    Given `items`, an item counts once, or one new item on many rows would look like a pattern.
    """
    rng, samples = np.random.default_rng(0), []
    for side in (cold, ~cold):
        rows = rng.permutation(np.flatnonzero(side))
        samples.append(
            (rows if items is None else rows[~pd.Index(items[rows]).duplicated()])[:_SAMPLE]
        )
    found = []
    for feature, name in enumerate(names if all(map(len, samples)) else ()):
        on_cold, on_warm = (matrix[rows, feature, None] for rows in samples)
        # A value that most rows hold is also their median.
        value = float(np.sort(on_cold[:, 0])[len(on_cold) // 2])
        held_cold, held_warm = (
            ColdRule((0,), (value,)).holds(c).mean() for c in (on_cold, on_warm)
        )
        stands_out = 1 - held_warm >= _CONTRAST * (1 - held_cold + 1 / len(on_cold))
        if held_cold >= _NEARLY_ALL and stands_out and feature not in declared:
            found.append((name, value, held_cold, held_warm))
    table = pd.DataFrame(found, columns=["feature", "value", "on_cold_rows", "on_warm_rows"])
    return table.sort_values("on_warm_rows", ignore_index=True)


def top_k_chance(scores: Floats, queries: Queries, k: int) -> Floats:
    """Each row's chance of a place in its query's top `k`, if ties are broken at random."""
    grouped = pd.Series(scores).groupby(queries.codes)
    first, last = (grouped.rank(method, ascending=False).to_numpy() for method in ("min", "max"))
    return ((k + 1 - first) / (last + 1 - first)).clip(0, 1)


def gini(amounts: np.ndarray) -> float:
    """0 when all amounts are equal, and near 1 when one holds everything."""
    count = len(amounts)
    return float(np.sort(amounts) @ np.arange(1 - count, count, 2) / (count * amounts.sum()))


def _spread(shown: Floats, items: Ints) -> tuple[float, float]:
    """The Gini of top places over the candidate items, and the share of them that get one."""
    never = np.ones(items.max() + 1)
    np.multiply.at(never, items, 1 - shown)
    return gini(np.bincount(items, shown)), float(1 - never.mean())


def _share(mass: np.ndarray, part: np.ndarray) -> float:
    return float(mass @ part / mass.sum()) if mass.any() else np.nan


def _history_levels(matrix: np.ndarray, no_history: ColdRule) -> Ints:
    """0 for no history; 1 to 3 for thirds of the other rows, by how far they are from none."""
    some = ~no_history.holds(matrix)
    distance = matrix[:, no_history.features][some] - np.nan_to_num(no_history.values)
    amount = pd.DataFrame(np.abs(distance)).rank(na_option="top").mean(axis=1)
    levels = np.zeros(len(matrix), np.int64)
    levels[some] = 1 + 3 * (amount.rank() - 1) // max(len(amount), 1)
    return levels
