"""Parse a rule such as `clicks < 5 or item_age_days < 30`. Nothing in it is ever executed."""

import math
import re
from collections.abc import Sequence
from itertools import chain, product
from typing import NamedTuple, NoReturn

from rcrank.errors import InputError, suggest

MOST_CHARACTERS = 10_000
MOST_NESTING = 20
# Written as a tree, each way to fail one clause leads to a copy of all the later clauses.
MOST_BRANCHES = 20_000

_NUMBER = r"[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SIGNS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "==", "=": "==", "!=": "!="}
_MIRRORED = str.maketrans("<>", "><")
_MISSING = ("missing", "nan", "null", "none", "empty")


class Comparison(NamedTuple):
    """`value` is text for a label, and NaN for "is missing"."""

    feature: int
    sign: str
    value: float | str


def is_rule(entry: object, names: Sequence[str]) -> bool:
    """Whether an entry of `cold_when` is a rule, and not the name of a feature."""
    return (
        isinstance(entry, str)
        and entry not in names
        and re.search(r"[<>=]|\s(is|and|or)\s", entry, re.IGNORECASE) is not None
    )


def parse_rule(text: str, names: Sequence[str]) -> list[list[Comparison]]:
    """The rule as clauses: it holds when all comparisons of any one clause do."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"cold_when is over {MOST_CHARACTERS:,} characters long. Shorten it.")
    parser = _Parser(text, names)
    clauses = parser.either(0)
    if parser.tokens:
        parser.refuse("'and' or 'or'")
    return clauses


def all_of[T](parts: Sequence[list[list[T]]]) -> list[list[T]]:
    """The clauses of several rules joined by "and"."""
    clauses: list[list[T]] = [[]]
    for part in parts:
        clauses = check_size([list(chain(*pair)) for pair in product(clauses, part)])
    return clauses


def check_size[T](clauses: list[list[T]]) -> list[list[T]]:
    if len(clauses) > 1 and math.prod(2 * len(clause) for clause in clauses) > MOST_BRANCHES:
        raise InputError(
            "cold_when has too many alternatives to be written as a tree. Compute it as a column "
            "of your own, such as is_new, and give cold_when='is_new == 1'."
        )
    return clauses


class _Parser:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        self._text, self._names = text, list(names)
        # Names with spaces or signs in them are found whole, so they seldom need backquotes.
        odd = [n for n in names if n in text and n.strip() and not re.fullmatch(r"\w+", n)]
        known = "".join(rf"{re.escape(name)}(?!\w)|" for name in sorted(odd, key=len, reverse=True))
        pattern = rf"""`[^`]*`|'[^']*'|"[^"]*"|{known}[<>=!]+|&&?|\|\|?|[()]|[^\s<>=!&|()]+"""
        self.tokens: list[str] = re.findall(pattern, text)[::-1]

    def either(self, depth: int) -> list[list[Comparison]]:
        clauses = self._both(depth)
        while self._take("or", "|", "||"):
            clauses = check_size(clauses + self._both(depth))
        return clauses

    def refuse(self, expected: str) -> NoReturn:
        found = f"has {self.tokens[-1]!r}" if self.tokens else "ends"
        raise InputError(
            f"cold_when {self._text[:200]!r} {found} where {expected} should be. A rule compares "
            "features with numbers, as in 'clicks < 5 or item_age_days < 30'."
        )

    def _both(self, depth: int) -> list[list[Comparison]]:
        parts = [self._term(depth)]
        while self._take("and", "&", "&&"):
            parts.append(self._term(depth))
        return all_of(parts)

    def _term(self, depth: int) -> list[list[Comparison]]:
        if depth < MOST_NESTING and self._take("("):
            clauses = self.either(depth + 1)
            if not self._take(")"):
                self.refuse("')'")
            return clauses
        parts = []
        if re.fullmatch(_NUMBER, self._next) and self._next not in self._names:  # 0 < clicks ...
            value, sign = self._number(), self._sign().translate(_MIRRORED)
            feature = self._feature()
            parts.append(_clauses(feature, sign, value))
            if self._next not in _SIGNS:
                return parts[0]
        else:
            feature = self._feature()
        sign = "==" if self._take("is") else self._sign()
        return all_of([*parts, _clauses(feature, sign, self._value(sign))])

    @property
    def _next(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def _take(self, *words: str) -> str:
        return self.tokens.pop() if self._next.lower() in words else ""

    def _sign(self) -> str:
        return _SIGNS.get(self._take(*_SIGNS)) or self.refuse("one of <, <=, >, >=, == and !=")

    def _feature(self) -> int:
        name = self._next if self._next in self._names else _unquoted(self._next)
        if name not in self._names:
            if not re.search(r"\w", name):
                self.refuse("a feature's name")
            raise InputError(
                f"cold_when names {name!r}, which is not a feature. {suggest(name, self._names)}"
            )
        self.tokens.pop()
        return self._names.index(name)

    def _value(self, sign: str) -> float | str:
        if sign == "==":
            if self._take(*_MISSING):
                return math.nan
            if word := self._take("true", "false"):
                return float(word.lower() == "true")
            if _unquoted(self._next) != self._next:
                return _unquoted(self.tokens.pop())
        return self._number()

    def _number(self) -> float:
        try:
            number = float(self._next)
        except ValueError:
            number = math.nan
        if not abs(number) < 1e38:
            self.refuse("a number")
        self.tokens.pop()
        return number


def _clauses(feature: int, sign: str, value: float | str) -> list[list[Comparison]]:
    return [[Comparison(feature, one, value)] for one in ("<>" if sign == "!=" else [sign])]


def _unquoted(token: str) -> str:
    return token[1:-1] if len(token) > 1 and token[0] == token[-1] and token[0] in "`'\"" else token
