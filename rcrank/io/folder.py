"""A prepared folder: train, valid and test in Parquet, and dataset.json, which describes them."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import ROW_FIELDS, RankingData, Split
from rcrank.errors import InputError
from rcrank.files import PathLike
from rcrank.io.sources import DataFile
from rcrank.io.tables import load_table
from rcrank.json_codec import from_json, write_json

DESCRIPTION = "dataset.json"
_VERSION = 2


def write_split(split: Split, folder: PathLike) -> None:
    """Write one file for each part into `folder`, which the caller has from `atomic_folder`."""
    parts = {part: data for part, data in split._asdict().items() if data is not None}
    for part, data in parts.items():
        _write_rows(data, Path(folder, f"{part}.parquet"))
    _describe(folder, split.train, list(parts))


def write_pieces(pieces: Iterable[tuple[str, RankingData]], folder: PathLike) -> None:
    """As `write_split`, for parts that come in pieces. One piece is in memory at a time."""
    counts: Counter[str] = Counter()
    for part, data in pieces:
        _write_rows(data, Path(folder, part, f"part-{counts[part]:05}.parquet"))
        counts[part] += 1
    _describe(folder, data, [part for part in Split._fields if counts[part]], pieces=counts)


def _columns(data: RankingData) -> dict[str, str]:
    columns = {}
    for field in dict.fromkeys(("qid", "y", "item", "time", *ROW_FIELDS)):
        name = "label" if field == "y" else field
        while name in data.X:  # A feature may be called "weight".
            name = f"_{name}"
        columns[field] = name
    return columns


def _write_rows(data: RankingData, file: Path) -> None:
    known = {name: getattr(data, field) for field, name in _columns(data).items()}
    rows = pd.DataFrame({name: values for name, values in known.items() if values is not None})
    file.parent.mkdir(parents=True, exist_ok=True)
    features = data.X.rename(columns=str).reset_index(drop=True)
    pd.concat([rows, features], axis=1).to_parquet(file, index=False)


def _describe(folder: PathLike, data: RankingData, parts: list[str], **more: Any) -> None:
    description = {
        "version": _VERSION if more or data.content_rows is not None else 1,
        "parts": parts,
        "columns": {f: name for f, name in _columns(data).items() if getattr(data, f) is not None},
        "features": [str(name) for name in data.X.columns],
        "exposure": list(data.exposure),
        "cold_value": _swap_missing(data.cold_value, None),
        "descriptions": data.descriptions,
        "simulated": data.simulated,
    }
    write_json(Path(folder, DESCRIPTION), description | more)


def description_of(file: DataFile) -> dict[str, Any] | None:
    """What dataset.json says, if this file is a part of a prepared folder, or a piece of one."""
    name = file.plain_name
    if name.parent.name in Split._fields and name.stem.startswith("part-"):
        file = DataFile(file.path, str(name.parent)) if file.member else DataFile(file.path.parent)
    in_part = file.plain_name.stem in Split._fields and name.suffix == ".parquet"
    if not (stored := in_part and file.sibling(DESCRIPTION)):
        return None
    try:
        description = from_json(json.loads(stored.read()))
    except ValueError as error:
        raise InputError(f"{stored} is damaged ({error}). Prepare the folder again.") from None
    if not isinstance(description, dict) or "exposure" not in description:
        return None  # Another program's file of the same name.
    if isinstance(version := description.get("version"), int) and version > _VERSION:
        raise InputError(
            f"{stored} was written by a newer rcrank: its format is version {version}, and this "
            f"one reads up to {_VERSION}. Upgrade rcrank; the folder needs no change."
        )
    parts, pieces = description.get("parts"), description.get("pieces", {})
    known = parts in (list(Split._fields), ["train", "test"]) and isinstance(pieces, dict)
    known = known and all(n in range(100_000) and isinstance(n, int) for n in pieces.values())
    if version not in (1, 2) or not known:
        raise InputError(f"{stored} is damaged (no version or parts). Prepare the folder again.")
    return description


def read_part(files: list[DataFile], name: str, description: dict[str, Any]) -> RankingData:
    """The part exactly as it was written: nothing is guessed."""
    table = load_table(files, name).frame.reset_index(drop=True)
    try:
        columns = description["columns"].items()
        fields: dict[str, Any] = {f: np.array(table[c]) for f, c in columns if c in table}
        return RankingData(
            table[description["features"]],
            **fields,
            exposure=tuple(description["exposure"]),
            cold_value=_swap_missing(description["cold_value"], math.nan),
            descriptions=dict(description["descriptions"]),
            simulated=bool(description["simulated"]),
        )
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{name} does not match the {DESCRIPTION} beside it ({error}). "
            "Prepare the folder again, or move the file elsewhere to read it as a plain table."
        ) from None


def _swap_missing(value: Any, missing: float | None) -> Any:
    """JSON has no NaN, so a missing cold value is stored as null."""
    if isinstance(value, dict):
        return {name: _swap_missing(one, missing) for name, one in value.items()}
    return missing if value is None or math.isnan(value) else float(value)
