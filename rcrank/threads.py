"""Spread a kernel that releases the GIL over threads.

Plain threads, not numba's `prange`: they are safe after a fork and under concurrent callers
(a web server, a Dask worker), and they never spin.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from operator import call

from joblib import cpu_count
from threadpoolctl import threadpool_info

type RunJobs[T] = Callable[[Sequence[Callable[[], T]]], list[T]]

_MOST_THREADS = 1024
_OMP_PAUSE_SOFT = 1


@cache
def _cores() -> int:
    return int(cpu_count(only_physical_cores=True))


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None, 0 and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _cores() + 1 + (n_jobs or -1))


def on_pool[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Each job's result. The first runs on the calling thread."""
    others = _pool(os.getpid()).map(call, jobs[1:])
    return [jobs[0](), *others]


def map_ranges[T](
    work: Callable[[int, int], T],
    size: int,
    threads: int,
    run: RunJobs[T] = on_pool,
) -> list[T]:
    """Call `work(start, stop)` on up to `threads` equal parts of `range(size)` at once."""
    parts = max(1, min(threads, size))
    if parts == 1:
        return [work(0, size)]
    edges = [size * part // parts for part in range(parts + 1)]
    return run([partial(work, *span) for span in pairwise(edges)])


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads start as needed, and are kept. A forked child has none of its parent's."""
    return ThreadPoolExecutor(_MOST_THREADS)


def _release_openmp_threads() -> None:
    """A forked child waits for ever on the GNU OpenMP threads that LightGBM left in its parent.

    So they are let go before a fork. The parent starts new ones when it next needs them.
    """
    for library in _gnu_openmp() if "lightgbm" in sys.modules else ():
        if hasattr(library, "omp_pause_resource_all"):
            library.omp_pause_resource_all(_OMP_PAUSE_SOFT)


@cache
def _gnu_openmp() -> list[ctypes.CDLL]:
    return [ctypes.CDLL(one["filepath"]) for one in threadpool_info() if one["prefix"] == "libgomp"]


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(before=_release_openmp_threads)
