"""Turn a table into ranking data: convert its roles, and choose its features."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.leaks import LeakDetector
from rcrank.data.ranking_data import RankingData
from rcrank.data.reading import Reading
from rcrank.errors import DataWarning, InputError
from rcrank.io import cells
from rcrank.io.feature_columns import as_trained, to_feature, unfit, unpack_vectors, warn_of_twins
from rcrank.io.options import ReadOptions
from rcrank.io.roles import ROLES, find_roles
from rcrank.io.tables import Table, find_column, name_key
from rcrank.io.times import to_seconds

DROPPED, _NOT_ASKED, _EXTRA = _ON_REQUEST = "dropped", "not asked for", "an extra column"
_OVERRULE = "To use one, name it with --keep or --categorical (keep=, categorical= in Python)."


def from_table(table: Table, options: ReadOptions) -> RankingData:
    frame, vectors = unpack_vectors(table.frame)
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

    left_out = dict.fromkeys(frame.columns if schema or chosen else (), _NOT_ASKED)
    left_out |= dict.fromkeys(table.indexed, "the table's index")
    left_out |= {str(column.name): _EXTRA for column in extra.values()}
    used = wanted | set(roles.values())
    left_out = {name: why for name, why in left_out.items() if name not in used}
    left_out |= dict.fromkeys(sorted(dropped - set(modelled.values())), DROPPED)
    features: dict[str, Any] = {}
    if schema:
        schema.require([name for name, column in modelled.items() if column], source)
        for place, (name, column) in enumerate(modelled.items()):
            features[name] = as_trained(frame[column], schema, place)
    else:
        leaks, skipped = LeakDetector(y, qid), left_out.keys() | (used - wanted)
        for name in [name for name in chosen or frame.columns if name not in skipped]:
            kinds = {"categorical": name in categorical, "wanted": name in wanted}
            values = to_feature(frame[name], untyped=table.untyped, **kinds)
            item = fields.get("item")
            if name not in wanted and (why := unfit(values, y, qid, item) or leaks.reason(values)):
                left_out[name] = why
            else:
                features[name] = values.array
                warn_of_twins(values)
    reading = Reading(roles, tuple(features), left_out, base, options.spelling)
    if options.need_features and not (features or extra):
        raise InputError(f"{source} has no feature columns left.\n{reading}\n{_OVERRULE}")
    if extra:
        carried = {n: (cells.typed(c) if table.untyped else c).array for n, c in extra.items()}
        fields["extra"] = pd.DataFrame(carried)
    X = pd.DataFrame(features, pd.RangeIndex(len(frame)), copy=False)
    data = RankingData(X, y, qid, **fields, reading=reading)
    _report(frame, data, reading, options)
    return data


def _roles(
    frame: pd.DataFrame, options: ReadOptions, by_key: dict[str, str], taken: set[str]
) -> dict[str, str]:
    """The roles that were named, then those of training, and then the usual names."""
    required = ("label", "qid") if options.need_labels else ()
    sought = ROLES if options.need_labels else ("label", "qid", "item")
    named = dict.fromkeys(sought) | options.roles
    earlier = options.reading or Reading()
    taken = taken | {by_key.get(name_key(name), "") for name in earlier.left_out}
    for role, column in earlier.roles.items():
        found = column if column in frame else by_key.get(name_key(column))
        if named.get(role, "") is not None or found in taken:
            continue
        if role in required and not (found or role in by_key or name_key(column) == role):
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


def _report(frame: pd.DataFrame, data: RankingData, reading: Reading, options: ReadOptions) -> None:
    source, messages = cells.source_of(frame), []
    if options.on_read:
        options.on_read(source, reading)
    elif unasked := [
        f"{n} ({why})" for n, why in reading.left_out.items() if why not in _ON_REQUEST
    ]:
        listed = ", ".join(unasked[:30]) + ", ..." * (len(unasked) > 30)
        messages += [f"{source}: left out of the features: {listed}. {_OVERRULE}"]
    if options.need_labels and data.item is not None:
        items = frame[reading.roles["item"]] if data.item.dtype == object else data.item
        pairs = pd.factorize(data.qid)[0] * len(data) + pd.factorize(items)[0]
        if not np.diff(np.sort(pairs)).all():
            twice = pd.Index(pairs).duplicated()
            row = int(twice.argmax())
            messages += [
                f"{cells.place(frame, row)}: item {data.item[row]} appears again in query "
                f"{data.qid[row]}, and counts each time (repeats in all: {twice.sum():,}). Keep "
                "one row for each item, or give a query id that names one list."
            ]
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=6)
