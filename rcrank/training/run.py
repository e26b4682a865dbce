"""The state of training. Any prefix of it is a point to resume or branch from."""

from dataclasses import dataclass

from rcrank.model.model import Gate, Model
from rcrank.model.tree import Tree
from rcrank.training.settings import Settings
from rcrank.training.tdro import Update
from rcrank.training.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class Run:
    """One tree and one gate offset per round, and TDRO's updates.

    A round that found no split holds a tree that adds nothing, so trees and rounds count alike.
    """

    trees: tuple[Tree, ...] = ()
    offsets: tuple[float, ...] = ()
    updates: tuple[Update, ...] = ()

    def __len__(self) -> int:
        return len(self.trees)

    @property
    def offset(self) -> float:
        return self.offsets[-1] if self.offsets else 0.0

    @property
    def last_update(self) -> Update | None:
        return self.updates[-1] if self.updates else None

    def cut(self, rounds: int) -> "Run":
        updates = tuple(update for update in self.updates if update.round <= rounds)
        return Run(self.trees[:rounds], self.offsets[:rounds], updates)

    def model(self, data: TrainingSet, settings: Settings, cold_boost: float = 0.0) -> Model:
        content, history = self.trees[: settings.depth], self.trees[settings.depth :]
        gate = None
        if settings.gate_share is not None and history:
            gate = Gate(settings.gate_share, self.offset)
        return Model(data.schema, data.no_history, data.cold, content, history, gate, cold_boost)
