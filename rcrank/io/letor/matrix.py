"""A dense matrix that grows in place as blocks arrive, so that no second copy ever exists."""

import numpy as np
import pandas as pd

from rcrank.errors import InputError
from rcrank.io.letor.blocks import Block
from rcrank.io.letor.kernels import scatter
from rcrank.io.sources import Source

# Past this many cells, at least one in MAX_SPARSITY must be written in the file.
EXEMPT_CELLS = 1 << 26
MAX_SPARSITY = 1000
_CELLS_PER_MOVE = 1 << 18


class GrowingMatrix:
    """Columns are the feature ids from 1 (or 0, once it is seen) to the highest seen."""

    def __init__(self, source: Source, dtype: type) -> None:
        self._source = source
        self._cells: np.ndarray = np.zeros(0, dtype)
        self._first_id, self._last_id = 1, 0
        self._rows = self._written = 0

    @property
    def width(self) -> int:
        return self._last_id - self._first_id + 1

    def append(self, block: Block) -> None:
        old_rows, old_width, old_first = self._rows, self.width, self._first_id
        self._first_id = 0 if block.has_id_zero else old_first
        self._last_id = max(self._last_id, block.highest_id)
        self._rows += len(block.ends)
        self._written += len(block.ids)
        size = self._rows * self.width
        if size > max(EXEMPT_CELLS, MAX_SPARSITY * self._written):
            raise InputError(
                f"{self._source} has feature ids up to {self._last_id:,}, but fills under 1 in "
                f"{MAX_SPARSITY:,} of those cells, which is the limit: rows are held dense. "
                "Number the features 1, 2, 3, ..., or drop the rare ones."
            )
        # realloc remaps a large array's pages instead of copying them. No view outlives a call.
        self._cells.resize(size, refcheck=False)
        matrix = self._cells.reshape(self._rows, self.width)
        if self.width > old_width:
            old = self._cells[: old_rows * old_width].reshape(old_rows, old_width)
            left = old_first - self._first_id
            step = _CELLS_PER_MOVE // self.width + 1
            for start in reversed(range(0, old_rows, step)):  # Last first: rows only move up.
                moved = old[start : start + step].copy()
                matrix[start : start + len(moved)] = 0
                matrix[start : start + len(moved), left : left + old_width] = moved
        scatter(block.ends, block.ids, block.values, self._first_id, matrix[old_rows:])

    def frame(self) -> pd.DataFrame:
        names = [f"f{feature}" for feature in range(self._first_id, self._last_id + 1)]
        frame = pd.DataFrame(self._cells.reshape(self._rows, self.width), columns=names, copy=False)
        frame.attrs["omitted_is_zero"] = True
        return frame
