"""A user's matrices or ranking data, made ready for `theory`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path

import numpy as np
import pandas as pd

import theory
from rcrank.data.features import Schema
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.errors import InputError
from rcrank.report.wording import counted

# The commonest labels of a categorical feature get a column each; the rest share the baseline.
_MAX_LABELS = 30
_CELL = re.compile(r'"[^"]*"|[^\s,;\[\]]+')
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)


@contextmanager
def as_input_error() -> Iterator[None]:
    """`theory` knows nothing of rcrank, and refuses input with a plain ValueError."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


def read_matrix(source: str, option: str) -> Floats:
    """Numbers from a text file, or typed as `1,0.6;0.6,1` or as nested lists.

    A file may start with a row of names, and then each row may start with a name too.
    """
    in_file = isfile(source)
    place = f"{option} {source}" if in_file else option
    text = Path(source).read_text("utf-8-sig", "replace") if in_file else source.replace(";", "\n")
    lines = re.split(r"\]\s*,?\s*\[|\n", text)
    rows = {n: cells for n, line in enumerate(lines, 1) if (cells := _CELL.findall(line))}
    has_corner = lines[0].startswith(",")  # As pandas writes it; its names may be numbers.
    if in_file and (has_corner or not any(map(_NUMBER.fullmatch, rows.get(1, [])))):
        rows.pop(1, None)
        if has_corner or not any(_NUMBER.fullmatch(row[0]) for row in rows.values()):
            rows = {number: row[1:] for number, row in rows.items()}
    if not any(_NUMBER.fullmatch(cell) for row in rows.values() for cell in row):
        raise InputError(
            f"{option}: {source!r} is neither a text file of numbers nor numbers such as "
            "'1,0.6;0.6,1'."
        )
    width = len(next(iter(rows.values())))
    for number, row in rows.items():
        if words := [cell for cell in row if not _NUMBER.fullmatch(cell)]:
            raise InputError(f"{place}, row {number}: {words[0]!r} is not a number. Correct it.")
        if len(row) != width:
            raise InputError(
                f"{place}, row {number}: {counted(len(row), 'number')}, but the first row has "
                f"{width}. Give each row as many."
            )
    return np.array(list(rows.values()), dtype=float)


def read_vector(source: str, option: str) -> Floats:
    """One row or one column of numbers."""
    matrix = read_matrix(source, option)
    if min(matrix.shape) > 1:
        raise InputError(f"{option} has shape {matrix.shape}. Give one row, or one column.")
    return matrix.ravel()


def read_target(
    problem: theory.RidgeProblem, covariance: str | None, beta: str | None
) -> theory.Target:
    """Cold rows with a covariance or coefficients of their own; the other is the source's."""
    matrix = None if covariance is None else read_matrix(covariance, "--target-covariance")
    vector = problem.beta if beta is None else read_vector(beta, "--target-beta")
    if matrix is None:
        matrix = problem.covariance[: len(vector), : len(vector)]
    elif beta is None:
        vector = vector[: len(matrix)]
    try:
        return theory.Target(matrix, vector)
    except ValueError as error:
        raise InputError(f"The target's {error}") from error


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
