"""A trained model: two stages of trees, a gate and a boost."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema
from rcrank.data.ranking_data import Floats
from rcrank.errors import check_choice
from rcrank.model.conditional import RuleChain
from rcrank.model.scorer import Scorer
from rcrank.model.tree import Tree


@dataclass(frozen=True)
class Gate:
    """Rows with no history score stage 1 + `offset`; others carry `share` of it into stage 2."""

    share: float
    offset: float


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Everything that a score depends on.

    Attributes
    ----------
    no_history : the exposure features and their cold values. The gate tests this rule.
    cold : the user's rule for cold rows, which get `cold_boost` on top of their score.
    content, history : the trees of stage 1 and of stage 2.
    base : the trees of the model that training went on from. Every row's score includes them,
        whatever the gate does; the content stage's does not, as they may read history.
    """

    schema: Schema
    no_history: ColdRule
    cold: ColdRule
    content: tuple[Tree, ...]
    history: tuple[Tree, ...]
    gate: Gate | None = None
    cold_boost: float = 0.0
    base: tuple[Tree, ...] = ()

    def score(
        self,
        matrix: np.ndarray,
        stage: str = "full",
        threads: int = 1,
        content_scores: Floats | None = None,
    ) -> Floats:
        """Score an encoded matrix. `content_scores` are its stage-1 scores, where already known."""
        check_choice("stage", stage, ("full", "content"))
        if stage == "full" and self.gate is None and content_scores is None:
            scores = self._both_scorer.score(matrix, threads=threads)
        else:
            if content_scores is None:
                content_scores = self._content_scorer.score(matrix, threads=threads)
            if stage == "content":
                return content_scores
            scores = self._second_stage(matrix, content_scores, threads)
        if self.base:
            scores = self._base_scorer.score(matrix, scores, threads)
        if self.cold_boost:
            scores[self.cold.holds(matrix)] += self.cold_boost
        return scores

    def as_trees(self) -> list[Tree]:
        """Trees whose plain sum is this model's score, up to rounding."""
        trees = [*self.content, *self.history]
        if self.gate is not None:
            share = self.gate.share
            # Score every row as if it had a history, then put right the rows that have none.
            trees = [*_scaled(self.content, share), *self.history]
            corrections = [*_scaled(self.content, 1 - share), *_scaled(self.history, -1)]
            trees += RuleChain(self.no_history, self.schema).restrict(corrections, self.gate.offset)
        trees += RuleChain(self.cold, self.schema).restrict([], self.cold_boost)
        return [*self.base, *trees] or [Tree.constant(0.0)]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return (
            f"Model({len(self.content)} content trees, {len(self.history)} history trees, "
            f"gate={self.gate}, cold_boost={self.cold_boost})"
        )

    def _second_stage(self, matrix: np.ndarray, content: Floats, threads: int) -> Floats:
        if self.gate is None:
            return self._history_scorer.score(matrix, content, threads)
        scores = content + self.gate.offset
        warm = np.flatnonzero(~self.no_history.holds(matrix))
        carried = self.gate.share * content[warm]
        scores[warm] = self._history_scorer.score(matrix, carried, threads, rows=warm)
        return scores

    @cached_property
    def _content_scorer(self) -> Scorer:
        return Scorer(self.content, reused=True)

    @cached_property
    def _history_scorer(self) -> Scorer:
        return Scorer(self.history, reused=True)

    @cached_property
    def _base_scorer(self) -> Scorer:
        return Scorer(self.base, reused=True)

    @cached_property
    def _both_scorer(self) -> Scorer:
        return Scorer((*self.content, *self.history), reused=True)


def _scaled(trees: tuple[Tree, ...], factor: float) -> list[Tree]:
    return [replace(tree, leaf_value=factor * tree.leaf_value) for tree in trees if factor]
