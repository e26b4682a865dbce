"""The lists that were shown and what came of them, as compact arrays in time order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.errors import InputError
from rcrank.kernels import kernel
from rcrank.logs.inputs import DAY, codes_in, same_kind

_LONGEST_LIST_SECONDS = DAY / 2


class Coded(NamedTuple):
    """Each row's place in `ids`; -1 where it has none."""

    codes: np.ndarray
    ids: pd.Index

    @classmethod
    def of(cls, values: Any) -> Coded:
        codes, ids = pd.factorize(values)
        return cls(codes.astype(np.int32), pd.Index(np.asarray(ids)))

    @classmethod
    def joined(cls, parts: Sequence[Coded]) -> Coded:
        """One after another. Ids are sorted, so the order of the rows changes no code."""
        ids = same_kind(*(part.ids for part in parts))
        codes, known = pd.factorize(np.concatenate([one for one in ids if len(one)] or ids), True)
        maps = np.split(codes.astype(np.int32), np.cumsum([len(one) for one in ids])[:-1])
        recoded = [
            np.append(new, np.int32(-1))[p.codes] for new, p in zip(maps, parts, strict=True)
        ]
        return cls(np.concatenate(recoded), pd.Index(known))

    def take(self, rows: np.ndarray) -> Coded:
        return Coded(self.codes[rows], self.ids)

    def values(self) -> np.ndarray:
        if (self.codes >= 0).all():
            return self.ids.to_numpy()[self.codes]
        return np.array([*self.ids, None], object)[self.codes]


class Shown(NamedTuple):
    """A piece of a log: a row for each item that was shown."""

    qid: Coded
    item: Coded
    time: Floats
    user: Coded
    query: Coded
    positive: Mask


class Outcomes(NamedTuple):
    """A row for each click, cart or purchase. `time` is NaN where it is that of the list."""

    qid: Coded
    item: Coded
    time: Floats
    grade: Floats


@dataclass(frozen=True, eq=False)
class ImpressionLog:
    """Lists in time order, each holding an item once, and their outcomes in time order.

    Attributes
    ----------
    qid, time, user, query : for each list.
    starts : list `n` has the rows `starts[n]` to `starts[n + 1]`.
    item : for each row.
    outcomes : `row`, `time` and `grade`. None is earlier than its list.
    """

    qid: pd.Index
    time: Floats
    user: Coded
    query: Coded
    starts: Ints
    item: Coded
    outcomes: pd.DataFrame

    def labels(self) -> np.ndarray:
        """Each row's highest grade."""
        labels = np.zeros(len(self.item.codes), np.float32)
        grades = self.outcomes["grade"].to_numpy(np.float32)
        np.maximum.at(labels, self.outcomes["row"].to_numpy(), grades)
        return labels

    def lists_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self.starts, rows, side="right") - 1

    def pieces(self) -> tuple[Shown, Outcomes]:
        """What `merge` makes this log from."""
        lists = np.repeat(np.arange(len(self.time), dtype=np.int32), np.diff(self.starts))
        qid, rows = Coded(lists, self.qid), self.outcomes["row"].to_numpy()
        time, grade = (self.outcomes[name].to_numpy() for name in ("time", "grade"))
        user, query = self.user.take(lists), self.query.take(lists)
        return (
            Shown(qid, self.item, self.time[lists], user, query, np.zeros(len(lists), bool)),
            Outcomes(qid.take(rows), self.item.take(rows), time, grade),
        )


class Merged(NamedTuple):
    """`source` is each row's place among the rows of all pieces."""

    log: ImpressionLog
    source: np.ndarray
    repeated_rows: int
    stray_outcomes: int

    def check_outcomes(self, given: Outcomes) -> None:
        """Refuse a table of clicks that matches nothing, as one with other ids would."""
        if self.stray_outcomes >= len(given.grade) > 0:
            qid, item = (coded.take(np.arange(1)).values()[0] for coded in given[:2])
            raise InputError(
                f"No click (such as item {item} in list {qid}) matches a row of the impression "
                f"log (such as item {self.log.item.ids[self.log.item.codes[0]]} in list "
                f"{self.log.qid[0]}). Check --qid and --item."
            )


