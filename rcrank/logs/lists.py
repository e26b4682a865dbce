"""Turn folds into the lists that a ranker is trained and measured on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Ints, Mask, RankingData
from rcrank.logs.candidates import Retriever
from rcrank.logs.folds import MOST_FOLDS, WINDOWS, Fold, training_folds
from rcrank.logs.history import History
from rcrank.logs.signals.products import Matrix, product_at, row_of_entries
from rcrank.logs.signals.signals import distinct
from rcrank.logs.snapshot import Snapshot
from rcrank.logs.tuning import tune_signals
from rcrank.progress import Advance

USERS_AT_ONCE = 2048
MAX_QUERIES = 10_000


class Lists(NamedTuple):
    """Retrieved lists that hold a positive.

    `relevant` is, for each row, how many positives its user has, retrieved or not. `reach` counts
    positives by ("warm" or "cold", whether retrieval reached them).
    """

    data: RankingData
    relevant: Floats
    reach: Counter[tuple[str, bool]]

    @classmethod
    def joined(cls, parts: Sequence[Lists]) -> Lists:
        each = [part.data for part in parts]
        fields: dict[str, Any] = {
            name: np.concatenate([getattr(data, name) for data in each])
            for name in ("y", "item", "user", "time", "content_rows")
            if getattr(each[0], name) is not None
        }
        offsets = np.cumsum([0, *(data.qid.max(initial=-1) + 1 for data in each)])
        qid = np.concatenate([data.qid + start for data, start in zip(each, offsets, strict=False)])
        X = pd.concat([data.X for data in each], ignore_index=True)
        relevant = np.concatenate([part.relevant for part in parts])
        data = RankingData(X, qid=qid, exposure=each[0].exposure, **fields)
        return cls(data, relevant, sum((part.reach for part in parts), Counter()))

    @property
    def queries(self) -> int:
        return len(pd.unique(self.data.qid))

    def describe(self) -> str:
        data = self.data
        cold = (data.X["item_events"] == 0).sum() / max(len(data), 1)
        reached = [
            f"{self.reach[kind, True] / total:.0%} of {total:,} {kind} positives"
            for kind in ("warm", "cold")
            if (total := self.reach[kind, True] + self.reach[kind, False])
        ]
        size = f"{self.queries:,} queries, {len(data):,} rows, {cold:.0%} of them cold"
        return f"{size}. Retrieval reached {' and '.join(reached)}." if reached else f"{size}."


def training_lists(
    history: History, holdout: float | None, most: int, negatives: int, seed: int, advance: Advance
) -> Lists | None:
    """Lists from every training fold; None if the log is too small to have one.

    The oldest fold also chooses the signals' settings, so that no later event has a say in them.
    """
    timed, left = history.log.clock == "time", most
    parts: list[Lists] = []
    for number, fold in enumerate(training_folds(history, holdout, seed)):
        snapshot = Snapshot(history, fold.past, fold.now) if number else tune_signals(history, fold)
        quota = -(-most // WINDOWS) if timed else left
        parts.append(fold_lists(snapshot, fold, quota, negatives, seed + number))
        advance(1 / WINDOWS if timed else max(parts[-1].queries / most, 1 / MOST_FOLDS))
        if (left := left - parts[-1].queries) < most / 10 and not timed:
            break
    if not parts:
        return None
    lists = Lists.joined(parts)
    rows = _content_rows(lists.data) if history.views else None
    return lists._replace(data=replace(lists.data, content_rows=rows))


def _content_rows(data: RankingData) -> Mask | None:
    """The rows that stage 1 learns from; None for all, if content retrieved no positive."""
    assert data.content_rows is not None
    cold, positives = data.X["item_events"].to_numpy() == 0, data.content_rows & (data.y > 0)
    if not positives.any():
        return None
    # Held-out items are positives far more often than warm ones, which have better content scores.
    # Seen together, the two would teach that a weak score is a good sign.
    return data.content_rows & cold if cold[positives].mean() > 0.5 else data.content_rows


def fold_lists(snapshot: Snapshot, fold: Fold, most: int, negatives: int, seed: int) -> Lists:
    """A list for each user with a positive in the fold, until there are `most` lists."""
    return Lists.joined(list(_blocks(snapshot, fold, most, negatives, seed)))


def own_items(history: History, fold: Fold) -> Matrix:
    """The items that each user's list leaves out."""
    return history.log.user_items(fold.earlier & (not history.recipe.repeats))


def relevant_items(history: History, fold: Fold) -> Matrix:
    """Each user's highest label for each item that could be listed."""
    log = history.log
    events = np.flatnonzero(fold.labels & (log.label > 0) & (log.user >= 0))
    pairs = pd.Series(log.label[events]).groupby([log.user[events], log.item[events]]).max()
    places = tuple(pairs.index.get_level_values(level).to_numpy(int) for level in (0, 1))
    labels = Matrix((pairs.to_numpy(np.float32), places), (len(log.users) + 1, len(log.items)))
    return labels - labels * distinct(own_items(history, fold))


def _blocks(
    snapshot: Snapshot, fold: Fold, most: int, negatives: int, seed: int
) -> Iterator[Lists]:
    history, log = snapshot.history, snapshot.log
    labels, own = relevant_items(history, fold), own_items(history, fold)
    everyone: Ints = np.flatnonzero(np.diff(labels.indptr))
    everyone = everyone[np.argsort(log.user_chance(seed, 5)[everyone])]
    retriever = Retriever(snapshot, fold.pool)
    for users in np.split(everyone, range(USERS_AT_ONCE, len(everyone), USERS_AT_ONCE)):
        tastes, wanted = snapshot.signals.tastes(snapshot.sequences[users]), labels[users]
        lists = retriever.lists(tastes, own[users])
        if negatives:
            lists = lists + retriever.sampled(users, negatives, own[users], seed)
            lists.sort_indices()
        reached = product_at(lists, history.identity, wanted)[0] > 0
        kinds = np.where(snapshot.counts[wanted.indices] > 0, "warm", "cold")
        reach = Counter(zip(kinds.tolist(), reached.tolist(), strict=True))

        useful = np.bincount(row_of_entries(wanted), reached, len(users)) > 0
        kept = np.flatnonzero(useful & (np.diff(lists.indptr) > 1))[:most]
        users, lists, wanted = users[kept], lists[kept], wanted[kept]
        X, exposure = snapshot.rows(users, lists, type(tastes)(*(one[kept] for one in tastes)))
        query = row_of_entries(lists)
        data = RankingData(
            X,
            product_at(wanted, history.identity, lists)[0].astype(float),
            query,
            item=np.asarray(log.items)[lists.indices],
            user=np.asarray(log.users)[users[query]],
            time=np.full(len(query), fold.end) if log.clock == "time" else None,
            content_rows=lists.data >= 1,
            exposure=exposure,
        )
        yield Lists(data, np.diff(wanted.indptr)[query].astype(float), reach)
        if not (most := most - len(kept)):
            return
