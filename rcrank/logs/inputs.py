"""Read an event log and a catalogue: from files or from frames, by column name or number."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.features import as_frame
from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.roles import usual_columns
from rcrank.io.tables import Column, find_column, name_key, read_table
from rcrank.io.times import to_seconds

_USUAL = {
    "rating": ("rating", "stars", "score", "click", "clicked", "label"),
    "listed": (
        *("listed", "listedat", "listeddate", "listingdate", "availablefrom", "dateadded"),
        *("addedat", "createdat", "created", "publishedat", "published", "publishdate"),
        *("launchdate", "releasedate", "released"),
    ),
}


@dataclass(frozen=True)
class Layout:
    """Which column is what, and how the files spell things. None is found by its usual name."""

    user: Column | None = None
    item: Column | None = None
    time: Column | None = None
    rating: Column | None = None
    item_key: Column | None = None
    listed: Column | None = None
    time_format: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"

    def open(self, source: Any, what: str) -> pd.DataFrame:
        if isinstance(source, str | os.PathLike):
            return read_table(source, text=True, decimal=self.decimal, encoding=self.encoding)
        frame = as_frame(source).rename(columns=str)
        if any(frame.index.names):
            frame = frame.reset_index([n for n in frame.index.names if n and n not in frame])
        if frame.empty:
            raise InputError(f"{what} has no rows. Check the filter that made it.")
        frame = frame.reset_index(drop=True)
        frame.attrs = {"source": what}
        return frame

    def find(self, frame: pd.DataFrame, role: str) -> str:
        """The column that was named for this role, or the only one with a usual name."""
        if (named := getattr(self, role)) is not None:
            return find_column(frame, named, role)
        found = usual(role, frame)
        if len(found) == 1:
            return found[0]
        columns = ", ".join(frame.columns[:15])
        cause = f"no one column has a usual name for the {role} (there are: {columns})"
        if frame.columns[0] == "1":
            cause = f"there is no header, so give the {role} by number, from 1 to {frame.shape[1]}"
        raise InputError(
            f"{frame.attrs['source']}: {cause}. Use --{role} COLUMN ({role}= in Python)."
        )

    def events(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns user, item, time and, if one is named, rating."""
        roles = ["user", "item", "time", *["rating"] * (self.rating is not None)]
        named = {role: self.find(frame, role) for role in roles}
        if len(set(named.values())) < len(named):
            raise InputError(f"One column was given two roles: {named}. Give each its own.")
        columns = {role: cells.to_ids(frame[named[role]]) for role in ("user", "item")}
        columns["time"] = to_seconds(frame[named["time"]], named["time"], self.time_format)
        if "rating" in named:
            columns["rating"] = cells.to_numbers(frame[named["rating"]])
            if (endless := np.isinf(columns["rating"])).any():
                cells.refuse(frame[named["rating"]], endless, "which is no rating. Correct it.")
        return pd.DataFrame(columns, copy=False)

    def key_of(self, catalogue: pd.DataFrame) -> str:
        """The catalogue's id column: as named, as in the log, by a usual name, or the first."""
        if self.item_key is not None:
            return find_column(catalogue, self.item_key, "item_key")
        same = [] if str(self.item).isdecimal() else [name_key(self.item)]
        by_key = {name_key(name): name for name in catalogue.columns}
        keys = [*same, *map(name_key, usual("item", catalogue)), "id"]
        return next((by_key[key] for key in keys if key in by_key), catalogue.columns[0])

    def listing_times(self, catalogue: pd.DataFrame) -> np.ndarray:
        if self.listed is None:
            return np.full(len(catalogue), np.nan)
        column = catalogue[self.find(catalogue, "listed")]
        try:
            return to_seconds(column, str(column.name), self.time_format, allow_missing=True)
        except InputError:
            # The format may be the log's alone.
            return to_seconds(column, str(column.name), allow_missing=True)


def usual(role: str, frame: pd.DataFrame) -> list[str]:
    if role not in _USUAL:
        return usual_columns(role, list(frame.columns))
    return [name for key in _USUAL[role] for name in frame.columns if name_key(name) == key][:1]


def same_kind(*ids: Any) -> list[np.ndarray]:
    """The id arrays in one type. A spreadsheet may have saved 007 as 7 in only one of them."""
    arrays = [np.asarray(one) for one in ids]
    whole = [array.dtype.kind in "iu" for array in arrays if len(array)]
    if all(whole):
        return [array.astype(np.int64, copy=False) for array in arrays]
    spelled = [pd.factorize(array) for array in arrays]
    words = [pd.Series(distinct).astype(str) for _, distinct in spelled]
    if any(whole) and all(one.str.fullmatch(r"\d{1,18}").all() for one in words):
        numbers = [one.astype(np.int64) for one in words]
        words = numbers if all(one.is_unique for one in numbers) else words
    return [one.to_numpy()[codes] for one, (codes, _) in zip(words, spelled, strict=True)]
