"""Run a round's own work on LightGBM's threads.

Where LightGBM was imported before rcrank, GNU OpenMP's threads spin for milliseconds after each
tree. Other threads would share the cores with them, and on a hundred thousand rows gain nothing.
"""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from lightgbm.basic import _LIB

from rcrank.threads import on_pool

_TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def on_lightgbm_threads[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Each job's result. Where LightGBM has another OpenMP, rcrank's own threads do the jobs."""
    if not hasattr(_LIB, "GOMP_parallel"):
        return on_pool(jobs)
    results: list[Future[T]] = [Future() for _ in jobs]
    waiting = iter(list(zip(jobs, results, strict=True)))

    def take_jobs(_: object) -> None:
        for job, result in waiting:  # OpenMP may give fewer threads than it is asked for.
            try:
                result.set_result(job())
            except BaseException as error:  # ctypes would swallow it, Ctrl-C too.
                result.set_exception(error)

    _LIB.GOMP_parallel(_TASK(take_jobs), None, len(jobs), 0)
    return [result.result(timeout=0) for result in results]
