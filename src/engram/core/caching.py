"""Remembers results for a server that is asked the same things again and again."""

import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import cast
from weakref import WeakValueDictionary

_MOST_BYTES = 32 << 20


class ResultCache:
    """The least recently used go first. Results are kept packed, so each caller gets a copy of its own to change."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, bytes] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()
        self._under_way: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def result[T](self, key: str, work_out: Callable[[], T]) -> T:
        """Of several threads that want the same missing result, one works it out and the others wait."""
        with self._lock:
            turn = self._under_way.setdefault(key, threading.Lock())
        with turn:
            with self._lock:
                if packed := self._kept.get(key):
                    self._kept.move_to_end(key)
            if not packed:
                result = work_out()
                self._keep(key, pickle.dumps(result))
                return result
        return cast("T", pickle.loads(packed))

    def _keep(self, key: str, packed: bytes) -> None:
        with self._lock:
            self._kept[key] = packed
            self._size += len(key) + len(packed)
            while self._size > _MOST_BYTES:
                self._size -= sum(map(len, self._kept.popitem(last=False)))
