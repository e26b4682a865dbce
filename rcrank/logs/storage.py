"""Keep a history in a prepared folder, as Parquet and JSON. Loading runs no code."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from rcrank.errors import InputError
from rcrank.files import PathLike
from rcrank.logs.content import Encoder
from rcrank.logs.history import History, Recipe
from rcrank.logs.inputs import Layout

_FOLDER, _VERSION = "history", 1


def write_history(history: History, prepared: Path) -> None:
    """Write into `prepared`, which the caller has from `atomic_folder`."""
    folder = prepared / _FOLDER
    folder.mkdir()
    history.events().to_parquet(folder / "events.parquet", index=False)
    history.catalogue[history.described].to_parquet(folder / "items.parquet", index=False)
    recipe = json.dumps({"version": _VERSION, **asdict(history.recipe)}, ensure_ascii=False)
    (folder / "recipe.json").write_text(recipe + "\n", encoding="utf-8")


def load_history(prepared: PathLike) -> History:
    """The events, catalogue and fitted encoders of a folder that `prepare` wrote."""
    folder = Path(prepared) / _FOLDER
    if not (folder / "recipe.json").is_file():
        raise InputError(
            f"{prepared} holds no event log. Give a folder that `rcrank prepare` wrote."
        )
    try:
        stored = json.loads((folder / "recipe.json").read_bytes())
        if (version := stored.pop("version")) == _VERSION:
            stored["layout"] = Layout(**stored["layout"])
            stored["encoders"] = [Encoder(**one) for one in stored["encoders"]]
            tables = (pd.read_parquet(folder / f"{name}.parquet") for name in ("events", "items"))
            return History(next(tables), next(tables), Recipe(**stored))
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{folder} is damaged ({error}). Prepare it again.") from None
    raise InputError(f"{folder} is in format {version}, from a newer rcrank. Upgrade rcrank.")
