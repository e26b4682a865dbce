"""The way into training, for one fit or for many on the same rows."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from rcrank.data.features import Schema
from rcrank.data.queries import group_queries, labels
from rcrank.data.ranking_data import RankingData
from rcrank.errors import DataWarning, InputError
from rcrank.evaluation.lists import Lists
from rcrank.model.file import save_model
from rcrank.model.model import Gate, Model
from rcrank.model.tree import Forest
from rcrank.parameters import DEFAULTS, PARAMETERS
from rcrank.training.bins import Cache
from rcrank.training.communicator import Communicator
from rcrank.training.loop import Loop
from rcrank.training.run import Callback, Run
from rcrank.training.settings import Settings, fingerprint, resolve, seed_of
from rcrank.training.stages import EvalSet
from rcrank.training.tdro import trace_table
from rcrank.training.training_set import row_weights, training_set


class Trainer:
    """Rows that are checked and encoded once, on which any number of models can be trained.

    `parameters` are a ranker's. Models share their bins and item groups, of which the last
    `cached` are kept. Any number of threads may use one trainer.
    """

    def __init__(
        self,
        data: RankingData,
        parameters: Mapping[str, Any],
        *,
        item_group: Any = None,
        schema: Schema | None = None,
        init_model: Any = None,
        comm: Communicator | None = None,
        cached: int = 4,
    ) -> None:
        self._parameters, self._comm = DEFAULTS | dict(parameters), comm or Communicator()
        self._cache, self._reading = Cache(cached), data.reading
        self._parameters["random_state"] = seed_of(self._parameters["random_state"])
        self.rows = training_set(data, self._parameters, item_group, schema, init_model, self._comm)

    @cached_property
    def key(self) -> str:
        """A hash of the rows."""
        rows = self.rows
        parts = [value for name, value in vars(rows).items() if name not in ("queries", "base")]
        return fingerprint(rows.queries.codes, *parts, *vars(Forest.of(rows.base)).values())

    def settings(self, **changes: Any) -> Settings:
        """The ranker's parameters with these changes, checked against the rows."""
        if fixed := [p.name for p in PARAMETERS if p.affects == "rows" and p.name in changes]:
            raise ValueError(f"{fixed[0]} changes the rows, and so needs a Trainer of its own.")
        return resolve(self.rows, self._parameters | changes)

    def train(
        self,
        settings: Settings,
        start: Run | None = None,
        *,
        advance: Callable[[int], None] | None = None,
        path: Path | None = None,
        save: Callable[[Run], None] | None = None,
        threads: int | None = None,
        eval_sets: Sequence[EvalSet] = (),
    ) -> Run:
        """Go on from `start`: a stopped run, or a stage 1 that is cut at this depth.

        `advance` hears of each round. Now and then the run goes to `path`, or else to `save`.
        """
        callback = Callback(advance, partial(self.save, path, settings) if path else save)
        threads = threads or settings.threads
        loop = Loop(self.rows, settings, threads, eval_sets, callback, self._comm, self._cache)
        return loop.train(start or Run())

    def save(self, path: Path, settings: Settings, run: Run) -> None:
        """Write a model file, which is usable as it is, and which `load_run` reads."""
        save_model(self.model(settings, run), run.details(), path)

    def model(self, settings: Settings, run: Run, cold_boost: float = 0.0) -> Model:
        rows, content, history = self.rows, run.trees[: settings.depth], run.trees[settings.depth :]
        gate = Gate(settings["gate_share"], run.offset) if settings.gated and history else None
        return Model(
            rows.schema, rows.no_history, rows.cold, content, history, gate, cold_boost, rows.base
        )

    def check_cold(self, settings: Settings) -> None:
        """Say where no row is cold. Refuse if the cold value is evidently wrong, and matters."""
        rows, relied_on = self.rows, {"exposure": self.rows.no_history, "cold": self.rows.cold}
        why = ""
        for need, rule in relied_on.items():
            if not rule.features or self._comm.total(rule.holds(rows.matrix).sum()):
                continue
            why = rule.why_no_row(rows.matrix, rows.schema)
            used = [p.name for p in PARAMETERS if p.needs == need and settings[p.name] != p.default]
            by_default = rule == rows.no_history and settings["cold_value"] is None
            if used and by_default and _shifted(rows.matrix[:, list(rule.features)]):
                raise InputError(
                    f"{used[0]} would reach no row. {why} A scaler moves the 0 of new items; trees "
                    "need no scaling, so it can be left out."
                )
        if why:
            warnings.warn(why, DataWarning, stacklevel=3)

    def eval_sets(self, settings: Settings, given: Any) -> list[EvalSet]:
        """What `fit` takes as `eval_set`, ready to follow one run."""
        entries = given if isinstance(given, list) else [] if given is None else [given]
        sets = [self._eval_set(entry, settings) for entry in entries]
        if sets:
            sets[0].patience = settings["early_stopping_rounds"]
        elif settings["early_stopping_rounds"]:
            raise InputError("early_stopping_rounds needs validation data. Pass eval_set=.")
        return sets

    def details(
        self, settings: Settings, run: Run, eval_sets: Sequence[EvalSet] = ()
    ) -> dict[str, Any]:
        """What a fitted ranker knows besides its model, as JSON."""
        details: dict[str, Any] = {
            "validation": [{f"ndcg@{settings['eval_at']}": one.values} for one in eval_sets],
            "best_iteration": eval_sets[0].best_round if eval_sets else None,
            "position_bias": self.rows.bias and self.rows.bias.to_json(),
            "reading": self._reading and self._reading.to_dict(),
        }
        # Item ids are kept only where nothing else tells which rows are cold.
        if self.rows.item_ids is not None and not self.rows.cold.features:
            ids = dict.fromkeys(self._comm.stack(self.rows.item_ids).tolist())
            details["training_items"] = [i if isinstance(i, int | float) else str(i) for i in ids]
        if tdro := settings["reweighting"]:
            table = tdro.groups(self.rows, settings.seed, self._comm, self._cache).table
            details["groups"] = table.to_dict("list")
            for kind in ("group", "period"):
                details[f"{kind}_trace"] = trace_table(run.updates, len(table), kind).to_dict(
                    "list"
                )
        return details

    def _eval_set(self, entry: Any, settings: Settings) -> EvalSet:
        if isinstance(entry, Sequence) and len(entry) == 3:
            entry = RankingData(*entry)
        if not isinstance(entry, RankingData):
            raise InputError("Each eval_set entry must be a RankingData or an (X, y, qid) tuple.")
        matrix = self.rows.schema.encode(entry.X)
        y = labels(entry.y, len(matrix))
        if not y.any():
            raise InputError("An eval_set has no relevant row, so it rates no model. Use another.")
        weights = row_weights(replace(entry, weight=None), self.rows.bias, self._parameters)
        metric = f"ndcg@{settings['eval_at']}"
        queries = group_queries(entry.qid, len(y))
        lists = Lists(y, queries, [metric], weights=weights, threads=settings.threads)
        return EvalSet(matrix, lambda scores: float(np.nanmean(lists.measure(scores))))


def _shifted(exposure: np.ndarray) -> bool:
    """Whether history counts from below 0, as it does after a scaler or with -1 for "none"."""
    least = np.fmin.reduce(exposure)
    return bool(
        (least < 0).all() or ((least < 0) & ((exposure == least).mean(axis=0) > 0.01)).any()
    )
