"""The process that trains on one worker's share of the queries.

It is a child of the Dask worker, because LightGBM can wait for ever on a peer that died, and only
a process can be stopped from outside. It talks to its worker in pickles, over its own pipes.
"""

import os
import pickle
import queue
import socket
import sys
import threading
import traceback
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from rcrank.data.features import Schema
from rcrank.data.ranking_data import RankingData
from rcrank.errors import InputError
from rcrank.model.model import Model
from rcrank.training import Run, Trainer
from rcrank.training.communicator import Communicator


@dataclass(frozen=True)
class Task:
    """What one member needs. `roles` maps each per-row argument of `fit` to its column."""

    parameters: dict[str, Any]
    schema: Schema
    roles: dict[str, str]
    eval_set: Any
    init_model: Model | None
    start: Run
    leader: bool
    host: str
    threads: int


class PipeCommunicator(Communicator):
    """Reaches the other members through the client, which passes each message on."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        # LightGBM's chatter must not reach the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        self._inbox: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.task: Task = self._inbox.get()

    def send(self, kind: str, value: Any) -> None:
        pickle.dump((kind, value), self._out)
        self._out.flush()

    def gather[T](self, value: T) -> list[T]:
        self.send("gather", value)
        return self._inbox.get()

    def network(self) -> dict[str, Any]:
        with socket.socket() as probe:
            probe.bind((self.task.host, 0))
            port = probe.getsockname()[1]
            machines = self.gather(f"{self.task.host}:{port}")
        if len(machines) == 1:
            return {}
        return {
            "tree_learner": "data",
            "machines": ",".join(machines),
            "num_machines": len(machines),
            "local_listen_port": port,
        }

    def _listen(self) -> None:
        try:
            with os.fdopen(os.dup(sys.stdin.fileno()), "rb") as pipe:
                while True:
                    self._inbox.put(pickle.load(pipe))
        finally:
            os._exit(1)  # The worker is gone.


def train(comm: PipeCommunicator, folder: Path) -> Any:
    """The model and its details, if this is the leader."""
    task = comm.task
    rows, item_group = as_rows(
        pd.concat(map(pd.read_pickle, sorted(folder.iterdir())), ignore_index=True), task.roles
    )
    trainer = Trainer(
        rows,
        task.parameters,
        item_group=item_group,
        schema=task.schema,
        init_model=task.init_model,
        comm=comm,
        cached=1,
    )
    del rows
    settings = trainer.settings(n_jobs=task.threads)
    eval_sets = trainer.eval_sets(settings, task.eval_set)
    trainer.check_cold(settings)
    save = partial(comm.send, "run") if task.leader else None
    run = trainer.train(settings, task.start, save=save, eval_sets=eval_sets)
    details = trainer.details(settings, run, eval_sets)
    return (trainer.model(settings, run), details) if task.leader else None


def as_rows(frame: pd.DataFrame, roles: dict[str, str]) -> tuple[RankingData, Any]:
    """The frame as ranking data, and its item groups if it has any."""
    columns = {role: frame[name].to_numpy() for role, name in roles.items()}
    item_group = columns.pop("item_group", None)
    return RankingData(frame.drop(columns=list(roles.values())), **columns), item_group


def main() -> None:
    comm = PipeCommunicator()
    try:
        with warnings.catch_warnings(record=True) as said:
            result = train(comm, Path(sys.argv[1]))
        comm.send("done", result and (*result, [one.message for one in said]))
    except InputError as error:
        comm.send("refused", str(error))
    except Exception:
        comm.send("failed", traceback.format_exc(limit=-1))
