"""Which rows of a log are positives, and of what grade."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError, suggest
from rcrank.io import cells
from rcrank.io.roles import words
from rcrank.io.tables import find_column, name_key
from rcrank.logs.inputs import Layout, finite_numbers, holds_lists, only

_ACTIONS = (
    r"click(ed|s)?|purchase[ds]?|bought|buy|book(ed|ings?)|convert(ed)?|conversions?|ordered"
    r"|(add(ed)? ?to ?)?(cart(ed)?|basket)|liked?|watched|played|selected|engaged|applied"
    r"|install(ed)?|download(ed)?|opened|saved|fav(ou?rited?)?|interacted|redeemed|accepted"
)
_OUTCOME = (
    rf"((is|was|has|did|n|num) ?)?({_ACTIONS}|labels?|target|y|relevan(t|ce)|reward|response)"
    r"( ?(bool|flag|count|or not|yn))?"
)
_TYPE_NAME = (
    r"(event|action|behaviou?r|interaction|activity|feedback)( ?(type|name|kind|code))?( id)?"
)
_TYPE_VALUE = (
    rf"(.* )?({_ACTIONS}|view(ed)?|pv|impression|shown|transaction|order|skip(ped)?|dislike)"
)
_MOST_TYPES = 50


class Labels(NamedTuple):
    """Each row's grade, the columns that gave it, the rule in words, and a layout that holds it."""

    values: Floats
    columns: list[str]
    rule: str
    layout: Layout


def read_labels(table: pd.DataFrame, layout: Layout, taken: Collection[str]) -> Labels | None:
    """The grades that the table's outcome or event type columns give; None if it has neither."""
    if layout.label is not None and layout.grades is None:
        name = find_column(table, layout.label, "label")
        return Labels(_outcome(table[name]), [name], f"{name} is above 0", layout)
    dropped = {name_key(name) for name in layout.drop}
    free = [name for name in table.columns if name not in taken and name_key(name) not in dropped]
    named = layout.event_type if layout.event_type is not None else layout.label
    if named is not None:
        return _by_type(table[find_column(table, named, "event_type")], layout)
    if layout.grades is not None:
        return _by_grades(table, layout, free)
    # An outcome that is empty throughout says that nothing happened, not that everything did.
    empty = [name for name in free if names_outcome(name) and table[name].isna().all()]
    if outcomes := [name for name in free if is_outcome(table[name])] or empty[:1]:
        if len(outcomes) > 1:
            example = ",".join(f"{name}={grade}" for grade, name in enumerate(outcomes, 1))
            raise InputError(
                f"{cells.source_of(table)}: {' and '.join(outcomes)} could each be the label. "
                f"Name one with --label, or grade them with --grades {example} (label=, grades= "
                "in Python)."
            )
        return Labels(_outcome(table[outcomes[0]]), outcomes, f"{outcomes[0]} is above 0", layout)
    types = only([name for name in free if _holds_types(table[name])], table, "event_type")
    return None if types is None else _by_type(table[types], layout)


def names_outcome(name: str) -> bool:
    return bool(re.fullmatch(_OUTCOME, words(name)))


def is_outcome(column: pd.Series) -> bool:
    """Whether it is named as an outcome and holds numbers, or as a rating and holds yes and no."""
    name = str(column.name)
    if not (names_outcome(name) or name_key(name) in ("rating", "feedback", "outcome")):
        return False
    try:
        values = cells.to_numbers(column.dropna().drop_duplicates())
    except InputError, TypeError:
        return False
    values = values[~np.isnan(values)]
    return bool(names_outcome(name) or np.isin(values, (-1, 0, 1)).all()) and len(values) > 0


def _outcome(column: pd.Series) -> Floats:
    """An empty cell is what a left join leaves where nothing happened, and -1 is a thumb down."""
    if column.dtype.kind == "M":  # Such as purchased_at.
        return column.notna().to_numpy(dtype=float)
    return np.nan_to_num(finite_numbers(column, "grade")).clip(min=0)


def _holds_types(column: pd.Series) -> bool:
    if holds_lists(column) or column[:2000].nunique() > _MOST_TYPES:
        return False
    distinct = [words(str(value)) for value in column.dropna().unique()]
    if not 1 < len(distinct) <= _MOST_TYPES:
        return False
    known = sum(bool(re.fullmatch(_TYPE_VALUE, value)) for value in distinct)
    named = re.fullmatch(_TYPE_NAME, words(str(column.name))) and len(distinct) < len(column)
    return bool(named) or known >= max(2, len(distinct) / 2)


def _by_grades(table: pd.DataFrame, layout: Layout, free: list[str]) -> Labels:
    """The keys of the grades are outcome columns, or else the values of one column."""
    grades = {name_key(name): grade for name, grade in (layout.grades or {}).items()}
    columns = {name: grades[name_key(name)] for name in free if name_key(name) in grades}
    if columns:
        for name, grade in (layout.grades or {}).items():
            if grade > 0:
                find_column(table, name, "grades")
        values = np.max([(_outcome(table[name]) > 0) * g for name, g in columns.items()], axis=0)
        return Labels(values, list(columns), f"the highest of {_spell(columns)}", layout)
    few = [n for n in free if not holds_lists(table[n]) and table[n].nunique() <= _MOST_TYPES]
    found = [n for n in few if any(name_key(value) in grades for value in table[n].unique())]
    typed = [name for name in few if _holds_types(table[name])]
    types = only([name for name in found if name in typed] or found or typed, table, "event_type")
    if types is None:
        raise InputError(
            f"{cells.source_of(table)} has no column named {' or '.join(layout.grades or ())}, "
            "and none that holds these as event types. Check --grades, or give --event-type."
        )
    return _by_type(table[types], layout)


def _by_type(column: pd.Series, layout: Layout) -> Labels:
    name = str(column.name)
    codes, types = pd.factorize(cells.to_words(column))
    counts = np.bincount(codes + 1, minlength=len(types) + 1)[1:]
    if layout.grades is None:
        by_count = np.argsort(-counts, kind="stable")[:12]
        seen = ", ".join(f"{types[code]} ({counts[code]:,})" for code in by_count)
        example = ",".join(f"{types[code]}={grade}" for grade, code in enumerate(by_count))
        raise InputError(
            f"The column {name} holds several event types: {seen}. Say which count, and how "
            f"much, as in --grades {example} (grades= in Python); a type of grade 0 is no "
            f"positive. To count every row alike, give --drop {name}."
        )
    grades = {name_key(kind): grade for kind, grade in layout.grades.items()}
    unnamed = [kind for kind in types if name_key(kind) not in grades]
    absent = [kind for kind in layout.grades if name_key(kind) not in set(map(name_key, types))]
    if unnamed and absent:
        raise InputError(
            f"The grades name {absent[0]!r}, which is not in the column {name}, and leave out "
            f"{unnamed[0]!r}, which is. {suggest(absent[0], types)} Or grade every type."
        )
    found = {kind: grades.get(name_key(kind), 0.0) for kind in types}
    whole = replace(
        layout, event_type=name, grades={**layout.grades, **dict.fromkeys(unnamed, 0.0)}
    )
    return Labels(
        np.array([*found.values(), 0.0])[codes], [name], f"{name}: {_spell(found)}", whole
    )


def _spell(grades: dict[str, float]) -> str:
    return ", ".join(
        f"{name} = {g:g}" for name, g in sorted(grades.items(), key=lambda one: one[1])
    )
