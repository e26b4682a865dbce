"""Add history to an impression log's lists, and split them by time."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrank.data.ranking_data import ROW_FIELDS, RankingData, Split
from rcrank.errors import DataWarning, InputError
from rcrank.files import PathLike
from rcrank.io.folder import write_pieces
from rcrank.io.tables import Column, find_column, name_key
from rcrank.logs.catalogue import ITEM, LISTED, Catalogue, read_catalogue
from rcrank.logs.durations import Duration, spell_span, to_duration, to_windows
from rcrank.logs.events import Events
from rcrank.logs.impressions.history import ImpressionHistory
from rcrank.logs.impressions.reader import ListLayout
from rcrank.logs.impressions.scan import Scan
from rcrank.logs.impressions.snapshots import first_snapshot
from rcrank.logs.impressions.storage import Recipe
from rcrank.logs.impressions.timelines import Lists
from rcrank.logs.inputs import Layout
from rcrank.logs.opening import fitted_encoders
from rcrank.logs.prepared import Prepared, prepared_folder
from rcrank.logs.sentences import with_sentence_vectors
from rcrank.logs.split_times import spell_time, split_times
from rcrank.progress import progress_bar
from rcrank.threads import thread_count

WINDOWS = ("1h", "1d", "7d")
ROWS_IN_MEMORY = 3_000_000


def prepare_impressions(
    impressions: Any,
    items: Any,
    layout: Layout,
    *,
    qid: Column | None = None,
    query: Column | None = None,
    position: Column | None = None,
    clicks: Any = None,
    delay: Duration | None = None,
    exposure: Sequence[Column] | Column = (),
    ranks: bool = True,
    signals: bool = True,
    split: Sequence[Any] | None = None,
    windows: Sequence[Duration] | None = None,
    text_model: str | None = None,
    n_jobs: int | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Prepared:
    """`rcrank.prepare` for an impression log, where the options are described."""
    seconds = to_duration(0 if delay is None else delay, "delay")
    spans = to_windows(WINDOWS if windows is None else windows)
    threads = thread_count(n_jobs)
    scan = Scan(impressions, clicks, ListLayout(layout, qid, query, position), progress)
    catalogue = _read_catalogue(items, scan)
    time = scan.log.time
    starts = split_times(time, split, layout.time_format, "lists")
    cuts = np.searchsorted(time, starts)
    described = with_sentence_vectors(catalogue.frame, catalogue.plan, text_model)
    known = described[~(described[LISTED] >= starts[0])].sort_values(ITEM)
    grades = np.unique(scan.log.outcomes["grade"])
    recipe = Recipe(
        replace(scan.layout, columns=catalogue.layout),
        catalogue.plan,
        seconds,
        spans,
        [role for role in ("user", "query") if role in scan.roles],
        float(grades[-1]) if len(grades) > 1 else None,
        clicks is not None,
        bool(ranks),
        bool(signals),
        first_snapshot(len(time)),
        fitted_encoders(known if len(known) else described, catalogue.plan, text_model),
        text_model,
    )
    history = ImpressionHistory(scan.log, described, recipe, threads)
    scan.log = log = history.log
    if 0 in (sizes := np.diff([0, *cuts, len(log.time)]).tolist()):
        raise InputError(
            f"The {Split._fields[sizes.index(0)]} part has no list: the log runs from "
            f"{spell_time(log.time[0])} to {spell_time(log.time[-1])}. Give other --split times."
        )
    if log.time[cuts[0] - 1] - seconds <= log.time[0]:
        message = f"The delay of {spell_span(seconds)} is longer than the training part."
        warnings.warn(f"{message} No training row has any history.", DataWarning, stacklevel=3)

    own = pd.DataFrame(columns=scan.own.features)
    named = [exposure] if isinstance(exposure, Column) else exposure
    marked = (*(find_column(own, name, "exposure") for name in named), *history.exposure)
    cold = dict.fromkeys(Split._fields, 0)

    def pieces() -> Iterator[tuple[str, RankingData]]:
        for part, data in _pieces(scan, history, cuts, progress):
            cold[part] += int((data.X["item_shown"] == 0).sum())
            yield part, replace(data, exposure=marked)

    parts: Split | Path
    if out is not None and len(scan.labels) > ROWS_IN_MEMORY:
        with prepared_folder(out, history, overwrite) as scratch:
            write_pieces(pieces(), scratch)
        parts = Path(out).resolve()
    else:
        made = list(pieces())
        parts = Split(*(_joined([d for p, d in made if p == part]) for part in Split._fields))

    lines = [*scan.lines, *catalogue.lines, *_describe(history, cuts, cold, delay is None)]
    prepared = Prepared(parts, history, scan.own.left_out | catalogue.left_out, (*lines,))
    if out is not None and isinstance(parts, Split):
        prepared.save(out, overwrite)
    return prepared


def _read_catalogue(items: Any, scan: Scan) -> Catalogue:
    """Checked against the log's totals, which need one row for each item and grade."""
    log, layout = scan.log, scan.layout.columns
    hits = log.outcomes.drop_duplicates("row", keep="last")["row"].to_numpy()
    graded = pd.DataFrame({"item": log.item.codes[hits], "label": scan.labels[hits]})
    events = graded.value_counts().rename("weight").reset_index()
    size = len(log.item.ids)
    missed = np.bincount(log.item.codes, minlength=size) - np.bincount(graded["item"], None, size)
    events = pd.concat([events, pd.DataFrame({"item": range(size), "label": 0, "weight": missed})])
    events = events.assign(item=log.item.ids[events["item"]]).reset_index(drop=True)
    # These two options may name columns of the log.
    own = set(map(name_key, scan.own.features))
    kinds: dict[str, Any] = {
        kind: [name for name in getattr(layout, kind) if name_key(name) not in own]
        for kind in ("numbers", "categories")
    }
    return read_catalogue(items, Events(events, replace(layout, **kinds), columns=scan.columns))


