"""A user's matrices or ranking data, made ready for `theory`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import dropwhile
from os.path import isfile
from pathlib import Path

import numpy as np
import pandas as pd

import theory
from rcrank.data.features import Schema
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.errors import InputError

# The commonest labels of a categorical feature get a column each; the rest share the baseline.
_MAX_LABELS = 30
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)


@contextmanager
def as_input_error() -> Iterator[None]:
    """`theory` knows nothing of rcrank, and refuses input with a plain ValueError."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


def read_matrix(source: str, option: str) -> Floats:
    """Numbers from a text file, or typed as `1,0.6;0.6,1`. Names around them are skipped."""
    if isfile(source):
        place = f"{option} {source}, line"
        lines = Path(source).read_text("utf-8-sig", errors="replace").splitlines()
    else:
        place, lines = f"{option}, row", re.split(r";|\]\s*,?\s*\[|\n", source)
    rows: list[list[str]] = []
    for number, line in enumerate(lines, 1):
        cells = re.findall(r"""[^\s,;\[\]"']+""", line)
        row = list(dropwhile(lambda cell: not _NUMBER.fullmatch(cell), cells))
        if words := [cell for cell in row if not _NUMBER.fullmatch(cell)]:
            raise InputError(f"{place} {number}: {words[0]!r} is not a number. Correct it.")
        if row and rows and len(row) != len(rows[0]):
            raise InputError(
                f"{place} {number}: {len(row)} numbers, but the first row has {len(rows[0])}. "
                "Give each row as many, with no numbers in titles or names."
            )
        rows += [row] if row else []
    if not rows:
        raise InputError(
            f"{option}: {source!r} is neither a text file of numbers nor numbers such as "
            "'1,0.6;0.6,1'."
        )
    return np.array(rows, dtype=float)


def problem_from_data(
    data: RankingData, exposure: Sequence[str], ridge: float = 0.1, scale: str = "rank"
) -> theory.RidgeProblem:
    """The ridge problem of ranking data, centred within queries.

    A categorical feature becomes a column per label. A missing value becomes the feature's median,
    with a column that marks it. Columns made from an exposure feature are exposure too.
    """
    schema = Schema.of(data.X)
    matrix, exposed = schema.encode(data.X), schema.positions(exposure)
    made: list[tuple[str, np.ndarray, bool]] = []
    for position, name in enumerate(schema.names):
        columns = _columns(name, matrix[:, position], schema.categories.get(position))
        made += [(label, values, position in exposed) for label, values in columns]
    names, values, is_history = zip(*made, strict=True)
    table = pd.DataFrame(np.column_stack(values), columns=list(names))
    qid = pd.factorize(np.asarray(data.qid))[0]
    with as_input_error():
        return theory.RidgeProblem.from_data(
            table, data.y, np.flatnonzero(is_history), qid=qid, ridge=ridge, scale=scale
        )


def _columns(
    name: str, values: np.ndarray, labels: tuple | None
) -> Iterator[tuple[str, np.ndarray]]:
    known = np.isfinite(values)
    if not known.all():
        yield f"{name} is missing", ~known
    if labels is not None:
        for code in pd.Series(values).value_counts().index[:_MAX_LABELS]:
            yield f"{name} = {labels[int(code)]}", values == code
    elif known.any():
        yield name, np.where(known, values, np.median(values[known]))
