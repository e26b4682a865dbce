"""TREC run files, as trec_eval reads them."""

import csv

import numpy as np
import pandas as pd

from rcrank.data.queries import group_queries
from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError
from rcrank.files import PathLike, atomic_file


def write_run(qid: np.ndarray, item: np.ndarray | None, scores: Floats, path: PathLike) -> None:
    """Lines of `qid Q0 item rank score rcrank`, best first. Without items, rows count from 1."""
    queries = group_queries(qid, len(scores))
    documents = np.arange(1, len(scores) + 1) if item is None else item
    run = pd.DataFrame({"query": qid, "iteration": "Q0", "item": documents})
    for name in ("query", "item"):
        ids = run[name].drop_duplicates()
        if (bad := ids.isna() | ~ids.astype(str).str.fullmatch(r"\S+", na=False)).any():
            raise InputError(
                f"The {name} id {ids[bad].iloc[0]!r} cannot go in a TREC run file, whose fields "
                "are split at spaces. Give every row ids without spaces, or use --format csv."
            )
    if (repeated := run.duplicated()).any():
        query, _, document = run[repeated].iloc[0]
        raise InputError(
            f"Item {document} appears twice in query {query}, and a TREC run file ranks it once. "
            "Drop the repeats, or use --format csv."
        )
    order = np.lexsort((-scores, queries.codes))
    rank = np.arange(1, len(order) + 1) - queries.starts[queries.codes[order]]
    run = run.iloc[order].assign(rank=rank, score=scores[order], tag="rcrank")
    with atomic_file(path) as scratch:
        plain = {"quoting": csv.QUOTE_NONE, "quotechar": None, "lineterminator": "\n"}
        run.to_csv(scratch, sep=" ", header=False, index=False, **plain)
