"""The client's side of a fit on a cluster: deal out whole queries, then pass messages on."""

import pickle
import uuid
import warnings
from collections.abc import Callable, Collection
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import wait
from distributed.comm import get_address_host

from rcrank.cluster import worker
from rcrank.cluster.member import Task, as_rows
from rcrank.errors import InputError, WorkerLostError, suggest
from rcrank.files import PathLike
from rcrank.model.model import Model
from rcrank.progress import progress_bar
from rcrank.training import Run, Trainer, fingerprint
from rcrank.training.run import resumable

_ORDER = "rcrank row order"
_LEAST_PARTITIONS = 16
_SECONDS_BETWEEN_ROLL_CALLS = 1


def fit_on_cluster(
    parameters: dict[str, Any],
    client: Any,
    frame: Any,
    columns: dict[str, Any],
    eval_set: Any,
    init_model: Any,
    checkpoint: PathLike | None,
) -> tuple[Model, dict[str, Any]]:
    """A model and its details. Each of `columns` is a column's name or a Dask series."""
    frame, roles = _with_roles(frame, columns)
    text = frame.drop(columns=list(roles.values())).select_dtypes(["object", "string", "category"])
    if len(text.columns):
        with client.as_current():
            frame = frame.categorize(list(text.columns), index=False)
    # A few rows are enough to refuse bad settings before anything is moved.
    head = client.compute(frame.map_partitions(pd.DataFrame.head, 20)).result()
    rows, item_group = as_rows(head, roles)
    # Position bias is left to the workers, which have enough rows to find it.
    sample = Trainer(
        rows, parameters | {"position_decay": 0}, item_group=item_group, init_model=init_model
    )
    settings, schema = sample.settings(), sample.rows.schema
    sample.eval_sets(settings, eval_set)
    parameters = parameters | {"random_state": settings.seed}
    base = None if init_model is None else sample.model(settings, Run())

    workers = _Workers(client)
    try:
        content = workers.deal(frame, roles["qid"])
        identity = fingerprint(content, roles, sample.key, parameters["position_decay"])
        with (
            resumable(checkpoint, lambda: settings.key(identity)) as (start, path),
            progress_bar(
                "Training", settings.rounds - len(start), show=settings["progress"]
            ) as advance,
        ):
            reached = len(start)

            def keep(run: Run) -> None:
                nonlocal reached
                advance(len(run) - reached)
                reached = len(run)
                if path:
                    sample.save(path, settings, run)

            tasks = [
                Task(
                    parameters,
                    schema,
                    roles,
                    eval_set,
                    base,
                    start,
                    not i,
                    get_address_host(at),
                    threads,
                )
                for i, (at, threads) in enumerate(workers.threads.items())
            ]
            model, details, said = workers.work(tasks, keep)
        for warning in said:
            warnings.warn(warning, stacklevel=3)
        return model, details
    finally:
        workers.dismiss()


class _Workers:
    """The workers of one fit."""

    def __init__(self, client: Any) -> None:
        self._client, self._job = client, uuid.uuid4().hex
        self.threads: dict[str, int] = dict(sorted(client.nthreads().items()))
        self._pending: dict[Any, str] = {}
        if not self.threads:
            raise InputError("The Dask cluster has no workers. Start some, then fit again.")

    def deal(self, frame: Any, qid: str) -> int:
        """Give each query to one worker, and drop workers left with none. Returns a data hash."""
        addresses = list(self.threads)
        count = max(frame.npartitions, _LEAST_PARTITIONS, 4 * len(addresses))
        numbered = frame.map_partitions(_number_rows, meta=frame._meta.assign(**{_ORDER: 0}))
        shuffled = numbered.shuffle(qid, npartitions=count, ignore_index=True)
        for number, part in enumerate(self._client.compute(shuffled.to_delayed())):
            address = addresses[number % len(addresses)]
            self._submit(address, worker.keep_part, part, self._job, number, _ORDER)
        del part
        sizes, content = dict.fromkeys(addresses, 0), 0
        while self._pending:
            for address, (size, digest) in self._finished():
                sizes[address] += size
                content = (content + digest) % 2**64
        self.threads = {at: threads for at, threads in self.threads.items() if sizes[at]}
        return content

    def work(self, tasks: list[Task], keep: Callable[[Run], None]) -> Any:
        for address, own in zip(self.threads, tasks, strict=True):
            self._submit(address, worker.relay, self._job, pickle.dumps(own))
        offered: dict[str, Any] = {}
        fitted = None
        while self._pending:
            for address, sealed in self._finished():
                match pickle.loads(sealed):
                    case "gather", value:
                        offered[address] = value
                    case "run", run:
                        keep(run)
                        self._submit(address, worker.relay, self._job, None)
                    case "done", result:
                        fitted = fitted or result
                    case "refused", message:
                        raise InputError(f"In the rows on worker {address}: {message}")
                    case _, reason:
                        raise _lost(address, reason)
            if len(offered) == len(self.threads):
                reply = pickle.dumps([offered.pop(address) for address in self.threads])
                for address in self.threads:
                    self._submit(address, worker.relay, self._job, reply)
        return fitted

    def dismiss(self) -> None:
        self._client.cancel(list(self._pending))
        self._client.run(worker.dismiss, self._job, on_error="ignore")

    def _submit(self, address: str, job: Callable[..., Any], *arguments: Any) -> None:
        future = self._client.submit(job, *arguments, workers=[address], pure=False)
        self._pending[future] = address

    def _finished(self) -> Collection[tuple[str, Any]]:
        # A task that is tied to a dead worker waits for ever, so the workers are counted too.
        try:
            done = wait(list(self._pending), _SECONDS_BETWEEN_ROLL_CALLS, "FIRST_COMPLETED").done
            return [(self._pending[f], self._take(f)) for f in done]
        except TimeoutError:
            if gone := self.threads.keys() - self._client.nthreads().keys():
                raise _lost(min(gone), "it left the cluster") from None
            return []

    def _take(self, future: Any) -> Any:
        address = self._pending.pop(future)
        try:
            return future.result(timeout=120)
        except TimeoutError:
            raise _lost(address, "its answer never arrived") from None


def _lost(address: str, reason: str) -> WorkerLostError:
    return WorkerLostError(
        f"Training stopped at worker {address}: {reason.strip()}. Check the workers' logs and "
        "memory. With checkpoint=, the same call goes on from the last saved round."
    )


def _with_roles(frame: Any, columns: dict[str, Any]) -> tuple[Any, dict[str, str]]:
    if not isinstance(frame, dd.DataFrame):
        raise InputError(
            "With client=, X must be a Dask DataFrame. See dask.dataframe.from_pandas."
        )
    if columns["y"] is None or columns["qid"] is None:
        raise InputError("With client=, give y and qid as column names of X, or as Dask series.")
    roles = {}
    for role, given in columns.items():
        if isinstance(given, dd.Series):
            roles[role] = f"rcrank {role}"
            frame = frame.assign(**{roles[role]: given})
        elif isinstance(given, str) and given in frame.columns:
            roles[role] = given
        elif given is not None:
            raise InputError(
                f"With client=, {role} must be a Dask series or a column of X. "
                + suggest(given if isinstance(given, str) else role, frame.columns)
            )
    return frame, roles


def _number_rows(part: pd.DataFrame, partition_info: Any = None) -> pd.DataFrame:
    return part.assign(**{_ORDER: (partition_info["number"] << 32) + np.arange(len(part))})
