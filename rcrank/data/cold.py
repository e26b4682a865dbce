"""Which rows have no history, and which the user calls cold."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rcrank.data.features import Schema
from rcrank.data.ranking_data import Mask
from rcrank.data.rule_text import Comparison, all_of, is_rule, parse_rule
from rcrank.errors import InputError, check_number

EMPTY = "0 or missing"
OR_MISSING = " or missing"
_COMPARISONS = {
    "==": (operator.eq, ""),
    "<": (operator.lt, "below "),
    "<=": (operator.le, "at most "),
    ">": (operator.gt, "above "),
    ">=": (operator.ge, "at least "),
}
TESTS = (EMPTY, *_COMPARISONS, *(sign + OR_MISSING for sign in _COMPARISONS))


class Condition(NamedTuple):
    """One comparison of a feature. NaN equals NaN, and passes no other unless `or_missing`."""

    feature: int
    sign: str
    value: float
    or_missing: bool

    def holds(self, column: np.ndarray) -> Mask:
        if math.isnan(self.value):
            return np.isnan(column)
        # A float32 column is compared with the value as float32 holds it: 0.1 is 0.1 in both.
        passed = _COMPARISONS[self.sign][0](column, float(self.value))
        return passed | np.isnan(column) if self.or_missing else passed

    def describe(self, labels: Sequence[Any] | None = None) -> str:
        if math.isnan(self.value):
            return "missing"
        value = format(self.value, ".10g")
        if labels and self.value in range(len(labels)):
            value = repr(labels[int(self.value)])
        return f"{_COMPARISONS[self.sign][1]}{value}{OR_MISSING * self.or_missing}"


@dataclass(frozen=True)
class ColdRule:
    """A test of rows. Condition i is `features[i] tests[i] values[i]`.

    The rule holds when all conditions of any one clause do, and never if it has no features.

    Attributes
    ----------
    tests : entries of `TESTS`; "==" by default. "0 or missing" takes no notice of its value,
        which only says which of the two `impose` writes.
    clauses : the number of each condition's clause; by default there is one.
    """

    features: tuple[int, ...] = ()
    values: tuple[float, ...] = ()
    tests: tuple[str, ...] = ()
    clauses: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "tests", self.tests or ("==",) * len(self.features))
        object.__setattr__(self, "clauses", self.clauses or (0,) * len(self.features))

    @property
    def alternatives(self) -> list[list[Condition]]:
        """The conditions, clause by clause."""
        found: dict[int, list[Condition]] = {}
        for feature, value, test, clause in zip(
            self.features, self.values, self.tests, self.clauses, strict=True
        ):
            sign, value = ("==", 0.0) if test == EMPTY else (test.split()[0], value)
            condition = Condition(feature, sign, value, test.endswith(OR_MISSING))
            found.setdefault(clause, []).append(condition)
        return list(found.values())

    def holds(self, matrix: np.ndarray) -> Mask:
        cold = np.zeros(len(matrix), bool)
        for first, *others in self.alternatives:
            passed = first.holds(matrix[:, first.feature])
            for condition in others:
                passed &= condition.holds(matrix[:, condition.feature])
            cold |= passed
        return cold

    def impose(self, matrix: np.ndarray, rows: np.ndarray | slice = slice(None)) -> None:
        """Erase the history of these rows, in place. Only a no-history rule can do this."""
        for feature, value in zip(self.features, self.values, strict=True):
            matrix[rows, feature] = value

    def as_seen_in(self, matrix: np.ndarray) -> ColdRule:
        """The same test, but `impose` writes NaN where most of this matrix's cold rows have NaN.

        An erased row should look like a new item, and a CTR of 0 is not an empty one.
        """
        cold = self.holds(matrix)
        values = list(self.values)
        for place, (feature, test) in enumerate(zip(self.features, self.tests, strict=True)):
            if test == EMPTY:
                empty = 2 * np.isnan(matrix[cold, feature]).sum() > cold.sum()
                values[place] = math.nan if empty else 0.0
        return replace(self, values=tuple(values))

    def describe(
        self, names: Sequence[str], categories: Mapping[int, Sequence[Any]] | None = None
    ) -> str:
        """Words that complete "A row is cold when ..."."""
        clauses = []
        for conditions in self.alternatives:
            named = [names[c.feature] for c in conditions]
            held = [c.describe((categories or {}).get(c.feature)) for c in conditions]
            if len(named) > 2 and len(set(held)) == 1:
                clauses.append(f"{', '.join(named[:-1])} and {named[-1]} are all {held[0]}")
            else:
                clauses.append(" and ".join(map("{} is {}".format, named, held, strict=True)))
        return ", or ".join(clauses)

    def why_no_row(self, matrix: np.ndarray, schema: Schema) -> str:
        """Sentences for when the rule holds for no row: the rule, and what its columns hold."""
        features = list(dict.fromkeys(self.features))
        held = [_contents(matrix[:, feature], feature, schema) for feature in features[:6]]
        return (
            f"No row is cold. A row is cold when {self.describe(schema.names, schema.categories)}, "
            f"but {'; '.join(held)}{'; and so on' * (len(features) > 6)}. If new items hold other "
            "values, give those as cold_value (--cold-value), or give a rule as cold_when "
            "(--cold-when)."
        )


def cold_rules(
    schema: Schema,
    exposure: Any,
    cold_value: Any = None,
    cold_when: Any = None,
    *,
    recorded: Any = None,
    matrix: np.ndarray | None = None,
) -> tuple[ColdRule, ColdRule]:
    """The rule for rows with no history, and the user's rule for cold rows.

    `exposure`, `cold_value` and `cold_when` are as `CurriculumRanker` takes them. `recorded` is the
    data's own `cold_value`, used if the user gives none; there, 0 stands for the default. Given the
    encoded `matrix`, the rules erase history as its cold rows spell it.
    """
    positions = schema.positions(exposure)
    if cold_value is None:
        found = _by_position(schema, recorded, positions, "cold_value")
        values = {feature: value for feature, value in found.items() if value != 0}
    else:
        values = _by_position(schema, cold_value, positions, "cold_value")
        if strangers := [schema.names[p] for p in values if p not in positions]:
            raise InputError(
                f"cold_value names {strangers[0]!r}, which is not an exposure feature. "
                "Add it to exposure, or take it out of cold_value."
            )
    no_history = cold = _rule([[_at_cold_value(schema, f, values) for f in positions]])
    if isinstance(cold_when, Mapping):
        values = _by_position(schema, cold_when, (), "cold_when")
        cold = _rule([[_at_cold_value(schema, feature, values) for feature in values]])
    elif cold_when is not None:
        several = isinstance(cold_when, Iterable) and not isinstance(cold_when, str)
        parts = []
        for entry in cold_when if several else [cold_when]:
            if is_rule(entry, schema.names):
                parsed = parse_rule(entry, schema.names)
                parts.append([[_compared(schema, c, no_history) for c in one] for one in parsed])
            else:
                features = schema.positions([entry], "cold_when")
                parts.append([[_at_cold_value(schema, features[0], values)]])
        cold = _rule(all_of(parts))
    if matrix is None:
        return no_history, cold
    seen = no_history.as_seen_in(matrix)
    return seen, seen if cold is no_history else cold


_Entry = tuple[int, float, str]  # A feature, a value and a test.


def _rule(alternatives: list[list[_Entry]]) -> ColdRule:
    rows = [(*entry, clause) for clause, own in enumerate(alternatives) for entry in own]
    return ColdRule(*zip(*dict.fromkeys(rows), strict=True))


def _by_position(
    schema: Schema, given: Any, features: tuple[int, ...], role: str
) -> dict[int, Any]:
    if isinstance(given, Mapping):
        return {schema.positions([name], role)[0]: value for name, value in given.items()}
    return {} if given is None else dict.fromkeys(features, given)


def _at_cold_value(schema: Schema, feature: int, values: Mapping[int, Any]) -> _Entry:
    if feature in values:
        return feature, _coded(schema, feature, values[feature]), "=="
    labels = schema.categories.get(feature)
    if labels is None:
        return feature, 0.0, EMPTY
    if 0 in labels:
        return feature, float(labels.index(0)), "==" + OR_MISSING
    return feature, math.nan, "=="


def _compared(schema: Schema, comparison: Comparison, no_history: ColdRule) -> _Entry:
    feature, sign, value = comparison
    name = schema.names[feature]
    if feature in schema.categories:
        if sign != "==":
            raise InputError(
                f"cold_when compares {name!r} by size, but it is categorical. Test one label, "
                f"as in {name} == 'a label', or make the column numeric."
            )
        return feature, _coded(schema, feature, value), sign
    if isinstance(value, str):
        raise InputError(f"cold_when compares {name!r} with text, but it holds numbers.")
    # Where missing means no history, an item with no count of clicks has fewer than 5.
    unknown_is_none = any(
        own.feature == feature and own.holds(np.array([math.nan]))[0]
        for conditions in no_history.alternatives
        for own in conditions
    )
    return feature, value, sign + OR_MISSING * (unknown_is_none and _COMPARISONS[sign][0](0, value))


def _coded(schema: Schema, feature: int, value: Any) -> float:
    """A cold value as the matrix holds it: for a category, the code of that label."""
    name, known = schema.names[feature], schema.categories.get(feature)
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return math.nan
    if known is None:
        check_number(f"The cold value of {name!r}", float(value) if value in (0, 1) else value)
        return float(value)
    if value not in known:
        raise InputError(
            f"{name!r} is categorical, and its cold value {value!r} is none of its labels "
            f"({', '.join(map(repr, known[:6]))}). Give one of them, or NaN for a missing one."
        )
    return float(known.index(value))


def _contents(column: np.ndarray, feature: int, schema: Schema) -> str:
    name, labels = schema.names[feature], schema.categories.get(feature)
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if not len(values):
        return f"{name} is always missing"
    usual = Condition(feature, "==", float(values[counts.argmax()]), False).describe(labels)
    facts = [f"runs from {values[0]:.6g} to {values[-1]:.6g}"] * (labels is None)
    facts += [f"is {usual} in {counts.max() / len(column):.1%} of rows"]
    missing = 1 - counts.sum() / len(column)
    last = f"is missing in {missing:.1%}" if missing else "is never missing"
    return f"{name} {', '.join(facts)} and {last}"
