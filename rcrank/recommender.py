"""Recommender: an event log's signals and candidates, joined to a ranker."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from rcrank.data.ranking_data import Floats, Ints, Mask
from rcrank.errors import InputError, TrainingWarning, check_number
from rcrank.evaluation.tilts import best_tilts, tilt_terms
from rcrank.files import PathLike, atomic_folder, finish_writing
from rcrank.json_codec import write_json
from rcrank.logs import storage
from rcrank.logs.candidates import USUAL_K, Retriever
from rcrank.logs.catalogue import read_catalogue
from rcrank.logs.events import read_events
from rcrank.logs.folds import TRAIN, VALID, evaluation_fold, last_tenth
from rcrank.logs.history import History, TableSource, joined_events
from rcrank.logs.inputs import Layout, codes_in
from rcrank.logs.lists import (
    MAX_QUERIES,
    USERS_AT_ONCE,
    Lists,
    fold_lists,
    training_lists,
)
from rcrank.logs.opening import fit_encoders, open_history
from rcrank.logs.signals.products import Matrix, row_of_entries
from rcrank.logs.snapshot import Snapshot
from rcrank.logs.tuning import drop_idle_order
from rcrank.progress import progress_bar
from rcrank.ranker import CurriculumRanker, load
from rcrank.threads import thread_count

DEFAULT_RANKER: dict[str, Any] = {
    "curriculum_depth": 0,
    "n_estimators": 200,
    "learning_rate": 0.08,
    "min_child_samples": 100,
    "colsample_bytree": 0.5,
    "lambda_l2": 10.0,
    "early_stopping_rounds": 40,
    "eval_at": USUAL_K,
}
_VERSION = 1
_LEAST_QUERIES = 50


class Recommender:
    """Recommend from a log of who chose what, new items included.

    For each user, collaborative and content signals retrieve about 200 items, and a LambdaMART
    ranker orders them.

    Parameters
    ----------
    ranker : CurriculumRanker, optional
        The settings to train with. It is copied, not changed.
    text_model : str, optional
        A sentence-transformers model, by its hub name or folder, for the catalogue's text.
        It needs the extra `text`. By default only the words are used.
    random_state : int
    holdout, max_queries
        As in `prepare`.
    repeats : bool
        Whether a user's own items can be recommended again, as in a grocery.
    n_jobs : int, optional
        Threads; by default every core.
    progress : bool

    Attributes
    ----------
    ranker_ : the fitted ranker. It is None where the log was too small to train one, and a fixed
        sum of the signals then orders the lists.
    tilts_ : what a warm item's score gains for each unit of log(1 + a feature), where validation
        events clearly favoured newer or more popular items than the trees did.
    history_ : the events and the catalogue.
    summary_ : how the log was read, and how many positives retrieval reached.

    Examples
    --------
    >>> from rcrank.data.marketplace import simulate_events
    >>> events, items = simulate_events(3000)
    >>> top = Recommender().fit(events, items).recommend([events["user"][0]], k=3)
    >>> list(top), len(top)
    (['user', 'item', 'rank', 'score'], 3)
    """

    def __init__(
        self,
        ranker: CurriculumRanker | None = None,
        text_model: str | None = None,
        random_state: int = 0,
        *,
        holdout: float | None = None,
        max_queries: int = MAX_QUERIES,
        repeats: bool = False,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.ranker, self.text_model, self.random_state = ranker, text_model, random_state
        self.holdout, self.max_queries, self.repeats = holdout, max_queries, repeats
        self.n_jobs, self.progress = n_jobs, progress
        self._retriever: Retriever | None = None

    def fit(
        self,
        events: TableSource,
        items: TableSource | None = None,
        validation: TableSource | None = None,
        **columns: Any,
    ) -> Self:
        """Learn the signals and train the ranker.

        Parameters
        ----------
        events : path or frame
            `user` and `item`, and a `time`, an `order` within each user, or neither. Where a
            column says train, valid or test, the test events are not used at all.
        items : path or frame, optional
            A row for each item. An item with no event is cold, and can be recommended.
        validation : path or frame, optional
            Further events, which choose the stopping round and the boost for cold items. They
            are never features or training labels. Without them, some events are held out.
        **columns
            Which column is what, where the usual names do not tell: see `rcrank.Layout`.

        Returns
        -------
        Recommender
            This one, fitted.
        """
        check_number("random_state", self.random_state, 0, whole=True)
        check_number("max_queries", self.max_queries, 1, whole=True)
        history, lines, given = self._open(events, items, validation, columns)
        fold, seed = evaluation_fold(history, VALID), self.random_state
        fit_encoders(history, np.inf)
        snapshot = Snapshot(history, fold.past, fold.now)
        with progress_bar("Building lists", 1.3, show=self.progress) as advance:
            train = training_lists(history, self.holdout, self.max_queries, 0, seed, advance)
            valid = fold_lists(snapshot, fold, self.max_queries // 2 + 1, 0, seed)
        self.ranker_ = self._train(train, valid)
        parts = {"Training": train, "Validation": valid}
        lines += [f"{name}: {part.describe()}" for name, part in parts.items() if part is not None]
        lines += [snapshot.describe_cold(fold), self._describe_ranker()]

        kept = history.log.frame()[fold.past | (not given)].drop(columns="part")
        self.history_ = History(kept, history.catalogue, history.recipe, history.threads)
        if given:
            self.history_.current.signals = snapshot.signals
        self.summary_, self._retriever = "\n".join(lines), None
        return self

    def recommend(
        self,
        users: ArrayLike,
        k: int = USUAL_K,
        among: ArrayLike | None = None,
        exclude: TableSource | None = None,
        repeats: bool | None = None,
    ) -> pd.DataFrame:
        """Each user's best items. A user that the log lacks gets what suits a newcomer.

        Parameters
        ----------
        users : an id, or several
        k : int
            The length of each list. It is shorter only where fewer items are left.
        among : item ids, optional
            The only items to choose from.
        exclude : path or frame, optional
            Pairs of `user` and `item` to leave out.
        repeats : bool, optional
            Whether a user's own items can be listed; by default as the recommender was built.

        Returns
        -------
        DataFrame
            The columns user, item, rank (from 1) and score, with users in the order given.
        """
        found = []
        for ids, lists, X in self._candidates(users, k, among, exclude, repeats):
            scores, user = self._scores(X), row_of_entries(lists)
            order = np.lexsort((-scores, user))
            rank = 1 + np.arange(len(user)) - lists.indptr[user]
            best = order[rank <= k]
            columns = {
                "user": ids[user[best]],
                "item": self.history_.log.items[lists.indices[best]],
            }
            found.append(pd.DataFrame(columns | {"rank": rank[rank <= k], "score": scores[best]}))
        return found[0] if len(found) == 1 else pd.concat(found, ignore_index=True)

    def update(self, events: TableSource | None = None, items: TableSource | None = None) -> Self:
        """Take in new events and new (or changed) items. The trees stay as they are.

        Parameters
        ----------
        events, items : path or frame, optional
            Laid out as in `fit`. New items are linked in at once. New events make the next call
            fit the signals again, so pass them in batches.

        Returns
        -------
        Recommender
            This one.
        """
        self.history_, self._retriever = self._fitted().updated(events, items), None
        return self

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write a versioned folder of JSON, Parquet and arrays. It holds the log's events.

        Parameters
        ----------
        folder : path
        overwrite : bool
            Whether to replace a folder that is not empty.
        """
        history = self._fitted()
        names = ("text_model", "random_state", "holdout", "max_queries", "repeats")
        description = {
            "version": _VERSION,
            "settings": {name: getattr(self, name) for name in names},
            "trees": self.ranker_ is not None,
            "tilts": self.tilts_,
            "summary": self.summary_,
        }
        with atomic_folder(folder, overwrite=overwrite, replaces=["model.json"]) as scratch:
            storage.write_history(history, scratch)
            storage.write_signals(history.current.signals, scratch / "signals.npz")
            write_json(scratch / "recommender.json", description)
            if self.ranker_ is not None:
                self.ranker_.save(scratch / "model.json")

    @classmethod
    def load(cls, folder: PathLike, n_jobs: int | None = None) -> Self:
        """Open what `save` wrote. Loading runs no code.

        Parameters
        ----------
        folder : path
        n_jobs : int, optional

        Returns
        -------
        Recommender
        """
        finish_writing(folder)
        if not (file := Path(folder) / "recommender.json").is_file():
            raise InputError(
                f"{folder} holds no recommender. Give a folder from Recommender.save, or from "
                "`rcrank recommend --save`."
            )
        with storage.refusing_damage(folder):
            description = storage.read_versioned(file, _VERSION)
            made, history = cls(**description["settings"]), storage.load_event_history(folder)
            history.threads = thread_count(n_jobs)
            history.current.signals = storage.read_signals(file.with_name("signals.npz"), history)
            made.ranker_ = load(file.with_name("model.json")) if description["trees"] else None
            if made.ranker_ is not None:
                made.ranker_.n_jobs = n_jobs
            made.history_, made.summary_ = history, description["summary"]
            made.tilts_ = {name: float(by) for name, by in description["tilts"].items()}
        return made

    def __repr__(self) -> str:
        return getattr(self, "summary_", "Recommender (not fitted)")

    def _open(
        self,
        events: TableSource,
        items: TableSource | None,
        validation: TableSource | None,
        columns: dict[str, Any],
    ) -> tuple[History, list[str], bool]:
        """The history with its parts, how it was read, and whether validation events were given."""
        log = read_events(events, Layout.of(**columns))
        frame = log.frame if "part" in log.frame else log.frame.assign(part=TRAIN)
        frame = frame[frame["part"] <= VALID]
        if not (frame["label"][frame["part"] == TRAIN] > 0).any():
            raise InputError(
                "The log has no positive event to train on. Check its labels and parts."
            )
        catalogue = read_catalogue(items, replace(log, frame=frame, ratings=None))
        if validation is not None:
            frame = joined_events(
                frame, read_events(validation, log.layout).frame.assign(part=VALID)
            )
        threads = thread_count(self.n_jobs)
        history = open_history(
            frame, catalogue, text_model=self.text_model, repeats=self.repeats, threads=threads
        )
        lines = [*log.lines, *catalogue.lines]
        if given := bool((frame["part"] == VALID).any()):
            lines += drop_idle_order(history)
        else:
            history.log.part = last_tenth(history.log, self.random_state)
        return history, lines, given

    def _train(self, train: Lists | None, valid: Lists) -> CurriculumRanker | None:
        self.tilts_: dict[str, float] = {}
        if train is None or train.queries < _LEAST_QUERIES:
            warnings.warn(
                f"The log gives under {_LEAST_QUERIES} training lists, which is too few for trees. "
                "A fixed sum of the signals ranks the items instead.",
                TrainingWarning,
                stacklevel=3,
            )
            return None
        if self.ranker is None:
            ranker = CurriculumRanker(**DEFAULT_RANKER, random_state=self.random_state)
            ranker.set_params(n_jobs=self.n_jobs, progress=self.progress)
        else:
            ranker = clone(self.ranker)
        if untuned := valid.queries < _LEAST_QUERIES:
            ranker.set_params(early_stopping_rounds=None)
        with warnings.catch_warnings():
            if ranker.cold_when is None:  # The log says what is cold, so no rule can be wrong.
                warnings.filterwarnings("ignore", "No row is cold")
            ranker.fit(train.data, eval_set=valid.data if ranker.early_stopping_rounds else None)
        if untuned:
            return ranker
        own = ranker.cold_boost
        scores = ranker.predict(valid.data)
        self.tilts_ = best_tilts(valid.data, scores, valid.relevant, USUAL_K, boost=not own)
        ranker.set_params(cold_boost=own + self.tilts_.pop("cold", 0.0))
        return ranker._fitted_to(ranker.model_, ranker._details)

    def _describe_ranker(self) -> str:
        if self.ranker_ is None:
            return "No trees: a fixed sum of the signals ranks the items."
        tilts = "".join(f"; {by:+.2f} × log(1 + {name})" for name, by in self.tilts_.items())
        boost = f"cold boost {self.ranker_.cold_boost:+.2f}"
        return f"Score: {self.ranker_.n_estimators_} trees; {boost}{tilts}."

    def _candidates(
        self, users: Any, k: int, among: Any, exclude: TableSource | None, repeats: bool | None
    ) -> Iterator[tuple[pd.Index, Matrix, pd.DataFrame]]:
        """For each block of users: their ids, their retrieved lists, and those rows' features."""
        check_number("k", k, 1, whole=True)
        history, ids = self._fitted(), _distinct_ids(users)
        snapshot, codes = history.current, codes_in(history.log.users, ids)
        retriever = self._retriever = self._retriever or Retriever(
            snapshot, history.pool(snapshot.past)
        )
        if among is not None:
            pool: Mask = np.zeros(len(history.log.items), bool)
            pool[history.item_codes(_distinct_ids(among))] = True
            retriever = Retriever(snapshot, pool)
        skipped = _pairs(history, ids, exclude)
        if not (history.recipe.repeats if repeats is None else repeats):
            skipped = skipped + snapshot.own_items[codes]
        step = max(1, USERS_AT_ONCE * USUAL_K // max(k, USUAL_K))
        with progress_bar("Recommending", len(ids), show=self.progress and len(ids) > step) as done:
            for start in range(0, max(len(ids), 1), step):
                block = slice(start, start + step)
                tastes = snapshot.signals.tastes(snapshot.sequences[codes[block]])
                lists = retriever.lists(tastes, skipped[block], k)
                yield ids[block], lists, snapshot.rows(codes[block], lists, tastes)[0]
                done(step)

    def _scores(self, X: pd.DataFrame) -> Floats:
        if self.ranker_ is not None and len(X):
            terms = tilt_terms(X) if self.tilts_ else {}
            return self.ranker_.predict(X) + sum(by * terms[n] for n, by in self.tilts_.items())
        signals = X.filter(["ease_share", "neighbours_share", "content_share"]).sum(axis=1)
        return (signals + 0.01 * np.log1p(X["item_events"])).to_numpy(float)

    def _fitted(self) -> History:
        if "history_" not in vars(self):
            raise InputError("This Recommender is not fitted. Call fit, or Recommender.load.")
        return self.history_


def _distinct_ids(ids: Any) -> pd.Index:
    return pd.Index([ids] if np.isscalar(ids) or ids is None else list(ids)).unique()


def _pairs(history: History, users: pd.Index, exclude: TableSource | None) -> Matrix:
    """A row for each of `users`, with an entry for each item that `exclude` pairs them with."""
    shape = len(users), len(history.log.items)
    if exclude is None or (hasattr(exclude, "shape") and not len(exclude)):  # type: ignore[arg-type]
        return Matrix(shape, dtype=np.float32)
    layout = history.recipe.layout
    table = layout.open(exclude, "exclude")
    user, item = (role if role in table else layout.find(table, role) for role in ("user", "item"))
    rows: Ints = codes_in(users, table[user])
    columns = codes_in(history.log.items, table[item])
    known = (rows >= 0) & (columns >= 0)
    return Matrix((np.ones(known.sum(), np.float32), (rows[known], columns[known])), shape)
