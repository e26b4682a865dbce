"""Keep a history and its signals in a folder, as Parquet, JSON and arrays. Loading runs no code."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrank.errors import InputError
from rcrank.files import PathLike, finish_writing
from rcrank.json_codec import read_json, write_json
from rcrank.logs.content import Encoder
from rcrank.logs.history import History, Recipe
from rcrank.logs.impressions.history import ImpressionHistory
from rcrank.logs.impressions.storage import RECIPE, read_impressions, write_impressions
from rcrank.logs.inputs import Layout
from rcrank.logs.signals.products import Matrix
from rcrank.logs.signals.signals import Signals, SignalSettings
from rcrank.threads import thread_count

_FOLDER, _VERSION = "history", 2
_SPARSE_PARTS = ("data", "indices", "indptr")


def write_history(history: History | ImpressionHistory, prepared: Path) -> None:
    """Write into `prepared`, which the caller has from `atomic_folder`."""
    if isinstance(history, ImpressionHistory):
        return write_impressions(history.log, history.catalogue, history.recipe, prepared)
    folder = prepared / _FOLDER
    folder.mkdir(exist_ok=True)
    history.log.frame().to_parquet(folder / "events.parquet", index=False)
    history.catalogue.to_parquet(folder / "items.parquet", index=False)
    write_json(folder / "recipe.json", {"version": _VERSION, **asdict(history.recipe)})


def load_history(prepared: PathLike) -> History | ImpressionHistory:
    """Open the log and the catalogue that `prepare` kept, to make features at serving time.

    Parameters
    ----------
    prepared : path
        A folder that `prepare` wrote.

    Returns
    -------
    History, or ImpressionHistory for an impression log

    Examples
    --------
    >>> import rcrank
    >>> from rcrank.data.marketplace import simulate_events
    >>> events, items = simulate_events(1500)
    >>> _ = rcrank.prepare(events, items, out="shop")
    >>> len(rcrank.load_history("shop").features(events["user"][0], items["item"][:5]))
    5
    """
    finish_writing(prepared)
    if (Path(prepared) / RECIPE).is_file():
        return ImpressionHistory(*read_impressions(prepared), thread_count(None))
    return load_event_history(prepared)


def load_event_history(prepared: PathLike) -> History:
    finish_writing(prepared)
    folder = Path(prepared) / _FOLDER
    if not (folder / "recipe.json").is_file():
        raise InputError(
            f"{prepared} holds no event log. Give a folder that `rcrank prepare` made from one."
        )
    with refusing_damage(folder):
        stored = read_versioned(folder / "recipe.json", _VERSION)
        events, items = (
            pd.read_parquet(folder / f"{name}.parquet") for name in ("events", "items")
        )
        if stored.pop("version") == 1:
            least = stored["layout"]["min_rating"] = stored.pop("min_rating")
            events["label"] = 1.0 if least is None else events["rating"] >= least
        stored["layout"] = Layout.of(**stored["layout"])
        stored["encoders"] = [Encoder(**one) for one in stored["encoders"]]
        stored["signals"] = stored.get("signals") and SignalSettings(**stored["signals"])
        return History(events, items, Recipe(**stored), thread_count(None))


def write_signals(signals: Signals, path: Path) -> None:
    arrays = {"counts": signals.counts} | {f"spread {n}": v for n, v in signals.spreads.items()}
    for name, rows in (signals.links | {"audience": signals.audience}).items():
        arrays |= {f"{part} {name}": getattr(rows, part) for part in _SPARSE_PARTS}
    np.savez(path, **arrays)  # type: ignore[arg-type]


def read_signals(path: Path, history: History) -> Signals:
    assert history.recipe.signals is not None
    width, links, spreads = len(history.log.items), {}, {}
    with np.load(path, allow_pickle=False) as arrays:
        counts = arrays["counts"].reshape(width)
        for part, _, name in (key.partition(" ") for key in arrays):
            if part == "spread":
                spreads[name] = arrays[f"spread {name}"].reshape(width)
            elif part == "data":
                stored = tuple(arrays[f"{one} {name}"] for one in _SPARSE_PARTS)
                height = len(stored[2]) - 1 if name == "audience" else width
                links[name] = Matrix(stored, (height, width))
                links[name].check_format()  # The kernels trust every index.
    audience = links.pop("audience")
    return Signals(history.recipe.signals, links, counts, audience, spreads, history.threads)


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    stored = read_json(path)
    if stored["version"] > newest:
        raise InputError(
            f"{path} is in format {stored['version']}, from a newer rcrank. Upgrade rcrank."
        )
    return stored


@contextmanager
def refusing_damage(folder: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        AttributeError, EOFError, LookupError, OSError, TypeError, ValueError, zipfile.BadZipFile
    ) as error:  # fmt: skip
        raise InputError(f"{folder} is damaged ({error}). Make it again from the log.") from None
