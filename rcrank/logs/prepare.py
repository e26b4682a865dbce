"""`prepare`: from a log and a catalogue to training, validation and test lists."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from rcrank.data.ranking_data import Split
from rcrank.errors import DataWarning, InputError, check_choice, check_number
from rcrank.files import PathLike, check_new_folder
from rcrank.io.tables import Column
from rcrank.logs.catalogue import read_catalogue
from rcrank.logs.durations import Duration, to_windows
from rcrank.logs.events import Events, read_events
from rcrank.logs.folds import TEST, VALID, evaluation_fold, parts_by_user
from rcrank.logs.history import History, TableSource
from rcrank.logs.impressions.prepare import prepare_impressions
from rcrank.logs.impressions.reader import holds_shown_lists
from rcrank.logs.inputs import DAY, Layout
from rcrank.logs.lists import MAX_QUERIES, Lists, fold_lists, training_lists
from rcrank.logs.opening import WINDOWS, fit_encoders, open_history
from rcrank.logs.prepared import Prepared
from rcrank.logs.snapshot import Snapshot
from rcrank.logs.split_times import spell_time, split_times
from rcrank.logs.tuning import drop_idle_order
from rcrank.progress import progress_bar
from rcrank.threads import thread_count

MAX_NEGATIVES = 10_000
MAX_ROWS = 200_000_000
_LONGEST_LIST = 250


def prepare(
    events: TableSource,
    items: TableSource | None = None,
    *,
    kind: str | None = None,
    qid: Column | None = None,
    delay: Duration | None = None,
    clicks: TableSource | None = None,
    query: Column | None = None,
    position: Column | None = None,
    exposure: Sequence[Column] = (),
    ranks: bool = True,
    signals: bool = True,
    split: Sequence[Any] | None = None,
    text_model: str | None = None,
    holdout: float | None = None,
    repeats: bool = False,
    negatives: int = 0,
    max_queries: int = MAX_QUERIES,
    windows: Sequence[Duration] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **columns: Any,
) -> Prepared:
    """Turn a log and a catalogue into ranking data that holds nothing from the future.

    Parameters
    ----------
    events, items : path or frame
        The log, and a row for each item. An event log says who chose what. An impression log
        holds the lists that were shown, which are kept as they are.
    kind : {"events", "impressions"}, optional
        By default a log holds impressions if an option for them is given, or if it has both a
        list's id, such as `search_id`, and an outcome, such as `clicked`.
    qid, query, position : column, optional
        For impressions: the id of each list, the text searched for, and the place in the list.
    delay : str or timedelta, optional
        For impressions: how long an event takes to reach the features in production, such as
        "1h". A number is seconds. By default there is none.
    clicks : path or frame, optional
        For impressions: the outcomes, if they are in a table of their own.
    exposure : columns
        For impressions: the log's own features that come from an item's history.
    ranks, signals : bool
        For impressions: whether to add ranks within the list, and the collaborative and content
        scores. A search engine cannot compute these one document at a time.
    split : two times, optional
        When validation and test begin. By default the events are cut 8:1:1.
    text_model : str, optional
        A sentence-transformers model, by its hub name or folder, for the catalogue's text.
    holdout : float, optional
        The share of items whose history is hidden from each training snapshot. By default it is
        0.15 for a log with neither times nor an order, and 0 for the others, which have new items.
    repeats : bool
        Whether a user's own earlier items can be listed again.
    negatives : int
        Items drawn at random that join each retrieved list.
    max_queries : int
        The most lists in each part. All events count as history regardless.
    windows : spans of time, optional
        Those of the recent counts, such as "1h". A number is days.
    seed, n_jobs : int
    out : path, optional
        A folder to write, which the commands take as their data. `overwrite` replaces one.
    progress : bool
    **columns
        Which column is what, where the usual names do not tell: see `rcrank.Layout`.

    Returns
    -------
    Prepared

    Examples
    --------
    >>> from rcrank.data.marketplace import simulate_events
    >>> prepared = prepare(*simulate_events(1500))
    >>> "item_events" in prepared.train.exposure
    True
    """
    check_number("negatives", negatives, 0, MAX_NEGATIVES, whole=True)
    check_number("seed", seed, 0, whole=True)
    if out is not None:
        check_new_folder(out, overwrite=overwrite)
    layout = Layout.of(**columns)
    for_impressions: dict[str, Any] = {"qid": qid, "delay": delay, "clicks": clicks}
    for_impressions |= {"query": query, "position": position, "exposure": exposure}
    for_impressions |= {"ranks": ranks, "signals": signals}
    for_events = {"holdout": holdout, "repeats": repeats, "negatives": negatives}
    for_events |= {"max_queries": max_queries}
    if _kind(events, kind, {"events": for_events, "impressions": for_impressions}) != "events":
        return prepare_impressions(
            events, items, layout, **for_impressions, split=split, windows=windows,
            text_model=text_model, n_jobs=n_jobs, out=out, overwrite=overwrite, progress=progress,
        )  # fmt: skip
    log = read_events(events, layout)
    if not log.frame["label"].any():
        raise InputError(f"The log has no positive event. Check its outcome column.\n{log}")
    check_number("max_queries", max_queries, 1, whole=True)
    rows = min(3 * max_queries, len(log.frame)) * (_LONGEST_LIST + negatives)
    check_number("The number of rows", rows, 0, MAX_ROWS, whole=True)
    catalogue = read_catalogue(items, log)
    history = open_history(
        log.frame,
        catalogue,
        windows=WINDOWS if windows is None else [span / DAY for span in to_windows(windows)],
        text_model=text_model,
        repeats=repeats,
        threads=thread_count(n_jobs),
    )
    lines = [*log.lines, *catalogue.lines, _divide(history, log, split, seed)]
    del log

    folds = [evaluation_fold(history, part) for part in (VALID, TEST)]
    fit_encoders(history, np.nextafter(folds[0].now, -np.inf))
    with progress_bar("Building lists", 1.4, show=progress) as advance:
        train = training_lists(history, holdout, max_queries, negatives, seed, advance)
        if train is None or not len(train.data):
            raise InputError(
                "The train part has no query: no user chose an item that earlier events or the "
                "catalogue could have led to. Give more events, or other --split times."
            )
        parts: list[Lists] = [train]
        snapshot = Snapshot(history, folds[0].past, folds[0].now)
        for fold in folds:
            parts.append(fold_lists(snapshot, fold, max_queries, negatives, seed))
            advance(0.2)
    lines += [f"{name}: {part.describe()}" for name, part in zip(Split._fields, parts, strict=True)]
    lines += [snapshot.describe_cold(folds[1]), f"Exposure: {', '.join(train.data.exposure)}."]
    if history.log.duplicates:
        lines.append(f"Duplicates, counted once: {history.log.duplicates:,} events.")
    data = Split(*(part.data for part in parts))
    prepared = Prepared(data, history, catalogue.left_out, tuple(lines))
    for name, part in zip(Split._fields, parts, strict=True):
        if not len(part.data):
            problem = f"The {name} part has no query."
            if split is None:
                raise InputError(f"{problem} Give more events, or --split times.\n{prepared}")
            warnings.warn(f"{problem} Check the split times.", DataWarning, stacklevel=2)
    if out is not None:
        prepared.save(out, overwrite)
    return prepared


def _kind(log: TableSource, kind: str | None, options: dict[str, dict[str, Any]]) -> str:
    """The kind of log. `options` are those that only one kind takes, and so settle it."""
    defaults = prepare.__kwdefaults__ or {}
    given: dict[str, str] = {}
    for its_kind, values in options.items():
        for name, value in values.items():
            unset = (
                value is None if defaults[name] is None else np.array_equal(value, defaults[name])
            )
            given |= {} if unset else {its_kind: name}
    kind = kind or max(given, default=None)
    kind = kind or ("impressions" if holds_shown_lists(log) else "events")
    check_choice("kind", kind, options)
    for other in given.keys() - {kind}:
        raise InputError(
            f"The option {given[other]} is for a log of {other}, and this one is taken to hold "
            f"{kind}. Leave it out."
        )
    return kind


def _divide(history: History, events: Events, split: Sequence[Any] | None, seed: int) -> str:
    """Give each event its part, and say how."""
    log = history.log
    if split is not None and log.clock != "time":
        raise InputError("split takes times, but this log has none. Leave it out, or give --time.")
    if split is None and log.part is not None:
        return " ".join(["The log's own column gives the parts.", *drop_idle_order(history)])
    if log.clock == "time":
        history.decide(split_times=split_times(log.time, split, events.layout.time_format))
        valid, test = map(spell_time, history.recipe.split_times)
        return f"Validation begins at {valid}, and test at {test}."
    log.part = parts_by_user(log, (0.8, 0.9), seed)
    how = "in their order" if log.clock else "at random"
    return f"Each user's events are cut 8:1:1 {how}, and a tenth of the items are made cold."
