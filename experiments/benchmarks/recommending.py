"""From an event log to recommendations: beside LightFM, and on ten million events."""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run_rcrank
from race import lap, race, spell

import rcrank

sys.path.append(str(Path(__file__).parents[1] / "cold_start"))

ITEMS, TOPICS = 100_000, 500


def lightfm(_):
    """CiteULike, from tables to every user's top 20. COLD_START_DATA names the data's folder."""
    if "COLD_START_DATA" not in os.environ:
        return
    import rivals
    from protocol import Protocol
    from splits import load

    data = load(os.environ["COLD_START_DATA"], "citeulike")
    test = Protocol(data, "test")

    def theirs():
        matrices = rivals.Matrices(data)
        return matrices.top(rivals.lightfm(matrices, 0, ids=True), test)

    def ours(**settings):
        fitted = rcrank.Recommender(**settings).fit(data.train, data.items, data.valid)
        return fitted.recommend(test.users, exclude=test.excluded)

    rcrank.Recommender().fit(*make_log(20_000, 2000))
    laps = race(
        {"LightFM": theirs, "rcrank": ours, "max_queries=3000": partial(ours, max_queries=3000)}
    )
    for name, own in laps.items():
        quality = test.quality(own.result[["user", "item", "score"]])
        yield {"model": name, "time": spell(own, laps["LightFM"]), "NDCG@20": f"{quality:.3f}"}


def recommender(_, sizes=(10_000_000,)):
    """100,000 items with titles, a user for every ten events, and a bot behind a twentieth."""
    rcrank.Recommender().fit(*make_log(20_000, 2000)).recommend([1])
    for count in sizes:
        events, items = make_log(count, ITEMS)
        fit = lap(lambda: _ready(events, items))  # noqa: B023
        fitted, users = fit.result, events["user"].unique()[:10_000]
        batch, singles = lap(partial(fitted.recommend, users)), []
        for user in users[:100]:
            start = time.perf_counter()
            fitted.recommend([user])
            singles.append(time.perf_counter() - start)
        with tempfile.TemporaryDirectory() as folder:
            fitted.save(Path(folder, "saved"))
            command = lap(partial(run_rcrank, folder, "recommend saved --users 1,2,3"))
        added = lap(partial(_with_new_item, fitted, items[:1].assign(item=-1)))
        yield {
            "events": f"{count:,}",
            "fit": f"{spell(fit)}; {fit.megabytes:,.0f} MB",
            "users a second": f"{len(users) / batch.seconds:,.0f}",
            "one user": f"{1000 * np.median(singles):.1f} ms",
            "add an item, and list it": spell(added),
            "command, from a saved folder": spell(command),
        }
        del fit, fitted


def _ready(events, items):
    fitted = rcrank.Recommender(progress=True).fit(events, items)
    fitted.recommend([1])
    return fitted


def _with_new_item(fitted, item):
    return fitted.update(items=item).recommend([1], among=item["item"])


def make_log(count, items):
    """Zipf popularity. Half of a user's events keep to one topic, which the titles tell."""
    random = np.random.default_rng(0)
    user = random.integers(1, count // 10, count) * (random.random(count) > 0.05)
    popularity = 1 / np.arange(10, items + 10)
    item = random.choice(items, count, p=popularity / popularity.sum())
    item = np.where(random.random(count) < 0.5, item, item // TOPICS * TOPICS + user % TOPICS)
    log = {"user": user, "item": item, "time": 1_700_000_000 + random.integers(3e7, size=count)}
    words = random.zipf(1.3, (items, 6)) % 20_000
    catalogue = {
        "item": np.arange(items),
        "price": random.lognormal(3, 1, items).round(2),
        "title": [f"t{n % TOPICS} w" + " w".join(map(str, row)) for n, row in enumerate(words)],
    }
    return pd.DataFrame(log), pd.DataFrame(catalogue)
