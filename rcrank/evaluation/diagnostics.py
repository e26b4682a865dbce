"""Who gets the top places, and whether they deserve them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.cold import ColdRule
from rcrank.data.queries import Queries, factorize
from rcrank.data.ranking_data import Floats, Ints, Mask, RankingData
from rcrank.errors import check_number
from rcrank.evaluation.any_model import AnyModel
from rcrank.evaluation.lists import Lists
from rcrank.evaluation.predictors import features
from rcrank.evaluation.scored import ColdWhen, Columns, Exposure, Scored
from rcrank.evaluation.views import Evaluator
from rcrank.kernels import kernel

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


def diagnose(
    ranker: AnyModel,
    data: RankingData,
    k: int = 10,
    *,
    exposure: Columns | None = None,
    cold_when: ColdWhen | None = None,
) -> Diagnostics:
    """Show who gets a model's top places. Tied rows share the places that they contest.

    Parameters
    ----------
    ranker, data, exposure, cold_when
        As in `evaluate`.
    k : int
        How many places of each list count as the top.

    Returns
    -------
    Diagnostics
        Four tables: the share of cold rows, how the top places spread over items, quality by the
        amount of history, and features that look like exposure but were not declared.

    Examples
    --------
    >>> X = pd.DataFrame({"clicks": [0, 50, 0, 9]})
    >>> data = RankingData(X, y=np.array([1.0, 1, 0, 0]), qid=np.zeros(4))
    >>> diagnose("clicks", data, k=2, exposure=["clicks"]).cold_share
               among  cold_share
    0       all rows         0.5
    1  relevant rows         0.5
    2          top 2         0.0
    """
    return diagnose_scored(Scored(ranker, data, exposure=exposure, cold_when=cold_when), k)


def diagnose_scored(scored: Scored, k: int) -> Diagnostics:
    """The tables of `diagnose`."""
    check_number("k", k, 1, whole=True)
    data, scores, cold = scored.data, scored.scores[0], scored.cold.rows
    evaluator = scored.evaluator((), ())
    y, queries, weights = evaluator.y, evaluator.queries, evaluator.weights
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

    X = features(data).select_dtypes(["number", "bool"]).rename(columns=str)
    others = X.drop(columns=[*scored.erased, *scored.cold.columns], errors="ignore")
    return Diagnostics(
        pd.DataFrame(cold_share, columns=["among", "cold_share"]),
        pd.DataFrame(concentration, columns=["ranking", "gini", "coverage"]),
        by_group("history", history_groups(scored.exposure), evaluator, scores, k),
        suspected_exposure(others, cold, items),
    )


def by_group(
    name: str, groups: Mapping[str, Mask], evaluator: Evaluator, scores: Floats, k: int
) -> pd.DataFrame:
    """Each group's share of the relevant rows and of the top `k`, and its quality."""
    y, queries, weights = evaluator.y, evaluator.queries, evaluator.weights
    shown = top_k_chance(scores, queries, k)
    relevant = (y > 0) * (1.0 if weights is None else weights)
    lines = []
    for label, rows in groups.items():
        within = Lists(y, queries, [f"ndcg@{k}"], keep=rows, weights=weights).measure(scores)
        shares = _share(relevant, rows), _share(shown, rows), _share(relevant * rows, shown)
        lines.append((label, rows.sum(), *shares, pd.Series(within[0]).mean()))
    quality = ["share_of_relevant", f"share_of_top_{k}", f"relevant_in_top_{k}", f"ndcg@{k}"]
    return pd.DataFrame(lines, columns=[name, "rows", *quality])


def history_groups(exposure: Exposure) -> dict[str, Mask]:
    """The rows with no history, and thirds of the others by how far they are from none."""
    matrix, rule = exposure.matrix, exposure.no_history
    if not rule.features:
        return {}
    some = ~rule.holds(matrix)
    distance = matrix[:, rule.features][some] - np.nan_to_num(rule.values)
    amount = pd.DataFrame(np.abs(distance)).rank(na_option="top").mean(axis=1)
    levels = np.zeros(len(matrix), np.int64)
    levels[some] = 1 + 3 * (amount.rank() - 1) // max(len(amount), 1)
    return {HISTORY_LEVELS[level]: levels == level for level in np.unique(levels)}


def suspected_exposure(X: pd.DataFrame, cold: Mask, items: Ints | None = None) -> pd.DataFrame:
    """Features of `X` that take one value on nearly all cold rows, and vary elsewhere.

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
    for name, column in X.items() if all(map(len, samples)) else ():
        on_cold, on_warm = (
            column.iloc[rows].to_numpy(float, na_value=np.nan)[:, None] for rows in samples
        )
        # A value that most rows hold is also their median.
        value = float(np.sort(on_cold[:, 0])[len(on_cold) // 2])
        held_cold, held_warm = (
            ColdRule((0,), (value,)).holds(c).mean() for c in (on_cold, on_warm)
        )
        stands_out = 1 - held_warm >= _CONTRAST * (1 - held_cold + 1 / len(on_cold))
        if held_cold >= _NEARLY_ALL and stands_out:
            found.append((name, value, held_cold, held_warm))
    table = pd.DataFrame(found, columns=["feature", "value", "on_cold_rows", "on_warm_rows"])
    return table.sort_values("on_warm_rows", ignore_index=True)


def top_k_chance(scores: Floats, queries: Queries, k: int) -> Floats:
    """Each row's chance of a place in its query's top `k`, if ties are broken at random."""
    chance = np.empty(len(scores))
    chance[queries.order] = _top_k_chance(scores[queries.order].astype(float), queries.starts, k)
    return chance


@kernel
def _top_k_chance(scores: Floats, starts: Ints, k: int) -> Floats:
    chance = np.ones(len(scores))
    for query in range(len(starts) - 1):
        own = scores[starts[query] : starts[query + 1]]
        if len(own) > k:
            last = np.sort(own)[-k]
            share = (k - np.sum(own > last)) / np.sum(own == last)
            for place, score in enumerate(own):
                chance[starts[query] + place] = share if score == last else 1.0 * (score > last)
    return chance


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
