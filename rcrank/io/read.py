"""Read ranking data from whatever the user has: LETOR text, a table, or a folder of parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.features import Schema
from rcrank.data.ranking_data import RankingData, Split
from rcrank.data.splits import LazySplits
from rcrank.errors import InputError, check_choice, check_number
from rcrank.files import PathLike
from rcrank.io import mslr
from rcrank.io.folder import description_of, read_part
from rcrank.io.folds import Fold, find_folds
from rcrank.io.letor import is_letor, read_letor
from rcrank.io.ranking_table import from_table
from rcrank.io.read_options import ReadOptions
from rcrank.io.roles import ROLES
from rcrank.io.sources import Source, one_file, within_memory
from rcrank.io.tables import Column, find_column, read_table
from rcrank.threads import thread_count


def read(path: PathLike, *, part: str = "train", fold: int = 1, **options: Any) -> RankingData:
    """Read LETOR text, a CSV, TSV or Parquet table, a prepared folder, or MSLR.

    Columns are given by name, in any case, or by number, counted from 1.

    Parameters
    ----------
    part, fold : which part ("train", "valid" or "test") of which fold (from 1) to read, where
        `path` is a folder or a zip of parts. A plain file is read whole.
    label, qid, item, user, time, position, propensity, weight : the column for each role.
        By default they are found by their usual names.
    features : exactly these columns are the features.
    drop, keep : columns to ignore, and columns to use although they look like ids or outcomes.
    categorical : columns to use as categories, whatever they hold.
    schema : a model's `Schema`. Exactly its features are read, each as it was in training.
    need_labels : with False, absent labels are NaN and absent query ids are 0.
    time_format, decimal, encoding : how the file spells times, numbers and text, where that is
        not evident.
    n_jobs : threads for LETOR text; every core by default.
    """
    check_choice("part", part, Split._fields)
    settings = ReadOptions.of(options)
    folds = find_folds(path)
    if not folds:
        return _read_file(one_file(path), settings)
    check_number("fold", fold, 1, len(folds), whole=True)
    if part not in folds[fold - 1]:
        raise InputError(f"{path} has no {part} part. Choose from {', '.join(folds[fold - 1])}.")
    return _read_file(folds[fold - 1][part], settings, in_fold=True)


def read_splits(path: PathLike, **options: Any) -> Sequence[Split] | None:
    """The splits that a folder or a zip lays down, or None for a plain file. Options as in `read`.

    A split is read each time it is asked for and is not kept, so one is in memory at a time.
    """
    folds = find_folds(path)
    settings = ReadOptions.of(options)
    return LazySplits(len(folds), lambda n: _read_fold(folds[n], settings)) if folds else None


def _read_fold(fold: Fold, options: ReadOptions) -> Split:
    train = _read_file(fold["train"], options, in_fold=True)
    alike = replace(options, schema=options.schema or Schema.of(train.X))
    valid = _read_file(fold["valid"], alike, in_fold=True) if "valid" in fold else None
    return Split(train, valid, _read_file(fold["test"], alike, in_fold=True))


def _read_file(source: Source, options: ReadOptions, *, in_fold: bool = False) -> RankingData:
    if options.schema and not options.schema.named:
        options = replace(options, schema=None)
    head = source.head()
    with within_memory(source):
        if description := description_of(source):
            return _select(read_part(source, description), source, options)
        if not is_letor(head):
            table = read_table(
                source, text=True, decimal=options.decimal, encoding=options.encoding
            )
            return from_table(table, options)
        official = in_fold and mslr.has_mslr_rows(head)
        data = read_letor(
            source,
            need_labels=options.need_labels,
            dtype=np.float32 if official else np.float64,
            threads=thread_count(options.n_jobs),
        )
        if official:
            data = replace(data, exposure=mslr.EXPOSURE, descriptions=dict(mslr.FEATURE_NAMES))
        return _select(data, source, options)


def _select(data: RankingData, source: Source, options: ReadOptions) -> RankingData:
    """Apply the options to data whose format fixes the roles."""
    for role in (*ROLES, "categorical"):
        column = getattr(options, role)
        if column not in (None, (), role):
            raise InputError(
                f"{source} is not a plain table: its format says what each column is. "
                f"Leave out --{role} ({role}= in Python)."
            )
    if options.schema:
        return _with_features(data, options.schema.select(data.X))
    if not (options.features or options.drop):
        return data

    def find(column: Column, option: str) -> str:
        by_id = data.X.attrs.get("omitted_is_zero") and str(column).isdecimal()
        return find_column(data.X, f"f{column}" if by_id else column, option)

    dropped = {find(column, "drop") for column in options.drop}
    chosen = [find(column, "features") for column in options.features] or data.X.columns
    return _with_features(data, data.X[[n for n in dict.fromkeys(chosen) if n not in dropped]])


def _with_features(data: RankingData, X: pd.DataFrame) -> RankingData:
    X.attrs = {}  # A feature that was left out is not zero.
    cold = data.cold_value
    return replace(
        data,
        X=X,
        exposure=tuple(name for name in data.exposure if name in X),
        cold_value={n: v for n, v in cold.items() if n in X} if isinstance(cold, dict) else cold,
    )
