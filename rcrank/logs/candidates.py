"""Retrieve a short list for each user: the top of each signal, with cold items on their own."""

import numpy as np

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.logs.log import chance
from rcrank.logs.signals.products import Matrix, matrix, row_of_entries, top_of_product
from rcrank.logs.signals.signals import Tastes
from rcrank.logs.snapshot import Snapshot

# How many items each source gives to a list of which the top 20 will be shown.
SOURCES = {
    "collaborative": 70,
    "recent": 20,
    "similar": 20,
    "popular": 30,
    "cold, similar": 45,
    "cold, promising": 20,
    "cold, newest": 10,
}
USUAL_K = 20


class Retriever:
    """Candidates from the items under the mask `pool`."""

    def __init__(self, snapshot: Snapshot, pool: Mask) -> None:
        self.snapshot = snapshot
        self._pool, self._warm = pool, pool & (snapshot.counts > 0)
        cold, history = pool & ~self._warm, snapshot.history
        by_chance = np.argsort(snapshot.log.item_chance(0))

        def ranked(members: Mask, values: Floats) -> Ints:
            items = by_chance[members[by_chance]]
            return items[np.argsort(-values[items], kind="stable")]

        promise = sum(snapshot.expected_popularity.values(), np.zeros(len(pool)))
        self._orders = {
            "popular": ranked(self._warm, snapshot.popularity),
            "cold, promising": ranked(cold, promise),
            "cold, newest": ranked(cold & np.isfinite(history.listed), history.listed),
        }

    def lists(self, tastes: Tastes, skipped: Matrix, k: int = USUAL_K) -> Matrix:
        """A row of items for each user, enough to show the top `k`, and none of them `skipped`.

        An entry is under 1 where only an item's history brought it into the list.
        """
        signals, threads = self.snapshot.signals, self.snapshot.threads
        sizes = {source: size * max(k, USUAL_K) // USUAL_K for source, size in SOURCES.items()}

        def first(source: str) -> Matrix:
            return self._first(self._orders[source], sizes[source], skipped)

        def top(source: str, rows: Matrix, links: Matrix, members: Mask) -> Matrix:
            return top_of_product(rows, links, sizes[source], members, skipped, threads)

        by_history = [
            top("collaborative", tastes.profile, signals.identity, self._warm),
            first("popular"),
        ]
        if "next" in signals.links:
            by_history.append(top("recent", tastes.recent, signals.links["next"], self._warm))
        by_content = [first("cold, promising"), first("cold, newest")]
        if signals.spreads:
            for source, links in zip(("similar", "cold, similar"), signals.blends, strict=True):
                by_content.append(top(source, tastes.profile, links, self._pool))
        found = by_history + by_content
        kinds = np.array([0.1] * len(by_history) + [1] * len(by_content), np.float32)
        marks = np.repeat(kinds, [one.nnz for one in found])
        users = np.concatenate([row_of_entries(one) for one in found], dtype=np.int32)
        items = np.concatenate([one.indices for one in found])
        return Matrix((marks, (users, items)), skipped.shape)

    def sampled(self, users: Ints, count: int, skipped: Matrix, seed: int) -> Matrix:
        """Up to `count` items for each user, drawn evenly from the pool."""
        items, width = np.flatnonzero(self._pool), len(self._pool)
        keys = (self.snapshot.log.user_chance(seed)[users] * 2**40).astype(np.int64)
        places = chance(keys[:, None] << 16 | np.arange(count), seed) * len(items)
        starts = count * np.arange(len(users) + 1)
        drawn = matrix(np.ones(places.size), items[places.astype(int)].ravel(), starts, width)
        return top_of_product(drawn, self.snapshot.signals.identity, count, skipped=skipped)

    def _first(self, items: Ints, size: int, skipped: Matrix) -> Matrix:
        """The first items of an order that is the same for everyone."""
        users, items = skipped.shape[0], items[: size + np.diff(skipped.indptr).max(initial=0)]
        order = matrix(
            np.arange(len(items), 0, -1), items, np.array([0, len(items)]), len(self._pool)
        )
        everyone = matrix(np.ones(users), np.zeros(users), np.arange(users + 1), 1)
        return top_of_product(everyone, order, size, self._pool, skipped)
