"""The finished pieces of a study, each under a key that covers all it depends on."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from rcrank.errors import InputError
from rcrank.files import (
    MANIFEST,
    SCRATCH_PREFIX,
    PathLike,
    atomic_file,
    check_new_folder,
    finish_writing,
)
from rcrank.json_codec import read_json
from rcrank.training import Run, Settings, Trainer, load_run, sole_use

Measures = dict[str, np.ndarray]

_WORK = f"{SCRATCH_PREFIX}work"
_LITTER = f"{SCRATCH_PREFIX}tmp-*"


class Store:
    """Runs and what was measured on them: in `folder`, or in memory without one."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._runs: dict[str, Run] = {}
        self._measures: dict[str, Measures] = {}

    def path(self, key: str) -> Path | None:
        return self.folder and self.folder / f"{key}.json"

    def run(self, key: str) -> Run:
        """The run so far; an empty one if it has not begun."""
        return load_run(path) if (path := self.path(key)) else self._runs.get(key, Run())

    def keep_run(self, key: str, trainer: Trainer, settings: Settings, run: Run) -> None:
        if path := self.path(key):
            trainer.save(path, settings, run)
        else:
            self._runs[key] = run

    def measures(self, key: str) -> Measures | None:
        if key not in self._measures and self.folder is not None:
            unreadable = (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile)
            with suppress(*unreadable), np.load(self.folder / f"{key}.npz") as arrays:
                self._measures[key] = dict(arrays)
        return self._measures.get(key)

    def keep_measures(self, key: str, measures: Measures) -> None:
        self._measures[key] = measures
        if self.folder is not None:
            with atomic_file(self.folder / f"{key}.npz") as path:
                np.savez(path, allow_pickle=False, **measures)


@contextmanager
def study_store(out: PathLike | None, identity: str, overwrite: bool) -> Iterator[Store]:
    """Hold the folder `out` for the study with this identity, whose work is hidden inside it."""
    if out is None:
        yield Store()
        return
    check_folder(Path(out), identity, overwrite)
    with sole_use(out) as folder:
        check_folder(folder, identity, overwrite)  # Another run may have ended meanwhile.
        own = folder / _WORK / identity
        own.mkdir(parents=True, exist_ok=True)
        yield Store(own)
        if overwrite:
            for other in set(own.parent.iterdir()) - {own}:
                shutil.rmtree(other)
        for left_by_a_kill in [*folder.glob(_LITTER), *own.glob(_LITTER)]:
            shutil.rmtree(left_by_a_kill) if left_by_a_kill.is_dir() else left_by_a_kill.unlink()


def check_folder(folder: Path, identity: str, overwrite: bool) -> None:
    """A study may replace its own results, and nothing else unasked."""
    finish_writing(folder)
    manifest = folder / MANIFEST
    if not manifest.is_file():
        return check_new_folder(folder, overwrite=overwrite)
    try:
        found = read_json(manifest)["identity"]
    except ValueError, KeyError, TypeError:
        found = None
    if found != identity and not overwrite:
        raise InputError(
            f"{folder} holds results from other data or settings. Choose another folder, or "
            "pass --overwrite (overwrite=True in Python) to replace them."
        )
