"""What a set of earlier events says about any user and item: the signals."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rcrank.data.ranking_data import Ints
from rcrank.logs.sequences import latest
from rcrank.logs.signals.collaborative import (
    ease_links,
    neighbour_links,
    sequence_links,
    spread_rows,
)
from rcrank.logs.signals.products import (
    Matrix,
    entries,
    product_at,
    scaled,
    top_of_product,
    unit_rows,
)
from rcrank.logs.signals.regression import content_neighbours, ridge_weights
from rcrank.logs.signals.views import View, unit_view

Columns = dict[str, np.ndarray]

# Signals read a user's latest items. The cap also bounds what one bot can cost.
MEMORY = 300
RIDGE = 4.0
_RECENT, _RECENT_DECAY = 20, 0.7
_PROFILE, _SECOND_HOP, _OWN_WEIGHT = 200, 50, 0.3
_MOST_REFERENCE_ITEMS, _AUDIENCE = 20_000, 2000


@dataclass(frozen=True)
class SignalSettings:
    """What held-out events choose. `ridges` and `weights` have an entry for each content view."""

    ease_ridge: float = 20.0
    neighbour_weight: float = 0.3
    ridges: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)


class Tastes(NamedTuple):
    """Some users' own items, all alike and by recency, and their best collaborative scores."""

    own: Matrix
    recent: Matrix
    profile: Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Signals:
    """Sparse links from the items that a user has to the items that are scored.

    Attributes
    ----------
    links : `ease`, `neighbours` and, where events have an order, `next` come from the events.
        `VIEW_ridge` and `VIEW_nearest` come from content, and reach cold items too.
    counts : the users of each item.
    audience : the profiles of some users, which tell how high an item's scores usually are.
    spreads : for each view, the root mean square of each item's scores over that audience.
    """

    settings: SignalSettings
    links: dict[str, Matrix]
    counts: np.ndarray
    audience: Matrix
    spreads: Columns = field(default_factory=dict)
    threads: int = 1

    @classmethod
    def of_events(
        cls, sequences: Matrix, ordered: bool, settings: SignalSettings, threads: int = 1
    ) -> Signals:
        """The collaborative part. `sequences` has a row of items for each user, oldest first."""
        chosen = chosen_items(sequences)
        links = {
            "ease": ease_links(chosen, settings.ease_ridge, threads),
            "neighbours": neighbour_links(chosen, threads),
        }
        if ordered:
            links["next"] = sequence_links(latest(sequences, MEMORY), threads)
        signals = cls(settings, links, chosen.sum(axis=0), chosen[:0], threads=threads)
        return signals.with_audience(sequences)

    def with_audience(self, sequences: Matrix) -> Signals:
        users = np.flatnonzero(np.diff(sequences.indptr))
        some = sequences[users[:: 1 + len(users) // _AUDIENCE]]
        return replace(self, audience=self.tastes(some).profile)

    def with_content(self, views: Mapping[str, View], items: Ints | None = None) -> Signals:
        """With content links to these items added; by default to all. `views` may have grown."""
        signals = self.widened(max((view.shape[0] for view in views.values()), default=0))
        items = np.arange(len(signals.counts)) if items is None else items
        for name, raw in views.items():
            view, near = signals.neighbours(name, raw, items)
            (weights,) = ridge_weights(
                view, near, [self.settings.ridges.get(name, RIDGE)], self.threads
            )
            signals = signals.with_view(name, items, near, weights)
        return signals

    def neighbours(self, name: str, raw: View, items: Ints) -> tuple[View, Matrix]:
        """A view as the warm items scale it, and the nearest of them to each of `items`."""
        warm = min(_MOST_REFERENCE_ITEMS, np.count_nonzero(self.counts))
        reference = np.argsort(-self.counts, kind="stable")[: max(warm, 1)]
        view = unit_view(name, raw, reference)
        return view, content_neighbours(view, items, reference, self.threads)

    def with_view(self, name: str, items: Ints, near: Matrix, weights: Matrix) -> Signals:
        links, width = dict(self.links), len(self.counts)
        for key, rows in {f"{name}_ridge": weights, f"{name}_nearest": near}.items():
            added = spread_rows(rows, items, width).T.tocsr()
            links[key] = links[key] + added if key in links else added
        spread = self.spreads.get(name, np.zeros(width, np.float32)).copy()
        lengths = product_at(weights, self.audience.T.tocsr(), weights[:, :0], self.threads)[1]
        spread[items] = lengths / np.sqrt(max(self.audience.shape[0], 1))
        return replace(self, links=links, spreads=self.spreads | {name: spread})

    def widened(self, width: int) -> Signals:
        """With room for new items at the end, which have no links yet."""
        if (more := width - len(self.counts)) <= 0:
            return self

        def grown(rows: Matrix, height: int) -> Matrix:
            starts = np.pad(rows.indptr, (0, height - rows.shape[0]), mode="edge")
            return Matrix((rows.data, rows.indices, starts), (height, width))

        return replace(
            self,
            links={name: grown(links, width) for name, links in self.links.items()},
            counts=np.pad(self.counts, (0, more)),
            audience=grown(self.audience, self.audience.shape[0]),
            spreads={name: np.pad(one, (0, more)) for name, one in self.spreads.items()},
        )

    def tastes(self, sequences: Matrix) -> Tastes:
        own, recent = chosen_items(sequences), latest(sequences, _RECENT, _RECENT_DECAY)
        ease, neighbours = (
            unit_rows(top_of_product(own, self.links[name], _PROFILE, threads=self.threads))
            for name in ("ease", "neighbours")
        )
        share = self.settings.neighbour_weight
        profile = (1 - share) * ease + share * neighbours + _OWN_WEIGHT * unit_rows(own)
        return Tastes(own, recent, unit_rows(profile))

    def columns(self, tastes: Tastes, lists: Matrix) -> tuple[Columns, Columns]:
        """The content features and the exposure features of each entry of `lists`."""
        sizes, own, warm = np.diff(lists.indptr), tastes.own, self.counts > 0

        def score(rows: Matrix, links: Matrix, largest: bool = False) -> tuple[np.ndarray, ...]:
            """As it is, and over the length of that user's scores for all warm items."""
            values, lengths = product_at(rows, links, lists, self.threads, largest, warm)
            lengths = np.repeat(np.maximum(lengths, 1e-12), sizes)
            return values, values / lengths, lengths

        content, exposure = {}, {}
        blended, blended_length = np.zeros((2, lists.nnz), np.float32)
        for name in ("ease", "neighbours"):
            exposure[f"{name}_score"], exposure[f"{name}_share"], _ = score(own, self.links[name])
        exposure["neighbours_largest"] = score(own, self.links["neighbours"], largest=True)[0]
        strongest = top_of_product(tastes.profile, self.identity, _SECOND_HOP, threads=self.threads)
        exposure["second_hop_share"] = score(strongest, self.links["neighbours"])[1]
        if "next" in self.links:
            exposure["recent_score"] = score(tastes.recent, self.links["neighbours"])[0]
            exposure["next_score"] = score(tastes.recent, self.links["next"])[0]
        for name, spread in self.spreads.items():
            ridge, nearest = self.links[f"{name}_ridge"], self.links[f"{name}_nearest"]
            predicted, content[f"{name}_share"], length = score(tastes.profile, ridge)
            usual, weight = self._usual[name][lists.indices], self.settings.weights.get(name, 1.0)
            content[f"{name}_lift"] = predicted / usual
            blended += weight * predicted / np.sqrt(usual)
            blended_length += weight * length
            content[f"{name}_own"] = score(own, ridge)[1]
            content[f"{name}_nearest"] = score(own, nearest, largest=True)[0]
            if "next" in self.links:
                content[f"{name}_recent"] = score(tastes.recent, ridge)[0]
            content[f"{name}_spread"] = spread[lists.indices]
        if self.spreads:
            content["content_score"], content["content_share"] = blended, blended / blended_length
        return content, exposure

    def expected(self, values: np.ndarray) -> Columns:
        """For each view and item, the mean of `values` over its neighbours, by squared cosine."""
        means = {}
        for name in self.spreads:
            weights = self.links[f"{name}_nearest"].power(2)
            means[name] = values @ weights / np.maximum(weights.sum(axis=0), 1e-12)
        return means

    @cached_property
    def blends(self) -> tuple[Matrix, Matrix]:
        """All views' links together: those to warm items, and those to cold ones."""
        parts = [self.settings.weights.get(name, 1.0) * self.damped(name) for name in self.spreads]
        blend = sum(parts[1:], parts[0])
        to_warm = self.counts[blend.indices] > 0
        return entries(blend, to_warm), entries(blend, ~to_warm)

    def damped(self, name: str) -> Matrix:
        """A view's links, in which an item that scores high for everyone counts for less."""
        return scaled(self.links[f"{name}_ridge"], by_column=self._usual[name] ** -0.5)

    @cached_property
    def identity(self) -> Matrix:
        return sparse.eye_array(len(self.counts), dtype=np.float32, format="csr")

    @cached_property
    def _usual(self) -> Columns:
        """Each spread over that of a typical warm item, and never near 0."""
        warm = self.counts > 0
        return {
            name: 0.2 + spread / max(spread[warm].sum() / max(warm.sum(), 1), 1e-12)
            for name, spread in self.spreads.items()
        }


def chosen_items(sequences: Matrix) -> Matrix:
    return distinct(latest(sequences, MEMORY))


def distinct(sequences: Matrix) -> Matrix:
    """1 for each item that a user has, however often."""
    rows = sequences.copy()
    rows.sum_duplicates()
    rows.data[:] = 1
    return rows
