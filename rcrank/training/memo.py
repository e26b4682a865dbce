"""Work that several trainers need, done once."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Keeps the `size` values used last. Threads that ask for the same key wait for one build."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots: dict[Hashable, tuple[threading.Lock, list[Any]]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            lock, built = self._slots[key] = self._slots.pop(key, (threading.Lock(), []))
            # Room is made before the build, so that old and new are never in memory together.
            while len(self._slots) > self._size:
                del self._slots[next(iter(self._slots))]
        with lock:
            if not built:
                built.append(build())
            return built[0]
