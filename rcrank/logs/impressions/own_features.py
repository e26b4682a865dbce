"""The columns that the log already holds: which are features, and how each piece gives them."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rcrank.data.leaks import MAX_CATEGORIES
from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.read import read
from rcrank.io.roles import suspicion
from rcrank.io.tables import name_key
from rcrank.logs.impressions.log import Merged
from rcrank.logs.impressions.reader import Piece
from rcrank.logs.inputs import Layout, holds_lists

_ROWS_TO_JUDGE = 400_000
# Names that no column of the user's has, since theirs are trimmed.
_LABEL, _QID, _ITEM, _FILLER = " label ", " list ", " shown item ", " filler "


@dataclass
class OwnFeatures:
    """Sees every piece with `add`, then settles the features with `choose`."""

    layout: Layout
    n_pieces: int
    features: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    _categories: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _samples: list[pd.DataFrame] = field(default_factory=list)
    _rows: int = 0
    _top: float = np.inf

    def add(self, piece: Piece) -> None:
        table = self._candidates(piece)
        sample = table[: max(2000, _ROWS_TO_JUDGE // self.n_pieces)]
        self._typed(sample)  # A cell that is no number is refused while its line is known.
        self._samples.append(sample.set_axis(self._rows + np.arange(len(sample))))
        self._rows += len(table)
        for name, column in table.items():
            named = self._is_in(name, "categories")
            textual = column.dtype.kind == "O" and not holds_lists(column)
            if named or (textual and len(self._categories[str(name)]) <= MAX_CATEGORIES):
                distinct = cells.to_words(column.dropna().drop_duplicates())
                self._categories[str(name)] |= set(distinct[: None if named else 10_000])
        if "position" in piece.roles:
            self._top = min(self._top, cells.to_positions(piece.table[piece.roles["position"]])[1])

    def choose(self, merged: Merged, labels: np.ndarray) -> None:
        """Leave out ids, times and columns that give the label away, as `read` does."""
        sample = pd.concat(self._samples)
        self._samples.clear()
        if sample.columns.empty:
            return
        sampled = np.zeros(self._rows, bool)
        sampled[sample.index] = True
        rows = np.flatnonzero(sampled[merged.source])
        sample = sample.loc[merged.source[rows]].reset_index(drop=True)
        sample = self._typed(sample)
        roles = {_LABEL: labels[rows], _QID: merged.log.lists_of(rows), _FILLER: 0.0}
        data = read(
            sample.assign(**roles, **{_ITEM: merged.log.item.codes[rows]}),
            label=_LABEL,
            qid=_QID,
            item=_ITEM,
            keep=[_FILLER, *(n for n in sample if self._is_in(n, "keep", "numbers"))],
            categorical=[name for name in sample if self._is_in(name, "categories")],
            on_read=lambda *_: None,
        )
        assert data.reading is not None
        X = data.X.drop(columns=_FILLER)
        self.features = list(X.columns)
        self.left_out = data.reading.left_out | {
            name: f"another {role}" for role, name in data.reading.roles.items() if name in sample
        }
        texts = X.select_dtypes("category").columns
        self._categories = {n: self._categories[n] | set(X[n].cat.categories) for n in texts}

    def of(self, piece: Piece) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The piece's features, and its position, propensity and weight."""
        table, columns = piece.table, {}
        for name in self.features:
            if name in self._categories:
                labels = pd.Index(sorted(self._categories[name]))
                codes = labels.get_indexer(cells.to_words(table[name]))
                columns[name] = pd.Categorical.from_codes(codes, labels)
            elif name in table:
                columns[name] = cells.to_numbers(table[name])
            else:  # One dimension of a column of vectors.
                stem, _, place = name.rpartition("_")
                columns[name] = table[stem].str[int(place)].to_numpy(float, na_value=np.nan)
        converters = {
            "position": lambda column: cells.to_positions(column, int(self._top))[0],
            "propensity": cells.to_propensities,
            "weight": cells.to_weights,
        }
        known = {r: converters[r](table[n]) for r, n in piece.roles.items() if r in converters}
        index = pd.RangeIndex(len(table))
        return pd.DataFrame(columns, index, copy=False), pd.DataFrame(known, index, copy=False)

    def _typed(self, table: pd.DataFrame) -> pd.DataFrame:
        typed = {}
        for name in table.columns:
            if not self._is_in(name, "categories"):
                with suppress(*[InputError] * bool(suspicion(name))):
                    typed[name] = cells.typed(table[name])
        return table.assign(**typed)

    def _candidates(self, piece: Piece) -> pd.DataFrame:
        taken = {*piece.roles.values(), *piece.label_columns}
        names = [n for n in piece.table if n not in taken or self._is_in(n, "categories")]
        names = [n for n in names if n not in piece.label_columns and not self._is_in(n, "drop")]
        return piece.table[names]

    def _is_in(self, name: object, *options: str) -> bool:
        return any(name_key(name) in map(name_key, getattr(self.layout, one)) for one in options)
