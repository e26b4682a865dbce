"""A marketplace's raw impression log: what was shown and clicked, with no history features."""

from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.marketplace.settings import MAX_ROWS, Market
from rcrank.data.marketplace.world import CONTENT, KINDS, World, incumbent, to_epoch
from rcrank.errors import check_number


def simulate_impressions(
    n_lists: int = 5000, *, seed: int = 0, **knobs: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A simulated impression log and its catalogue, as `prepare` takes them.

    Parameters
    ----------
    n_lists : int
        The searches, spread over the weeks of the market.
    seed, **knobs
        As in `simulate`. They give the same world.

    Returns
    -------
    impressions, items : DataFrame
        A row for each item shown (`search_id`, `user`, `time`, `item`, `position`, `match`,
        `clicked`), and a row for each item (`item`, `listed`, `kind` and content features).

    Examples
    --------
    >>> impressions, items = simulate_impressions(50, weeks=2, list_size=10)
    >>> len(impressions)
    500
    """
    market = Market.of(knobs)
    check_number("n_lists", n_lists, 1, MAX_ROWS // market.list_size, whole=True)
    world, random = World(market, seed), np.random.default_rng([seed, 4])
    searches = world.search(np.sort(random.uniform(0, market.weeks, n_lists)), random)
    position = incumbent(searches, world.incumbent_history(searches))
    lists = np.repeat(np.arange(n_lists), market.list_size)
    impressions = pd.DataFrame(
        {
            "search_id": lists,
            "user": searches.user[lists],
            "time": dates(searches.when)[lists],
            "item": searches.item.ravel(),
            "position": position.ravel(),
            "match": searches.match.ravel().round(4),
            "clicked": world.clicks(searches, position).ravel().astype(int),
        }
    )
    return impressions.sort_values(["search_id", "position"], ignore_index=True), catalogue_of(
        world
    )


def catalogue_of(world: World) -> pd.DataFrame:
    """A row for each item that is on sale during the log."""
    items = np.unique(world.shelves[-world.market.weeks :])
    content = dict(zip(list(CONTENT)[1:], world.content[items].T.round(4), strict=True))
    kind = np.array(KINDS)[world.kind[items]]
    return pd.DataFrame(
        {"item": items, "listed": dates(world.listed[items]), "kind": kind} | content
    )


def dates(when: np.ndarray) -> pd.DatetimeIndex:
    return pd.to_datetime(to_epoch(when).astype(np.int64), unit="s", utc=True)
