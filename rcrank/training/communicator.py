"""The processes that train one model together."""

from typing import Any

import numpy as np

from rcrank.data.ranking_data import Ints


class Communicator:
    """One process alone. A cluster overrides `gather` and `network`; the rest follows.

    Every process must make the same calls in the same order.
    """

    def gather[T](self, value: T) -> list[T]:
        """Every process's value, in the same order for all."""
        return [value]

    def network(self) -> dict[str, Any]:
        """LightGBM parameters that connect this process's next Booster to the others'."""
        return {}

    def total(self, value: Any) -> Any:
        return np.sum(self.gather(value), axis=0)

    def draw(self, size: int, limit: int) -> Ints:
        """This process's part, out of its `size`, of a fixed sample of about `limit` in all."""
        count = min(size, -(-limit * size // max(1, int(self.total(size)))))
        return np.sort(np.random.default_rng(0).choice(size, count, replace=False))

    def stack(self, part: np.ndarray) -> np.ndarray:
        parts = self.gather(part)
        return part if len(parts) == 1 else np.concatenate(parts)
