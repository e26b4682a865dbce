"""Turn a table into ranking data: give columns their roles, and choose the features."""

import unicodedata
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.features import Schema
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.errors import InputError
from rcrank.io import cells, row_values
from rcrank.io.read_options import ReadOptions
from rcrank.io.roles import ROLES, names_free_text, suspicion, usual_columns, words
from rcrank.io.tables import find_column, name_key
from rcrank.io.times import to_seconds

MAX_CATEGORIES = 1000
_DATE = (
    r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d\b"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_EPOCH_SECONDS = (9.5e8, 2.2e9)  # 2000 to 2040.
_FEWEST_TO_JUDGE = 20


def from_table(frame: pd.DataFrame, options: ReadOptions) -> RankingData:
    """`frame` is as `read_table(..., text=True)` gives it."""
    source = frame.attrs["source"]
    asked = {
        option: [find_column(frame, column, option) for column in getattr(options, option)]
        for option in ("features", "keep", "categorical")
    }
    # A scoring file may well lack a column that training dropped.
    dropped = [find_column(frame, c, "drop") for c in options.drop] if not options.schema else []
    modelled = _model_columns(frame, options.schema) if options.schema else {}
    wanted = {*asked["features"], *asked["keep"], *asked["categorical"], *modelled.values()}
    if options.schema:
        keys = {name_key(column) for column in options.drop}
        dropped = [name for name in frame.columns if name_key(name) in keys]
    roles = _assign_roles(frame, options, wanted, dropped)
    if roles.get("label") in wanted:
        raise InputError(
            f"{source}: {roles['label']!r} is the label, so it cannot be a feature too. "
            "Take it off the features, or name another label."
        )
    fields = {role: _convert(role, frame[name], options) for role, name in roles.items()}
    y = fields.pop("label", np.full(len(frame), np.nan))
    qid = fields.pop("qid", np.zeros(len(frame), np.int64))

    features, left_out = {}, {}
    if options.schema:
        for position, (name, column) in enumerate(modelled.items()):
            features[name] = _as_trained(frame[column], options.schema.categories.get(position))
    for name in [] if options.schema else asked["features"] or frame.columns:
        if name in dropped or (name in roles.values() and name not in wanted):
            continue
        reason = None if name in wanted else suspicion(name)
        if reason is None:
            values = _feature(frame[name], name in asked["categorical"], name in wanted)
            reason = None if name in wanted else _unfit(values, y, qid)
        if reason:
            left_out[name] = reason
        else:
            features[name] = values.array
            _warn_of_twins(source, values)
    if not options.schema and not asked["features"]:
        guessed = {
            name: f"read as the {role}"
            for role, name in roles.items()
            if role in fields and getattr(options, role) is None and name not in (role, *wanted)
        }
        _report(source, guessed | left_out, found_features=bool(features))
    if not features:
        raise InputError(f"{source} has no feature columns left. Drop fewer, or add some.")
    return RankingData(pd.DataFrame(features, copy=False), y, qid, **fields)


def _model_columns(frame: pd.DataFrame, schema: Schema) -> dict[str, str]:
    """The file's column for each of the model's features."""
    by_key = {name_key(name): name for name in frame.columns}
    found = {n: n if n in frame.columns else by_key.get(name_key(n), "") for n in schema.names}
    if missing := [name for name, column in found.items() if not column]:
        raise InputError(
            f"{frame.attrs['source']} lacks {len(missing)} of the model's features: "
            f"{', '.join(map(repr, missing[:8]))}. Columns are matched by name; add or rename them."
        )
    return found


def _assign_roles(
    frame: pd.DataFrame, options: ReadOptions, wanted: set[str], dropped: list[str]
) -> dict[str, str]:
    named = {role: getattr(options, role) for role in ROLES}
    roles = {role: find_column(frame, c, role) for role, c in named.items() if c is not None}
    for role in ROLES:
        needed = options.need_labels and role in ("label", "qid")
        if role in roles or not (options.need_labels or role in ("label", "qid", "item")):
            continue
        # One column may be both the query and the user, as in a recommender's lists.
        taken = {*dropped, *wanted, *(c for r, c in roles.items() if (role, r) != ("user", "qid"))}
        found = usual_columns(role, [name for name in frame.columns if name not in taken])
        if role in ("item", "user"):
            found = [name for name in found if not cells.missing_ids(frame[name]).any()]
        if len(found) == 1:
            roles[role] = found[0]
        elif needed or (found and role in ("qid", "time")):
            raise _unclear(frame, role, found)
    return roles


def _unclear(frame: pd.DataFrame, role: str, found: list[str]) -> InputError:
    names = list(frame.columns)
    what = "query id" if role == "qid" else role
    if role == "qid" and not found and (users := usual_columns("user", names)):
        return InputError(
            f"{frame.attrs['source']} has no query id, only the user id {users[0]!r}. If each "
            f"user's rows are one list to rank, pass --qid {users[0]} (qid= in Python). If this "
            "is a log of what users chose, turn it into lists with `rcrank prepare`."
        )
    if found:
        cause = f"{' and '.join(map(repr, found))} could each be the {what}"
    elif names[0] == "1":
        cause = f"there is no header, so the {what} must be given by number, from 1 to {len(names)}"
    else:
        listed = ", ".join(names[:15]) + ", ..." * (len(names) > 15)
        cause = f"no column has a usual name for the {what} (there are: {listed})"
    return InputError(
        f"{frame.attrs['source']}: {cause}. Name it with --{role} COLUMN ({role}= in Python)."
    )


def _convert(role: str, column: pd.Series, options: ReadOptions) -> Any:
    if role == "label" and not options.need_labels:
        try:
            return cells.to_numbers(column)
        except InputError:
            return np.full(len(column), np.nan)  # Scoring does not depend on them.
    converters: dict[str, Callable[[pd.Series], np.ndarray]] = {
        "label": row_values.to_labels,
        "time": lambda times: to_seconds(times, str(times.name), options.time_format),
        "position": row_values.to_positions,
        "propensity": row_values.to_propensities,
        "weight": row_values.to_weights,
    }
    return converters.get(role, cells.to_ids)(column)


def _feature(column: pd.Series, categorical: bool, wanted: bool) -> pd.Series:
    """Numbers or categories; times and nested values stay as they are unless they are wanted."""
    name = str(column.name)
    if categorical or (names_free_text(name) and not wanted and _has_words(column)):
        return cells.to_words(column).astype("category")
    if not column.attrs.get("typed"):
        column = cells.typed(column)
    if wanted and _is_time(column):
        return pd.Series(to_seconds(column, name, allow_missing=True))
    if cells.is_text(column):
        return cells.to_words(column).astype("category")
    if wanted and column.dtype == object:
        return pd.Series(cells.to_numbers(column))
    return column


def _as_trained(column: pd.Series, labels: tuple[Any, ...] | None) -> Any:
    if labels is None:
        if _is_time(column):
            return to_seconds(column, str(column.name), allow_missing=True)
        return column.array if column.dtype.kind == "f" else cells.to_numbers(column)
    if all(isinstance(label, str) for label in labels):
        return cells.to_words(column).astype("category").array
    as_text = cells.to_words(column).astype("category")
    spelled = {str(label).lower().removesuffix(".0"): label for label in labels}
    known = {word: spelled.get(word.lower().removesuffix(".0")) for word in as_text.cat.categories}
    return pd.Categorical(as_text.astype(object).map(known), categories=labels)


def _has_words(column: pd.Series) -> bool:
    return cells.is_text(column) and column.dropna()[:200].str.contains("[a-zA-Z]{4}").any()


def _is_time(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories.to_series()
    if not cells.is_text(column):
        return column.dtype.kind in "mM"
    sample = column.iloc[:1000].dropna()
    return len(sample) > 0 and bool(sample.str.match(_DATE).all())


def _unfit(column: pd.Series, y: Floats, qid: np.ndarray) -> str | None:
    """Why these values should not be a feature unasked, if there is a reason."""
    name = str(column.name)
    if _is_time(column):
        return "a time"
    if isinstance(column.dtype, pd.CategoricalDtype):
        distinct = column.nunique()
        if names_free_text(name):
            return "free text"
        if distinct > MAX_CATEGORIES or distinct > max(20, len(column) / 2):
            return f"text with {distinct:,} distinct values"
        return None
    if column.dtype.kind not in "biuf":
        return "neither numbers nor text"
    values = cells.to_numbers(column)
    if _is_epoch(values) or (words(name).endswith("time") and (values > 6e8).mean() > 0.5):
        return "a time"
    # A ranker's own order, such as bm25_rank, is a feature even where it sorted the file.
    if not words(name).endswith("rank") and _counts_rows(values, qid):
        return "it counts the rows, as a position or a row number does"
    # Revenue, say, is set only on rows with a click. Chance would not do that so many times.
    is_set, relevant = np.abs(values) > 0, y > 0
    if not (is_set & ~relevant).any() and relevant.mean() ** is_set.sum() < 1e-9:
        return "set only where the label is positive, so it would leak the label"
    return None


def _is_epoch(values: Floats) -> bool:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    first, last = _EPOCH_SECONDS
    return any(first * unit < low <= high < last * unit for unit in (1, 1e3, 1e6, 1e9))


def _counts_rows(values: Floats, qid: np.ndarray) -> bool:
    """Whether, within every query, each row holds one more than the row before it."""
    head = slice(10_000)
    steps = np.diff(values[head])[qid[head][1:] == qid[head][:-1]]
    return len(steps) >= _FEWEST_TO_JUDGE and bool((steps == 1).all())


def _warn_of_twins(source: str, column: pd.Series) -> None:
    """Acme and ACME may be one brand, but mA and MA are not one unit: tell, and do not merge."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return
    seen: dict[str, str] = {}
    for label in map(str, column.cat.categories):
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            warnings.warn(
                f"{source}: {column.name} holds both {twin!r} and {label!r}, which count as two "
                "categories. If they are one, spell them alike.",
                stacklevel=5,
            )
            return


def _report(source: str, left_out: dict[str, str], *, found_features: bool) -> None:
    if not left_out:
        return
    listed = [f"{name} ({reason})" for name, reason in left_out.items()]
    shown = ", ".join(listed[:30]) + ", ..." * (len(listed) > 30)
    message = (
        f"{source}: left out of the features: {shown}. "
        "To use one, name it with --keep or --categorical; --drop leaves it out quietly "
        "(keep=, categorical=, drop= in Python)."
    )
    if not found_features:
        raise InputError(f"{message} No feature remains.")
    warnings.warn(message, stacklevel=5)
