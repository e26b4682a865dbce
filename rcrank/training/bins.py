"""Hand LightGBM some rows and columns of the matrix, without copying it whole."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import lightgbm as lgb
import numpy as np

from rcrank.data.ranking_data import Floats, Ints
from rcrank.errors import InputError
from rcrank.training.communicator import Communicator

_BLOCK_VALUES = 1_000_000


class Cache:
    """Keeps the `size` values used last. Threads that ask for the same key wait for one build."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots: dict[Hashable, tuple[threading.Lock, list[Any]]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._size,)  # Bins stay in the process that made them.

    def get[T](self, key: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            lock, built = self._slots[key] = self._slots.pop(key, (threading.Lock(), []))
            # Room is made before the build, so that old and new are never in memory together.
            while len(self._slots) > self._size:
                del self._slots[next(iter(self._slots))]
        with lock:
            if not built:
                built.append(build())
            return built[0]


class Bins:
    """Binned rows, which any number of Boosters may share, also from different threads."""

    def __init__(
        self,
        matrix: np.ndarray,
        rows: Ints,
        columns: Sequence[int],
        categorical: Sequence[int],
        parameters: dict[str, Any],
        comm: Communicator,
    ) -> None:
        options: dict[str, Any] = {
            "params": parameters,
            "categorical_feature": [i for i, c in enumerate(columns) if c in categorical],
        }
        with _refusing():
            if comm.total(1) == 1 and matrix.shape == (len(rows), len(columns)):
                self._dataset = lgb.Dataset(matrix, **options).construct()
            else:
                self._dataset = _from_blocks(_Blocks(matrix, rows, columns), options, comm)
        self.splittable = any(map(self._dataset.feature_num_bin, range(len(columns))))
        self._lock = threading.Lock()

    def booster(
        self, parameters: dict[str, Any], start: Floats, sample: Ints | None = None
    ) -> lgb.Booster:
        """A Booster for all rows, or an ascending `sample`, whose scores begin at `start`."""
        with self._lock, _refusing():  # The Booster copies the start when it is made.
            dataset = self._dataset
            if sample is not None:
                dataset = dataset.subset([0])
                # Given to `subset`, they would be sorted again as a Python list.
                dataset.used_indices = sample.astype(np.int32)  # type: ignore[assignment]
            dataset.construct().set_field("init_score", start)
            return lgb.Booster(parameters, dataset)


def _from_blocks(blocks: _Blocks, options: dict[str, Any], comm: Communicator) -> lgb.Dataset:
    # Workers pool their samples, so that a bin means the same to all.
    drawn = comm.draw(len(blocks), options["params"]["bin_construct_sample_cnt"])
    sample = lgb.Dataset(comm.stack(blocks[drawn]), **options).construct()
    if len(drawn) == len(blocks) == sample.num_data():
        return sample
    return lgb.Dataset(blocks, reference=sample, **options).construct()


@contextmanager
def _refusing() -> Iterator[None]:
    """LightGBM checks the values of the parameters that pass through to it."""
    try:
        yield
    except lgb.basic.LightGBMError as error:
        reason = str(error).split(" at /")[0].strip()
        raise InputError(f"LightGBM refused the settings: {reason}. Correct that one.") from None


class _Blocks(lgb.Sequence):
    def __init__(self, matrix: np.ndarray, rows: Ints, columns: Sequence[int]) -> None:
        self._matrix, self._rows, self._columns = matrix, rows, columns
        self.batch_size = max(1, _BLOCK_VALUES // matrix.shape[1])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> np.ndarray:
        rows = np.atleast_1d(self._rows[index])
        block = np.empty((len(rows), len(self._columns)), self._matrix.dtype)
        for first in range(0, len(rows), self.batch_size):
            part = slice(first, first + self.batch_size)
            whole = self._matrix[rows[part]]
            all_columns = len(self._columns) == whole.shape[1]
            block[part] = whole if all_columns else whole.take(self._columns, axis=1)
        return block