def merge(shown: list[Shown], outcomes: Sequence[Outcomes]) -> Merged:
    """One log from pieces in any order. `shown` is emptied, to free its memory.

    A list has the time of its earliest row. Of an item's rows in a list, the earliest that is no
    positive stays: the columns of a click's own row would give the label away.
    """
    columns = [list(column) for column in zip(*shown, strict=True)]
    shown.clear()
    qid, item = Coded.joined(columns.pop(0)), Coded.joined(columns.pop(0))
    row_time = np.concatenate(columns.pop(0))
    time = np.full(len(qid.ids), np.inf)
    np.minimum.at(time, qid.codes, row_time)
    order = np.argsort(time, kind="stable")
    lists = np.argsort(order).astype(np.int32)[qid.codes]
    ids, time = qid.ids[order], time[order]
    del qid

    positive = np.concatenate(columns.pop())
    starts, source = _distinct_rows(lists, item.codes, row_time, positive, len(ids), len(item.ids))
    row_time[positive] = -np.inf  # An outcome may come much later.
    span = np.maximum.reduceat(row_time[source], starts[:-1]) - time
    if span.max() > _LONGEST_LIST_SECONDS:
        _refuse_reuse(ids[span.argmax()], f"rows that are {span.max() / 3600:,.0f} hours apart")
    repeated = len(row_time) - len(source)
    del row_time
    owners = []
    for what in ("users", "query texts"):
        owner, codes = Coded.joined(columns.pop(0)), np.full(len(ids), -1, np.int32)
        np.maximum.at(codes, lists, owner.codes)
        if (mixed := (owner.codes >= 0) & (owner.codes != codes[lists])).any():
            _refuse_reuse(ids[lists[mixed.argmax()]], f"several {what}")
        owners.append(Coded(codes, owner.ids))
    item = item.take(source)

    in_list, of_item = (
        np.append(codes_in(known, coded.ids), -1)[coded.codes]
        for known, coded in (
            (ids, Coded.joined([one.qid for one in outcomes])),
            (item.ids, Coded.joined([one.item for one in outcomes])),
        )
    )
    rows = _find_rows(starts, item.codes, in_list, of_item)
    # A click that a slow clock dates before its list would be a feature of that list.
    when = np.fmax(np.concatenate([one.time for one in outcomes]), time[in_list])
    grade = np.concatenate([one.grade for one in outcomes])
    found = pd.DataFrame({"row": rows, "time": when, "grade": grade})
    found = (
        found.iloc[np.lexsort((of_item, in_list, when))]
        .query("row >= 0")
        .drop_duplicates(["row", "grade"])
    )
    log = ImpressionLog(ids, time, owners[0], owners[1], starts, item, found.reset_index(drop=True))
    return Merged(log, source, repeated, int((rows < 0).sum()))


def _refuse_reuse(qid: object, what: str) -> None:
    raise InputError(
        f"The list {qid} has {what}, so its id stands for more than one list. Give each showing "
        "its own id, and name that column with --qid (qid= in Python)."
    )


@kernel
def group_starts(owner: np.ndarray, size: int) -> Ints:
    """Where each owner's rows begin once they are grouped. Owners below 0 have none."""
    starts = np.zeros(size + 1, np.int64)
    for one in owner:
        if one >= 0:
            starts[one + 1] += 1
    return np.cumsum(starts)


@kernel
def _distinct_rows(
    lists: np.ndarray, item: np.ndarray, time: Floats, positive: Mask, n_lists: int, n_items: int
) -> tuple[Ints, np.ndarray]:
    starts = group_starts(lists, n_lists)
    source, free = np.empty(len(lists), np.int32), starts.copy()
    for row in range(len(lists)):
        source[free[lists[row]]] = row
        free[lists[row]] += 1
    place, kept = np.full(n_items, -1, np.int64), 0
    for one in range(n_lists):
        rows, starts[one] = source[starts[one] : free[one]], kept
        for row in rows:
            earlier = place[item[row]]
            if earlier < starts[one]:
                source[kept], place[item[row]] = row, kept
                kept += 1
            elif (positive[row], time[row]) < (positive[source[earlier]], time[source[earlier]]):
                source[earlier] = row
    starts[n_lists] = kept
    return starts, source[:kept]


@kernel
def _find_rows(starts: Ints, item: np.ndarray, lists: Ints, wanted: Ints) -> Ints:
    rows = np.full(len(lists), -1, np.int64)
    for place, one in enumerate(lists):
        if one >= 0:
            for row in range(starts[one], starts[one + 1]):
                if item[row] == wanted[place]:
                    rows[place] = row
                    break
    return rows
