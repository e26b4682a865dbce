"""Popularity, EASE, implicit's ALS and LightFM. Each returns a function that scores users."""

from functools import cached_property

import numpy as np
import pandas as pd
from protocol import K
from scipy import linalg, sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from rcrank.threads import thread_count

_MOST_EASE_ITEMS = 14_000
_BOOSTS = (-2, -1, -0.5, 0, 0.5, 1)


class Matrices:
    """A benchmark's training events and content, with a row for each user of any part."""

    def __init__(self, benchmark):
        self.benchmark, train = benchmark, benchmark.train
        self.users = pd.Index(pd.concat(benchmark[1:4])["user"].unique())
        self.items = pd.Index(benchmark.items["item"])
        self.X = self.pairs(train.drop_duplicates(["user", "item"]))
        self.counts = self.X.sum(axis=0)

    def pairs(self, events):
        places = self.users.get_indexer(events["user"]), self.items.get_indexer(events["item"])
        places = tuple(place.astype(np.int32) for place in places)
        shape = len(self.users), len(self.items)
        return sparse.csr_array((np.ones(len(events), np.float32), places), shape)

    @cached_property
    def words(self):
        text = self.benchmark.items.select_dtypes(exclude="number").fillna("")
        if not text.shape[1]:
            return None
        return TfidfVectorizer(min_df=2, dtype=np.float32).fit_transform(text.agg(" ".join, axis=1))

    def top(self, score, protocol):
        """The best warm and the best cold items of each user, scored in standard deviations."""
        excluded, frames = self.pairs(protocol.excluded), []
        luck = np.random.default_rng(0).random(len(self.items), np.float32)
        tie_break = 1e-6 * (luck + self.counts) / self.counts.max()
        for users in np.array_split(self.users.get_indexer(protocol.users), 30):
            scores = score(users).astype(np.float32)
            scores = scores / scores.std(axis=1, keepdims=True).clip(min=1e-9) + tie_break
            scores[excluded[users].nonzero()] = -np.inf
            for members in map(np.flatnonzero, (self.counts > 0, self.counts == 0)):
                best = members[np.argpartition(-scores[:, members], K)[:, :K]]
                columns = {"user": self.users[users].repeat(K), "item": self.items[best.ravel()]}
                values = np.take_along_axis(scores, best, 1).ravel()
                frames.append(pd.DataFrame(columns | {"score": values}))
        return pd.concat(frames, ignore_index=True)


def popularity(data, seed, half_life):
    """Counts, which fade by this share of the log, or of each user's list."""
    train = data.benchmark.train
    age = 0.0
    if "time" in train:
        age = 1 - train["time"].rank(pct=True)
    elif "order" in train:
        age = 1 - train.groupby("user")["order"].rank(pct=True)
    weights = np.broadcast_to(0.5 ** (age / half_life), len(train))
    counts = np.bincount(data.items.get_indexer(train["item"]), weights, len(data.items))
    return lambda users: np.tile(counts, (len(users), 1))


def ease(data, seed, ridge):
    """The dense closed form, on the most chosen items where all do not fit."""
    core = np.argsort(-data.counts, kind="stable")[:_MOST_EASE_ITEMS]
    X = data.X[:, core]
    gram = (X.T @ X).toarray()
    gram[np.diag_indices_from(gram)] += ridge
    upper = linalg.lapack.spotri(linalg.cholesky(gram.T, overwrite_a=True), overwrite_c=True)[0]
    inverse = np.ascontiguousarray(upper + np.triu(upper, 1).T)

    def score(users):
        scores = np.zeros((len(users), len(data.items)), np.float32)
        scores[:, core] = -(X[users] @ inverse) / inverse.diagonal()
        return scores

    return score


def als(data, seed, alpha, regularization):
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(
        256, regularization, alpha, iterations=8, num_threads=thread_count(None), random_state=seed
    )
    model.fit(sparse.csr_matrix(data.X), show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def lightfm(data, seed, ids, item_alpha=0.0):
    """WARP, 128 factors and 40 epochs, on the items' words, with or without their ids."""
    from lightfm import LightFM

    own = sparse.diags_array((data.counts > 0).astype(np.float32))
    features = sparse.hstack(
        [part for part in (own if ids else None, data.words) if part is not None] or [own]
    )
    features, warm = sparse.csr_matrix(features), np.flatnonzero(data.counts)
    model = LightFM(128, loss="warp", item_alpha=item_alpha, random_state=seed)
    # Cold items are no negatives, or the model would learn to bury their words.
    events = sparse.coo_matrix(data.X[:, warm])
    model.fit(events, item_features=features[warm], epochs=40, num_threads=thread_count(None))
    biases, factors = model.get_item_representations(features)
    return lambda users: model.user_embeddings[users] @ factors.T + biases


# A method, the settings that validation events choose among, and whether its seed matters.
RIVALS = {
    "popularity": (popularity, [{"half_life": h} for h in (1e9, 0.3, 0.1, 0.02)], False),
    "EASE": (ease, [{"ridge": ridge} for ridge in (30, 150, 750)], False),
    "ALS": (
        als,
        [{"alpha": a, "regularization": r} for a, r in ((10, 30), (40, 60), (40, 300))],
        True,
    ),
    "LightFM": (lightfm, [{"ids": True}, {"ids": False}, {"ids": True, "item_alpha": 1e-5}], True),
}


def boosted(scored, protocol, boost):
    return scored.assign(score=scored["score"] + boost * ~scored["item"].isin(protocol.warm_items))


def best_boost(scored, valid):
    """Rivals get a boost for cold items too. Returns its quality, and the boost."""
    return max((valid.quality(boosted(scored, valid, boost)), boost) for boost in _BOOSTS)
