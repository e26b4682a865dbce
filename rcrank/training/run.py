"""The state of training, in memory and on disk. Any prefix is a point to resume or branch from."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from rcrank.errors import InputError, TrainingWarning
from rcrank.files import SCRATCH_PREFIX, PathLike
from rcrank.model.file import load_model
from rcrank.model.tree import Tree
from rcrank.training.tdro import Update

_LEAST_SECONDS_BETWEEN_SAVES = 1.0
_MOST_TIME_SPENT_SAVING = 0.03


@dataclass(frozen=True, eq=False)
class Run:
    """One tree and one gate offset per round, and TDRO's updates.

    A round that found no split holds a tree that adds nothing, so trees and rounds count alike.
    """

    trees: tuple[Tree, ...] = ()
    offsets: tuple[float, ...] = ()
    updates: tuple[Update, ...] = ()

    def __len__(self) -> int:
        return len(self.trees)

    @property
    def offset(self) -> float:
        return self.offsets[-1] if self.offsets else 0.0

    @property
    def last_update(self) -> Update | None:
        return self.updates[-1] if self.updates else None

    def cut(self, rounds: int) -> Run:
        updates = tuple(update for update in self.updates if update.round <= rounds)
        return Run(self.trees[:rounds], self.offsets[:rounds], updates)

    def details(self) -> dict[str, Any]:
        """What a checkpoint holds besides the trees."""
        updates = [[one.round, *(values.tolist() for values in one[1:])] for one in self.updates]
        return {"offsets": self.offsets, "updates": updates}


def load_run(path: Path) -> Run:
    """The run at `path`; an empty one if there is none, or none that can be read."""
    if not path.exists():
        return Run()
    try:
        model, details = load_model(path)
    except InputError:
        return Run()  # Training again gives the same result as the damaged file held.
    updates = tuple(Update(rounds, *map(np.array, rest)) for rounds, *rest in details["updates"])
    return Run((*model.content, *model.history), tuple(details["offsets"]), updates)


@contextmanager
def sole_use(folder: PathLike) -> Iterator[Path]:
    """Hold `folder` against other runs. The hold ends with the process, however that ends."""
    path = Path(folder)
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / f"{SCRATCH_PREFIX}lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another run is using {folder}. Wait for it to end, or choose another folder."
        ) from None
    try:
        yield path
    finally:
        lock.release()


@contextmanager
def resumable(folder: PathLike | None, key: Callable[[], str]) -> Iterator[tuple[Run, Path | None]]:
    """Hold a checkpoint folder; yield its run with this key, and the path."""
    if folder is None:
        yield Run(), None
        return
    with sole_use(folder) as held:
        path = held / f"run-{key()}.json"
        if not path.exists() and any(held.glob("run-*.json")):
            warnings.warn(
                f"The checkpoint in {folder} is of other data or settings. It is left as it is, "
                "and training starts from the first tree.",
                TrainingWarning,
                stacklevel=2,
            )
        yield load_run(path), path


class Callback:
    """Reports progress, and hands the run to `save` as often as that is cheap."""

    def __init__(
        self, advance: Callable[[int], None] | None, save: Callable[[Run], None] | None
    ) -> None:
        self.advance, self._save = advance or (lambda _: None), save
        self._due = time.monotonic() + _LEAST_SECONDS_BETWEEN_SAVES

    def wants_run(self) -> bool:
        return self._save is not None and time.monotonic() >= self._due

    def keep(self, run: Run) -> None:
        if self._save is not None:
            began = time.monotonic()
            self._save(run)
            pause = (time.monotonic() - began) / _MOST_TIME_SPENT_SAVING
            self._due = began + max(pause, _LEAST_SECONDS_BETWEEN_SAVES)
