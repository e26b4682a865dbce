"""Train and measure many candidates, doing what they share only once."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from rcrank.errors import WorkerLostError
from rcrank.model.model import Model
from rcrank.progress import Advance
from rcrank.studies.pools import DaskPool, LocalPool
from rcrank.studies.store import Measures, Store
from rcrank.training import Run, Settings, Trainer

_ATTEMPTS = 4


class Batch(NamedTuple):
    """Candidates to train on the same rows, and a way to measure each on so many threads.

    `key` covers the data of both the training and the measuring.
    """

    trainer: Trainer
    candidates: Sequence[Settings]
    measure: Callable[[Model, int], Measures]
    key: str


def trees_to_grow(candidates: Sequence[Settings]) -> int:
    """The work in one batch, with each first stage counted once."""
    shared = sum(stage.depth for stage in _first_stages("", candidates).values())
    return shared + sum(settings.rounds - settings.depth for settings in candidates)


class Runner:
    """Runs jobs on threads or a Dask `client`, and skips whatever `store` already holds."""

    def __init__(self, store: Store, threads: int, client: Any, advance: Advance) -> None:
        self.store, self._threads, self._client, self._advance = store, threads, client, advance
        self._pending: dict[Any, Callable[[Any], None]] = {}
        self._abandoned = threading.Event()

    def run(self, batches: Callable[[], Iterable[Batch]], one_model: bool = False) -> None:
        """Leave a run and its measures in the store, for every candidate of every batch.

        With `one_model`, that model gets all the threads.
        """
        for _ in range(_ATTEMPTS):
            self._pool = (
                LocalPool(self._threads, one_model)
                if self._client is None
                else DaskPool(self._client)
            )
            self._abandoned.clear()
            try:
                for batch in batches():
                    self._submit(batch)
                    del batch
                    self._drain(self._pool.slots)  # The next is loaded no sooner than needed.
                return self._drain(0)
            except self._pool.losses:
                continue  # A worker died with the only copy of a batch: ship it again.
            finally:
                self._abandoned.set()
                self._pool.close(self._pending)
                self._pending.clear()
        raise WorkerLostError(
            f"Workers were lost {_ATTEMPTS} times. Check their logs and memory limits, then run "
            "the study again: with an output folder, finished work is kept."
        )

    def _submit(self, batch: Batch) -> None:
        store, pool = self.store, self._pool
        keyed = {settings.key(batch.key): settings for settings in batch.candidates}
        todo = {key: s for key, s in keyed.items() if store.measures(key) is None}
        self._advance(trees_to_grow(batch.candidates) - trees_to_grow(list(todo.values())))
        if not todo:
            return
        shared = pool.share(batch)

        def submit(key: str, settings: Settings, first_stage: Any = None) -> Any:
            start, first = store.run(key), 0 if first_stage is None else settings.depth
            done = max(0, min(len(start), settings.rounds) - first)
            self._advance(done)
            options: dict[str, Any] = {"threads": pool.threads_per_job}
            if not pool.remote:
                options |= {"advance": self._step, "path": store.path(key)}
            future = pool.submit(partial(_train, **options), shared, settings, start, first_stage)

            def finish(result: tuple[Run, Measures | None]) -> None:
                run, measures = result
                if pool.remote:
                    self._advance(settings.rounds - first - done)
                # A job with a path has saved every run that it grew.
                if len(run) > len(start) and not (options.get("path") and settings.rounds > first):
                    store.keep_run(key, batch.trainer, settings, run)
                if measures is not None:
                    store.keep_measures(key, measures)

            self._pending[future] = finish
            return future

        stages = _first_stages(batch.key, todo.values())
        grown = {key: submit(key, stage) for key, stage in stages.items()}
        # Longest first, which also puts those that wait for no first stage in front.
        for key, one in sorted(todo.items(), key=lambda entry: entry[1].depth):
            submit(key, one, grown[one.stage_one(0).key(batch.key)] if one.depth else (Run(), None))

    def _drain(self, down_to: int) -> None:
        while len(self._pending) > down_to:
            for future in self._pool.finished(self._pending):
                self._pending.pop(future)(future.result())

    def _step(self, rounds: int) -> None:
        if self._abandoned.is_set():
            raise InterruptedError  # Ends this job's thread after Ctrl-C or another's failure.
        self._advance(rounds)


def _first_stages(data_key: str, candidates: Iterable[Settings]) -> dict[str, Settings]:
    """Each distinct stage 1 at its greatest depth: a longer one serves all shorter ones."""
    by_depth = sorted((s for s in candidates if s.depth), key=lambda settings: settings.depth)
    return {s.stage_one(0).key(data_key): s.stage_one() for s in by_depth}


def _train(
    batch: Batch, settings: Settings, start: Run, first: tuple[Run, None] | None, **options: Any
) -> tuple[Run, Measures | None]:
    """A shared first stage or, given the result of one, a whole candidate with its measures."""
    if first is None:
        return batch.trainer.train(settings, start, **options), None
    start = max(start, first[0].cut(settings.depth), key=len)
    run = batch.trainer.train(settings, start, **options)
    return run, batch.measure(batch.trainer.model(settings, run), options["threads"])
