"""A dense matrix that grows in place as blocks arrive, so that no second copy ever exists."""

import numpy as np
import pandas as pd

from rcrank.data.features import BY_LETOR_ID
from rcrank.errors import InputError
from rcrank.io.letor.blocks import Block
from rcrank.io.letor.kernels import scatter
from rcrank.io.sources import DataFile

# A plain file that fills 1 cell in 1,000 has about this many cells for each of its bytes.
MAX_CELLS_PER_BYTE = 128
EXEMPT_CELLS = 1 << 26
_CELLS_PER_MOVE = 1 << 18


class GrowingMatrix:
    """Columns are the feature ids from 1 (or 0, once it is seen) to the highest seen."""

    def __init__(self, file: DataFile, dtype: type) -> None:
        self._file, self.ids, self._rows = file, range(1, 1), 0
        self._cells: np.ndarray = np.zeros(0, dtype)

    def append(self, block: Block) -> None:
        old_rows, old_ids = self._rows, self.ids
        first = 0 if block.has_id_zero else old_ids.start
        self.ids = range(first, max(old_ids.stop, block.highest_id + 1))
        self._rows, width = old_rows + len(block.ends), len(self.ids)
        if self._rows * width > max(EXEMPT_CELLS, MAX_CELLS_PER_BYTE * self._file.size):
            raise InputError(
                f"{self._file} has feature ids up to {self.ids[-1]:,}, and rows are held dense: "
                f"that is over the limit of {MAX_CELLS_PER_BYTE} cells for each byte of the file. "
                "Number the features 1, 2, 3, ..., drop the rare ones, or unpack the file."
            )
        # realloc remaps a large array's pages instead of copying them. No view outlives a call.
        self._cells.resize(self._rows * width, refcheck=False)
        matrix = self._cells.reshape(self._rows, width)
        if width > len(old_ids):
            old = self._cells[: old_rows * len(old_ids)].reshape(old_rows, len(old_ids))
            step = _CELLS_PER_MOVE // width + 1
            for start in reversed(range(0, old_rows, step)):  # Last first: rows only move up.
                moved = old[start : start + step].copy()
                matrix[start : start + len(moved)] = 0
                matrix[start : start + len(moved), old_ids.start - first : old_ids.stop - first] = (
                    moved
                )
        scatter(block.ends, block.ids, block.values, first, matrix[old_rows:])

    def frame(self) -> pd.DataFrame:
        names = pd.Index([f"f{feature}" for feature in self.ids], name=BY_LETOR_ID)
        return pd.DataFrame(self._cells.reshape(self._rows, len(names)), columns=names, copy=False)
