"""Read ranking data from whatever the user has: LETOR text, a table, or a folder of parts."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from rcrank.data.features import BY_LETOR_ID, Schema, check_letor_ids
from rcrank.data.ranking_data import RankingData, Split
from rcrank.data.reading import Reading
from rcrank.data.splits import LazySplits
from rcrank.errors import InputError, check_choice, check_number
from rcrank.files import PathLike
from rcrank.io import mslr
from rcrank.io.folder import description_of, read_part
from rcrank.io.folds import PartFiles, find_folds
from rcrank.io.letor import is_letor, read_letor
from rcrank.io.options import ReadOptions
from rcrank.io.ranking_table import DROPPED, from_table
from rcrank.io.sources import DataFile, data_files
from rcrank.io.tables import Column, find_column, load_table
from rcrank.threads import thread_count


class ArrowFrame(Protocol):
    """A Polars frame or an Arrow table."""

    def to_pandas(self) -> pd.DataFrame: ...


def read(
    path: PathLike | pd.DataFrame | ArrowFrame,
    *,
    part: str = "train",
    fold: int = 1,
    **options: Any,
) -> RankingData:
    """Read LETOR text, a table, a prepared folder, or MSLR.

    Parameters
    ----------
    path : path or frame
        A file; a folder or a glob of CSV, JSON Lines or Parquet pieces; a folder or a zip of
        parts; or a pandas, Polars or Arrow table.
    part, fold : str, int
        Which part ("train", "valid" or "test") of which fold, from 1, where `path` has parts.
    label, qid, item, user, time, position, propensity, weight : str or int, optional
        The column for each role: its name, in any case, or its number, counted from 1.
    features, drop, keep, categorical : list, optional
        Use exactly these; ignore these; use these although they look like ids or leaks; use
        these as categories.
    extra : list, optional
        Columns to carry in `RankingData.extra`, such as a country or a logged score.
    schema, reading : Schema, Reading, optional
        Read a model's features, and take the other columns as they were taken in training.
    need_labels, need_features : bool
        With False, absent labels are NaN and absent query ids 0; a table may have no features.
    position_base, time_format, decimal, encoding : optional
        The number of the top position, and how the file spells times, numbers and text.
    on_read : callable, optional
        Gets a table's name and its `Reading`, in place of the warning about left-out columns.
    n_jobs : int, optional
        Threads for LETOR text; every core by default.

    Returns
    -------
    RankingData
        Its `reading` says what each column was taken as.

    Examples
    --------
    >>> data = read(pd.DataFrame({"search": [7, 7], "clicked": [1, 0], "price": 5}), qid="search")
    >>> data.reading.roles, data.reading.features
    ({'label': 'clicked', 'qid': 'search'}, ('price',))
    """
    check_choice("part", part, Split._fields)
    settings = ReadOptions.of(options)
    if not isinstance(path, str | os.PathLike):
        return _read_table(path, "The table", settings)
    if not (folds := find_folds(path)):
        return _read_files(data_files(path), str(path), settings)
    check_number("fold", fold, 1, len(folds), whole=True)
    if part not in folds[fold - 1]:
        raise InputError(f"{path} has no {part} part. Choose from {', '.join(folds[fold - 1])}.")
    return _read_files(folds[fold - 1][part], None, settings)


def read_splits(
    path: PathLike | pd.DataFrame | ArrowFrame, **options: Any
) -> Sequence[Split] | None:
    """Read the splits that a folder or a zip lays down.

    Parameters
    ----------
    path, **options
        As in `read`.

    Returns
    -------
    sequence of Split, or None for a plain table
        A split is read each time it is asked for, so one at a time is in memory.

    Examples
    --------
    >>> read_splits(pd.DataFrame({"qid": [7], "label": [1], "price": [5]})) is None
    True
    """
    folds = find_folds(path) if isinstance(path, str | os.PathLike) else []
    settings = ReadOptions.of(options)
    return LazySplits(len(folds), lambda n: _read_fold(folds[n], settings)) if folds else None


def _read_fold(fold: PartFiles, options: ReadOptions) -> Split:
    train = _read_files(fold["train"], None, options)
    alike = replace(options, schema=options.schema or Schema.of(train.X), reading=train.reading)
    valid = _read_files(fold["valid"], None, alike) if "valid" in fold else None
    return Split(train, valid, _read_files(fold["test"], None, alike))


def _read_files(files: list[DataFile], path: str | None, options: ReadOptions) -> RankingData:
    """`path` is what the user gave, or None for the files of a fold."""
    name = str(files[0]) if len(files) == 1 else path or os.path.commonpath(list(map(str, files)))
    try:
        if description := description_of(files[0]):
            return _select(read_part(files, name, description), name, options)
        if not is_letor(head := files[0].head()):
            return _read_table(files, name, options)
        if len(files) > 1:
            raise InputError(
                f"{name} holds {len(files)} files. Give one, or name them train and test."
            )
        official = path is None and mslr.has_mslr_rows(head)
        dtype = np.float32 if official else np.float64
        data = read_letor(files[0], options, dtype, thread_count(options.n_jobs))
    except MemoryError:
        raise InputError(f"{name} does not fit in memory. Use fewer rows or features.") from None
    if official:
        data = replace(data, exposure=mslr.EXPOSURE, descriptions=dict(mslr.FEATURE_NAMES))
    if options.reading:
        check_letor_ids([*options.reading.features, *options.reading.left_out], data.X, name)
    return _select(data, name, options)


def _read_table(source: Any, name: str, options: ReadOptions) -> RankingData:
    try:
        spelling = {key: value for key, value in options.spelling.items() if key != "time_format"}
        return from_table(load_table(source, name, **spelling), options)  # type: ignore[arg-type]
    except InputError:  # What the file leaves open is settled as it was in training.
        if not options.reading or options.reading.spelling.keys() <= options.spelling.keys():
            raise
        spelling = options.reading.spelling | options.spelling
        return _read_table(source, name, replace(options, spelling=spelling))


def _select(data: RankingData, name: str, options: ReadOptions) -> RankingData:
    """Apply the options to data whose format fixes the roles."""
    for role in [
        *(r for r, c in options.roles.items() if c != r),
        *["categorical"][: len(options.categorical)],
    ]:
        raise InputError(
            f"{name} is not a plain table: its format says what each column is. "
            f"Leave out --{role} ({role}= in Python)."
        )

    def find(column: Column, option: str) -> str:
        by_id = data.X.columns.name == BY_LETOR_ID and str(column).isdecimal()
        return find_column(data.X, f"f{column}" if by_id else column, option)

    X = options.schema.select(data.X, name) if options.schema else data.X
    if not options.schema and (options.features or options.drop):
        dropped = {find(column, "drop") for column in options.drop}
        chosen = dict.fromkeys([find(column, "features") for column in options.features] or X)
        # Without its name, the index no longer says that an absent feature is 0.
        X = X[[n for n in chosen if n not in dropped]].rename_axis(columns=None)
    extra = {str(column): data.X[find(column, "extra")] for column in options.extra}
    cold = data.cold_value
    left_out = dict.fromkeys(data.X.columns.difference(X.columns, sort=False), DROPPED)
    return replace(
        data,
        X=X,
        exposure=tuple(name for name in data.exposure if name in X),
        cold_value={n: v for n, v in cold.items() if n in X} if isinstance(cold, dict) else cold,
        extra=pd.DataFrame(extra) if extra else None,
        reading=replace(data.reading or Reading(), features=tuple(X.columns), left_out=left_out),
    )
