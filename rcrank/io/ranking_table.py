"""Turn a table into ranking data: convert its roles, and choose its features."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.leaks import FEWEST_TO_JUDGE, MAX_CATEGORIES, LeakDetector, is_id
from rcrank.data.ranking_data import RankingData
from rcrank.data.reading import Reading
from rcrank.errors import DataWarning, InputError
from rcrank.io import cells
from rcrank.io.options import ReadOptions
from rcrank.io.roles import ROLES, find_roles, suspicion, usual_columns, words
from rcrank.io.tables import Table, find_column, name_key
from rcrank.io.times import holds_dates, holds_times, to_seconds

_FREE_TEXT = r"(.* )?(query|keywords?|title|description|text|url|comments?|notes?|remarks?)"
# Names of ids and of labels that are also ordinary words: a song's key, a product's grade.
_VAGUE = r"key|group|row|index|doc|document|session|grade|target|y|rel"
DROPPED, NOT_ASKED = "dropped", "not among the features asked for"
_OVERRULE = "To use one, name it with --keep or --categorical (keep=, categorical= in Python)."


def from_table(table: Table, options: ReadOptions) -> RankingData:
    frame, vectors = _unpack_vectors(table.frame)
    source, schema = cells.source_of(frame), options.schema
    by_key = {name_key(name): name for name in frame.columns}

    def asked(option: str) -> list[str]:
        # A scoring file may well lack a column that training dropped.
        given = [c for c in getattr(options, option) if not schema or name_key(c) in by_key]
        return [
            n for c in given for n in vectors.get(name_key(c)) or [find_column(frame, c, option)]
        ]

    chosen, categorical, dropped = asked("features"), asked("categorical"), set(asked("drop"))
    trained = schema.names if schema else ()
    modelled = {name: name if name in frame else by_key.get(name_key(name), "") for name in trained}
    wanted = {*chosen, *categorical, *asked("keep"), *modelled.values()}
    roles = _roles(frame, options, by_key, wanted | dropped)
    if roles.get("label") in wanted:
        raise InputError(
            f"{source}: {roles['label']!r} is the label, so it cannot be a feature too. "
            "Take it off the features, or name another label."
        )
    fields = {role: _convert(role, frame[name], options) for role, name in roles.items()}
    y = fields.pop("label", np.full(len(frame), np.nan))
    qid = fields.pop("qid", np.zeros(len(frame), np.int64))
    fields["position"], base = fields.get("position", (None, None))
    extra = {str(c): frame[find_column(frame, c, "extra")] for c in options.extra}

    left_out = dict.fromkeys(table.indexed, "the table's index")
    left_out |= {str(column.name): "an extra column" for column in extra.values()}
    left_out |= dict.fromkeys(frame.columns if schema or chosen else (), NOT_ASKED)
    left_out = {
        n: why for n, why in left_out.items() if n not in (*roles.values(),) and n not in wanted
    }
    left_out |= dict.fromkeys(sorted(dropped), DROPPED)
    features: dict[str, Any] = {}
    if schema:
        schema.require([name for name, column in modelled.items() if column], source)
        for place, (name, column) in enumerate(modelled.items()):
            features[name] = _as_trained(frame[column], place in schema.categories)
    else:
        leaks = LeakDetector(y, qid)
        for name in chosen or frame.columns:
            if name in left_out or (name in roles.values() and name not in wanted):
                continue
            values = _feature(frame[name], table.untyped, name in categorical, name in wanted)
            if name not in wanted and (
                why := _unfit(values, y, qid, fields.get("item")) or leaks.reason(values)
            ):
                left_out[name] = why
            else:
                features[name] = values.array
                _warn_of_twins(values)
    reading = Reading(roles, tuple(features), left_out, base, options.spelling)
    if not features and not extra:
        raise InputError(f"{source} has no feature columns left.\n{reading}\n{_OVERRULE}")
    X = pd.DataFrame(features, pd.RangeIndex(len(frame)), copy=False)
    carried = {n: (cells.typed(c) if table.untyped else c).array for n, c in extra.items()}
    data = RankingData(
        X, y, qid, **fields, extra=pd.DataFrame(carried) if extra else None, reading=reading
    )
    _report(frame, data, reading, options)
    return data


def _unpack_vectors(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """A column of equally long lists of numbers, such as `emb`, becomes emb_0, emb_1, ..."""
    vectors = {}
    for name in frame.columns[frame.dtypes == "object"]:
        lists = frame[name].reset_index(drop=True).dropna()
        if len(lists) and np.ndim(lists.iloc[0]) == 1 and not suspicion(name):
            with suppress(TypeError, ValueError):
                part = pd.DataFrame(np.stack(lists.tolist()) * 1.0, lists.index).add_prefix(
                    f"{name}_"
                )
                part = part.reindex(range(len(frame))).set_axis(frame.index)
                frame = pd.concat([frame.drop(columns=name), part], axis=1, verify_integrity=True)
                vectors[name_key(name)] = list(part.columns)
    return frame, vectors


def _roles(
    frame: pd.DataFrame, options: ReadOptions, by_key: dict[str, str], taken: set[str]
) -> dict[str, str]:
    required = ("label", "qid") if options.need_labels else ()
    sought = ROLES if options.need_labels else ("label", "qid", "item")
    named = dict.fromkeys(sought) | options.roles
    earlier = options.reading or Reading()
    taken = taken | {by_key.get(name_key(name), "") for name in earlier.left_out}
    for role, column in earlier.roles.items():
        found = column if column in frame else by_key.get(name_key(column))
        if named.get(role, "") is not None or found in taken:
            continue
        if role in required and not (found or role in by_key or usual_columns(role, [column])):
            raise InputError(
                f"{cells.source_of(frame)} has no column {column!r}, which was the {role} in "
                f"training. Name another with --{role} COLUMN ({role}= in Python)."
            )
        named[role] = found
    return find_roles(frame, named, required, taken)


def _convert(role: str, column: pd.Series, options: ReadOptions) -> Any:
    if role == "label" and not options.need_labels:
        with suppress(InputError):
            return cells.to_numbers(column)
        return np.full(len(column), np.nan)  # Scoring does not depend on them.
    converters: dict[str, Callable[[pd.Series], Any]] = {
        "label": cells.to_labels,
        "time": lambda c: to_seconds(c, str(c.name), options.spelling.get("time_format")),
        "position": lambda c: cells.to_positions(c, options.top_position),
        "propensity": cells.to_propensities,
        "weight": cells.to_weights,
    }
    return converters.get(role, cells.to_ids)(column)


def _feature(column: pd.Series, untyped: bool, categorical: bool, wanted: bool) -> pd.Series:
    """Numbers or categories; times and nested values stay as they are unless they are wanted."""
    name = str(column.name)
    if not (categorical or name.endswith(":token")):
        try:
            column = cells.typed(column) if untyped else column
        except InputError:
            if wanted or not (suspicion(name) or re.fullmatch(_FREE_TEXT, words(name))):
                raise
        if wanted and (
            holds_dates(column) or (column.dtype == object and not cells.is_text(column))
        ):
            return pd.Series(_as_trained(column), name=name)
        if column.dtype.kind != "O" or not cells.is_text(column):
            return column
    return cells.to_words(column).astype("category")


def _as_trained(column: pd.Series, categorical: bool = False) -> Any:
    if categorical:
        return cells.to_words(column).astype("category").array  # The schema matches the labels.
    if holds_dates(column):
        return to_seconds(column, str(column.name), allow_missing=True)
    return column.array if column.dtype.kind == "f" else cells.to_numbers(column)


def _unfit(
    column: pd.Series, y: np.ndarray, qid: np.ndarray, item: np.ndarray | None
) -> str | None:
    """Why this column should not be a feature unasked, if there is a reason."""
    kind, name = suspicion(str(column.name)), words(str(column.name))
    vague = re.fullmatch(_VAGUE, name)
    if holds_dates(column):
        return "a time"
    if isinstance(column.dtype, pd.CategoricalDtype):
        if re.fullmatch(_FREE_TEXT, name):
            return "free text"
        if (distinct := column.nunique()) > min(MAX_CATEGORIES, max(20, len(column) / 2)):
            return f"text with {distinct:,} distinct values"
        if any(ids is not None and is_id(column, ids) for ids in (item, qid)):
            return "an id: it has one value for each item or query"
        return kind if kind in ("an id", "another outcome") and not vague else None
    if column.dtype.kind not in "biuf":
        return "neither numbers, text nor lists of numbers of one length"
    values = cells.to_numbers(column)
    head, lists = values[:10_000], qid[:10_000]
    whole = not (head > np.floor(head)).any()
    if kind == "a time" or name.endswith("time"):
        return "a time" if holds_times(column) else None
    # A ranker's own order, such as bm25_rank, is a feature even where it sorted the file.
    if whole and not name.endswith("rank"):
        steps = np.diff(head)[lists[1:] == lists[:-1]]
        if len(steps) >= FEWEST_TO_JUDGE and (steps == 1).all():
            return "it counts the rows, as a position or a row number does"
        if item is not None and is_id(column, item):
            return "an id: it has one value for each item"
    if kind == "another outcome" and vague:  # Only if it goes with the label.
        return kind if abs(column.corr(pd.Series(y, column.index))) > 0.5 else None
    if kind in ("an id", "a position"):
        return kind if whole and not (vague and column.nunique() <= 2 * FEWEST_TO_JUDGE) else None
    return kind


def _warn_of_twins(column: pd.Series) -> None:
    """Acme and ACME may be one brand, but mA and MA are not one unit: tell, and do not merge."""
    seen: dict[str, str] = {}
    for label in map(str, getattr(column.dtype, "categories", ())):
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            return _warn(
                f"{cells.source_of(column)}: {column.name} holds both {twin!r} and {label!r}, "
                "which count as two categories. If they are one, spell them alike."
            )


def _report(frame: pd.DataFrame, data: RankingData, reading: Reading, options: ReadOptions) -> None:
    unasked = [
        f"{n} ({why})"
        for n, why in reading.left_out.items()
        if why not in (DROPPED, NOT_ASKED, "an extra column")
    ]
    if options.on_read:
        options.on_read(cells.source_of(frame), reading)
    elif unasked:
        _warn(
            f"{cells.source_of(frame)}: left out of the features: {', '.join(unasked)}. {_OVERRULE}"
        )
    if options.need_labels and data.item is not None:
        twice = pd.DataFrame({"qid": data.qid, "item": data.item}).duplicated().to_numpy()
        if twice.any():
            _warn(
                f"{cells.place(frame, row := int(twice.argmax()))}: item {data.item[row]} appears "
                f"again in query {data.qid[row]} ({twice.sum():,} such rows), and counts each "
                "time. Keep one row for each item, or give a query id that names one list."
            )


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=7)
