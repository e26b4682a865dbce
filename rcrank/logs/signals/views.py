"""The catalogue as up to three vectors for each item: its words, its vectors and its numbers."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rcrank.data.ranking_data import Ints
from rcrank.logs.catalogue import TAG_SEPARATOR
from rcrank.logs.content import Content
from rcrank.logs.signals.products import Matrix, scaled, top_of_product, unit_rows

type View = Matrix | np.ndarray
# Chinese and Japanese have no spaces, so each character is a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]{2,}")
_STEM, _PAIR_WEIGHT, _MOST_TERMS, _HASHES = 6, 0.4, 64, 2**20


def raw_views(
    catalogue: pd.DataFrame, kinds: Mapping[str, str], content: Mapping[str, Content]
) -> dict[str, View]:
    """Each item's row depends on that item alone, so a new item changes no other."""
    views: dict[str, View] = {}
    if worded := [name for name, kind in kinds.items() if kind in ("text", "tags", "categories")]:
        from sklearn.feature_extraction import FeatureHasher

        hasher = FeatureHasher(_HASHES, input_type="pair", dtype=np.float32, alternate_sign=False)
        views["words"] = sum(
            Matrix(hasher.transform(_terms(name, kinds[name], cell) for cell in catalogue[name]))
            for name in worded
        )
    embedded: list[Any] = [content[n].vectors for n, kind in kinds.items() if kind == "embeddings"]
    if embedded:
        views["vectors"] = np.hstack([vectors.toarray() for vectors in embedded])
    if numbers := [one.columns[name] for one in content.values() for name in one.numbers]:
        views["numbers"] = np.column_stack(numbers)
    return views


def unit_view(name: str, view: View, reference: Ints) -> View:
    """Rows of length 1, or 0 for an item with no content, scaled by the `reference` items alone."""
    if not isinstance(view, np.ndarray):
        holders = np.bincount(view[reference].indices, minlength=view.shape[1])
        used = np.flatnonzero(holders)
        idf = 1 + np.log((1 + len(reference)) / (2 + holders[used]))
        weighted = scaled(view[:, used].sqrt(), by_column=idf)
        every = sparse.eye_array(len(used), dtype=np.float32, format="csr")
        return unit_rows(top_of_product(weighted, every, _MOST_TERMS) if len(used) else weighted)
    if name == "numbers":
        view = np.hstack([_on_a_half_circle(column, column[reference]) for column in view.T])
    else:
        # Many models' vectors all point much the same way, which says nothing about an item.
        view = (view - view[reference].mean(axis=0)) * view.any(axis=1, keepdims=True)
    lengths = np.linalg.norm(view, axis=1, keepdims=True)
    return (view / np.maximum(lengths, 1e-12)).astype(np.float32)


def _on_a_half_circle(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """By rank, so that the cosine of two values falls with the share of items between them."""
    known = np.sort(known[np.isfinite(known)])
    ranks = np.searchsorted(known, values) + np.searchsorted(known, values, side="right")
    angles = np.pi * ranks / max(2 * len(known), 1)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * np.isfinite(values)[:, None]


def _terms(column: str, kind: str, cell: Any) -> Iterator[tuple[str, float]]:
    """Terms with their squared weights. A word's first letters stand for all its forms."""
    if pd.isna(cell):
        return
    if kind == "text":
        stems = [word[:_STEM] for word in _WORD.findall(str(cell).lower())]
        yield from ((stem, 1.0) for stem in stems)
        yield from ((f"{first} {second}", _PAIR_WEIGHT**2) for first, second in pairwise(stems))
    else:
        values = str(cell).split(TAG_SEPARATOR) if kind == "tags" else [cell]
        yield from ((f"{column}={value}", 1.0) for value in values if value != "")
