"""A prepared folder: train, valid and test in Parquet, and dataset.json, which describes them."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import ROW_FIELDS, RankingData, Split
from rcrank.errors import InputError
from rcrank.files import PathLike
from rcrank.io.sources import Source
from rcrank.io.tables import read_parquet

DESCRIPTION = "dataset.json"
_VERSION = 1
_PART_LISTS = (["train", "valid", "test"], ["train", "test"])


def write_split(split: Split, folder: PathLike) -> None:
    """Write the parts into `folder`, which the caller has from `atomic_folder`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    features = [str(name) for name in split.train.X.columns]
    columns = {}
    for field in dict.fromkeys(("qid", "y", "item", "time", *ROW_FIELDS)):
        name = "label" if field == "y" else field
        while name in features:  # A feature may be called "weight".
            name = f"_{name}"
        if getattr(split.train, field) is not None:
            columns[field] = name
    parts = {part: data for part, data in split._asdict().items() if data is not None}
    for part, data in parts.items():
        known = {name: getattr(data, field) for field, name in columns.items()}
        rows = pd.DataFrame({name: values for name, values in known.items() if values is not None})
        table = pd.concat([rows, data.X.rename(columns=str).reset_index(drop=True)], axis=1)
        table.to_parquet(folder / f"{part}.parquet", index=False)
    description = {
        "version": _VERSION,
        "parts": list(parts),
        "columns": columns,
        "features": features,
        "exposure": list(split.train.exposure),
        "cold_value": _swap_missing(split.train.cold_value, None),
        "descriptions": split.train.descriptions,
        "simulated": split.train.simulated,
    }
    text = json.dumps(description, indent=2, ensure_ascii=False)
    (folder / DESCRIPTION).write_text(text + "\n", encoding="utf-8")


def description_of(source: Source) -> dict[str, Any] | None:
    """What dataset.json says, if this file is a part of a prepared folder."""
    name = source.plain_name
    is_part = name.stem in Split._fields and name.suffix == ".parquet"
    file = source.sibling(DESCRIPTION) if is_part else None
    if file is None:
        return None
    try:
        description = json.loads(b"".join(file.chunks()))
    except ValueError as error:
        raise InputError(f"{file} is damaged ({error}). Prepare the folder again.") from None
    if not isinstance(description, dict) or "exposure" not in description:
        return None  # Another program's file of the same name.
    version = description.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise InputError(
            f"{file} was written by a newer rcrank: its format is version {version}, and this "
            f"one reads up to {_VERSION}. Upgrade rcrank; the folder needs no change."
        )
    if version != _VERSION or description.get("parts") not in _PART_LISTS:
        raise InputError(f"{file} is damaged (no version or parts). Prepare the folder again.")
    return description


def read_part(source: Source, description: dict[str, Any]) -> RankingData:
    """The part exactly as it was written: nothing is guessed."""
    table = read_parquet(source).reset_index(drop=True)
    table.attrs = {}
    try:
        columns = description["columns"].items()
        fields: dict[str, Any] = {f: np.array(table[name]) for f, name in columns if name in table}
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
            f"{source} does not match the {DESCRIPTION} beside it ({error}). "
            "Prepare the folder again, or move the file elsewhere to read it as a plain table."
        ) from None


def _swap_missing(value: Any, missing: float | None) -> Any:
    """JSON has no NaN, so a missing cold value is stored as null."""
    if isinstance(value, dict):
        return {name: _swap_missing(one, missing) for name, one in value.items()}
    return missing if value is None or math.isnan(value) else float(value)
