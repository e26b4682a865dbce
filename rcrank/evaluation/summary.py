"""From per-query values to the table that studies report."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Mask
from rcrank.evaluation.intervals import Bootstrap, Estimate, holm
from rcrank.evaluation.views import DEFAULT_METRICS, VIEWS


def summarize(
    candidates: Sequence[tuple[str, int]],
    values: Floats,
    baseline: int,
    units: np.ndarray,
    *,
    views: Sequence[str] = VIEWS,
    metrics: Sequence[str] = DEFAULT_METRICS,
) -> pd.DataFrame:
    """One row for each candidate (method, depth), view and metric.

    `values` has shape (candidates, views, metrics, queries), or a first axis of seeds as well,
    whose noise the intervals then cover. `units` is as for `Bootstrap`.

    `delta` is against `candidates[baseline]`, paired by query, and `p_holm` is its p-value
    corrected over the other candidates. `pareto` marks the candidates that no other beats on both
    this view and `overall`, by the same metric.
    """
    by_seed = values if values.ndim == 5 else values[None]
    estimate = partial(Bootstrap(units).estimate, seeds=True)
    level = estimate(by_seed).as_share()
    changes = [estimate(one - by_seed[:, baseline]) for one in by_seed.swapaxes(0, 1)]
    change = Estimate(*(np.stack(part) for part in zip(*changes, strict=True)))
    change.p_value[baseline] = np.nan
    overall = level.mean[:, [views.index("overall")]] if "overall" in views else level.mean
    columns = {
        "value": level.mean,
        "delta": change.mean,
        "delta_low": change.low,
        "delta_high": change.high,
        "low": level.low,
        "high": level.high,
        "queries": level.queries,
        "p_holm": holm(change.p_value),
        "pareto": pareto_front(overall, level.mean),
    }
    keys = [(*one, view, metric) for one in candidates for view in views for metric in metrics]
    table = pd.DataFrame(keys, columns=["method", "depth", "view", "metric"])
    return table.assign(**{name: column.ravel() for name, column in columns.items()})


def pareto_front(x: Floats, y: Floats) -> Mask:
    """Along the first axis, the points that no other matches on one of x and y and beats on one."""
    x, y = np.broadcast_arrays(x, y)
    beaten = [
        ((x >= a) & (y >= b) & ((x > a) | (y > b))).any(axis=0) for a, b in zip(x, y, strict=True)
    ]
    return ~np.array(beaten) & ~np.isnan(x + y)
