"""Writes that happen whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rcrank.errors import InputError

PathLike = str | os.PathLike[str]

# Names with this prefix are rcrank's scratch space; a folder that holds only those is empty.
SCRATCH_PREFIX = ".rcrank-"
MANIFEST = "manifest.json"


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
def atomic_folder(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch folder to fill; its files reach `path` only if the block ends well.

    Files that are already in `path` under other names stay.
    """
    check_new_folder(path, overwrite=overwrite)
    target = Path(path).resolve()
    scratch = _scratch_in(target if target.exists() else target.parent)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        written = sorted(file for file in scratch.rglob("*") if file.is_file())
        for file in written:
            _flush(file)
        check_new_folder(path, overwrite=overwrite)  # Another run may have got there first.
        if not target.exists():
            scratch.rename(target)
            return
        # The manifest first: after a kill between two moves, it tells whose files these are.
        for file in sorted(written, key=lambda file: file.name != MANIFEST):
            destination = target / file.relative_to(scratch)
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _scratch_in(folder: Path) -> Path:
    return folder / f"{SCRATCH_PREFIX}tmp-{uuid.uuid4().hex}"


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
