"""Keep an impression history in a folder, as Parquet and JSON. Loading runs no code."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rcrank.errors import InputError
from rcrank.files import PathLike
from rcrank.json_codec import read_json, write_json
from rcrank.logs.catalogue import ITEM, LISTED, Plan
from rcrank.logs.content import Encoder
from rcrank.logs.impressions.log import Coded, ImpressionLog
from rcrank.logs.impressions.reader import ListLayout
from rcrank.logs.inputs import Layout

RECIPE = Path("history", "impressions.json")
_VERSION = 1
_TABLES = ("lists", "rows", "outcomes", "item_ids", "user_ids", "query_ids", "catalogue")


@dataclass(frozen=True)
class Recipe:
    """What `prepare` decided. Spans of time are in seconds.

    Attributes
    ----------
    owners : "user" and "query", where the log has them.
    top_grade : the highest grade, if there are several above 0.
    separate_clicks : whether outcomes come in a table of their own.
    first_snapshot : the number of lists before it.
    """

    layout: ListLayout
    plan: Plan
    delay: float
    windows: list[float]
    owners: list[str]
    top_grade: float | None
    separate_clicks: bool
    ranks: bool
    signals: bool
    first_snapshot: int
    encoders: list[Encoder]
    text_model: str | None


def write_impressions(
    log: ImpressionLog, catalogue: pd.DataFrame, recipe: Recipe, into: Path
) -> None:
    """Write into a folder that the caller has from `atomic_folder`."""
    write_json(into / RECIPE, {"version": _VERSION, **asdict(recipe)})
    lists = {"qid": log.qid, "time": log.time, "size": np.diff(log.starts)}
    lists |= {"user": log.user.codes, "query": log.query.codes}
    ids = ({"id": coded.ids} for coded in (log.item, log.user, log.query))
    tables = (lists, {"item": log.item.codes}, log.outcomes, *ids, catalogue)
    for name, table in zip(_TABLES, tables, strict=True):
        file = (into / RECIPE).with_name(f"{name}.parquet")
        pd.DataFrame(table, copy=False).to_parquet(file, index=False)


def read_impressions(prepared: PathLike) -> tuple[ImpressionLog, pd.DataFrame, Recipe]:
    file = Path(prepared) / RECIPE
    try:
        stored = read_json(file)
        if (version := stored.pop("version")) == _VERSION:
            columns = Layout.of(**stored["layout"].pop("columns"))
            stored["encoders"] = [Encoder(**one) for one in stored["encoders"]]
            recipe = Recipe(**stored | {"layout": ListLayout(columns, **stored["layout"])})
            *tables, catalogue = (pd.read_parquet(file.with_name(f"{n}.parquet")) for n in _TABLES)
            names = [encoder.name for encoder in recipe.encoders]
            return _checked(*tables), catalogue[[ITEM, LISTED, *names]], recipe
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{file.parent} is damaged ({error}). Prepare it again.") from None
    raise InputError(f"{file.parent} is in format {version}, from a newer rcrank. Upgrade rcrank.")


def _checked(
    lists: pd.DataFrame, rows: pd.DataFrame, outcomes: pd.DataFrame, *ids: pd.DataFrame
) -> ImpressionLog:
    """Compiled loops trust these numbers, so none may point outside its table."""
    codes = rows["item"], lists["user"], lists["query"]
    item, user, query = (
        Coded(np.array(one, np.int32), pd.Index(known["id"]))
        for one, known in zip(codes, ids, strict=True)
    )
    starts, time = (
        np.r_[0, np.cumsum(lists["size"].to_numpy(np.int64))],
        np.array(lists["time"], float),
    )
    fitting = (
        all(-1 <= one.codes.min() <= one.codes.max() < len(one.ids) for one in (item, user, query))
        and item.codes.min() >= 0
        and lists["size"].min() > 0
        and starts[-1] == len(rows)
        and outcomes["row"].between(0, len(rows) - 1).all()
        and lists["time"].is_monotonic_increasing
        and outcomes["time"].is_monotonic_increasing
    )
    if not fitting:
        raise ValueError("its tables do not fit each other")
    outcomes = outcomes[["row", "time", "grade"]]
    return ImpressionLog(pd.Index(lists["qid"]), time, user, query, starts, item, outcomes)