def _pieces(
    scan: Scan, history: ImpressionHistory, cuts: np.ndarray, progress: bool
) -> Iterator[tuple[str, RankingData]]:
    log = history.log
    with progress_bar("Building features", len(scan.labels), show=progress) as advance:
        for chosen, own_rows in scan.blocks(cuts):
            lists, rows = Lists.of(log, chosen)
            own, known = own_rows(rows)
            made = history.rows(lists)
            # The log's own value is the one that the list was shown with.
            if twice := [name for name in own if name in made and name in history.exposure]:
                raise InputError(
                    f"The log has a column {twice[0]!r}, and rcrank makes a feature of that name. "
                    "Rename that column, or leave it out with --drop."
                )
            X = pd.concat([own, made.drop(columns=own.columns, errors="ignore")], axis=1)
            sizes = np.diff(lists.starts)
            data = RankingData(
                X,
                scan.labels[rows].astype(float),
                np.repeat(log.qid[chosen].to_numpy(), sizes),
                item=log.item.take(rows).values(),
                user=np.repeat(scan.users(chosen), sizes) if "user" in scan.roles else None,
                time=np.repeat(lists.time, sizes),
                **{str(role): column.to_numpy() for role, column in known.items()},
            )
            yield Split._fields[np.searchsorted(cuts, chosen[0], side="right")], data
            advance(len(rows))


def _joined(pieces: list[RankingData]) -> RankingData:
    if len(pieces) == 1:
        return pieces[0]
    fields = [name for name in ROW_FIELDS if getattr(pieces[0], name) is not None]
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(one, name) for one in pieces]) for name in fields
    }
    data = replace(pieces[0], X=pd.concat([one.X for one in pieces], ignore_index=True), **columns)
    time = columns["time"]
    return data if (np.diff(time) >= 0).all() else data.take(np.argsort(time, kind="stable"))


def _describe(
    history: ImpressionHistory, cuts: np.ndarray, cold: dict[str, int], no_delay_given: bool
) -> Iterator[str]:
    log, recipe = history.log, history.recipe
    owners = " and ".join(f"the {owner}" for owner in recipe.owners)
    windows = ", ".join(["all time", *map(spell_span, recipe.windows)])
    yield (
        f"History: of each item{f', alone and with {owners}' * bool(owners)}, over {windows}, "
        f"as it stood {spell_span(recipe.delay)} before each list."
    )
    if no_delay_given:
        yield "If clicks take longer than that to reach your features in production, give --delay."
    edges = [0, *cuts, len(log.time)]
    for part, first, last in zip(Split._fields, edges, edges[1:], strict=False):
        rows = log.starts[last] - log.starts[first]
        yield (
            f"{part}, from {spell_time(log.time[first])}: {last - first:,} lists, {rows:,} rows, "
            f"{cold[part] / rows:.1%} of them cold."
        )
