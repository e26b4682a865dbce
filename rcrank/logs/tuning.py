"""Choose the signals' settings by how well each alone ranks held-out events."""

from dataclasses import replace

import numpy as np

from rcrank.data.ranking_data import Mask
from rcrank.logs.folds import Fold
from rcrank.logs.history import History
from rcrank.logs.signals.collaborative import ease_links
from rcrank.logs.signals.products import Matrix, row_of_entries, top_of_product
from rcrank.logs.signals.regression import ridge_weights
from rcrank.logs.signals.signals import RIDGE, Signals, chosen_items, distinct
from rcrank.logs.snapshot import Snapshot

_OTHER_EASE_RIDGE = 100.0
_NEIGHBOUR_WEIGHTS = (0.3, 0.1, 0.7)
_CONTENT_RIDGES = (RIDGE, 1.5, 12.0)
_USERS, _K = 3000, 20


def tune_signals(history: History, fold: Fold) -> Snapshot:
    """The fold's snapshot with the best settings, which the history then keeps."""
    snapshot, log, threads = Snapshot(history, fold.past, fold.now), history.log, history.threads
    assert history.recipe.signals is not None
    labels = distinct(history.user_items(fold.labels & (log.label > 0)))
    users = np.flatnonzero((np.diff(labels.indptr) > 0) & (np.diff(snapshot.sequences.indptr) > 0))
    users = users[np.argsort(log.user_chance(0)[users])[:_USERS]]
    sequences, labels = snapshot.sequences[users], labels[users]
    skipped, warm = history.user_items(fold.earlier)[users], snapshot.counts > 0

    def quality(rows: Matrix, links: Matrix, members: Mask) -> float:
        """The mean DCG of the top 20."""
        top = top_of_product(rows, links, _K, members, skipped, threads)
        user = row_of_entries(top)
        order = np.lexsort((-top.data, user))
        hits = labels[user, top.indices[order]] if top.nnz else np.zeros(0)
        return hits @ (1 / np.log2(2 + np.arange(top.nnz) - top.indptr[user])) / max(len(users), 1)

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
