"""Go through an impression log twice: for its lists and clicks, and then for its own features.

Between the two, only compact arrays are held, so the log need not fit in memory.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Ints
from rcrank.errors import InputError, check_number
from rcrank.io import cells
from rcrank.logs.events import spell_roles
from rcrank.logs.impressions.log import Shown, merge
from rcrank.logs.impressions.own_features import OwnFeatures
from rcrank.logs.impressions.reader import ListLayout, pieces_of, read_clicks, read_piece
from rcrank.progress import progress_bar

MAX_ROWS = 2_000_000_000
ROWS_AT_ONCE = 1_000_000
_ROWS_KEPT = 3_000_000

OwnRows = tuple[pd.DataFrame, pd.DataFrame]


class Scan:
    """The first pass is made at once, and `blocks` makes the second.

    Attributes
    ----------
    labels : for each row of `log`.
    lines : how the log was read, in words.
    """

    def __init__(self, impressions: Any, clicks: Any, layout: ListLayout, progress: bool) -> None:
        self._sources, self._labelled = pieces_of(impressions), clicks is None
        self.own, self._ends = OwnFeatures(layout.columns, len(self._sources)), [0]
        shown: list[Shown] = []
        outcomes, self._kept = [], []
        with progress_bar("Reading the log", len(self._sources), show=progress) as advance:
            for source in self._sources:
                piece = read_piece(source, layout, labelled=self._labelled)
                if not shown:
                    self.roles, self.columns = piece.roles, tuple(piece.table.columns)
                if odd := set(self.columns) ^ set(piece.table.columns):
                    raise InputError(
                        f"{self._sources[0]} and {cells.source_of(piece.table)} are not pieces of "
                        f"one log: only one has the column {min(odd)!r}. Give them the same ones."
                    )
                layout, rule = piece.layout, piece.rule
                shown.append(piece.shown)
                outcomes.append(piece.outcomes)
                self.own.add(piece)
                self._ends.append(self._ends[-1] + len(piece.table))
                check_number("The number of rows", self._ends[-1], 1, MAX_ROWS)
                if self._ends[-1] <= _ROWS_KEPT or len(self._sources) == 1:
                    self._kept.append(piece)
                advance(1)
        if clicks is not None:
            found, rule, layout = read_clicks(clicks, layout)
            outcomes.append(found)
        merged = merge(shown, outcomes)
        merged.check_outcomes(outcomes[-1])
        self.layout, self.log, self._source = layout, merged.log, merged.source
        self.labels = self.log.labels()
        if not 0 < (positives := np.count_nonzero(self.labels)) < len(self.labels):
            raise InputError(
                f"{'Every' if positives else 'No'} row of the impression log is a positive "
                f"({rule}), so there is nothing to learn. Check --label, --grades or --clicks."
            )
        self.own.choose(merged, self.labels)

        self.lines = [
            f"Impressions: {len(self.labels):,} rows in {len(self.log.time):,} lists; "
            f"{spell_roles(self.roles)}.",
            f"Positives: {positives:,} ({rule}).",
            f"The log's own features: {', '.join(self.own.features) or 'none'}.",
            *(f"Column left out: {name} ({why})." for name, why in self.own.left_out.items()),
        ]
        for count, what in (
            (merged.repeated_rows, "Rows that repeat an item in its list, and are joined to it"),
            (merged.stray_outcomes, "Clicks that match no row of the log, and are not used"),
        ):
            self.lines += [f"{what}: {count:,}."] * bool(count)

    def users(self, lists: Ints) -> np.ndarray:
        """The user of each list. Each guest is given an id, as results resample users."""
        user = self.log.user
        if user.codes.min() >= 0:
            return user.take(lists).values()
        ids, guests = user.take(lists).values().astype(str).astype(object), user.codes[lists] < 0
        ids[guests] = "guest in " + self.log.qid[lists[guests]].astype(str)
        return ids

    def blocks(self, cuts: Ints) -> Iterator[tuple[Ints, Callable[[Ints], OwnRows]]]:
        """Whole lists in time order, none across a cut, and the way to their rows' own columns.

        A list comes with the last piece that holds a row of it. Its earlier rows wait for that.
        """
        starts, source = self.log.starts, self._source
        last = np.searchsorted(self._ends, np.maximum.reduceat(source, starts[:-1]), "right") - 1
        wanted_at = np.full(self._ends[-1], -1, np.int32)
        wanted_at[source] = np.repeat(last.astype(np.int32), np.diff(starts))
        waiting: list[OwnRows] = []
        for number, file in enumerate(self._sources):
            if self._kept:
                piece = self._kept.pop(0)
            else:
                piece = read_piece(file, self.layout, labelled=self._labelled)
            places = pd.RangeIndex(self._ends[number], self._ends[number + 1])
            if len(places) != len(piece.table):
                raise InputError(f"{file} changed while it was being read. Run the command again.")
            features, known = (frame.set_axis(places) for frame in self.own.of(piece))
            if waiting:
                features, known = map(pd.concat, zip(waiting.pop(), (features, known), strict=True))
            if (later := wanted_at[features.index] > number).any():
                waiting.append((features[later], known[later]))
            lists = np.flatnonzero(last == number)
            ends = np.cumsum(starts[lists + 1] - starts[lists])
            total = ends.max(initial=1)
            block = (ends - 1) * -(-total // ROWS_AT_ONCE) // total  # Of about equal sizes.
            block += np.searchsorted(cuts, lists, side="right")
            for chosen in np.split(lists, np.flatnonzero(np.diff(block)) + 1):
                if len(chosen):
                    yield chosen, partial(self._own_rows, features, known)

    def _own_rows(self, features: pd.DataFrame, known: pd.DataFrame, rows: Ints) -> OwnRows:
        places = features.index.get_indexer(self._source[rows])
        return features.iloc[places].reset_index(drop=True), known.iloc[places]
