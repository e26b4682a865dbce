"""The published protocol: rank all, warm or cold items for each user with a positive among them."""

import numpy as np
import pandas as pd

ITEM_SETS = ("all", "warm", "cold")
METRICS = ("recall@10", "recall@20", "ndcg@20")
K = 20
_DISCOUNTS = 1 / np.log2(2 + np.arange(K))


class Protocol:
    """For one part of a benchmark. A user's items from earlier parts are not ranked."""

    def __init__(self, benchmark, part, most_users=None):
        earlier = [benchmark.train, benchmark.valid][: 1 + (part == "test")]
        self.excluded = pd.concat(earlier)[["user", "item"]].drop_duplicates()
        truth = getattr(benchmark, part)[["user", "item"]].drop_duplicates()
        truth = truth.merge(self.excluded, how="left", indicator=True).query("_merge != 'both'")
        users = np.sort(truth["user"].unique())
        self.users = np.sort(np.random.default_rng(0).permutation(users)[:most_users])
        truth = truth.loc[truth["user"].isin(self.users), ["user", "item"]]
        self.warm_items = benchmark.train["item"].unique()
        warm = truth["item"].isin(self.warm_items)
        self.truth = {"all": truth, "warm": truth[warm], "cold": truth[~warm]}
        if benchmark.name.startswith("citeulike"):  # As in the papers that use this split.
            both = np.intersect1d(truth["user"][warm], truth["user"][~warm])
            self.truth["all"] = truth[truth["user"].isin(both)]

    def measure(self, scored, item_sets=ITEM_SETS):
        """Each user's metrics, from the user, item and score of each set's top 20 or more."""
        scored = scored.iloc[np.lexsort((-scored["score"], scored["user"]))]
        warm, found = scored["item"].isin(self.warm_items), {}
        for name in item_sets:
            ranked = scored if name == "all" else scored[warm == (name == "warm")]
            ranked = ranked.assign(place=ranked.groupby("user").cumcount())
            hits, truth = ranked[ranked["place"] < K].merge(self.truth[name]), self.truth[name]
            relevant, place = truth.groupby("user").size(), hits["place"]
            sums = pd.DataFrame(dict(zip(METRICS, (place < 10, 1, _DISCOUNTS[place]), strict=True)))
            sums = sums.groupby(hits["user"]).sum().reindex(relevant.index, fill_value=0)
            ideal = np.cumsum(_DISCOUNTS)[relevant.clip(upper=K) - 1]
            found[name] = sums / np.column_stack([relevant, relevant, ideal])
        return pd.concat(found, names=["items", "user"]).reset_index()

    def quality(self, scored):
        """What every method is tuned for: NDCG@20 on all items."""
        return self.measure(scored, ["all"])["ndcg@20"].mean()
