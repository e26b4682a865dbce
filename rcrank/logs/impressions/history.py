"""The features of any list at any moment. Training and serving both come here."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError
from rcrank.files import PathLike, atomic_folder
from rcrank.io.times import to_seconds
from rcrank.logs.catalogue import ITEM, LISTED, plain_catalogue
from rcrank.logs.impressions.features import Columns, Counts, joined, rank_in_list
from rcrank.logs.impressions.log import Coded, ImpressionLog, merge
from rcrank.logs.impressions.reader import (
    pieces_of,
    query_codes,
    read_clicks,
    read_piece,
)
from rcrank.logs.impressions.snapshots import Snapshots
from rcrank.logs.impressions.storage import Recipe, write_impressions
from rcrank.logs.impressions.timelines import Lists
from rcrank.logs.inputs import DAY, codes_in, same_kind
from rcrank.logs.sentences import with_sentence_vectors

RANK = "_rank_in_list"


class ImpressionHistory:
    """An impression log and a catalogue, which give features for training and for serving.

    `prepare` makes one, and `load_history` opens a saved one. A feature of a list uses only what
    happened more than the delay before that list.

    Examples
    --------
    >>> import rcrank
    >>> from rcrank.data.marketplace.impressions import simulate_impressions
    >>> impressions, items = simulate_impressions(200, weeks=2, n_items=40)
    >>> history = rcrank.prepare(impressions, items, delay="1h").history
    >>> rows = history.features(user=7, items=[impressions["item"][0], "never seen"])
    >>> (rows["item_shown"] > 0).tolist()
    [True, False]
    """

    def __init__(
        self, log: ImpressionLog, catalogue: pd.DataFrame, recipe: Recipe, threads: int = 1
    ) -> None:
        described = Coded.of(catalogue[ITEM].to_numpy())
        codes, items = Coded.joined([log.item, described])
        shown, described_codes = np.split(codes, [len(log.item.codes)])
        self.log, self.catalogue = replace(log, item=Coded(shown, items)), catalogue
        self.recipe, self._threads = recipe, threads
        self._items = catalogue.set_axis(described_codes).reindex(range(len(items) + 1))
        self._counts = Counts(self.log, recipe.owners, recipe.top_grade, threads)
        self._snapshots = Snapshots(self._counts, self._items, recipe, threads)

    def features(
        self, user: object, items: ArrayLike, time: object = None, *, query: str | None = None
    ) -> pd.DataFrame:
        """Rows for `ranker.predict`. Add the log's own features to them, as by `assign`.

        Parameters
        ----------
        user : id or None
        items : array-like of ids
            The candidates. An unknown one has no history and no content.
        time : a time in any spelling, optional
            When the list is shown. By default, the first moment at which all of the log is known.
        query : str, optional
            What was searched for.

        Returns
        -------
        DataFrame
            A row for each item, indexed by its id.
        """
        log, asked = self.log, pd.Index(np.atleast_1d(np.asarray(items, object)).tolist())
        if time is None:
            last = max(log.time[-1], log.outcomes["time"].to_numpy()[-1:].max(initial=-np.inf))
            when = np.array([last + self.recipe.delay + 0.001])
        else:
            when = self._moment(time)
        typed = query_codes(pd.Series([query], dtype=object)).values()
        lists = Lists(
            when,
            codes_in(log.user.ids, pd.Index([user])).astype(np.int32),
            codes_in(log.query.ids, typed).astype(np.int32),
            np.array([0, len(asked)]),
            codes_in(log.item.ids, asked).astype(np.int32),
        )
        return self.rows(lists).set_axis(asked)

    def updated(
        self, events: Any = None, items: Any = None, *, clicks: Any = None
    ) -> ImpressionHistory:
        """A history that also holds more of the log. Rows that it already has count once.

        Parameters
        ----------
        events, items, clicks : path or frame, optional
            More impressions, new or changed items, and more clicks, laid out as the first ones.
            The clicks may belong to lists that the history already holds.

        Returns
        -------
        ImpressionHistory
        """
        layout, log, catalogue = self.recipe.layout, self.log, self.catalogue
        if events is not None or clicks is not None:
            stored = log.pieces()
            shown, outcomes = [stored[0]], [stored[1]]
            del stored
            for source in () if events is None else pieces_of(events):
                piece = read_piece(source, layout, labelled=not self.recipe.separate_clicks)
                if lacking := set(self.recipe.owners) - set(piece.roles):
                    raise InputError(f"The new impressions have no {min(lacking)}. Add its column.")
                shown.append(piece.shown)
                outcomes.append(piece.outcomes)
            if clicks is not None:
                outcomes.append(read_clicks(clicks, layout)[0])
            merged = merge(shown, outcomes)
            merged.check_outcomes(outcomes[-1])
            log = merged.log
        if items is not None:
            columns = layout.columns
            more = plain_catalogue(columns.open(items, "The catalogue"), columns, self.recipe.plan)
            more = with_sentence_vectors(more, self.recipe.plan, self.recipe.text_model)
            ids = np.concatenate(same_kind(catalogue[ITEM], more[ITEM]))
            catalogue = pd.concat([catalogue, more], ignore_index=True).assign(**{ITEM: ids})
            catalogue = catalogue.drop_duplicates(ITEM, keep="last", ignore_index=True)
        return ImpressionHistory(log, catalogue, self.recipe, self._threads)

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write a folder for `load_history`.

        Parameters
        ----------
        folder : path
        overwrite : bool
            Whether it may replace the history of a folder that exists. Other files there stay.
        """
        with atomic_folder(folder, overwrite=overwrite, replaces=["history/*"]) as scratch:
            write_impressions(self.log, self.catalogue, self.recipe, scratch)

    @cached_property
    def exposure(self) -> tuple[str, ...]:
        """The features that come from an item's showings. With none, each is 0 or missing."""
        none = np.zeros(0, np.int32)
        return tuple(self._columns(Lists(np.zeros(0), none, none, np.zeros(1, int), none))[1])

    def rows(self, lists: Lists) -> pd.DataFrame:
        """The features of lists that are in time order."""
        content, exposure = self._columns(lists)
        return pd.DataFrame(joined(content, exposure), copy=False)

    def _columns(self, lists: Lists) -> tuple[Columns, Columns]:
        recipe, known_until = self.recipe, lists.time - self.recipe.delay
        found = self._snapshots.columns(lists, known_until)
        content, windows = found.content, np.array(recipe.windows)
        exposure = self._counts.columns(lists, known_until, windows, found.prior, found.strength)
        seen = exposure["item_shown"] > 0
        exposure |= {n: np.where(seen, one, np.float32("nan")) for n, one in found.exposure.items()}
        if "taste" in found.scores:
            exposure["item_ctr_with_taste"] = exposure["item_ctr"] + content["taste"]

        time = np.repeat(lists.time, np.diff(lists.starts))
        if recipe.layout.columns.listed is not None:
            listed = self._items[LISTED].to_numpy()[lists.item]
            content = joined(content, {"item_age_days": (time - listed).clip(min=0) / DAY})
        else:
            age = (time - self._counts.shown.first[lists.item]) / DAY
            exposure["item_age_days"] = np.where(seen, age, 0).astype(np.float32)

        if recipe.ranks:
            wanted = {"item_shown", "item_age_days", *found.scores}
            wanted |= {name for name in exposure if name.startswith("item_ctr")}
            wanted |= {f"{owner}_item_ctr" for owner in recipe.owners}
            for name in [name for name in content if name in wanted]:
                content[name + RANK] = rank_in_list(content[name], lists.starts)
            for name in [name for name in exposure if name in wanted]:
                values = np.where(seen, exposure[name], np.float32("nan"))
                exposure[name + RANK] = rank_in_list(values, lists.starts)
        return content, exposure

    def _moment(self, time: object) -> Floats:
        """In the log's own format, or else in any."""
        try:
            return to_seconds([time], "The time", self.recipe.layout.columns.time_format)
        except InputError:
            return to_seconds([time], "The time")
