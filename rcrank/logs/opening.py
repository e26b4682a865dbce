"""From a log and a catalogue as they were read to a History, with its encoders fitted."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from rcrank.errors import check_number
from rcrank.logs.catalogue import ITEM, Catalogue, Plan
from rcrank.logs.content import Encoder
from rcrank.logs.history import History, Recipe
from rcrank.logs.sentences import SENTENCES, with_sentence_vectors
from rcrank.logs.signals.signals import SignalSettings

WINDOWS = (1, 7, 30)


def open_history(
    events: pd.DataFrame,
    catalogue: Catalogue,
    *,
    windows: Sequence[float] = WINDOWS,
    text_model: str | None = None,
    repeats: bool = False,
    threads: int = 1,
) -> History:
    """`events` is the frame of `read_events`. Call `fit_encoders` before asking for features."""
    for days in windows:
        check_number("Each window", days, 0, above=True)
    items = catalogue.frame.sort_values(ITEM, ignore_index=True)
    items = with_sentence_vectors(items, catalogue.plan, text_model)
    spans = sorted({float(days) for days in windows})
    recipe = Recipe(catalogue.layout, catalogue.plan, [], spans, [], SignalSettings())
    return History(events, items, replace(recipe, text_model=text_model, repeats=repeats), threads)


def fit_encoders(history: History, until: float) -> None:
    """Vocabularies and SVDs learn from the catalogue as it stood by then, never from events."""
    known = history.pool(history.log.item < 0, until)
    catalogue, recipe = (
        history.catalogue[known if known.any() else history.described],
        history.recipe,
    )
    history.decide(encoders=fitted_encoders(catalogue, recipe.plan, recipe.text_model))


def fitted_encoders(known: pd.DataFrame, plan: Plan, text_model: str | None) -> list[Encoder]:
    kinds = {name: kind for name, (kind, _) in plan.items()}
    if text_model is not None:
        kinds[SENTENCES] = "embeddings"
    encoders = [Encoder.of(known[name], kind) for name, kind in kinds.items()]
    return [one.fitted(known[one.name]) if one.reduced else one for one in encoders]
