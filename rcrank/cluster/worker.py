"""What runs inside a Dask worker: keep its share of the rows, and relay for its member process."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
from distributed import get_worker

_members: dict[tuple[str, str], subprocess.Popen[bytes]] = {}


def keep_part(part: pd.DataFrame, job: str, number: int, order: str) -> tuple[int, int]:
    """Put a partition on this worker's disk. Returns its size, and a hash that parts add up to."""
    # A shuffle leaves rows in whatever order they arrived.
    part = part.sort_values(order).drop(columns=order)
    if len(part):
        folder = _folder(get_worker(), job)
        folder.mkdir(exist_ok=True)
        part.to_pickle(folder / f"{number:09}")
    return len(part), int(pd.util.hash_pandas_object(part, index=False).to_numpy().sum())


def relay(job: str, sealed: bytes | None) -> bytes:
    """Pass a pickled message to the member, started on first use, and wait for its next one."""
    worker = get_worker()
    if (job, worker.address) not in _members:
        program = "from rcrank.cluster.member import main; main()"
        command = [sys.executable, "-c", program, str(_folder(worker, job))]
        pipe = subprocess.PIPE
        _members[job, worker.address] = subprocess.Popen(command, stdin=pipe, stdout=pipe)
    member = _members[job, worker.address]
    assert member.stdin and member.stdout
    try:
        if sealed is not None:
            member.stdin.write(sealed)
            member.stdin.flush()
        return pickle.dumps(pickle.load(member.stdout))
    except EOFError, OSError, pickle.UnpicklingError:
        return pickle.dumps(("failed", f"its training process ended with status {member.wait()}"))


def dismiss(job: str, dask_worker: Any) -> None:
    """Stop the member and delete its rows."""
    if member := _members.pop((job, dask_worker.address), None):
        member.kill()
        member.wait()
    shutil.rmtree(_folder(dask_worker, job), ignore_errors=True)


def _folder(worker: Any, job: str) -> Path:
    return Path(worker.local_directory) / f"rcrank-{job}"
