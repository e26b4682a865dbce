"""Keep a run on disk, so that it survives a kill."""

import hashlib
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import lightgbm
import numpy as np

from rcrank import __version__
from rcrank.errors import InputError
from rcrank.files import SCRATCH_PREFIX, PathLike
from rcrank.model.file import load_model, save_model
from rcrank.training.loop import Watcher
from rcrank.training.run import Run
from rcrank.training.settings import Settings
from rcrank.training.tdro import Update
from rcrank.training.training_set import TrainingSet

_LEAST_SECONDS_BETWEEN_SAVES = 1.0
_MOST_TIME_SPENT_SAVING = 0.03
_HASHED_AT_ONCE = 1_000_000


def fingerprint(*parts: Any) -> str:
    """A hash of arrays, by value and whatever their memory order, and of other things' reprs."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            digest.update(repr((part.shape, part.dtype.str)).encode())
            for block in np.array_split(part, 1 + part.size // _HASHED_AT_ONCE):
                digest.update(np.ascontiguousarray(block).data)
        else:
            digest.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
    return digest.hexdigest()[:24]


def run_key(data_hash: str, settings: Settings) -> str:
    """Runs with the same key are the same run."""
    # scikit-learn's own repr may abbreviate, so the reweighting is spelled out.
    reweighting = settings.reweighting and vars(settings.reweighting)
    return fingerprint(data_hash, settings, reweighting, __version__, lightgbm.__version__)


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


def save_run(path: Path, data: TrainingSet, settings: Settings, run: Run) -> None:
    """Write `run` as a model file, which is usable as it is, with the rest in its details."""
    updates = [
        [update.round, *(values.tolist() for values in update[1:])] for update in run.updates
    ]
    save_model(run.model(data, settings), {"offsets": run.offsets, "updates": updates}, path)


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
def resumable(
    folder: PathLike | None, data: list[Any], settings: Settings
) -> Iterator[tuple[Run, Path | None]]:
    """Hold a checkpoint folder; yield its run of this data and these settings, and the path."""
    if folder is None:
        yield Run(), None
        return
    with sole_use(folder) as held:
        path = held / f"run-{run_key(fingerprint(*data), settings)}.json"
        if not path.exists() and any(held.glob("run-*.json")):
            warnings.warn(
                f"The checkpoint in {folder} is of other data or settings. It is left as it is, "
                "and training starts from the first tree.",
                stacklevel=2,
            )
        yield load_run(path), path


class Checkpoints(Watcher):
    """Reports progress, and hands the run to `save` as often as that is cheap."""

    def __init__(self, advance: Callable[[int], None], save: Callable[[Run], None] | None) -> None:
        self._advance, self._save = advance, save
        self._due = time.monotonic() + _LEAST_SECONDS_BETWEEN_SAVES

    def advance(self, rounds: int) -> None:
        self._advance(rounds)

    def wants_run(self) -> bool:
        return self._save is not None and time.monotonic() >= self._due

    def keep(self, run: Run) -> None:
        if self._save is not None:
            began = time.monotonic()
            self._save(run)
            pause = (time.monotonic() - began) / _MOST_TIME_SPENT_SAVING
            self._due = began + max(pause, _LEAST_SECONDS_BETWEEN_SAVES)
