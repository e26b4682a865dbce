"""rcrank with its defaults, with no trees, and with each part changed. All share their lists."""

from dataclasses import replace

import numpy as np
import pandas as pd
from protocol import K
from scipy.optimize import differential_evolution

import rcrank
from rcrank.recommender import DEFAULT_RANKER

# Changes to the ranker. Every one gets its own stopping round and boost from validation events.
RANKERS = {
    "curriculum": {"curriculum_depth": 0.25},
    "gate": {"anchor": "gate", "curriculum_depth": None},
    "dropout": {"exposure_dropout": 0.2},
    "content-only": {"curriculum_depth": 1.0},
    "TDRO": {"reweighting": rcrank.TDRO()},
}
_SIGNALS = r"^(ease|neighbours|second_hop|recent|next|content|words|vectors|numbers)_"
_BLENDED = [
    *("ease_share", "neighbours_share", "second_hop_share", "next_score", "content_share"),
    *("item_trend_short", "item_trend_long", "item_share", "words_popularity"),
]


class Ablation(rcrank.Recommender):
    """A recommender that keeps its lists, so that other rankers can be trained on them."""

    def _train(self, train, valid):
        self.lists = train, valid
        return super()._train(train, valid)

    def retrieve(self, protocol):
        """The pairs that `recommend` would score, and their features."""
        pairs, features = [], []
        for users, lists, X in self._candidates(protocol.users, K, None, protocol.excluded, None):
            items = self.history_.log.items[lists.indices]
            pairs.append(pd.DataFrame({"user": users.repeat(np.diff(lists.indptr)), "item": items}))
            features.append(X)
        return pd.concat(pairs, ignore_index=True), pd.concat(features, ignore_index=True)

    def scores_with(self, X, signals=True, **changes):
        """Scores from a ranker with these changes, or one that sees no signal."""
        settings = DEFAULT_RANKER | {"random_state": self.random_state} | changes
        if "reweighting" in changes and self.lists[0].data.time is None:
            settings["reweighting"] = rcrank.TDRO(shift_strength=0)  # With no time, S-DRO.
        other = rcrank.Recommender(rcrank.CurriculumRanker(**settings))
        other.ranker_ = other._train(*(one if signals else _blind(one) for one in self.lists))
        return other._scores(X)


def _blind(lists):
    X = lists.data.X
    X = X.drop(columns=X.filter(regex=_SIGNALS).columns)
    exposure = tuple(name for name in lists.data.exposure if name in X)
    return lists._replace(data=replace(lists.data, X=X, exposure=exposure))


def blend_without_trees(valid, pairs, X, seed):
    """A weighted sum of the signals, with weights of its own for cold items, tuned on `valid`."""

    def terms(X):
        signals, cold = X.filter(_BLENDED), (X["item_events"] == 0).to_numpy()[:, None]
        return np.hstack([signals * ~cold, signals.filter(regex="^content|^words") * cold, cold])

    every = terms(X)
    scale = np.array([column[column != 0].std() if column.any() else 0 for column in every.T])
    scale = np.where(scale > 0, scale, 1)
    truth = valid.truth["all"]
    hit = pairs.merge(truth, how="left", indicator=True)["_merge"].eq("both").to_numpy()
    # Only lists with a hit count, as a padded matrix for speed.
    rows = np.flatnonzero(pd.Series(hit).groupby(pairs["user"]).transform("any"))
    user, users = pd.factorize(pairs["user"].iloc[rows])
    place = pd.Series(user).groupby(user).cumcount().to_numpy()
    padded = np.full((len(users), place.max() + 1, every.shape[1]), np.nan, np.float32)
    labels = np.zeros(padded.shape[:2])
    padded[user, place], labels[user, place] = every[rows] / scale, hit[rows]
    discounts = 1 / np.log2(2 + np.arange(K))
    ideal = np.cumsum(discounts)[truth.groupby("user").size()[users].clip(upper=K) - 1]

    def loss(weights):
        scores = np.nan_to_num(padded @ weights.astype(np.float32), nan=-1e9)
        top = np.argsort(-scores, axis=1)[:, :K]
        return -(np.take_along_axis(labels, top, 1) @ discounts / ideal).mean()

    bounds = [(0, 1)] * (every.shape[1] - 1) + [(-3, 1)]
    found = differential_evolution(loss, bounds, maxiter=20, popsize=3, polish=False, seed=seed)
    return lambda X: terms(X) / scale @ found.x
