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
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from rcrank.data.features import Schema
from rcrank.data.ranking_data import RankingData
from rcrank.errors import InputError
from rcrank.training.checkpoint import Checkpoints
from rcrank.training.loop import Trainer
from rcrank.training.run import Run
from rcrank.training.team import Team

T = TypeVar("T")


@dataclass(frozen=True)
class Orders:
    """What one member needs. `roles` maps each per-row argument of `fit` to its column."""

    ranker: Any
    schema: Schema
    roles: dict[str, str]
    eval_set: Any
    start: Run
    leader: bool
    host: str
    threads: int


class PipeTeam(Team):
    """Reaches the other members through the client, which passes each message on."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        # LightGBM's chatter must not reach the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        self._inbox: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.orders: Orders = self._inbox.get()

    def send(self, kind: str, value: Any) -> None:
        pickle.dump((kind, value), self._out)
        self._out.flush()

    def gather(self, value: T) -> list[T]:
        self.send("gather", value)
        return self._inbox.get()

    def network(self) -> dict[str, Any]:
        with socket.socket() as probe:
            probe.bind((self.orders.host, 0))
            port = probe.getsockname()[1]
            machines = self.gather(f"{self.orders.host}:{port}")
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


def train(team: PipeTeam, folder: Path) -> Any:
    orders = team.orders
    rows, item_group = as_rows(
        pd.concat(map(pd.read_pickle, sorted(folder.iterdir())), ignore_index=True), orders.roles
    )
    data, settings = orders.ranker.plan(rows, item_group, orders.schema)
    del rows
    watcher = Checkpoints(lambda _: None, lambda run: team.send("run", run))
    trainer = Trainer(
        data,
        replace(settings, threads=orders.threads),
        orders.ranker.validation(data, orders.eval_set),
        team=team,
        **({"watcher": watcher} if orders.leader else {}),  # type: ignore[arg-type]
    )
    run = trainer.train(orders.start)
    if data.item_ids is not None:
        trainer.data = replace(data, item_ids=pd.unique(team.stack(data.item_ids)))
    return orders.ranker.adopt(trainer, run) if orders.leader else None


def as_rows(frame: pd.DataFrame, roles: dict[str, str]) -> tuple[RankingData, Any]:
    """The frame as ranking data, and its item groups if it has any."""
    columns = {role: frame[name].to_numpy() for role, name in roles.items()}
    item_group = columns.pop("item_group", None)
    return RankingData(frame.drop(columns=list(roles.values())), **columns), item_group


def main() -> None:
    team = PipeTeam()
    try:
        team.send("done", train(team, Path(sys.argv[1])))
    except InputError as error:
        team.send("refused", str(error))
    except Exception:
        team.send("failed", traceback.format_exc(limit=-1))
