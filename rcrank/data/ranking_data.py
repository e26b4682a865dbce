"""Rows to rank, with everything that is known about them."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rcrank.data.reading import Reading

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

ROW_FIELDS = (
    "y",
    "qid",
    "item",
    "user",
    "time",
    "position",
    "propensity",
    "weight",
    "content_rows",
)


@dataclass(frozen=True, eq=False, repr=False)
class RankingData:
    """Features, labels and query ids, in the source's row order.

    Parameters
    ----------
    X : DataFrame
        The features, with one row for each candidate.
    y, qid : ndarray
        Each row's label and query id.
    item, user : ndarray, optional
        Ids of any type. Intervals resample users where they are known.
    time : ndarray, optional
        Seconds since the epoch, or any increasing number.
    position : ndarray, optional
        Where the row was shown, 1 being the top.
    propensity : ndarray, optional
        The chance that the row was looked at.
    weight : ndarray, optional
        How much the pairs that the row should win count.
    exposure : tuple of str
        The exposure features, where the source records them.
    cold_value : float or dict
        What those features hold with no history.
    descriptions : dict
        Readable names of features, for reports.
    simulated : bool
        Whether figures must be labelled as simulated.
    extra : DataFrame, optional
        Columns that travel with the rows but are no features, such as a country to report by.
    reading : Reading, optional
        How `read` took the columns.
    content_rows : ndarray of bool, optional
        The rows that stage 1 learns from; all by default. On retrieved lists, these are the
        rows that history did not retrieve.

    Examples
    --------
    >>> X = pd.DataFrame({"price": [9.5, 4.0, 7.0]})
    >>> data = RankingData(X, y=np.array([1.0, 0, 1]), qid=np.array([7, 7, 8]))
    >>> data.take(data.qid == 7)
    RankingData(2 rows, 1 queries, 1 features)
    """

    X: pd.DataFrame
    y: Floats
    qid: np.ndarray
    item: np.ndarray | None = None
    user: np.ndarray | None = None
    time: Floats | None = None
    position: Floats | None = None
    propensity: Floats | None = None
    weight: Floats | None = None
    exposure: tuple[str, ...] = ()
    cold_value: float | dict[str, float] = 0.0
    descriptions: dict[str, str] = field(default_factory=dict)
    simulated: bool = False
    extra: pd.DataFrame | None = None
    reading: Reading | None = None
    content_rows: Mask | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        queries = len(pd.unique(np.asarray(self.qid)))
        return f"RankingData({len(self):,} rows, {queries:,} queries, {self.X.shape[1]} features)"

    def take(self, rows: np.ndarray | slice) -> RankingData:
        """The rows at these positions, or under this mask, with all that is known about them."""
        columns = {name: getattr(self, name) for name in ROW_FIELDS}
        taken = {name: np.asarray(v)[rows] for name, v in columns.items() if v is not None}
        frames = {"X": self.X, "extra": self.extra}
        taken |= {
            n: f.iloc[rows].reset_index(drop=True) for n, f in frames.items() if f is not None
        }
        return replace(self, **taken)  # type: ignore[arg-type]


class Split(NamedTuple):
    """One fold: learn on `train`, choose on `valid`, measure on `test`.

    Parameters
    ----------
    train, valid, test : RankingData
        The three parts. `valid` may be None.

    Examples
    --------
    >>> data = RankingData(pd.DataFrame({"price": [9.5, 4.0]}), np.ones(2), np.array([7, 8]))
    >>> Split(data.take(data.qid == 7), None, data.take(data.qid == 8)).test.qid
    array([8])
    """

    train: RankingData
    valid: RankingData | None
    test: RankingData
