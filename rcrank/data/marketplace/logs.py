"""What a marketplace leaves behind: graded lists, an impression log, or an event log."""

import numpy as np
import pandas as pd

from rcrank.data.marketplace.impressions import catalogue_of, dates
from rcrank.data.marketplace.settings import MAX_ROWS, Market
from rcrank.data.marketplace.world import World, incumbent
from rcrank.data.ranking_data import RankingData
from rcrank.errors import InputError, check_choice, check_number

_ROWS_AT_ONCE = 400_000


def simulate(
    n_queries: int = 3000,
    *,
    labels: str = "grades",
    period: tuple[float, float] = (0.0, 1.0),
    draw: int = 0,
    seed: int = 0,
    **knobs: float | None,
) -> RankingData:
    """Searches in a simulated marketplace, in time order.

    Parameters
    ----------
    n_queries : int
        How many searches.
    labels : str
        "grades" gives the true relevance, 0 to 4. "clicks" gives the same rows as an impression
        log, with `position` and `propensity`.
    period : tuple of float
        The part of the log that the searches fall in, as shares of its length.
    draw : int
        Another number gives other searches in the same world.
    seed : int
        Fixes the world: its items, users, fashion and history. `n_queries`, `labels`, `period` and
        `draw` leave the world as it is.
    **knobs : float
        Settings of `Market`, such as `drift`, `arrival_rate`, `late_arrival_rate`, `content_noise`
        and `history_signal`.

    Returns
    -------
    RankingData
        It records its exposure features, and is marked as simulated.

    Examples
    --------
    >>> simulate(50, drift=0)
    RankingData(1,000 rows, 50 queries, 11 features)
    """
    market = Market.of(knobs)
    check_number("n_queries", n_queries, 1, MAX_ROWS // market.list_size, whole=True)
    check_choice("labels", labels, ("grades", "clicks"))
    check_number("draw", draw, 0, whole=True)
    if np.shape(period) != (2,):
        raise InputError(f"period must be a start and an end, such as (0.8, 1); got {period!r}.")
    check_number("The period's start", period[0], 0, 1)
    check_number("The period's end", period[1], period[0], 1, above=True)
    world = World(market, seed)
    rng = np.random.default_rng([seed, 2, draw])
    searches = world.search(np.sort(rng.uniform(*period, n_queries)) * market.weeks, rng)
    past = world.incumbent_history(searches)
    return world.rows(searches, past, incumbent(searches, past) if labels == "clicks" else None)


def simulate_events(
    n_events: int = 20_000, *, seed: int = 0, **knobs: float | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An event log of clicks in a simulated marketplace, and its catalogue.

    Parameters
    ----------
    n_events : int
        How many clicks.
    seed, **knobs
        As in `simulate`, which gives the same world.

    Returns
    -------
    events, items : DataFrame
        The clicks (user, item, time), and each item's listing date, kind and content features.

    Examples
    --------
    >>> events, items = simulate_events(100)
    >>> list(events)
    ['user', 'item', 'time']
    """
    check_number("n_events", n_events, 1, MAX_ROWS, whole=True)
    world = World(Market.of(knobs), seed)
    rng = np.random.default_rng([seed, 3])
    batches, found = [], 0
    while found < n_events:
        when = rng.uniform(0, world.market.weeks, -(-_ROWS_AT_ONCE // world.market.list_size))
        searches = world.search(when, rng)
        clicked = world.clicks(searches, incumbent(searches, world.incumbent_history(searches)))
        search = clicked.nonzero()[0]
        columns = {
            "user": searches.user[search],
            "item": searches.item[clicked],
            "time": dates(searches.when[search]),
        }
        batches.append(pd.DataFrame(columns).head(n_events - found))
        found += len(search)
    events = pd.concat(batches).sort_values("time", kind="stable", ignore_index=True)
    return events, catalogue_of(world)
