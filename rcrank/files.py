"""Writes that happen whole or not at all."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rcrank.errors import InputError

PathLike = str | os.PathLike[str]

# Names with this prefix are rcrank's scratch space; a folder that holds only those is empty.
SCRATCH_PREFIX = ".rcrank-"
MANIFEST = "manifest.json"
_READY = f"{SCRATCH_PREFIX}ready-"
_OUTDATED = f"{SCRATCH_PREFIX}outdated"


def check_new_file(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, a file that may not be written."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if Path(path).is_file() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass --overwrite.")


def check_new_folder(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, a folder that may not be written into."""
    folder = Path(path)
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder to write.")
    finish_writing(folder)
    if not overwrite and any(not p.name.startswith(SCRATCH_PREFIX) for p in folder.iterdir()):
        raise InputError(
            f"{path} is not empty. Choose another folder, or pass --overwrite "
            "(overwrite=True in Python) to replace the files of the same name."
        )


@contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write; it becomes `path` only if the block ends well."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)  # /dev/stdout and the like must be written to, never replaced.
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_in(target.parent).with_suffix(target.suffix)
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(
    path: PathLike, *, overwrite: bool = False, replaces: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a scratch folder to fill; its files reach `path` only if the block ends well.

    Files that are already in `path` under other names stay, unless they match a glob of `replaces`.
    Old files never stand beside new ones, even after a kill: see `finish_writing`.
    """
    check_new_folder(path, overwrite=overwrite)
    target = Path(path).resolve()
    scratch = _scratch_in(target if target.exists() else target.parent)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        written = _files_in(scratch)
        for name in written:
            _flush(scratch / name)
        check_new_folder(path, overwrite=overwrite)  # Another run may have got there first.
        if not target.exists():
            scratch.rename(target)
            return
        matched = [file.relative_to(target) for glob in replaces for file in target.glob(glob)]
        outdated = [*written, *(n for n in matched if not str(n).startswith(SCRATCH_PREFIX))]
        for name in written:
            if (target / name).is_dir() or any((target / up).is_file() for up in name.parents):
                raise InputError(f"{target / name} cannot be written: something is in its way.")
        (scratch / _OUTDATED).write_text(json.dumps([str(name) for name in outdated]))
        _flush(scratch / _OUTDATED)
        scratch.rename(target / f"{_READY}{uuid.uuid4().hex}")  # From here on, the new files win.
        finish_writing(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def finish_writing(folder: PathLike) -> None:
    """Complete an overwrite of `folder` that was killed midway. Call it before reading a folder."""
    target = Path(folder)
    for ready in target.glob(f"{_READY}*"):
        from filelock import FileLock  # Slow to import, and seldom needed.

        try:
            with FileLock(ready / f"{SCRATCH_PREFIX}lock"):
                _move_in(ready, target)
        except OSError as error:
            if ready.exists():
                raise InputError(
                    f"{folder} is partly overwritten, and that cannot be completed ({error}). "
                    "Make it writable, or free some space, and try again."
                ) from None
        shutil.rmtree(ready, ignore_errors=True)


def _move_in(ready: Path, target: Path) -> None:
    if (ready / _OUTDATED).exists():
        for name in json.loads((ready / _OUTDATED).read_text()):
            file = target / name
            # The folder may have come from anywhere: touch nothing outside it.
            if file.is_file() and file.parent.resolve().is_relative_to(target.resolve()):
                file.unlink()
        (ready / _OUTDATED).unlink()
    for name in _files_in(ready):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (ready / name).replace(target / name)


def _files_in(folder: Path) -> list[Path]:
    names = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return sorted(name for name in names if not str(name).startswith(SCRATCH_PREFIX))


def _scratch_in(folder: Path) -> Path:
    return folder / f"{SCRATCH_PREFIX}tmp-{uuid.uuid4().hex}"


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
