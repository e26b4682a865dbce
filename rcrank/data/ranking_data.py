"""Rows to rank, with everything that is known about them."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

ROW_FIELDS = ("y", "qid", "item", "user", "time", "position", "propensity", "weight")


@dataclass(frozen=True, eq=False, repr=False)
class RankingData:
    """Features, labels and query ids, in the source's row order.

    Attributes
    ----------
    item, user : ids of any type, or None. Intervals resample users where they are known.
    time : seconds since the epoch (or any increasing number), or None.
    position : where the row was shown, 1 being the top, or None.
    propensity : the chance that the row was looked at, or None.
    weight : how much the pairs that the row should win count, or None.
    exposure, cold_value : the exposure features and what they hold with no history, where the
        source records them.
    descriptions : readable names of features, for reports.
    simulated : whether figures must be labelled as simulated.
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

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        queries = len(pd.unique(np.asarray(self.qid)))
        return f"RankingData({len(self):,} rows, {queries:,} queries, {self.X.shape[1]} features)"

    def take(self, rows: np.ndarray | slice) -> "RankingData":
        """The rows at these positions, or under this mask."""
        columns = {name: getattr(self, name) for name in ROW_FIELDS}
        taken = {name: np.asarray(v)[rows] for name, v in columns.items() if v is not None}
        return replace(self, X=self.X.iloc[rows].reset_index(drop=True), **taken)  # type: ignore[arg-type]


class Split(NamedTuple):
    """One fold: learn on `train`, choose on `valid`, measure on `test`."""

    train: RankingData
    valid: RankingData | None
    test: RankingData
