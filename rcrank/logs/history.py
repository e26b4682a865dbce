"""An event log and its catalogue, with all that `prepare` decided about them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.errors import InputError, suggest
from rcrank.files import PathLike
from rcrank.io.times import to_seconds
from rcrank.logs.catalogue import ITEM, LISTED, Plan, plain_catalogue
from rcrank.logs.content import Content, Encoder
from rcrank.logs.events import read_events
from rcrank.logs.inputs import Layout, codes_in, same_kind
from rcrank.logs.log import Log
from rcrank.logs.sentences import with_sentence_vectors
from rcrank.logs.signals.products import Matrix, matrix
from rcrank.logs.signals.signals import SignalSettings
from rcrank.logs.signals.views import View, raw_views
from rcrank.logs.snapshot import Snapshot

type TableSource = PathLike | pd.DataFrame
DESCRIBED = " described"


@dataclass(frozen=True)
class Recipe:
    """What was decided. `split_times` are the starts of validation and test in a timed log.

    A history of format 1 has no `signals`.
    """

    layout: Layout
    plan: Plan
    encoders: list[Encoder]
    windows: list[float]
    split_times: list[float]
    signals: SignalSettings | None = None
    text_model: str | None = None
    repeats: bool = False


class History:
    """An event log and a catalogue, which give the features of any user, item and time.

    `rcrank.prepare` makes one, and `rcrank.load_history` opens it again.

    Attributes
    ----------
    catalogue : a row for each item of `log.items`, empty where only the log knows the item.
    described : which items the catalogue has.
    """

    def __init__(
        self, events: pd.DataFrame | Log, catalogue: pd.DataFrame, recipe: Recipe, threads: int = 1
    ) -> None:
        logged = events.items if isinstance(events, Log) else events["item"]
        seen, named = same_kind(logged, catalogue[ITEM])
        items = pd.Index(named).append(pd.Index(pd.unique(seen)).sort_values()).unique()
        catalogue = catalogue if DESCRIBED in catalogue else catalogue.assign(**{DESCRIBED: True})
        self.catalogue = catalogue.set_axis(named).reindex(items).reset_index(drop=True)
        self.described: Mask = self.catalogue[DESCRIBED].eq(True).to_numpy(bool)
        self.catalogue[ITEM], self.catalogue[DESCRIBED] = items, self.described
        self.listed: Floats = self.catalogue[LISTED].to_numpy(dtype=float)
        if isinstance(events, Log):
            self.log: Log = events.with_items(items)
        else:
            self.log = Log(events.assign(item=seen), items)
        self.recipe, self.threads = recipe, threads
        self._at: Snapshot | None = None

    def features(self, user: Any, items: Any, time: Any = None) -> pd.DataFrame:
        """Rows for `ranker.predict`, made from the events strictly before `time`.

        Parameters
        ----------
        user : a user's id. One that the log lacks has no history.
        items : ids from the catalogue or the log.
        time : by default, just after the last event. Each new time fits the signals again.

        Returns
        -------
        DataFrame with a row for each item, indexed by its id.
        """
        asked = np.atleast_1d(items)
        codes = self.item_codes(asked)
        lists = matrix(np.ones(len(codes)), codes, np.array([0, len(codes)]), len(self.log.items))
        snapshot = self.current if time is None else self._before(to_seconds([time])[0])
        return snapshot.rows(codes_in(self.log.users, [user]), lists)[0].set_axis(asked)

    def updated(
        self, events: TableSource | None = None, items: TableSource | None = None
    ) -> History:
        """A history with more events, and more (or changed) items, laid out as the first were.

        Parameters
        ----------
        events, items : paths or frames.

        Returns
        -------
        A new History. Encoders and settings stay as they are, so trained rankers still apply.
        """
        recipe, catalogue, changed = self.recipe, self.catalogue, events is not None
        if items is not None:
            table = recipe.layout.open(items, "The catalogue")
            more = plain_catalogue(table, recipe.layout, recipe.plan).assign(**{DESCRIBED: True})
            more = with_sentence_vectors(more, recipe.plan, recipe.text_model)
            changed |= any(codes_in(self.log.items, more[ITEM]) >= 0)
            ids = np.concatenate(same_kind(catalogue[ITEM], more[ITEM]))
            catalogue = pd.concat([catalogue, more], ignore_index=True).assign(**{ITEM: ids})
            catalogue = catalogue.drop_duplicates(ITEM, keep="last")
        log = self.log.frame() if changed else self.log
        if events is not None:
            more = read_events(events, recipe.layout).frame
            log = joined_events(log, more.drop(columns="part", errors="ignore"))
        history = History(log, catalogue, recipe, self.threads)
        if not changed and recipe.signals and "signals" in vars(self.current):
            # New items come last and change no other item's links.
            added = np.arange(len(self.log.items), len(history.log.items))
            signals = self.current.signals.widened(len(history.log.items))
            history.current.signals = signals.with_content(history.views, added)
        return history

    def item_codes(self, ids: Any) -> Ints:
        codes = codes_in(self.log.items, ids)
        if (codes < 0).any():
            unknown = np.asarray(ids)[np.argmin(codes)]
            raise InputError(
                f"Item {unknown} is in neither the catalogue nor the log. Add it first, with "
                f"items=. {suggest(unknown, self.log.items[:1000])}"
            )
        return codes

    def pool(self, known: Mask, until: float = np.inf) -> Mask:
        """The items with one of these events, and those of the catalogue listed by that time."""
        pool = self.described & ~((self.listed > until) & (self.log.clock == "time"))
        pool[self.log.item[known]] = True
        return pool

    def decide(self, **decisions: Any) -> None:
        self.recipe = replace(self.recipe, **decisions)

    @property
    def parts(self) -> Ints:
        """Each event's part: 0, 1 or 2 for training, validation and test."""
        if self.recipe.split_times:
            return np.searchsorted(self.recipe.split_times, self.log.time, side="right")
        return np.zeros(len(self.log), int) if self.log.part is None else self.log.part

    @property
    def exposure(self) -> tuple[str, ...]:
        """The features that come from an item's events. With none, each is 0."""
        return self.current.rows(np.array([-1]), Matrix((1, len(self.log.items))))[1]

    @cached_property
    def dated(self) -> bool:
        return self.recipe.layout.listed is not None

    @cached_property
    def current(self) -> Snapshot:
        """Just after the last event."""
        return Snapshot(self, np.ones(len(self.log), bool), np.nextafter(self.log.time[-1], np.inf))

    @cached_property
    def content(self) -> dict[str, Content]:
        return {one.name: one.encode(self.catalogue[one.name]) for one in self.recipe.encoders}

    @cached_property
    def views(self) -> dict[str, View]:
        kinds = {one.name: one.kind for one in self.recipe.encoders}
        return raw_views(self.catalogue, kinds, self.content)

    @cached_property
    def identity(self) -> Matrix:
        return sparse.eye_array(len(self.log.items), dtype=np.float32, format="csr")

    def _before(self, time: float) -> Snapshot:
        if self.log.clock != "time":
            raise InputError("This log has no times, so features cannot be made as of one.")
        if self._at is None or self._at.now != time:
            self._at = Snapshot(self, self.log.time < time, time)
        return self._at


def joined_events(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Both logs as one. Where events have only an order, the new ones follow the old."""
    if "time" in old and "time" not in new:
        raise InputError("The first events had times, so the further ones need them too. Add them.")
    if "order" in old:
        order = new["order"].rank(method="dense") if "order" in new else np.arange(1, len(new) + 1)
        new = new.assign(order=old["order"].max() + order)
    new = new.reindex(columns=old.columns).fillna({"part": 3} if "part" in old else {})
    joined = pd.concat([old, new], ignore_index=True)
    for name in ("user", "item"):
        known = [ids.dropna().astype(object).infer_objects() for ids in (old[name], new[name])]
        ids = pd.Series(np.concatenate(same_kind(*known))).convert_dtypes()
        joined[name] = ids.set_axis(joined.index[joined[name].notna()]).reindex(joined.index)
    return joined.astype({"part": int} if "part" in old else {})
