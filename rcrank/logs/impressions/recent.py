"""What a user, or a query, had clicked and skipped by the time of each list."""

from functools import cached_property

import numpy as np

from rcrank.data.ranking_data import Floats, Ints
from rcrank.kernels import kernel
from rcrank.logs.impressions.log import ImpressionLog
from rcrank.logs.signals.products import Matrix, matrix

LATEST_CLICKS, LATEST_LISTS = 50, 10
# A contrast from few clicks is shrunk, as if there were this many more that told nothing.
_SHRINKAGE = 10


class Latest:
    """Finds each owner's latest events, among events whose `time` is in order."""

    def __init__(self, owner: np.ndarray, time: Floats) -> None:
        self._time, self._stride, known = time, len(time) + 1, np.flatnonzero(owner >= 0)
        self._keys = np.sort(owner[known].astype(np.int64) * self._stride + known)

    @property
    def owners(self) -> Ints:
        return np.unique(self._keys // self._stride)

    def before(self, owners: np.ndarray, moments: Floats, most: int) -> tuple[Ints, Ints]:
        """The events strictly before each owner's moment, and where each owner's start."""
        base = owners.astype(np.int64) * self._stride
        stop = np.searchsorted(self._keys, base + np.searchsorted(self._time, moments))
        sizes = np.minimum(stop - np.searchsorted(self._keys, base), most)
        starts = np.r_[0, np.cumsum(sizes)]
        places = np.arange(starts[-1]) + np.repeat(stop - starts[1:], sizes)
        return self._keys[places] % self._stride, starts


class Recent:
    """Rows of a sparse matrix, with `width` columns for the items. `owner` is that of each list."""

    def __init__(self, log: ImpressionLog, owner: np.ndarray, width: int) -> None:
        self._log, self._owner, self._width = log, owner, width
        first = log.outcomes.drop_duplicates("row")
        rows, time = first["row"].to_numpy(), first["time"].to_numpy()
        self._clicks, self._item = Latest(owner[log.lists_of(rows)], time), log.item.codes[rows]
        self._rows, self._times = np.sort(rows), time[np.argsort(rows)]

    def clicked(self, owners: np.ndarray, moments: Floats) -> Matrix:
        """1 for each of the latest clicks."""
        clicks, starts = self._clicks.before(owners, moments, LATEST_CLICKS)
        return matrix(np.ones(len(clicks)), self._item[clicks], starts, self._width)

    def clicked_by_all(self, moment: float) -> Matrix:
        owners = np.append(self._clicks.owners, -1)
        rows = self.clicked(owners, np.full(len(owners), moment))
        return rows[np.flatnonzero((np.diff(rows.indptr) > 0) | (owners < 0))]

    def contrast(self, owners: np.ndarray, moments: Floats, rates: Floats) -> Matrix:
        """For each item of the latest lists, its click less what its rate would lead one to expect.

        The expected clicks add up to the real ones, so the weights sum to 0. An owner with no
        click in those lists has an empty row.
        """
        log, (lists, starts) = self._log, self._lists.before(owners, moments, LATEST_LISTS)
        shown = log.starts, log.item.codes, rates
        clicks = self._first_click, self._rows, self._times
        return matrix(*_contrast(lists, starts, moments, *shown, *clicks), self._width)

    @cached_property
    def _lists(self) -> Latest:
        return Latest(self._owner, self._log.time)

    @cached_property
    def _first_click(self) -> Ints:
        return np.searchsorted(self._rows, self._log.starts)


@kernel
def _contrast(
    lists: Ints, groups: Ints, moments: Floats, starts: Ints, item: np.ndarray, rates: Floats,
    first_click: Ints, click_rows: Ints, click_times: Floats,
) -> tuple[np.ndarray, np.ndarray, Ints]:  # fmt: skip
    most = (starts[lists + 1] - starts[lists]).sum()
    weights, items = np.zeros(most, np.float32), np.empty(most, np.int32)
    ends = np.zeros(len(groups), np.int64)
    for owner in range(len(moments)):
        low = high = ends[owner]
        clicks, expected = 0, 0.0
        for one in lists[groups[owner] : groups[owner + 1]]:
            for click in range(first_click[one], first_click[one + 1]):
                if click_times[click] < moments[owner]:
                    weights[high + click_rows[click] - starts[one]] = 1
                    clicks += 1
            for row in range(starts[one], starts[one + 1]):
                items[high] = item[row]
                expected += rates[item[row]]
                high += 1
        ends[owner + 1] = high = high if clicks else low
        for entry in range(low, high):
            surprise = weights[entry] - rates[items[entry]] * clicks / expected
            # Times the row's length, as `mean_cosine` divides by it.
            weights[entry] = surprise * (high - low) / (clicks + _SHRINKAGE)
    return weights[: ends[-1]], items[: ends[-1]], ends
