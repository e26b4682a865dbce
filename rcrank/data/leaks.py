"""Tell by its values alone whether a column gives the label away, or is an id."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.ranking_data import Ints
from rcrank.errors import InputError

FEWEST_TO_JUDGE = 20
MAX_CATEGORIES = 1000
_SAMPLE = 2000  # Rows of each side, so that a column costs the same in a table of any length.
_CHANCE = 1e-9  # A pattern counts only if chance would make it less often than this.
_STRAY = 0.01  # Logs lose some events, so a leak may have this share of exceptions.


class LeakDetector:
    """Compares columns with the label.

    A row is positive if its label is above the lowest or, where nearly all are, above the median.

    Parameters
    ----------
    y, qid : array-like
        Each row's label and query id.

    Examples
    --------
    >>> y, qid = np.arange(200) % 4 == 0, np.arange(200) // 4
    >>> leaks = LeakDetector(y, qid)
    >>> leaks.reason(pd.Series(np.where(y, "click", "view")))
    'gives the label away: it is set only on positive rows'
    >>> leaks.reason(pd.Series(np.arange(200) % 7)) is None
    True
    """

    def __init__(self, y: ArrayLike, qid: ArrayLike) -> None:
        labels = np.asarray(y, float)
        self._positive = labels > np.fmin.reduce(labels, initial=np.inf)
        if self._positive.mean() > 0.9 and (high := labels > np.nanmedian(labels)).any():
            self._positive = high  # Ratings and amounts have too few rows at the bottom.
        # Only a query with rows of both kinds shows whether a column gives its order away.
        codes = pd.factorize(np.asarray(qid), use_na_sentinel=False)[0]
        hits = np.bincount(codes, self._positive)
        mixed = ((hits > 0) & (hits < np.bincount(codes)))[codes]
        sides = [_thinned(np.flatnonzero(mixed & s)) for s in (self._positive, ~self._positive)]
        self._rows, self._n_positive = np.concatenate(sides), len(sides[0])

    def reason(self, column: pd.Series) -> str | None:
        """How this column of numbers, text or categories gives the label away, or None."""
        if not len(self._rows):
            return None
        if column.dtype.kind not in "biuf":
            how = self._how(pd.factorize(column)[0], ordered=False)
        else:
            values = column.to_numpy(float, na_value=np.nan)
            how = self._how(values, ordered=True)
            if not how and np.isnan(sample := values[self._rows]).any() and not sample.all():
                how = self._how(np.nan_to_num(values), ordered=True)  # 0 and empty are both unset.
        return how and f"gives the label away: {how}"

    def _how(self, values: np.ndarray, *, ordered: bool) -> str | None:
        levels, codes = np.unique(values[self._rows], return_inverse=True)
        sides = codes[: self._n_positive], codes[self._n_positive :]
        # The share of the positive rows, and of the others, that hold each value.
        hits, misses = (np.bincount(side, minlength=len(levels)) / len(side) for side in sides)
        usual = misses.argmax()
        if misses[usual] >= 1 - _STRAY and self._set_only_on_positives(values, levels[usual]):
            return "it is set only on positive rows"
        if min(map(len, sides)) < FEWEST_TO_JUDGE:
            return None
        few = len(levels) * FEWEST_TO_JUDGE <= len(codes)
        if (few and np.minimum(hits, misses).sum() <= _STRAY) or (
            ordered and np.abs(np.cumsum(hits - misses)).max() >= 1 - _STRAY
        ):
            return "its value tells whether a row is positive"
        # An earlier step of a funnel. A score, such as a title match, must be rarer than a flag.
        others = 1 - misses[usual]
        narrow = others <= (1 / 2 if len(levels) == 2 else 1 / 3)
        if narrow and hits[usual] <= _STRAY and others ** len(sides[0]) < _CHANCE:
            return "it is set on every positive row, and on few others"
        return None

    def _set_only_on_positives(self, values: np.ndarray, usual: float) -> bool:
        is_set = (values != usual) & ~np.isnan(values)
        hits, rate = (is_set & self._positive).sum(), self._positive.mean()
        return bool(is_set.sum() - hits <= _STRAY * hits * (1 - rate) and rate**hits < _CHANCE)


def is_id(column: pd.Series, of: ArrayLike | None = None) -> bool:
    """Whether a column only names things: it has one value for each, and none is shared.

    Numbers count only if they are whole and nearly consecutive, since prices too may all differ.

    Parameters
    ----------
    column : Series
        Numbers, text or categories.
    of : array-like, optional
        Each row's item or query. By default each row is a thing of its own, as in a catalogue.

    Returns
    -------
    bool

    Examples
    --------
    >>> item = np.arange(90) % 30
    >>> is_id(pd.Series([f"p{n}.jpg" for n in item]), item), is_id(pd.Series(item * 1.5), item)
    (True, False)
    """
    things = np.arange(len(column)) if of is None else np.asarray(of)
    # Most columns already fail in their first rows.
    for rows in (slice(200), slice(10 * _SAMPLE), slice(None)):
        codes, values = pd.factorize(column.iloc[rows])
        owners = pd.factorize(things[rows])[0][codes >= 0]
        pairs = len(pd.unique(owners * len(column) + codes[codes >= 0]))
        if min(len(pd.unique(owners)), len(values)) < 0.95 * pairs:
            return False
        if column.dtype.kind in "biuf" and (np.asarray(values, float) % 1).any():
            return False
    if len(values) < FEWEST_TO_JUDGE:
        return False
    return column.dtype.kind not in "biuf" or bool(values.max() - values.min() <= 2 * len(values))


def refuse_copies(X: pd.DataFrame, y: ArrayLike, qid: ArrayLike) -> None:
    """Refuse features among which stands the label or the query id itself."""
    for role, what, given in (("label", "label", y), ("qid", "query id", qid)):
        values = np.asarray(given)
        if values.shape != (len(X),) or (values[1:] == values[:-1]).all():
            continue
        rows = _thinned(np.arange(len(X)), FEWEST_TO_JUDGE)
        for place in np.flatnonzero(X.iloc[rows].eq(values[rows], axis=0).all(skipna=False)):
            column = X.iloc[:, place]
            # In a handful of rows, a feature may equal the label by chance.
            named = column.name in (role, getattr(given, "name", None))
            if (named or len(X) >= FEWEST_TO_JUDGE) and column.astype(object).eq(values).all():
                raise InputError(
                    f"The feature {column.name!r} is the {what} itself. Pass only features, as in "
                    f"X.drop(columns={column.name!r}), or let rcrank.read(frame) choose them."
                )


def _thinned(rows: Ints, most: int = _SAMPLE) -> Ints:
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
