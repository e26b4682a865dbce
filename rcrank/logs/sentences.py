"""Sentence vectors of a catalogue's text, from a model that the user names."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from rcrank.errors import InputError
from rcrank.logs.catalogue import Plan

SENTENCES = "text_vector"


def with_sentence_vectors(catalogue: pd.DataFrame, plan: Plan, model: str | None) -> pd.DataFrame:
    """The catalogue with one more column: a vector of all of each item's text."""
    if model is None:
        return catalogue
    names = [name for name, (kind, _) in plan.items() if kind == "text"]
    if not names:
        raise InputError(
            "A text model was named, but no column of the catalogue was read as text. Name one "
            "with --text COLUMN (text= in Python)."
        )
    texts = [". ".join(filter(pd.notna, row)) for row in catalogue[names].to_numpy(object)]
    vectors = _load(model).encode(texts, show_progress_bar=False).astype(np.float32)
    vectors[[not text for text in texts]] = np.nan
    return catalogue.assign(**{SENTENCES: list(vectors)})


@lru_cache(maxsize=1)
def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            "Sentence vectors need the extra `text`. In rcrank's folder: pip install '.[text]'."
        ) from None
    try:
        return SentenceTransformer(model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The text model {model!r} could not be loaded ({str(error).splitlines()[0]}). Give "
            "a folder, or a name on the hub such as sentence-transformers/all-MiniLM-L6-v2."
        ) from None
