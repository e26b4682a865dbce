"""Where a study's jobs run: on this machine's threads, or on a Dask cluster."""

from collections.abc import Callable, Collection
from concurrent import futures
from typing import Any

# Whole models side by side use cores better than one model on all of them, but each needs memory.
_MOST_MODELS_AT_ONCE = 4


class LocalPool:
    """Jobs start in the order given, so one may wait for any that was submitted before it."""

    remote = False
    losses: tuple[type[BaseException], ...] = ()

    def __init__(self, threads: int, one_at_a_time: bool) -> None:
        self.slots = 1 if one_at_a_time else min(threads, _MOST_MODELS_AT_ONCE)
        self.threads_per_job = threads // self.slots
        self._executor = futures.ThreadPoolExecutor(self.slots)

    def share(self, value: Any) -> Any:
        return value

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """Run `job`; an argument that is another job's future is replaced by its result."""
        return self._executor.submit(
            lambda: job(*(a.result() if isinstance(a, futures.Future) else a for a in arguments))
        )

    def finished(self, pending: Collection[Any]) -> Collection[Any]:
        return futures.wait(pending, return_when=futures.FIRST_COMPLETED).done

    def close(self, pending: Collection[Any]) -> None:
        self._executor.shutdown(cancel_futures=True)


class DaskPool:
    """One single-threaded job per worker thread. The folds are shipped once, not with each job."""

    remote = True
    threads_per_job = 1

    def __init__(self, client: Any) -> None:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        self._client = client
        # A worker may be lost while it runs a job, holds a batch, or is being sent one.
        self.losses = (KilledWorker, futures.CancelledError, CommClosedError)
        self.slots = 2 * max(1, sum(client.nthreads().values()))

    def share(self, value: Any) -> Any:
        return self._client.scatter([value], hash=False, timeout=60)[0]

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(job, *arguments, pure=False)

    def finished(self, pending: Collection[Any]) -> Collection[Any]:
        from distributed import wait

        return wait(list(pending), return_when="FIRST_COMPLETED").done

    def close(self, pending: Collection[Any]) -> None:
        self._client.cancel(list(pending))
