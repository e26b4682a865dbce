"""An item's content features, and the vectors by which it resembles other items."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rcrank.logs.catalogue import TAG_SEPARATOR

# A column with more tags or dimensions than this is reduced by SVD, as text always is.
MOST_COLUMNS = 40
DIMENSIONS = 8
_MOST_WORDS = 20_000
_YEAR = r"\((1[89]\d\d|20\d\d)\)\s*$"


class Content(NamedTuple):
    """One catalogue column for every item.

    `columns` are features. `vectors` have length 1, or 0 where the item has no value. `numbers`
    are the features that can be compared with a user's mean.
    """

    columns: dict[str, Any]
    vectors: sparse.csr_array | None = None
    numbers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Encoder:
    """All that is needed to encode one catalogue column, for today's items and later ones."""

    name: str
    kind: str
    terms: list[str] = field(default_factory=list)
    reduced: bool = False
    has_year: bool = False
    idf: list[float] = field(default_factory=list)
    components: list[list[float]] = field(default_factory=list)

    @classmethod
    def of(cls, column: pd.Series, kind: str) -> Encoder:
        """An encoder that has learned nothing. If it is `reduced`, it needs `fitted`."""
        name = str(column.name)
        if kind == "text":
            dated = column.dropna().astype(str).str.extract(_YEAR)[0].notna().mean() > 0.5
            return cls(name, kind, reduced=True, has_year=bool(dated))
        if kind == "embeddings":
            return cls(name, kind, reduced=len(column.iloc[0]) > MOST_COLUMNS)
        if kind == "numbers":
            return cls(name, kind)
        terms = sorted(_terms(column, kind).unique())
        return cls(name, kind, terms, reduced=kind == "tags" and len(terms) > MOST_COLUMNS)

    def fitted(self, known: pd.Series) -> Encoder:
        """With its vocabulary, IDF and SVD learned from the `known` items alone."""
        from sklearn.utils.extmath import randomized_svd

        encoder, known = self, known.reset_index(drop=True)
        if self.kind != "embeddings":
            counts = _terms(known, self.kind).value_counts().sort_index()
            counts = counts[counts > 1].nlargest(_MOST_WORDS)
            idf = 1 + np.log((1 + len(known)) / (1 + counts))
            encoder = replace(self, terms=counts.index.tolist(), idf=idf.tolist())
        vectors = encoder._vectors(known)
        rank = min(DIMENSIONS, *vectors.shape)
        components = randomized_svd(vectors, rank, random_state=0)[2].tolist() if rank else []
        return replace(encoder, components=components)

    def encode(self, column: pd.Series) -> Content:
        """`column` has a row for each item, numbered from 0."""
        name = self.name
        if self.kind == "numbers":
            return Content({name: column.to_numpy(dtype=float)}, None, (name,))
        vectors = self._vectors(column)
        if self.kind == "categories":
            codes = pd.Index(self.terms).get_indexer(column)
            return Content({name: pd.Categorical.from_codes(codes, self.terms)}, vectors)
        if self.reduced:
            shape = len(self.components), vectors.shape[1]
            dense = vectors @ np.reshape(self.components, shape).T
            columns = {f"{name}_{place}": values for place, values in enumerate(dense.T, 1)}
        elif self.kind == "tags":
            present = vectors.toarray().T > 0
            columns = {f"{name}={t}": has for t, has in zip(self.terms, present, strict=True)}
        else:
            columns = {f"{name}_{n}": values for n, values in enumerate(_stacked(column).T, 1)}
        if not self.has_year:
            return Content(columns, vectors)
        # As in MovieLens: "Title (1995)".
        year = column.astype("str").str.extract(_YEAR)[0].to_numpy(dtype=float, na_value=np.nan)
        return Content({f"{name}_year": year, **columns}, vectors, (f"{name}_year",))

    def _vectors(self, column: pd.Series) -> sparse.csr_array:
        if self.kind == "embeddings":
            raw = sparse.csr_array(np.nan_to_num(_stacked(column), posinf=0, neginf=0))
        else:
            terms = _terms(column, self.kind)
            codes = pd.Index(self.terms).get_indexer(terms)
            places = terms.index.to_numpy()[codes >= 0], codes[codes >= 0]
            weights = np.array(self.idf or [1.0] * len(self.terms))[places[1]]
            raw = sparse.csr_array((weights, places), (len(column), len(self.terms)))
        lengths = np.sqrt(raw.power(2).sum(axis=1))
        scale = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1))
        return sparse.csr_array(scale @ raw, dtype=np.float32)


def _terms(column: pd.Series, kind: str) -> pd.Series:
    """Each item's distinct tags, words or category, indexed by the item's row."""
    text = column.dropna().astype("str")
    if kind == "tags":
        text = text.str.split(TAG_SEPARATOR, regex=False).explode()
    elif kind == "text":
        undated = text.str.replace(_YEAR, "", regex=True).astype(object)
        text = undated.str.lower().str.findall(r"\w\w+").explode()
    text = text[text.notna() & (text != "")]
    return text[~pd.MultiIndex.from_arrays([text.index, text]).duplicated()]


def _stacked(column: pd.Series) -> np.ndarray:
    known = column.notna().to_numpy()
    rows = np.array(column[known].tolist(), np.float32, ndmin=2)
    matrix = np.full((len(column), rows.shape[1]), np.nan, np.float32)
    matrix[known] = rows
    return matrix
