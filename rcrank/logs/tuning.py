"""Choose the signals' settings by how well each alone ranks held-out events."""

from dataclasses import replace

import numpy as np

from rcrank.data.ranking_data import Floats, Mask
from rcrank.logs.folds import VALID, Fold, evaluation_fold
from rcrank.logs.history import History
from rcrank.logs.log import Log
from rcrank.logs.sequences import latest
from rcrank.logs.signals.collaborative import ease_links, neighbour_links
from rcrank.logs.signals.products import Matrix, matrix, row_of_entries, top_of_product
from rcrank.logs.signals.regression import ridge_weights
from rcrank.logs.signals.signals import RIDGE, Signals, chosen_items, distinct
from rcrank.logs.snapshot import Snapshot

_OTHER_EASE_RIDGE = 100.0
_NEIGHBOUR_WEIGHTS = (0.3, 0.1, 0.7)
_CONTENT_RIDGES = (RIDGE, 1.5, 12.0)
_USERS, _K = 3000, 20
_EVIDENCE = 2.0  # Standard errors.


class _HeldOut:
    """Some users who have both a history and a positive in the fold."""

    def __init__(self, snapshot: Snapshot, fold: Fold) -> None:
        history, log = snapshot.history, snapshot.log
        labels = distinct(log.user_items(fold.labels & (log.label > 0)))
        users = np.flatnonzero(np.diff(labels.indptr) * np.diff(snapshot.sequences.indptr))
        users = users[np.argsort(log.user_chance(0)[users])[:_USERS]]
        self.sequences, self._labels = snapshot.sequences[users], labels[users]
        self._skipped, self._threads = log.user_items(fold.earlier)[users], history.threads

    def gains(self, rows: Matrix, links: Matrix, members: Mask) -> Floats:
        """Each user's DCG in the top 20 of `rows @ links`."""
        top = top_of_product(rows, links, _K, members, self._skipped, self._threads)
        user = row_of_entries(top)
        order = np.lexsort((-top.data, user))
        hits = self._labels[user, top.indices[order]] if top.nnz else np.zeros(0)
        discounts = np.log2(2 + np.arange(top.nnz) - top.indptr[user])
        return np.bincount(user, hits / discounts, rows.shape[0]).astype(float)


def drop_idle_order(history: History) -> list[str]:
    """Forget the log's order unless its latest events foretell validation better than its first.

    An order that is really a sort by item teaches the trees patterns that the future lacks.
    """
    log = history.log
    if log.clock != "order":
        return []
    fold = evaluation_fold(history, VALID)
    snapshot = Snapshot(history, fold.past, fold.now)
    held_out = _HeldOut(snapshot, fold)
    links, rows = (
        neighbour_links(chosen_items(snapshot.sequences), history.threads),
        held_out.sequences,
    )
    backwards = matrix(rows.data, rows.indices[::-1], rows.nnz - rows.indptr[::-1], rows.shape[1])
    ends = latest(rows, 2), latest(backwards, 2)[::-1]
    last, first = (held_out.gains(end, links, fold.pool) for end in ends)
    if (last - first).sum() > _EVIDENCE * np.linalg.norm(last - first):
        return []
    history.log = Log(log.frame().drop(columns="order"), log.items)
    return [
        "The order is not used: users' last events foretell validation no better than their first."
    ]


def tune_signals(history: History, fold: Fold) -> Snapshot:
    """The fold's snapshot with the best settings, which the history then keeps."""
    snapshot, log, threads = Snapshot(history, fold.past, fold.now), history.log, history.threads
    assert history.recipe.signals is not None
    held_out, warm = _HeldOut(snapshot, fold), snapshot.counts > 0
    sequences = held_out.sequences

    def quality(rows: Matrix, links: Matrix, members: Mask) -> float:
        return held_out.gains(rows, links, members).sum()

    first = Signals.of_events(snapshot.sequences, bool(log.clock), history.recipe.signals, threads)
    stiffer = ease_links(chosen_items(snapshot.sequences), _OTHER_EASE_RIDGE, threads)
    options = [
        replace(
            first,
            links=first.links | {"ease": links},
            settings=replace(first.settings, ease_ridge=ridge, neighbour_weight=weight),
        )
        for ridge, links in (
            (first.settings.ease_ridge, first.links["ease"]),
            (_OTHER_EASE_RIDGE, stiffer),
        )
        for weight in _NEIGHBOUR_WEIGHTS
    ]
    signals = max(options, key=lambda o: quality(o.tastes(sequences).profile, o.identity, warm))
    signals = signals.with_audience(snapshot.sequences)

    # Content scores a warm item as if it were new, so every item can judge it.
    profile, items = signals.tastes(sequences).profile, np.arange(len(log.items))
    ridges, qualities = {}, {}
    for name, raw in history.views.items():
        view, near = signals.neighbours(name, raw, items)
        tried = [
            signals.with_view(name, items, near, weights)
            for weights in ridge_weights(view, near, _CONTENT_RIDGES, threads)
        ]
        found = [quality(profile, one.damped(name), fold.pool) for one in tried]
        best = int(np.argmax(found))
        signals, ridges[name], qualities[name] = tried[best], _CONTENT_RIDGES[best], found[best]
    # A view that ranks clearly worse than the best one gets little say.
    most = max(qualities.values(), default=0)
    weights = {name: float(one / most) ** 4 if most else 1.0 for name, one in qualities.items()}
    settings = replace(signals.settings, ridges=ridges, weights=weights)
    history.decide(signals=settings)
    return Snapshot(history, fold.past, fold.now, replace(signals, settings=settings))
