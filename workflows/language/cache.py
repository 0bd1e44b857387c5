"""A cache of what is compiled from text, bounded by size. A bound on the count would let large texts fill memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V")


class SizedCache(Generic[_K, _V]):
    """The oldest entries go first. A hit takes no lock."""

    def __init__(self, make: Callable[[_K], _V], size: Callable[[_K, _V], int], capacity: int) -> None:
        self._make, self._size, self._room = make, size, capacity
        self._entries: OrderedDict[_K, _V] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, key: _K) -> _V:
        if (found := self._entries.get(key)) is not None:
            return found
        made = self._make(key)
        with self._lock:
            if key not in self._entries:
                self._entries[key] = made
                self._room -= self._size(key, made)
            while self._room < 0:
                self._room += self._size(*self._entries.popitem(last=False))
        return made
