"""LightGBM as a grower of one tree from given gradients."""

from typing import Any

import numpy as np

from rcrank.data.ranking_data import Floats, Ints
from rcrank.model.tree import Tree, parse_trees
from rcrank.training.bins import Bins

# A smaller bag could come out empty, which LightGBM cannot survive.
_LEAST_BAG = 30


class Grower:
    """Grows the trees of one stage. A round's sampling depends on the seed and its number alone."""

    def __init__(
        self,
        bins: Bins,
        parameters: dict[str, Any],
        columns: tuple[int, ...],
        seed: int,
        start: Floats,
        sample: Ints | None = None,
    ) -> None:
        self._columns, self._seed = columns, seed
        if len(start) * parameters["bagging_fraction"] < _LEAST_BAG:
            parameters = parameters | {"bagging_fraction": 1.0}
        self._fraction = parameters["bagging_fraction"]
        self._booster = bins.booster(parameters, start, sample)
        self._splittable = bins.splittable
        self._collected = 0
        self._split: list[bool] = []

    def scores(self) -> Floats:
        """The scores of the binned rows. The array is reused."""
        seen: list[Floats] = []

        def look(scores: Floats, _: Any) -> list[Any]:
            seen.append(scores)
            return []

        self._booster.eval_train(look)
        return seen[0]

    def grow(self, number: int, gradients: np.ndarray) -> None:
        seeds = np.random.SeedSequence([self._seed, number]).generate_state(3) >> 2
        names = ("bagging_seed", "feature_fraction_seed", "extra_seed")
        sampling: dict[str, Any] = dict(zip(names, seeds.tolist(), strict=True))
        if self._fraction < 1:
            # LightGBM ignores a new bagging seed unless the fraction changes with it.
            sampling["bagging_fraction"] = self._fraction * (1 - (1 + number % 2) * 1e-9)

        def objective(*_: Any) -> tuple[np.ndarray, np.ndarray]:
            # Here and not sooner: a Booster's first update makes a feature draw of its own.
            self._booster.reset_parameter(sampling)
            return gradients[0], gradients[1]

        # LightGBM fails an update where every feature is constant.
        self._split.append(self._splittable and not self._booster.update(fobj=objective))

    def collect(self) -> list[Tree]:
        """One tree for each round since the last call."""
        if not self._split:
            return []
        # A round with no split adds no tree, except the first, which adds a single leaf.
        text = self._booster.model_to_string(start_iteration=self._collected)
        grown = (tree for tree in parse_trees(text, self._columns) if len(tree.leaf_value) > 1)
        trees = [next(grown) if split else Tree.constant(0.0) for split in self._split]
        self._collected, self._split = self._booster.current_iteration(), []
        return trees

    def close(self) -> None:
        self._booster.free_network()
