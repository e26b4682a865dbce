"""History features for an impression log: beside pandas, and on 50 million rows in daily files."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from race import lap, race, spell

import rcrank
from rcrank.logs.impressions.prior import DEFAULT_STRENGTH, prior_strength
from rcrank.logs.impressions.snapshots import first_snapshot, snapshot_times

DAY, DELAY, LIST = 86_400, 3600, 20
WINDOWS = {"_1h": 3600, "_1d": DAY, "_7d": 7 * DAY}
LARGE_DAYS, LARGE_ROWS, LARGE_ITEMS = 50, 50_000_000, 100_000


def one_day(day, rows, items, users):
    """Popular queries recur, and each shows items from its own stretch of the catalogue."""
    random, count = np.random.default_rng(day), rows // LIST
    query = (items // 5 * random.random(count) ** 3).astype(int)
    item = (
        5 * query[:, None] + 3 * np.arange(LIST) + random.integers(3, size=(count, LIST))
    ) % items
    item = random.permuted(item, axis=1).ravel()
    lists = pd.DataFrame(
        {
            "search_id": day * count + np.arange(count),
            "user": (users * random.random(count) ** 2).astype(int),
            "query": pd.Series(query).astype(str).radd("query "),
            "time": 1_700_000_000 + day * DAY + np.sort(random.integers(DAY, size=count)),
        }
    )
    return lists.loc[lists.index.repeat(LIST)].assign(
        item=item,
        match=random.random(len(item), np.float32),
        clicked=(random.random(len(item)) < 0.01 + 0.02 * (item % 5)).astype(np.int8),
    )


def in_pandas(log):
    """The usual way: running totals for each key, and an as-of merge for each window's edge."""
    log = log.sort_values("time", kind="stable", ignore_index=True).assign(shown=1)
    until, made = log["time"] - DELAY, {"match": log["match"]}
    whole = log.groupby("time")[["shown", "clicked"]].sum().cumsum().reset_index()
    mean_at = partial(_mean_rate, whole)
    times = log.drop_duplicates("search_id")["time"].to_numpy()
    moments = snapshot_times(times, first_snapshot(len(times)))
    strengths = [DEFAULT_STRENGTH]
    for moment, mean in zip(moments, mean_at(moments), strict=True):
        sums = log[log["time"] < moment].groupby("item")[["shown", "clicked"]].sum().to_numpy().T
        strengths.append(prior_strength(*sums, np.full(sums.shape[1], mean)))
    strength, prior = np.array(strengths)[moments.searchsorted(until, "right")], mean_at(until)

    for stem, keys in {"item": [], "user_item": ["user"], "query_item": ["query"]}.items():
        key = log.groupby([*keys, "item"], sort=False).ngroup()
        totals = log.groupby(key)[["shown", "clicked"]].cumsum().assign(key=key, time=log["time"])
        edges = {}
        for suffix, span in {"": 0, **WINDOWS}.items():
            asked = pd.DataFrame({"key": key, "time": until - span})
            found = pd.merge_asof(asked, totals, on="time", by="key", allow_exact_matches=False)
            edges[suffix] = found[["shown", "clicked"]].fillna(0)
            counts = edges[""] - edges[suffix] if span else edges[""]
            rate = (counts["clicked"] + strength * prior) / (counts["shown"] + strength)
            made[f"{stem}_shown{suffix}"] = counts["shown"]
            made[f"{stem}_clicks{suffix}"] = counts["clicked"]
            made[f"{stem}_ctr{suffix}"] = rate.where(counts["shown"] > 0)
            prior = made["item_ctr"]
    seen = made["item_shown"] > 0
    age = (log["time"] - log.groupby("item")["time"].transform("min")) / DAY
    X = pd.DataFrame(made | {"item_age_days": age.where(seen, 0)}).astype(np.float32)
    ranked = X.filter(regex="^item_(shown$|ctr|age)|_item_ctr$").where(seen)
    ranks = ranked.groupby(log["search_id"]).rank(method="min", ascending=False)
    return X.join(ranks.add_suffix("_rank_in_list").astype(np.float32))


def _mean_rate(whole, moments):
    sums = np.vstack([[0, 0], whole[["shown", "clicked"]]])[whole["time"].searchsorted(moments)]
    return (sums[:, 1] + 1) / (sums[:, 0] + 2)


def impressions(cases):
    """The same 45 features. rcrank also checks the log and its own columns for leaks."""
    own = partial(rcrank.prepare, delay=DELAY, signals=False)
    own(one_day(0, 10_000, 500, 100))
    for rows in sorted({rows for _, rows in cases}):
        log = pd.concat([one_day(day, rows // 20, rows // 100, rows // 100) for day in range(20)])
        laps = race({"own": partial(own, log), "peer": partial(in_pandas, log)}, 20, 3)
        made = pd.concat([part.X for part in laps["own"].result.split], ignore_index=True)
        equal = np.isclose(made, laps["peer"].result[made.columns], 1e-4, equal_nan=True)
        yield {
            "rows": f"{len(log):,}",
            "rcrank": f"{spell(laps['own'], laps['peer'])}; {laps['own'].megabytes:.0f} MB",
            "pandas": f"{spell(laps['peer'])}; {laps['peer'].megabytes:.0f} MB",
            "values that agree": f"{equal.mean():.3%}",
        }


def write_days(folder, days, rows, items):
    """Daily files in `folder`/log, and a catalogue."""
    (folder / "log").mkdir(parents=True)
    for day in range(days):
        frame = one_day(day, rows // days, items, rows // 100)
        frame.to_parquet(folder / "log" / f"day-{day}.parquet", index=False)
    random = np.random.default_rng(0)
    brand = pd.Series(random.integers(200, size=items)).astype(str).radd("brand ")
    catalogue = {"item": range(items), "price": random.lognormal(3, 1, items), "brand": brand}
    pd.DataFrame(catalogue).to_parquet(folder / "items.parquet")


def impression_files(_):
    """With a catalogue, signals and ranks, from daily files to pieces. It takes some minutes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_days(folder, LARGE_DAYS, LARGE_ROWS, LARGE_ITEMS)
        sources = folder / "log", folder / "items.parquet"
        own = lap(partial(rcrank.prepare, *sources, delay=DELAY, out=folder / "out", progress=True))
        yield {"rows": f"{LARGE_ROWS:,}", "time": spell(own), "peak": f"{own.megabytes:,.0f} MB"}
