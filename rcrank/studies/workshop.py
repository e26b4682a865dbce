"""Train and measure many candidates, doing what they share only once."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from rcrank.errors import WorkerLostError
from rcrank.progress import Advance
from rcrank.studies.pools import DaskPool, LocalPool
from rcrank.studies.store import Measures, Store
from rcrank.training.checkpoint import Checkpoints, run_key
from rcrank.training.loop import Trainer, Watcher
from rcrank.training.memo import Memo
from rcrank.training.run import Run
from rcrank.training.settings import Settings
from rcrank.training.training_set import TrainingSet

_ATTEMPTS = 4
_SHARED_AT_ONCE = 4


@dataclass(eq=False)
class Fold:
    """Training rows, a way to measure a run, and a `key` that covers the data of both."""

    train: TrainingSet
    measure: Callable[[Settings, Run], Measures]
    key: str

    @cached_property
    def memo(self) -> Memo:
        return Memo(_SHARED_AT_ONCE)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fold, (self.train, self.measure, self.key)  # Bins stay where they were made.


def trunk_of(settings: Settings, depth: int) -> Settings:
    """Stage 1 alone, without the settings that only stage 2 reads."""
    return replace(settings, rounds=depth, depth=depth, gate_share=None, exposure_dropout=0.0)


def trees_to_grow(candidates: Sequence[Settings]) -> int:
    """The work in one fold, with each trunk counted once."""
    trunks = sum(trunk.depth for trunk in _trunks("", candidates).values())
    return trunks + sum(settings.rounds - settings.depth for settings in candidates)


class Workshop:
    """Runs jobs on threads or a Dask `client`, and skips whatever `store` already holds."""

    def __init__(self, store: Store, threads: int, client: Any, advance: Advance) -> None:
        self._store, self._threads, self._client, self._advance = store, threads, client, advance
        self._pending: dict[Any, Callable[[Any], None]] = {}
        self._abandoned = threading.Event()

    def run(self, folds: Callable[[], Iterable[Fold]], candidates: Sequence[Settings]) -> None:
        """Leave a run and its measures in the store, for every fold and candidate."""
        for _ in range(_ATTEMPTS):
            self._pool = (
                LocalPool(self._threads) if self._client is None else DaskPool(self._client)
            )
            self._abandoned.clear()
            try:
                for fold in folds():
                    self._submit(fold, candidates)
                    del fold
                    self._drain(self._pool.slots)  # The next fold is loaded no sooner than needed.
                return self._drain(0)
            except self._pool.losses:
                continue  # A worker died with the only copy of a fold: ship it again.
            finally:
                self._abandoned.set()
                self._pool.close(self._pending)
                self._pending.clear()
        raise WorkerLostError(
            f"Workers were lost {_ATTEMPTS} times. Check their logs and memory limits, then run "
            "the study again: with an output folder, finished work is kept."
        )

    def _submit(self, fold: Fold, candidates: Sequence[Settings]) -> None:
        keyed = {run_key(fold.key, settings): settings for settings in candidates}
        todo = {key: s for key, s in keyed.items() if self._store.measures(key) is None}
        self._advance(trees_to_grow(candidates) - trees_to_grow(list(todo.values())))
        if not todo:
            return
        shared = self._pool.share(fold)

        def submit(job: Callable[..., Any], key: str, settings: Settings, *more: Any) -> Any:
            start = self._store.run(key)
            first = settings.depth if job is _grow_branch else 0
            done = max(0, min(len(start), settings.rounds) - first)
            self._advance(done)
            save = partial(self._store.keep_run, key, fold.train, settings)
            watcher = Watcher()
            if not self._pool.remote:
                watcher = Checkpoints(self._step, save if self._store.folder else None)
            settings = replace(settings, threads=self._pool.threads_per_job)
            future = self._pool.submit(job, shared, settings, start, watcher, *more)

            def finish(result: Run | tuple[Run, Measures]) -> None:
                run, measures = (result, None) if isinstance(result, Run) else result
                if self._pool.remote:
                    self._advance(settings.rounds - first - done)
                # A watcher with a folder has saved every run that it saw grow.
                watched = self._store.folder and not self._pool.remote and settings.rounds > first
                if len(run) > len(start) and not watched:
                    save(run)
                if measures is not None:
                    self._store.keep_measures(key, measures)

            self._pending[future] = finish
            return future

        trunks = _trunks(fold.key, todo.values())
        grown = {key: submit(_grow_trunk, key, trunk) for key, trunk in trunks.items()}
        # Longest first, which also puts those that wait for no trunk in front.
        for key, settings in sorted(todo.items(), key=lambda entry: entry[1].depth):
            trunk = grown[_trunk_key(fold.key, settings)] if settings.depth else Run()
            submit(_grow_branch, key, settings, trunk)

    def _drain(self, down_to: int) -> None:
        while len(self._pending) > down_to:
            for future in self._pool.finished(self._pending):
                self._pending.pop(future)(future.result())

    def _step(self, rounds: int) -> None:
        if self._abandoned.is_set():
            raise InterruptedError  # Ends this job's thread after Ctrl-C or another's failure.
        self._advance(rounds)


def _trunk_key(fold_key: str, settings: Settings) -> str:
    """The same at every depth: a longer trunk serves all shorter ones."""
    return run_key(fold_key, trunk_of(settings, 0))


def _trunks(fold_key: str, candidates: Iterable[Settings]) -> dict[str, Settings]:
    by_depth = sorted((s for s in candidates if s.depth), key=lambda settings: settings.depth)
    return {_trunk_key(fold_key, s): trunk_of(s, s.depth) for s in by_depth}


def _grow_trunk(fold: Fold, settings: Settings, start: Run, watcher: Watcher) -> Run:
    return Trainer(fold.train, settings, watcher=watcher, memo=fold.memo).train(start)


def _grow_branch(
    fold: Fold, settings: Settings, start: Run, watcher: Watcher, trunk: Run
) -> tuple[Run, Measures]:
    run = _grow_trunk(fold, settings, max(start, trunk.cut(settings.depth), key=len), watcher)
    return run, fold.measure(settings, run)
